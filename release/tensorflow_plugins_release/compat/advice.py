"""What to tell the user beside the verdicts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from packaging.version import Version

from tensorflow_plugins_loader.runtime.flavours import (
    INDIRECT_FLAVOURS,
    in_range,
    installed_tensorflows,
    released_flavour,
)
from tensorflow_plugins_loader.runtime.names import INIT_SYMBOLS, MANIFEST_FILE

from ..binaries.linker import vendor_libraries
from ..binaries.search import LibraryFile, LibrarySearch
from ..platforms import Platform, running_platform
from .compatibility import Verdict
from .packages import Package
from .tensorflow_requirements import applicable
from .wheel_tags import wheel_python

LAYOUT_CHANGES = {
    "filesystem": (
        "TensorFlow 2.22 removed six members from the middle of TF_FilesystemOps and kept its ABI "
        "number. A filesystem plugin that fills the later members works only on the side of 2.22 "
        "whose headers it was built with, though it links on both."
    ),
}
"""For each kind of plugin, what changed in the structures it fills that no symbol shows."""


def installed_flavours(platform: Platform) -> list[str]:
    """The flavours in the folder that Python would import, if this machine is of that platform."""
    installed = installed_tensorflows() if platform.label == running_platform().label else []
    return [found.flavour for found in installed if found.folder == installed[0].folder]


def default_flavour(package: Package, platform: Platform) -> str:
    """The releases of the installed flavour, or else of the one that the plugin requires."""
    required = [found.name for found in applicable(package.requires, platform)]
    released = map(released_flavour, installed_flavours(platform) or required)
    return next((name for name in released if name not in INDIRECT_FLAVOURS), "tensorflow")


def exclusion(package: Package, version: str, platform: Platform) -> str | None:
    """The plugin's own statement against a version of TensorFlow, if it makes one."""
    for specifier in package.ranges:
        if not in_range(version, specifier):
            return f"its {MANIFEST_FILE} asks for {specifier}"
    for requirement in applicable(package.requires, platform):
        if not requirement.specifier.contains(version, prereleases=True):
            return f"it requires {requirement.name}{requirement.specifier}"
    return None


def best(verdicts: Sequence[Verdict], python: str) -> Verdict | None:
    """The newest build that fits, for the given Python if there is one."""
    return max(
        (verdict for verdict in verdicts if verdict.fits and not verdict.excluded_by),
        key=lambda verdict: (wheel_python(verdict.wheel) == python, Version(verdict.version)),
        default=None,
    )


def plugin_warnings(package: Package, examined: Sequence[LibraryFile]) -> Iterator[str]:
    for kind, change in LAYOUT_CHANGES.items():
        if any(i.library.exports.has(name) for i in examined for name in INIT_SYMBOLS[kind]):
            yield change
    for copy in package.copies:
        yield (
            f"{copy} is a copy of one of TensorFlow's libraries, and was left out: a plugin that "
            "links to a copy registers with the copy. Repair with --exclude 'libtensorflow_*'."
        )
    if vendors := vendor_libraries(LibrarySearch((), package.files), examined):
        yield f"The system must supply these, which were not checked: {', '.join(sorted(vendors))}."


def install_warnings(chosen: Verdict | None, python: str, installed: list[str]) -> Iterator[str]:
    if chosen is None:
        return
    if (found := wheel_python(chosen.wheel)) not in (None, python):
        yield (
            f"The wheel of {chosen.flavour} {chosen.version} that was examined is for "
            f"Python {found}, not {python}."
        )
    if installed and chosen.flavour not in installed:
        yield (
            f"{chosen.flavour} would overwrite the files of the TensorFlow that is installed here. "
            f"First run: pip uninstall {' '.join(installed)}"
        )
