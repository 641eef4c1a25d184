"""Reading a project's version from every place that declares it, and changing it in all."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import suggestion, write_all

from ..source_versions.declared import DeclaredVersions, ProjectVersion
from ..source_versions.places import PARTS, stated_version
from ..versions import Scheme

BUMPS = (*PARTS, "rc")


class VersionChange(NamedTuple):
    old: Version | None
    """None if no place held a valid version."""
    new: Version
    files: tuple[Path, ...]
    """The files whose bytes changed."""


def read_version(project: str | Path = ".", *, files: Iterable[str] = ()) -> ProjectVersion:
    """The version of the project in that folder. `files` replaces the setting of that name."""
    sources = DeclaredVersions(Path(project), files)
    return sources.declared(sources.contents)


def set_version(
    new: Scheme | Version | str,
    project: str | Path = ".",
    *,
    files: Iterable[str] = (),
    dry_run: bool = False,
) -> VersionChange:
    """Write a version to every place, or to none. An explicit one mends places that disagree."""
    scheme = new if isinstance(new, Scheme) else Scheme.explicit(new)
    if scheme.kind == "explicit":
        return _change(Path(project), files, lambda _: scheme.apply("0"), dry_run)
    return _change(Path(project), files, lambda read: scheme.apply(read().agreed()), dry_run)


def bump_version(
    part: str, project: str | Path = ".", *, files: Iterable[str] = (), dry_run: bool = False
) -> VersionChange:
    """Raise one of `BUMPS` in every place, or in none."""
    return _change(Path(project), files, lambda read: bumped(read().agreed(), part), dry_run)


def bumped(version: Version, part: str) -> Version:
    """The next version by that part. What follows the part becomes zero or is dropped."""
    if part not in BUMPS:
        raise InputError(f'"{part}" is no part of a version. {suggestion(part, BUMPS)}')
    if part == "rc":
        kind, number = version.pre or ("", 0)
        candidate = Version(f"{version.base_version}rc{number + 1 if kind == 'rc' else 1}")
        if candidate < version:
            raise InputError(
                f"{candidate} would come before {version}. "
                f'Name the candidate: "tfplug version set {bumped(version, "minor")}rc1".'
            )
        return candidate
    index = PARTS.index(part)
    *kept, last = (*version.release, 0, 0)[: index + 1]
    numbers = [*kept, last + 1, *[0] * (len(version.release) - index - 1)]
    return Version(f"{version.epoch}!{'.'.join(map(str, numbers))}")


def _change(
    project: Path,
    files: Iterable[str],
    choose: Callable[[Callable[[], ProjectVersion]], Version],
    dry_run: bool,
) -> VersionChange:
    with _alone_in(project):
        sources = DeclaredVersions(project, files)
        new = choose(lambda: sources.declared(sources.contents))
        changed = sources.rewritten(new)
        if (held := sources.declared(sources.contents | changed).agreed()) != new:
            raise Error(
                f"No declared place can hold all of {new}: it would read as {held}. Set "
                f"{new.base_version} and give the build the rest in the ML_WHEEL_* variables, "
                "or declare a place for it."
            )
        if not dry_run:
            write_all(changed)
    return VersionChange(stated_version(sources.places(sources.contents)), new, tuple(changed))


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Keep two changes from interleaving, with no lock file to leave in the checkout."""
    if sys.platform == "win32" or not folder.is_dir():
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS locks no folders
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
