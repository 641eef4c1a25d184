"""What to tell the user beside the verdicts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tensorflow_plugins_loader.runtime.flavours import are_mixed
from tensorflow_plugins_loader.runtime.names import INIT_SYMBOLS

from ..binaries.library import LibraryFile
from ..binaries.linker import LibrarySearch
from ..binaries.suppliers import ANY_TENSORFLOW
from .compatibility import Verdict
from .environment import PipEnvironment
from .examined_packages import Package
from .wheel_tags import wheel_python

LAYOUT_CHANGES = {
    "filesystem": (
        "TensorFlow 2.22 removed six members from the middle of TF_FilesystemOps and kept its ABI "
        "number. A filesystem plugin that fills the later members works only on the side of 2.22 "
        "whose headers it was built with, though it links on both."
    ),
}
"""For each kind of plugin, what changed in the structures it fills that no symbol shows."""

_SHOWN_VENDORS = 4


def package_warnings(package: Package, examined: Sequence[LibraryFile]) -> Iterator[str]:
    plugins = [it for it in examined if it.path in package.declared or package.version is None]
    for kind, change in LAYOUT_CHANGES.items():
        if any(it.library.exports.has(name) for it in plugins for name in INIT_SYMBOLS[kind]):
            yield change
    for copy in package.copies if examined else ():
        yield (
            f"{copy} is a copy of one of TensorFlow's libraries, and was left out: a plugin that "
            "links to a copy registers with the copy. Repair with --exclude 'libtensorflow_*'."
        )
    if vendors := sorted(LibrarySearch(package.files, ANY_TENSORFLOW).vendor_libraries(examined)):
        more = f" and {len(vendors) - _SHOWN_VENDORS} more" if vendors[_SHOWN_VENDORS:] else ""
        yield (
            f"{package.name} uses libraries of the system, which were not checked: "
            f"{', '.join(vendors[:_SHOWN_VENDORS])}{more}."
        )


def environment_warnings(environment: PipEnvironment, changes_tensorflow: bool) -> Iterator[str]:
    sharing = [(it.name, it.version) for it in environment.flavours.values()]
    if are_mixed(sharing) and not changes_tensorflow:
        yield (
            f"{' and '.join(environment.flavours)} are installed over each other. "
            "Uninstall both, and then install one."
        )
    installers = {it.text("INSTALLER").strip() for it in environment.flavours.values()}
    if "conda" in installers and changes_tensorflow:
        yield "This TensorFlow came from conda. Remove it with conda before pip installs another."


def python_warnings(chosen: Verdict | None, python: str) -> Iterator[str]:
    if chosen and (found := wheel_python(chosen.wheel)) not in (None, python):
        yield (
            f"The wheel of {chosen.flavour} {chosen.version} that was examined is for "
            f"Python {found}, not {python}."
        )
