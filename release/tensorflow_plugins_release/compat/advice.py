"""What to tell the user beside the verdicts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tensorflow_plugins_loader.runtime.flavours import in_range
from tensorflow_plugins_loader.runtime.names import INIT_SYMBOLS, MANIFEST_FILE

from .distribution import applicable
from .images import Finder, Image
from .linking import vendor_libraries
from .platforms import Platform, wheel_python
from .report import Verdict
from .subject import Subject

LAYOUT_CHANGES = {
    "filesystem": (
        "TensorFlow 2.22 removed six members from the middle of TF_FilesystemOps and kept its ABI "
        "number. A filesystem plugin that fills the later members works only on the side of 2.22 "
        "whose headers it was built with, though it links on both."
    ),
}
"""For each kind of plugin, what changed in the structures it fills that no symbol shows."""


def exclusion(subject: Subject, version: str, platform: Platform) -> str | None:
    """The plugin's own statement against a version of TensorFlow, if it makes one."""
    for specifier in subject.ranges:
        if not in_range(version, specifier):
            return f"its {MANIFEST_FILE} asks for {specifier}"
    for requirement in applicable(subject.requires, platform):
        if not requirement.specifier.contains(version, prereleases=True):
            return f"it requires {requirement.name}{requirement.specifier}"
    return None


def best(verdicts: Sequence[Verdict], python: str) -> Verdict | None:
    """The newest build that fits, for the given Python if there is one."""
    from packaging.version import Version

    return max(
        (verdict for verdict in verdicts if verdict.fits and not verdict.excluded_by),
        key=lambda verdict: (wheel_python(verdict.wheel) == python, Version(verdict.version)),
        default=None,
    )


def plugin_warnings(subject: Subject, examined: Sequence[Image]) -> Iterator[str]:
    for kind, change in LAYOUT_CHANGES.items():
        if any(i.library.exports.has(name) for i in examined for name in INIT_SYMBOLS[kind]):
            yield change
    for copy in subject.copies:
        yield (
            f"{copy} is a copy of one of TensorFlow's libraries, and was left out: a plugin that "
            "links to a copy registers with the copy. Repair with --exclude 'libtensorflow_*'."
        )
    if vendors := vendor_libraries(Finder((), subject.images), examined):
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
