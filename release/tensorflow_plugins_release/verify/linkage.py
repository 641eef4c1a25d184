"""Whether a plugin's library names the TensorFlow libraries whose symbols it uses."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from tensorflow_plugins_loader.runtime.library_names import file_name, is_tensorflow_library
from tensorflow_plugins_loader.support.errors import InputError

from ..binaries.library import Library
from ..binaries.reader import BinaryError, read_member
from ..wheels.archive import Archive

FRAMEWORK, CC = "libtensorflow_framework", "libtensorflow_cc"

_TENSORFLOW_API = re.compile(r"(TF|TFE|TSL)_[A-Z]|_Z[A-Z]+(10tensorflow|3tsl|15stream_executor)")
ONLY_IN_CC = re.compile(
    r"TFE_|TF_(Version|GetAllOpList|InferStatically|LookUpOpDef|RegisterFilesystemPlugin)$"
    r"|TF_Get(NodesToPreserve|FetchNodes|InputProperties|OutputProperties)List"
    r"|TF_(New|Delete)(Graph|FunctionLibraryDefinition|Operation|Session|Function)"
    r"|TF_(Graph|Operation|Session|Function|SetAttr|CoordinationService)"
)
"""The parts of the C API that the framework library lacks from TensorFlow 2.15 to 2.22."""


class Linkage:
    """The shared libraries of one wheel, each read once."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._members = {file_name(name): name for name in archive.by_name}
        self._read: dict[str, tuple[Library, ...]] = {}
        self._flaws: dict[str, str] = {}

    def flaw(self, name: str) -> str | None:
        """Why a member is no shared library, if it is none."""
        self._libraries(name)
        return self._flaws.get(name)

    def unlinked(self, name: str) -> dict[str, set[str]]:
        """The symbols of TensorFlow's that nothing it links would supply, by their library."""
        missing = defaultdict(set)
        for library in self._libraries(name):
            helpers, outside = self._dependencies(library)
            linked = [needed for needed in outside if is_tensorflow_library(needed)]
            for symbol in _unbound(library):
                home = CC if ONLY_IN_CC.match(symbol) else FRAMEWORK
                # Each of TensorFlow's other libraries links both of these.
                supplied = any(home == FRAMEWORK or FRAMEWORK not in each for each in linked)
                if not supplied and not any(helper.exports.has(symbol) for helper in helpers):
                    missing[home].add(symbol)
        return missing

    def _libraries(self, name: str) -> tuple[Library, ...]:
        if name not in self._read:
            self._read[name] = ()
            try:
                self._read[name] = read_member(self._archive, self._archive.by_name[name])
                if not self._read[name]:
                    self._flaws[name] = "is not a shared library"
            except BinaryError as error:
                self._flaws[name] = f"is not a readable shared library: {error.cause}"
            except InputError:
                pass  # Damage to the archive has rules of its own.
        return self._read[name]

    def _dependencies(self, library: Library) -> tuple[list[Library], set[str]]:
        """All that it loads: the wheel's own libraries, and the file names of the others."""
        loaded, outside = [library], set()
        seen: set[str] = set()
        for each in loaded:
            for needed in {file_name(needed.name) for needed in each.needed} - seen:
                seen.add(needed)
                if needed in self._members and not is_tensorflow_library(needed):
                    loaded += self._libraries(self._members[needed])
                else:
                    outside.add(needed)
        return loaded[1:], outside


def _unbound(library: Library) -> Iterator[str]:
    """TensorFlow's symbols that it must find, but for which it names no library."""
    for symbol in library.imports:
        if not (symbol.weak or symbol.library) and _TENSORFLOW_API.match(symbol.name):
            yield symbol.name
