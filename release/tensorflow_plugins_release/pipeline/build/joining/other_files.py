"""Comparing the files that the wheels of several builds must share."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.text import shortened

from ....wheels.metadata import header_values
from ....wheels.record import SIGNATURE_FILES
from ....wheels.wheel import Wheel
from .wheel_builds import Additions, build_members, builds_of, labelled, manifests_of, member_digest

# What a repair tool adds for the libraries that it found, which may differ from build to build.
_VENDORED = re.compile(r"[^/]+\.libs/|(.*/)?\.dylibs/")
_SBOM = re.compile(r"[^/]+\.dist-info/sboms/")


def gather_other_files(wheels: Sequence[Wheel], added: Additions) -> None:
    """Check the files that are no build's libraries, and add those that the first wheel lacks."""
    files = {wheel: dict(_shared_files(wheel)) for wheel in wheels}
    if faults := "".join(f"\n  {fault}" for fault in _differences(files)):
        raise Error(
            "The builds cannot be joined, because files that should be equal are not:"
            f"{shortened(faults, 4000)}\nBuild them all from the same sources, and list in "
            "plugin.toml each library that is compiled against TensorFlow."
        )
    held = dict(files[wheels[0]])
    for wheel in wheels[1:]:
        for name, value in sorted(files[wheel].items()):
            if name not in held:
                added[name], held[name] = (wheel, name), value
            elif value != held[name]:
                folder, file = posixpath.split(name)
                added[f"{folder}/{labelled(file, builds_of(wheel)[0])}"] = wheel, name


def _differences(files: Mapping[Wheel, Mapping[str, object]]) -> Iterator[str]:
    """Each file that differs or is missing. A bill of materials describes one build, so it may."""
    own = {wheel: tuple(_own_folders(wheel, [*files])) for wheel in files}
    for name in sorted(name for name in set().union(*files.values()) if not _SBOM.match(name)):
        first, *others = (wheel for wheel in files if name in files[wheel])
        differing = [wheel for wheel in others if files[wheel][name] != files[first][name]]
        lacking = [wheel for wheel in files if name not in files[wheel]]
        if differing:
            yield f"{name} differs between {first.archive.origin} and {differing[0].archive.origin}"
        elif lacking and not _VENDORED.match(name) and not name.startswith(own[first]):
            yield f"{name} is in {first.archive.origin}, but not in {lacking[0].archive.origin}"


def _shared_files(wheel: Wheel) -> Iterator[tuple[str, object]]:
    """Each file that is not a build's library, with a value that is equal where the file is."""
    manifests = manifests_of(wheel)
    skipped = {*build_members(wheel), *map(wheel.info, ("RECORD", *SIGNATURE_FILES))}
    for name in wheel.files.keys() - skipped:
        if name in manifests:
            yield name, (replace(manifests[name], builds=()), bool(manifests[name].builds))
        elif name == wheel.info("WHEEL"):
            yield name, header_values(wheel.read_info("WHEEL"), "Root-Is-Purelib")
        else:
            yield name, member_digest(wheel, name)


def _own_folders(wheel: Wheel, wheels: Sequence[Wheel]) -> Iterator[str]:
    """The folders of this wheel's builds that another wheel lacks altogether."""
    for folder in {f"{posixpath.dirname(member)}/" for member in build_members(wheel)}:
        if not all(any(name.startswith(folder) for name in other.files) for other in wheels):
            yield folder
