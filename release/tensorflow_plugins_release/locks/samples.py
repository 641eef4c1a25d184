"""Deciding where a marker holds, by trying it on a sample of a target's Pythons and platforms."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from ..platforms import Platform
from ..requirements import marker_holds
from .targets import LAST_PATCH, Target

USUAL_PLATFORMS = (
    Platform("linux", "x86_64"),
    Platform("macos", "aarch64"),
    Platform("windows", "x86_64"),
)
_OTHER_PLATFORMS = (
    Platform("linux", "aarch64"),
    Platform("linux", "ppc64le"),
    Platform("linux", "s390x"),
    Platform("macos", "x86_64"),
    Platform("windows", "aarch64"),
    Platform("windows", "i686"),
)
_SAMPLED_MINORS = 10


class MarkerSample(NamedTuple):
    minor: int
    python: str
    platform: Platform

    def __str__(self) -> str:
        return f"Python 3.{self.minor} on {self.platform}"


@cache
def where(marker: str, target: Target) -> frozenset[MarkerSample]:
    """The sampled environments in which a marker holds. An empty one holds in all."""
    if not marker:
        return _sample(target)
    # A marker is evaluated once for all the environments that it cannot tell apart.
    on_python = "version" in marker
    on_platform = "platform" in marker or "os_name" in marker
    verdicts: dict[object, bool] = {}

    def holds(environment: MarkerSample) -> bool:
        key = (on_python and environment.python, on_platform and environment.platform)
        if key not in verdicts:
            verdicts[key] = marker_holds(marker, environment.platform, environment.python)
        return verdicts[key]

    return frozenset(filter(holds, _sample(target)))


def overlap(first: str, second: str, target: Target) -> bool:
    """Whether two markers share a sample, or both hold only outside the samples."""
    one, other = where(first, target), where(second, target)
    return not one.isdisjoint(other) or not (one or other)


@cache
def _sample(target: Target) -> frozenset[MarkerSample]:
    minors = target.minors[:_SAMPLED_MINORS]
    latest = target.specifier.filter(f"3.{minor}.{LAST_PATCH}" for minor in minors)
    return frozenset(
        MarkerSample(int(python.split(".")[1]), python, platform)
        for python in (*map(target.oldest, minors), *latest)
        for platform in target.platforms or USUAL_PLATFORMS + _OTHER_PLATFORMS
    )
