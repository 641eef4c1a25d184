"""What a distribution's metadata says of TensorFlow and of other distributions."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS, in_range
from tensorflow_plugins_loader.support.errors import InputError

from ..platforms import Platform
from ..requirements import (
    Requirement,
    extras_in,
    marker_holds,
    parse_requirement,
    required_name,
    simplify_marker,
)


def applicable(
    lines: Iterable[str], platform: Platform, python: str, extras: Collection[str] = ()
) -> list[Requirement]:
    """The Requires-Dist lines that an install with those extras follows. Invalid ones are not."""

    def settle(comparison: str) -> bool | None:
        asked = extras_in(comparison)
        return not asked.isdisjoint(extras) if asked else None

    found = []
    for requirement in parsed(lines):
        with suppress(InputError):
            marker = requirement.marker and simplify_marker(requirement.marker, settle)
            if marker is not None and marker_holds(marker, platform, python):
                found.append(requirement)
    return found


def parsed(lines: Iterable[str]) -> list[Requirement]:
    """The valid ones of these requirements, whatever their markers."""
    found = []
    for line in lines:
        with suppress(ValueError):
            found.append(parse_requirement(line))
    return found


def on_tensorflow(lines: Iterable[str]) -> list[str]:
    """The requirements on flavours of TensorFlow. Raises `InputError` for an invalid one."""
    found = [line for line in lines if required_name(line) in FLAVOURS]
    for line in found:
        if not parsed([line]):
            raise InputError(f"The requirement {line!r} in the metadata is not valid.")
    return found


def admits(requirement: Requirement, tensorflow: str) -> bool:
    """Whether a requirement on any flavour allows a version, as a plugin's range would."""
    return in_range(tensorflow, str(requirement.specifier))


def is_meant_for(lines: Iterable[str], tensorflow: str) -> bool | None:
    """Whether some requirement on TensorFlow allows a version. None if there is none.

    Those of extras count too: many op packages state their range only there.
    """
    ranges = [it for it in parsed(lines) if it.name in FLAVOURS and it.specifier]
    return any(admits(it, tensorflow) for it in ranges) if ranges else None
