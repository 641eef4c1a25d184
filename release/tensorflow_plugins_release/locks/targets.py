"""What one lock is for, some Pythons on some platforms, and where in that a marker holds.

Markers are judged by trying them on a sample of the target's environments.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from tensorflow_plugins_loader.support.errors import Error, InputError

from ..platforms import Platform, parse_platform, running_platform
from ..project import Project
from ..requirements import marker_holds, simplify_marker
from .options import MINORS, LockOptions, python_name, shown

DEFAULT_PYTHONS = ">=3.10"
LAST_PATCH = 40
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


class ConflictError(Error):
    """The requirements cannot all be met on a target."""

    def __init__(self, target: object, explanation: str) -> None:
        super().__init__(f"The requirements cannot be met for {target}.\n{explanation}")
        self.explanation = explanation


class Sample(NamedTuple):
    """One environment of a target."""

    minor: int
    python: str
    platform: Platform

    def __str__(self) -> str:
        return f"Python 3.{self.minor} on {self.platform}"


class Target(NamedTuple):
    python: str
    """One Python, as "3.11" or "3.13t", or a range, as ">=3.10"."""
    platforms: tuple[Platform, ...] = ()
    """Empty for every platform."""
    only_where: str = ""
    """A marker, if the `environments` in uv's settings leave out a part of all that."""

    def __str__(self) -> str:
        return f"Python {self.python} on {', '.join(map(str, self.platforms)) or 'any platform'}"

    @property
    def names_python(self) -> bool:
        return self.python[0] == "3"

    @property
    def free_threaded(self) -> bool:
        return self.python.endswith("t")

    @property
    def distinct_platforms(self) -> list[Platform]:
        """One of each group of its platforms that markers cannot tell apart."""
        return list({platform.marker: platform for platform in self.platforms}.values())

    @property
    def specifier(self) -> SpecifierSet:
        return _specifier(f"=={self.python.rstrip('t')}.*" if self.names_python else self.python)

    @property
    def minors(self) -> list[int]:
        return [int(self.python[2:].rstrip("t"))] if self.names_python else _minors(self.python)

    @property
    def python_marker(self) -> str:
        clauses = sorted(
            f"python_full_version {each.operator} '{each.version}'" for each in self.specifier
        )
        return " and ".join(clauses)

    def releases(self, minors: Iterable[int]) -> Iterator[str]:
        """The releases of these Pythons that are in the range, in order."""
        every = (f"3.{minor}.{patch}" for minor in minors for patch in range(LAST_PATCH + 1))
        return self.specifier.filter(every)

    def oldest(self, minor: int) -> str:
        """The first release of Python 3.`minor` that is in the range."""
        return next(self.releases([minor]))


def named_targets(options: LockOptions, built_for: str) -> dict[Path, Target]:
    """The locks to write, each with its target. `built_for` is `Inputs.python`."""
    paths = options.lock_paths()
    if options.resolver == "uv":
        return {path: target_of(python, options, built_for) for path, python in paths.items()}
    running = running_target()
    platforms = [each.family for each in platforms_of(options)]
    for python in paths.values():
        if python not in (None, running.python) or platforms not in ([], [*running.platforms]):
            raise InputError(
                f"pip-tools locks only for the interpreter that runs it, {running}. "
                "Use --resolver uv for other targets."
            )
    return dict.fromkeys(paths, running)


def target_of(python: str | None, options: LockOptions, built_for: str) -> Target:
    return Target(python or _supported_pythons(options, built_for), platforms_of(options))


def platforms_of(options: LockOptions) -> tuple[Platform, ...]:
    return tuple(sorted(set(map(parse_platform, options.platforms))))


def running_target() -> Target:
    threading = "t" if "t" in getattr(sys, "abiflags", "") else ""
    return Target(python_name(f"3.{sys.version_info.minor}{threading}"), (running_platform(),))


def python_range(text: object) -> str | None:
    """A range of Pythons in its normal spelling, or None if it is invalid or has none."""
    try:
        specifier = SpecifierSet(text) if isinstance(text, str) and text.strip() else None
    except InvalidSpecifier:
        return None
    return str(specifier) if specifier and _minors(str(specifier)) else None


@cache
def where(marker: str, target: Target) -> frozenset[Sample]:
    """The sampled environments in which a marker holds. An empty one holds in all."""
    if not marker and target.only_where:
        return where(target.only_where, target._replace(only_where=""))
    if not marker:
        minors = target.minors[:_SAMPLED_MINORS]
        latest = target.specifier.filter(f"3.{minor}.{LAST_PATCH}" for minor in minors)
        return frozenset(
            Sample(int(python.split(".")[1]), python, platform)
            for python in (*map(target.oldest, minors), *latest)
            for platform in target.platforms or USUAL_PLATFORMS + _OTHER_PLATFORMS
        )

    # A marker is evaluated once for all the environments that it cannot tell apart.
    on_python = "version" in marker
    on_platform = "platform" in marker or "os_name" in marker
    verdicts: dict[object, bool] = {}

    def holds(sample: Sample) -> bool:
        key = (on_python and sample.python, on_platform and sample.platform)
        if key not in verdicts:
            verdicts[key] = marker_holds(marker, sample.platform, sample.python)
        return verdicts[key]

    return frozenset(filter(holds, where("", target)))


def overlap(first: str, second: str, target: Target) -> bool:
    """Whether two markers share a sample, or both hold only outside the samples."""
    one, other = where(first, target), where(second, target)
    return not one.isdisjoint(other) or not (one or other)


@cache
def narrow(marker: str, target: Target) -> str | None:
    """What is left of a marker on a target of at most one platform. None if it never holds."""
    return simplify_marker(marker, partial(_settle, target))


@cache
def _settle(target: Target, comparison: str) -> bool | None:
    """A comparison's value, if that is the same all over the target."""
    platform = (target.platforms or USUAL_PLATFORMS)[0]
    if comparison.startswith(("python_full_version", "python_version")):
        # It could change at the ends of the range, and near its operand.
        ends = (target.minors[0], target.minors[-1])
        minors = (minor for minor in target.minors if minor in ends or f"3.{minor}" in comparison)
        pythons = list(target.releases(minors))
    elif target.platforms and any(name in comparison.split() for name in platform.values):
        pythons = [target.oldest(target.minors[0])]
    else:
        return None
    verdicts = {marker_holds(comparison, platform, python) for python in pythons}
    return verdicts.pop() if len(verdicts) == 1 else None


def _supported_pythons(options: LockOptions, built_for: str) -> str:
    path = options.project_file or options.root / "pyproject.toml"
    project = Project.read(shown(path if path.suffix.lower() == ".toml" else path.parent))
    supported = python_range(project.get("project.requires-python") or built_for or DEFAULT_PYTHONS)
    if supported is None:
        raise InputError(f"{project.file}: requires-python must admit a Python 3.7 or later.")
    return supported


_specifier = cache(SpecifierSet)


@cache
def _minors(pythons: str) -> list[int]:
    specifier = _specifier(pythons)
    # The third candidate is for a range that is narrower than a minor release, such as "==3.11.4".
    versions = [clause.version for clause in specifier]
    bounds = [version for version in versions if version.count(".") == 2 and "*" not in version]
    candidates = [*(f"3.{minor}.{patch}" for minor in MINORS for patch in (0, LAST_PATCH)), *bounds]
    admitted = {version.split(".")[1] for version in specifier.filter(candidates)}
    return [minor for minor in MINORS if str(minor) in admitted]
