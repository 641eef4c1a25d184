"""Fitting uv's markers to a lock: dropping what its target settles, and joining its platforms."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial

from ...requirements import all_of, any_of, marker_holds, simplify_marker
from ..formats.pins import Pin
from ..samples import USUAL_PLATFORMS
from ..targets import LAST_PATCH, Target


def narrowed(pins: Sequence[Pin], target: Target) -> list[Pin]:
    """The pins that apply to a target of at most one platform, with their markers narrowed."""
    markers = ((pin, narrow(pin.marker, target)) for pin in pins)
    return [pin._replace(marker=marker) for pin, marker in markers if marker is not None]


def joined(results: Sequence[list[Pin]], target: Target) -> list[Pin]:
    """One list from the narrowed pins of each of the target's distinct platforms."""
    if len(results) == 1:
        return results[0]
    markers: dict[Pin, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    parents: dict[Pin, frozenset[str]] = defaultdict(frozenset)
    for platform, pins in zip(target.distinct_platforms, results, strict=True):
        for pin in pins:
            bare = pin._replace(marker="", via=frozenset())
            markers[bare][platform.marker].append(pin.marker)
            parents[bare] |= pin.via
    merged = []
    for pin, by_platform in markers.items():
        rests = {here: any_of(*own) for here, own in by_platform.items()}
        is_uniform = len(rests) == len(results) and len(set(rests.values())) == 1
        parts = rests.values() if is_uniform else (all_of(*pair) for pair in rests.items())
        merged.append(pin._replace(marker=any_of(*parts), via=parents[pin]))
    return merged


@cache
def narrow(marker: str, target: Target) -> str | None:
    """What is left of a marker on a target of at most one platform. None if it never holds."""
    return simplify_marker(marker, partial(_settle, target))


@cache
def _settle(target: Target, comparison: str) -> bool | None:
    """A comparison's value, if that is the same all over the target."""
    platform = (target.platforms or USUAL_PLATFORMS)[0]
    if comparison.startswith(("python_full_version", "python_version")):
        pythons = _boundary_pythons(comparison, target)
    elif target.platforms and any(name in comparison.split() for name in platform.values):
        pythons = [target.oldest(target.minors[0])]
    else:
        return None
    verdicts = {marker_holds(comparison, platform, python) for python in pythons}
    return verdicts.pop() if len(verdicts) == 1 else None


def _boundary_pythons(comparison: str, target: Target) -> list[str]:
    """The target's Pythons at which a comparison could change: the ends, and near its operand."""
    ends = (target.minors[0], target.minors[-1])
    minors = (minor for minor in target.minors if minor in ends or f"3.{minor}" in comparison)
    releases = (f"3.{minor}.{patch}" for minor in minors for patch in range(LAST_PATCH + 1))
    return list(target.specifier.filter(releases))
