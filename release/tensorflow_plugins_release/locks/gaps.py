"""Steering the resolver to versions that each part of a target can install.

A resolution for many platforms at once does not look at the tags of wheels, so a pin may have no
file for some Python or platform: a gap. The versions with that gap are ruled out, and the resolver
runs again.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.names import normalize

from ..parallel import in_parallel
from ..platforms import Platform
from ..requirements import all_of, format_requirement
from ..versions import public_version
from .lockfile import Pin
from .targets import LAST_PATCH, ConflictError, Target, where

if TYPE_CHECKING:
    from ..index.pages import IndexFile
    from .resolving import Resolution, Resolver, Task


class _NoFileError(Error):
    """No version that the input allows can be installed on a named target."""

    def __init__(self, gaps: Sequence[Gap], advice: str) -> None:
        super().__init__("\n".join([*dict.fromkeys(map(str, gaps)), advice]))


class Gap(NamedTuple):
    """A pin that has no file for one Python on one platform, or on any."""

    pin: Pin
    target: Target
    minor: int
    platform: Platform | None

    @property
    def python(self) -> str:
        return self.target.python if self.target.names_python else f"3.{self.minor}"

    def __str__(self) -> str:
        place = Target(self.python, (self.platform,) if self.platform else ())
        return f"{self.pin} has no file that installs for {place}."


def resolve_installable(resolver: Resolver, task: Task) -> Resolution:
    task, resolution = _without_first_gaps(resolver, task)
    # A gap on a later Python is closed if it can be: the input may ask for that very version.
    tried: set[str] = set()
    while True:
        untried = [gap for gap in later_gaps(resolver, resolution) if str(gap) not in tried]
        if not untried:
            return resolution
        tried.add(str(untried[0]))
        limit = _limit_for(untried[0], resolver)
        if limit and limit not in task.limits:
            kept = [*task.preferred, *(pin for pin in resolution.pins if pin.version)]
            narrower = replace(task, preferred=kept, limits=[*task.limits, limit])
            with suppress(ConflictError, _NoFileError):
                task, resolution = _without_first_gaps(resolver, narrower)


def first_gaps(
    resolver: Resolver, resolution: Resolution, platforms: Sequence[Platform]
) -> Iterator[Gap]:
    """The gaps on the oldest Python that each pin is for. The newest may have no wheels yet."""
    for oldest, *_ in _candidates(resolution, platforms):
        if _is_open(oldest, resolver):
            yield oldest


def later_gaps(resolver: Resolver, resolution: Resolution) -> Iterator[Gap]:
    """The gaps on later Pythons of a range, where other versions of the project have wheels."""
    candidates = _candidates(resolution, resolution.target.platforms)
    gaps = [gap for _, *later in candidates for gap in later if _is_open(gap, resolver)]
    names = sorted({gap.pin.name for gap in gaps if gap.pin.version})
    releases = dict(zip(names, in_parallel(resolver.uv.files, names, len(names)), strict=True))
    for gap in gaps:
        if any(f"-cp3{gap.minor}-" in file.filename for file in releases.get(gap.pin.name, [])):
            yield gap


def _without_first_gaps(resolver: Resolver, task: Task) -> tuple[Task, Resolution]:
    """Pins that install on the oldest Python that each is for, with the task that gave them."""
    is_named = task.target.names_python or bool(task.target.platforms)
    resolution = resolver.resolve(task)
    while True:
        gaps = list(first_gaps(resolver, resolution, task.target.platforms))
        limits = []
        for gap in gaps:
            limit = _limit_for(gap, resolver)
            if limit and limit not in task.limits:
                limits.append(limit)
            elif is_named:
                advice = "Nor has any other version. Give it a marker, or drop the target."
                raise _NoFileError([gap], advice)
        if not limits:
            return task, resolution
        narrower = replace(task, limits=[*task.limits, *limits])
        try:
            task, resolution = narrower, resolver.resolve(narrower)
        except ConflictError as conflict:
            if not is_named:
                return task, resolution
            raise _NoFileError(gaps, f"No other version will do.\n{conflict.explanation}") from None


def _candidates(resolution: Resolution, platforms: Sequence[Platform]) -> Iterator[list[Gap]]:
    """For each pin and platform, where a gap could be, from the oldest Python up."""
    target = resolution.target
    each_or_any: Sequence[Platform | None] = [*platforms] if platforms else [None]
    for pin in resolution.pins:
        samples = where(pin.marker, target)
        for platform in each_or_any:
            minors = {sample.minor for sample in samples if platform in (None, sample.platform)}
            if minors:
                yield [Gap(pin, target, minor, platform) for minor in sorted(minors)]


def _is_open(gap: Gap, resolver: Resolver) -> bool:
    return not any(_installs(file, gap, resolver) for file in gap.pin.files)


def _limit_for(gap: Gap, resolver: Resolver) -> str | None:
    """The constraint that rules out every version with the same gap, unless that is all of them."""
    files = resolver.uv.files(gap.pin.name) if gap.pin.version else []

    def usable_on(minor: int) -> set[Version]:
        place = gap._replace(minor=minor)
        return {file.version for file in files if _installs(file, place, resolver)}

    # The file that the pin's own version seems to have is one that uv does not accept.
    usable = usable_on(gap.minor) - {gap.pin.version}
    if not usable:
        return None
    marker = gap.platform.marker if gap.platform else ""
    on_some_python = usable.union(*map(usable_on, set(gap.target.minors) - {gap.minor}))
    if gap.pin.version in on_some_python:
        marker = all_of(f"python_version == '3.{gap.minor}'", marker)
    else:
        usable = on_some_python
    # "!=2.1" would rule out 2.1+cpu as well.
    unusable = {file.version for file in files} - usable - set(map(public_version, usable))
    versions = ",".join(f"!={version}" for version in sorted(unusable))
    return format_requirement(gap.pin.name, (), versions, marker)


def _installs(file: IndexFile, gap: Gap, resolver: Resolver) -> bool:
    """Whether a file installs at the place of a gap."""
    name = file.name
    return (
        name.fits_python(gap.python)
        and (gap.platform is None or name.runs_on(gap.platform))
        and file.supports(f"3.{gap.minor}.{LAST_PATCH}")
        and _only_format(file.project, resolver) in (None, "wheel" if file.is_wheel else "sdist")
    )


def _only_format(project: str, resolver: Resolver) -> str | None:
    """The one format that the inputs' --only-binary and --no-binary allow for a project."""
    allowed = None
    for directive in resolver.inputs.directives:
        kind = {"--only-binary": "wheel", "--no-binary": "sdist"}.get(directive.option)
        for name in directive.value.split(","):
            if kind and (name == ":all:" or normalize(name) == project):
                allowed = kind
            elif name == ":none:" and allowed == kind:
                allowed = None
    return allowed
