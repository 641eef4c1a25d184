"""Reading a project's version from every place that declares it, and changing it in all."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import read_small, suggestion, write_all

from ..versions import Scheme, c_spelling, c_suffix
from .declarations import Declaration
from .places import PARTS, Place, stated_version
from .sources import declared_name, find_sources, read_pyproject

BUMPS = (*PARTS, "rc")


class NoVersionError(InputError):
    """The sources declare no version, as when it comes from git tags."""


class ProjectVersion(NamedTuple):
    version: Version
    """As the first place has it: pyproject.toml, where that is one."""
    places: tuple[Place, ...]

    @property
    def disagreeing(self) -> tuple[Place, ...]:
        return tuple(place for place in self.places if not place.agrees(self.version))

    @property
    def parts(self) -> dict[str, int | str]:
        """Under the names that TensorFlow's release scripts use."""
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


class VersionChange(NamedTuple):
    old: Version | None
    """None if no place held a valid version."""
    new: Version
    files: tuple[Path, ...]
    """Those whose bytes changed."""


def read_version(project: str | Path = ".", *, files: Iterable[str] = ()) -> ProjectVersion:
    """What the project in that folder declares. `files` stand in for the setting of that name."""
    sources = _Sources(Path(project), files)
    return sources.declared(sources.contents)


def set_version(
    new: Scheme | Version | str,
    project: str | Path = ".",
    *,
    files: Iterable[str] = (),
    dry_run: bool = False,
) -> VersionChange:
    """Rewrite every place, or none. An explicit version also mends places that disagree."""
    scheme = new if isinstance(new, Scheme) else Scheme.explicit(new)
    if scheme.kind == "explicit":
        return _change(Path(project), files, lambda _: scheme.apply("0"), dry_run)
    return _change(Path(project), files, lambda read: scheme.apply(read().agreed()), dry_run)


def bump_version(
    part: str, project: str | Path = ".", *, files: Iterable[str] = (), dry_run: bool = False
) -> VersionChange:
    """Raise one of `BUMPS` in every place, or in none."""
    return _change(Path(project), files, lambda read: bumped(read().agreed(), part), dry_run)


def restate_version(tree: Path, version: Version) -> None:
    """Write the version to such places as an unpacked sdist has: it may lack some, or all."""
    write_all(_Sources(tree, (), lenient=True).rewritten(version))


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


class _Sources:
    """The files that declare a project's version, each read and parsed once."""

    def __init__(self, project: Path, files: Iterable[str], lenient: bool = False) -> None:
        if not project.is_dir():
            raise InputError(f"{project} is not a folder.")
        self.project = project
        pyproject = read_pyproject(project)
        self.name = declared_name(project, pyproject) or project.absolute().name
        sources = [
            s for s in find_sources(project, pyproject, files) if not lenient or s.path.is_file()
        ]
        self.contents = {source.path: read_small(source.path) for source in sources}
        self._read = cache(Declaration.read)
        found = [self._read(source, self.contents[source.path]) for source in sources]
        sure = stated_version([p for each in found if not each.is_guess for p in each.places])
        self.sources = [
            each.source
            for each in found
            if sure is None or not each.is_guess or stated_version(each.places) == sure
        ]

    def places(self, contents: dict[Path, bytes]) -> tuple[Place, ...]:
        declarations = (self._read(source, contents[source.path]) for source in self.sources)
        if places := tuple(dict.fromkeys(p for found in declarations for p in found.places)):
            return places
        raise NoVersionError(
            f"No version is declared in {self.project.absolute()}. If it does not come from git "
            "tags, name the files that hold it with --file, or in [tool.tfplug.version] files."
        )

    def declared(self, contents: dict[Path, bytes]) -> ProjectVersion:
        places = self.places(contents)
        if (version := stated_version(places)) is None:
            place = places[0]
            raise InputError(
                f"{place.file}:{place.line}: {place.text[:40]!r} is not a valid version. "
                'Run "tfplug version set VERSION".'
            )
        return ProjectVersion(version, places)

    def rewritten(self, version: Version) -> dict[Path, bytes]:
        """The new bytes of the files that change."""
        contents = dict(self.contents)
        for source in self.sources:
            declaration = self._read(source, contents[source.path])
            contents[source.path] = declaration.with_version(version, self.name)
        return {path: data for path, data in contents.items() if data != self.contents[path]}


def _change(
    project: Path,
    files: Iterable[str],
    choose: Callable[[Callable[[], ProjectVersion]], Version],
    dry_run: bool,
) -> VersionChange:
    with _alone_in(project):
        sources = _Sources(project, files)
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
