"""Finding pins with no file for part of their target, and the constraints that avoid them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packaging.version import Version

from ...platforms import Platform
from ...requirements import all_of
from ...versions import public_version
from ..formats.pins import Pin
from ..pin_files import PinFiles
from ..samples import where
from ..targets import Target
from .task import Limit


class Gap(NamedTuple):
    """A pin that has no file for one Python on one platform, or on any."""

    pin: Pin
    target: Target
    minor: int
    platform: Platform | None

    def __str__(self) -> str:
        python = self.target.python if self.target.names_python else f"3.{self.minor}"
        place = Target(python, (self.platform,) if self.platform else ())
        return f"{self.pin} has no file that installs for {place}."


def find_gaps(
    pins: Sequence[Pin], target: Target, platforms: Sequence[Platform | None], pin_files: PinFiles
) -> Iterator[Gap]:
    """The gaps on the oldest Python that each pin is for. The newest may have no wheels yet."""
    for oldest, *_ in _places(pins, target, platforms):
        if _is_open(oldest, pin_files):
            yield oldest


def later_gaps(pins: Sequence[Pin], target: Target, pin_files: PinFiles) -> Iterator[Gap]:
    """The gaps on later Pythons of a range, where other versions of the project have wheels."""
    for _, *later in _places(pins, target, target.platforms):
        for gap in later:
            if gap.pin.version and _is_open(gap, pin_files):
                files = pin_files.all_versions(gap.pin.name)
                tags = (tag for file in files for tag in file.tags)
                if any(tag.interpreter == f"cp3{gap.minor}" for tag in tags):
                    yield gap


def _places(
    pins: Sequence[Pin], target: Target, platforms: Sequence[Platform | None]
) -> Iterator[list[Gap]]:
    """For each pin and platform, where a gap could be, from the oldest Python up."""
    for pin in pins:
        places = where(pin.marker, target)
        for platform in platforms or [None]:
            if minors := {place.minor for place in places if platform in (None, place.platform)}:
                yield [Gap(pin, target, minor, platform) for minor in sorted(minors)]


def _is_open(gap: Gap, pin_files: PinFiles) -> bool:
    files = pin_files.aged(pin_files.files(gap.pin))
    return not any(pin_files.can_install(gap.pin.name, file, *gap[1:]) for file in files)


def limit_for(gap: Gap, pin_files: PinFiles) -> Limit | None:
    """The constraint that rules out every version with the same gap, unless that is all of them."""
    name = gap.pin.name
    files = pin_files.all_versions(name) if gap.pin.version else []

    def usable_on(minor: int) -> set[Version]:
        place = (gap.target, minor, gap.platform)
        return {file.version for file in files if pin_files.can_install(name, file, *place)}

    if not (usable := usable_on(gap.minor)):
        return None
    marker = gap.platform.marker if gap.platform else ""
    on_some_python = usable.union(*map(usable_on, gap.target.minors))
    if gap.pin.version in on_some_python:
        marker = all_of(f"python_version == '3.{gap.minor}'", marker)
    else:
        usable = on_some_python
    # "!=2.1" would rule out 2.1+cpu as well.
    unusable = {file.version for file in files} - usable - {public_version(it) for it in usable}
    return Limit(name, ",".join(f"!={version}" for version in sorted(unusable)), marker)
