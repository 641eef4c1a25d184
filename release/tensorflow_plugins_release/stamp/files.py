"""The edits that restamp the files in which a package states its version or looks itself up."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..source_versions.literals import Restated, restate, states
from ..source_versions.python_text import Edit
from ..source_versions.version_files import is_version_name
from ..wheels.names import installed_path
from .computed import derived_version_edits, numeric_read_edits
from .plan import Move

_ALONE_OR_NAMED = r"""\A\W*v?(\d[\w.!+-]*)\s*\Z|\b(\w+)["']?[:= \t]+["']?v?(\d[\w.!+-]*)"""


def file_edits(files: Mapping[str, bytes], move: Move) -> dict[str, list[Edit]]:
    """The edits for each file, by its name in a wheel. What is not Python is taken for text."""
    modules = {name: data for name, data in files.items() if name.endswith((".py", ".pyi"))}
    edits: dict[str, list[Edit]] = {name: [] for name in files}
    if str(move.new_version) != str(move.old_version):
        edits |= {name: _text_edits(files[name], move) for name in files if name not in modules}
        edits |= _version_edits(modules, move)
    if move.new_name and normalize(move.new_name) != move.old_name:
        from .lookups import lookup_edits

        for name, data in modules.items():
            path = posixpath.splitext(installed_path(name) or name)[0].replace("/", ".")
            module, package = path.removesuffix(".__init__"), path.rpartition(".")[0]
            with reading(name):
                edits[name] += lookup_edits(data, module, package, move.old_name, move.new_name)
    return edits


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Name the file in an error that only knew its bytes."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _version_edits(modules: Mapping[str, bytes], move: Move) -> dict[str, list[Edit]]:
    old, new = move.old_version, move.new_version
    restated: dict[str, Restated] = {}
    for name, data in modules.items():
        if b"version" in data.lower():
            with reading(name):
                restated[name] = restate(data, old, new, move.old_name)
    edits = {name: found.edits for name, found in restated.items()}

    # One module may compute with what another states.
    strings = set[str]().union(*(found.strings for found in restated.values()))
    numbers = set[str]().union(*(found.numbers for found in restated.values()))
    for name in restated:
        with reading(name):
            edits[name] += derived_version_edits(modules[name], strings, numbers, old, new)
            edits[name] += numeric_read_edits(modules[name], strings, old, new)
    return edits


def _text_edits(data: bytes, move: Move) -> list[Edit]:
    """A file that is the version alone, or that has lines such as `#define ACME_VERSION "1.0"`."""
    edits = []
    for match in re.finditer(_ALONE_OR_NAMED, data.decode("latin-1"), re.ASCII):
        group = 1 if match[1] else 3
        ours = match[1] or is_version_name(match[2], move.old_name)
        if ours and states(match[group], move.old_version):
            edits.append(Edit(*match.span(group), str(move.new_version)))
    return edits
