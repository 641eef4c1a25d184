"""Reading a project's version from every place that declares it, and changing it in all.

A change is worked out in memory and read back first, so it is made in every file or in none. In a
monorepo, the pins on a project follow its version. Lock files are other tools' to write: a change
only names those that it makes stale.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import read_small, suggestion, write_all
from tensorflow_plugins_loader.support.names import normalize

from ..bounds import following
from ..requirements import split_requirement
from ..versions import Scheme, c_spelling, c_suffix, satisfies, try_version, variant_label
from .declared import NoVersionError as NoVersionError
from .declared import find_declarations, places_of, rewritten
from .pins import edit_requirements, requirement_files
from .places import PARTS, Declaration, stated_version
from .places import Place as Place
from .reader import Project, find_monorepo, upward_in_repository
from .tags import TagVersion, version_from_tags

if sys.platform != "win32":
    import fcntl

BUMPS = (*PARTS, "rc")

# The lock files that record a local project's version, each with a command that upgrades nothing.
_RENEWING_COMMANDS = {
    "uv.lock": "uv lock",
    "poetry.lock": "poetry lock",
    "pdm.lock": "pdm lock --update-reuse",
    "pixi.lock": "pixi lock",
    "Cargo.lock": "cargo update --workspace",
}
# In TOML and in YAML, all of these write a package's version right after its name.
_LOCKED_PACKAGE = r"""name(?: =|:) "?([\w.-]+)"?\s+version(?: =|:) ["']?([\w.!+-]+)"""


class ProjectVersion(NamedTuple):
    """A project's version, and the places that declare it."""

    version: Version
    """That of the first place, which is pyproject.toml if it declares one."""
    places: tuple[Place, ...]
    """Empty if the version comes from git tags."""
    tag: TagVersion | None = None

    @property
    def disagreeing(self) -> tuple[Place, ...]:
        return tuple(place for place in self.places if not place.agrees(self.version))

    @property
    def parts(self) -> dict[str, int | str]:
        """The version's parts, under the names that TensorFlow's release scripts use."""
        version = self.version
        return {
            "major": version.major,
            "minor": version.minor,
            "patch": version.micro,
            "suffix": c_suffix(version),
            "short": f"{version.major}.{version.minor}",
            "full": c_spelling(version),
            "python": str(version),
        }

    def agreed(self) -> Version:
        """The version, provided that every place agrees on it."""
        if not self.disagreeing:
            return self.version
        lines = "".join(
            f'\n  {p.file}:{p.line}: {p.name} is "{p.text}", not "{p.expected(self.version)}"'
            for p in self.disagreeing
        )
        raise Error(
            f"The version is {self.version}, but these places disagree:{lines}\n"
            'Run "tfplug version set VERSION" with the right one.'
        )


class StaleLock(NamedTuple):
    """A lock file that still has the old version, and the command that renews it in its folder."""

    file: Path
    command: str


class VersionChange(NamedTuple):
    """What `set_version` or `bump_version` did to one project."""

    old: Version | None
    """None if no place held a valid version."""
    new: Version
    files: tuple[Path, ...]
    """The files whose bytes changed."""
    stale_locks: tuple[StaleLock, ...] = ()


def read_version(project: str | Path = ".", *, files: Iterable[str] = ()) -> ProjectVersion:
    """The version of the project in that folder. `files` replaces the setting of that name."""
    checkout = _read_project(Path(project))
    return _version_of(checkout, find_declarations(checkout, tuple(files)))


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
    folders: Sequence[Path], how: Scheme | str, files: Iterable[str] = (), dry_run: bool = False
) -> dict[str, VersionChange]:
    """Apply a scheme, or bump a part, in all these projects or in none. The result is by name."""
    root, members = find_monorepo(folders[0])
    entries = tuple(files)
    changes: dict[str, VersionChange] = {}
    contents: dict[Path, bytes] = {}
    with _folder_lock(root):
        for project in map(_read_project, folders):
            name = project.name_or_folder
            if name in changes:
                raise InputError(f"{project.root} is the second project named {name}.")
            changes[name], changed = _plan_change(project, entries, how)
            contents |= changed
        if members:
            changes, contents = _with_pins_moved([root, *members], changes, contents)
        if not dry_run:
            write_all(contents, keep_owner=True)
    return {
        name: change._replace(stale_locks=_stale_locks(name, change))
        for name, change in changes.items()
    }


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
    zeros = [0] * (len(version.release) - index - 1)
    return Version(f"{version.epoch}!{'.'.join(map(str, [*kept, last + 1, *zeros]))}{label}")


def _read_project(folder: Path) -> Project:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    return Project.read(folder)


def _version_of(project: Project, declarations: list[Declaration]) -> ProjectVersion:
    if not declarations:
        version, tag = version_from_tags(project)
        return ProjectVersion(version, (), tag)
    places = places_of(declarations)
    stated = stated_version(places)
    if stated is None:
        raise InputError(
            f"{places[0].file}:{places[0].line}: {places[0].text[:40]!r} is not a valid version. "
            'Run "tfplug version set VERSION".'
        )
    return ProjectVersion(stated, places)


def _plan_change(
    project: Project, entries: Sequence[str], how: Scheme | str
) -> tuple[VersionChange, dict[Path, bytes]]:
    """One project's change, and the new contents of its files."""
    declarations = find_declarations(project, entries)
    if isinstance(how, Scheme) and how.kind == "explicit":
        new = how.apply("0")
    else:
        old = _version_of(project, declarations).agreed()
        new = how.apply(old) if isinstance(how, Scheme) else bumped(old, how)
    if not declarations:
        raise InputError(
            f"The version of {project.name_or_folder} comes from git tags, so no file holds it. "
            f'Tag the commit instead, as in "git tag v{new.public}".'
        )
    contents = rewritten(declarations, new, project.name_or_folder)
    read_back = [Declaration(each.file, contents[each.file.path]) for each in declarations]
    held = _version_of(project, read_back).agreed() if places_of(read_back) else "nothing"
    if held != new:
        raise Error(
            f"No declared place can hold all of {new}: it would read as {held}. Set "
            f"{new.base_version} and give the build the rest in the ML_WHEEL_* variables, "
            "or declare a place for it."
        )
    before = {each.file.path: each.data for each in declarations}
    changed = {path: data for path, data in contents.items() if data != before[path]}
    return VersionChange(stated_version(places_of(declarations)), new, tuple(changed)), changed


def _with_pins_moved(
    folders: Iterable[Path], changes: Mapping[str, VersionChange], contents: Mapping[Path, bytes]
) -> tuple[dict[str, VersionChange], dict[Path, bytes]]:
    """The changes and the files to write, once the pins in these projects follow the versions."""
    changes, contents = dict(changes), dict(contents)
    names = {normalize(name): name for name in changes}

    def follow(file: Path, text: str) -> str:
        parts = split_requirement(text)
        if parts is None or normalize(parts.name) not in names:
            return text
        name = names[normalize(parts.name)]
        change = changes[name]
        if change.old is None or not satisfies(change.old, parts.specifier):
            return text
        specifier = following(parts.specifier, change.old, change.new)
        if specifier != parts.specifier and file not in change.files:
            changes[name] = change._replace(files=(*change.files, file))
        return "".join(parts._replace(specifier=specifier))

    # Two spellings of one path must give one entry, or one edit would undo the other.
    spellings = {os.path.realpath(path): path for path in contents}
    for folder in {os.path.realpath(folder): folder for folder in folders}.values():
        for path in requirement_files(Project.read(folder)):
            file = spellings.setdefault(os.path.realpath(path), path)
            data = contents.get(file) or read_small(file)
            edited = edit_requirements(file, data, partial(follow, file))
            if edited != data:
                contents[file] = edited
    return changes, contents


def _stale_locks(name: str, change: VersionChange) -> tuple[StaleLock, ...]:
    """The lock files, beside or above a changed file, that record the old version."""
    if change.old == change.new:
        return ()
    candidates = {}
    for changed in change.files:
        is_crate = changed.name == "Cargo.toml"
        locks = [lock for lock in _RENEWING_COMMANDS if (lock == "Cargo.lock") == is_crate]
        for folder in upward_in_repository(changed.parent):
            for lock in locks:
                candidates[folder / lock] = StaleLock(folder / lock, _RENEWING_COMMANDS[lock])
    return tuple(lock for lock in candidates.values() if _records(lock.file, name, change.old))


def _records(lock: Path, name: str, version: Version | None) -> bool:
    """Whether a lock has the project at that version. Its crates may go by any name."""
    try:
        text = read_small(lock).decode(errors="replace")
    except InputError:
        return False
    for locked_name, locked_version in re.findall(_LOCKED_PACKAGE, text):
        is_ours = lock.name == "Cargo.lock" or normalize(locked_name) == normalize(name)
        if is_ours and try_version(locked_version) == version:
            return True
    return False


@contextmanager
def _folder_lock(folder: Path) -> Iterator[None]:
    """Keep two changes from interleaving, with no lock file to leave in the checkout."""
    if sys.platform == "win32" or not folder.is_dir():
        yield
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS locks no folders.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
