"""Reading a project's version from every place that declares it, and changing it in all."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import suggestion, write_all

from ..source_versions.declared import DeclaredVersions, ProjectVersion
from ..source_versions.monorepos import find_monorepo
from ..source_versions.places import PARTS, stated_version
from ..versions import Scheme, variant_label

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
    (change,) = change_versions([Path(project)], scheme, files, dry_run).values()
    return change


def bump_version(
    part: str, project: str | Path = ".", *, files: Iterable[str] = (), dry_run: bool = False
) -> VersionChange:
    """Raise one of `BUMPS` in every place, or in none."""
    (change,) = change_versions([Path(project)], part, files, dry_run).values()
    return change


def change_versions(
    projects: Sequence[Path], how: Scheme | str, files: Iterable[str] = (), dry_run: bool = False
) -> dict[str, VersionChange]:
    """Apply a scheme, or bump a part, in all these projects or in none. The result is by name.

    In a monorepo, the requirements of all its projects follow.
    """
    root, members = find_monorepo(projects[0])
    files = tuple(files)
    with _alone_in(root):
        changes: dict[str, VersionChange] = {}
        contents: dict[Path, bytes] = {}
        for project in projects:
            sources = DeclaredVersions(project, files)
            if sources.name in changes:
                raise InputError(f"{project} is the second project named {sources.name}.")
            changes[sources.name], changed = _planned(sources, how)
            contents |= changed
        if members:
            from .sibling_pins import move_pins  # Late: specifiers are slow to import.

            moves = {name: (old, new) for name, (old, new, _) in changes.items() if old}
            for name, file in move_pins([root, *members], moves, contents):
                touched = dict.fromkeys([*changes[name].files, file])
                changes[name] = changes[name]._replace(files=tuple(touched))
        if not dry_run:
            write_all(contents, keep_owner=True)
    return changes


def bumped(version: Version, part: str) -> Version:
    """The next version by that part. Later numbers become zero, and a variant's label stays."""
    if part not in BUMPS:
        raise InputError(f'"{part}" is no part of a version. {suggestion(part, BUMPS)}')
    label = f"+{variant_label(version)}".rstrip("+")
    if part == "rc":
        kind, number = version.pre or ("", 0)
        candidate = Version(f"{version.base_version}rc{number + 1 if kind == 'rc' else 1}{label}")
        if candidate < version:
            raise InputError(
                f"{candidate} would come before {version}. "
                f'Name the candidate: "tfplug version set {bumped(version, "minor")}rc1".'
            )
        return candidate
    index = PARTS.index(part)
    *kept, last = (*version.release, 0, 0)[: index + 1]
    numbers = [*kept, last + 1, *[0] * (len(version.release) - index - 1)]
    return Version(f"{version.epoch}!{'.'.join(map(str, numbers))}{label}")


def _planned(
    sources: DeclaredVersions, how: Scheme | str
) -> tuple[VersionChange, dict[Path, bytes]]:
    """One project's change, and the new contents of its files."""
    if isinstance(how, Scheme) and how.kind == "explicit":
        new = how.apply("0")
    else:
        old = sources.declared(sources.contents).agreed()
        new = how.apply(old) if isinstance(how, Scheme) else bumped(old, how)
    if sources.from_tags:
        raise InputError(
            f"The version of {sources.name} comes from git tags, so no file holds it. "
            f'Tag the commit instead, as in "git tag v{new.public}".'
        )
    changed = sources.rewritten(new)
    if (held := sources.declared(sources.contents | changed).agreed()) != new:
        raise Error(
            f"No declared place can hold all of {new}: it would read as {held}. Set "
            f"{new.base_version} and give the build the rest in the ML_WHEEL_* variables, "
            "or declare a place for it."
        )
    before = stated_version(sources.places(sources.contents))
    return VersionChange(before, new, tuple(changed)), changed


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
