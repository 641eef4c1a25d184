"""Where markers hold, judged on a sample of the environments that a target covers."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from tensorflow_plugins_loader.support.errors import InputError

from ..platforms import Platform
from .targets import LAST_PATCH, Target

if TYPE_CHECKING:
    from packaging.markers import Marker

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
# The machine that runs the check must not show through.
_FIXED_VALUES = {
    "implementation_name": "cpython",
    "platform_python_implementation": "CPython",
    "platform_release": "0",
    "platform_version": "0",
}
_SAMPLED_MINORS = 10


class Environment(NamedTuple):
    minor: int
    python: str
    platform: Platform

    def __str__(self) -> str:
        return f"Python 3.{self.minor} on {self.platform}"


@cache
def where(marker: str, target: Target) -> frozenset[Environment]:
    """The sampled environments in which a marker holds. An empty one holds in all."""
    if not marker:
        return _sample(target)
    # A marker is evaluated once for all the environments that it cannot tell apart.
    on_python = "version" in marker
    on_platform = "platform" in marker or "os_name" in marker
    verdicts: dict[object, bool] = {}

    def holds(environment: Environment) -> bool:
        key = (on_python and environment.python, on_platform and environment.platform)
        if key not in verdicts:
            verdicts[key] = evaluate(marker, environment.python, environment.platform)
        return verdicts[key]

    return frozenset(filter(holds, _sample(target)))


def evaluate(marker: str, python: str, platform: Platform) -> bool:
    versions = {
        "python_version": python.rpartition(".")[0],
        "python_full_version": python,
        "implementation_version": python,
    }
    try:
        return _parsed(marker).evaluate({**_FIXED_VALUES, **versions, **platform.values})
    except (KeyError, ValueError, RecursionError) as error:
        raise InputError(f"The marker {marker} cannot be evaluated: {error}") from None


@cache
def _parsed(marker: str) -> Marker:
    from packaging.markers import Marker

    return Marker(marker)


@cache
def _sample(target: Target) -> frozenset[Environment]:
    minors = target.minors[:_SAMPLED_MINORS]
    latest = target.specifier.filter(f"3.{minor}.{LAST_PATCH}" for minor in minors)
    return frozenset(
        Environment(int(python.split(".")[1]), python, platform)
        for python in (*map(target.oldest, minors), *latest)
        for platform in target.platforms or USUAL_PLATFORMS + _OTHER_PLATFORMS
    )
