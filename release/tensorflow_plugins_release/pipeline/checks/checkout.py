"""What git knows of a project, and a copy of it to build in. Nothing here writes to the project."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tensorflow_plugins_loader.support import processes
from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.files import file_digest

# Set by git for its hooks, these would point every command here at the hook's repository.
GIT_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
IGNORE_ALL = b"*\n"
_HEAD = ("--ignore-missing", "HEAD", "--")  # a new repository has none
_IGNORED_FOLDERS = {"__pycache__", ".git", ".hg", ".nox", ".tox"}
_IGNORED_FOLDER_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")


@dataclass(frozen=True)
class Checkout:
    project: Path
    products: tuple[Path, ...]
    """The files and folders that a release reads or writes, and that are therefore no sources."""
    repository: Path | None = None
    untracked: tuple[Path, ...] = ()
    changes: tuple[str, ...] = ()
    """The project's files that differ from the commit."""
    commit: str | None = None
    commit_time: int | None = None
    tags: tuple[str, ...] = ()
    own_tags: tuple[str, ...] = ()
    """The tags that name this very commit."""

    @classmethod
    def read(cls, project: Path, products: Collection[Path]) -> Checkout:
        products = tuple(path for path in products if not project.is_relative_to(path))
        root = _repository(project)
        if root is None:
            return cls(project, products)
        others = _listed(project, "ls-files", "--others", "--exclude-standard")
        new = tuple(project / name for name in others if _is_source(project / name, products))
        edited = _listed(project, "status", "--porcelain", "--no-renames", "-uno", ".")
        changes = (*(line[3:] for line in edited), *(p.relative_to(root).as_posix() for p in new))
        head = _git(root, "log", "-1", "--no-show-signature", "--format=%H %ct", *_HEAD).split()
        if not head:
            return cls(project, products, root, new, changes)
        tags, own_tags = _tags(root), _tags(root, "--points-at=HEAD")
        return cls(project, products, root, new, changes, head[0], int(head[1]), tags, own_tags)

    @property
    def root(self) -> Path:
        return self.repository or self.project

    @cached_property
    def files(self) -> list[str]:
        """What a build may read, relative to `root`."""
        if self.repository is None:
            tracked, others = [], _loose_files(self.project, self.products)
        else:
            tracked, others = (
                _listed(self.root, "ls-files", "--recurse-submodules"),
                iter(self.untracked),
            )
        return sorted({*tracked, *(path.relative_to(self.root).as_posix() for path in others)})

    def digest(self) -> str:
        """Changes with the name or content of any source."""
        digest = hashlib.sha256()
        for name in self.files:
            if (path := self.root / name).is_file():
                digest.update(b"%s\0%s\0" % (os.fsencode(name), file_digest(path).encode()))
        return digest.hexdigest()

    def copy(self, folder: Path, epoch: int) -> Path:
        """Copy the sources, with fixed times and modes, and return the project's folder there."""
        if self.commit:
            # Back ends that take the version or the file list from git need the history too.
            _git(self.root, "clone", "--quiet", "--shared", "--no-checkout", ".", str(folder))
            _git(folder, "reset", "--quiet", self.commit)
        for name in self.files:
            source, target = self.root / name, folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink():
                inside = source.resolve().is_relative_to(self.root)
                link = os.path.relpath(source.resolve(), source.parent)
                target.symlink_to(link if inside else source.resolve())
            elif source.is_file():
                shutil.copyfile(source, target)
                target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)
                os.utime(target, (epoch, epoch))
            elif source.is_dir():  # a repository of its own that is no submodule
                shutil.copytree(source, target, True, shutil.ignore_patterns(*_IGNORED_FOLDERS))
        return folder / self.project.relative_to(self.root)


def _repository(project: Path) -> Path | None:
    """The repository that the project belongs to. One that ignores the project is none."""
    root = next((d for d in (project, *project.parents) if (d / ".git").exists()), None)
    if root in (None, project):
        return root
    return root if _listed(project, "ls-files", "-co", "--exclude-standard") else None


def _loose_files(project: Path, products: Collection[Path]) -> Iterator[Path]:
    """Without git to ask: all but environments, caches and the output of earlier builds."""
    products = {*products, project / "build", project / "dist"}
    for parent, folders, files in os.walk(project):
        here = Path(parent)
        links = [name for name in folders if (here / name).is_symlink()]
        folders[:] = [name for name in folders if not _is_ignored_folder(here / name, products)]
        yield from (here / name for name in (*files, *links) if _is_source(here / name, products))


def _is_ignored_folder(folder: Path, products: Collection[Path]) -> bool:
    return (
        folder in products
        or folder.name in _IGNORED_FOLDERS
        or folder.suffix == ".egg-info"
        or any((folder / mark).exists() for mark in _IGNORED_FOLDER_MARKS)
        or ((ignore := folder / ".gitignore").is_file() and ignore.read_bytes() == IGNORE_ALL)
    )


def _is_source(path: Path, products: Collection[Path]) -> bool:
    return "__pycache__" not in path.parts and not any(map(path.is_relative_to, products))


def _tags(root: Path, *options: str) -> tuple[str, ...]:
    names = _git(root, "for-each-ref", "--format=%(refname:strip=2)", *options, "refs/tags")
    return tuple(names.split())


def _listed(folder: Path, command: str, *options: str) -> list[str]:
    return _git(folder, command, "-z", *options).split("\0")[:-1]


def _git(folder: Path, *arguments: str) -> str:
    variables = {k: v for k, v in os.environ.items() if k not in GIT_LOCATION_VARIABLES}
    command = ["git", "--no-optional-locks", *arguments]
    try:
        result = processes.run(command, cwd=folder, env=variables)
    except FileNotFoundError as error:
        raise Error(f"{folder} is a git checkout, but git is not on PATH. Install it.") from error
    if result.status:
        raise Error(
            f'"git {arguments[0]}" failed in {folder}: {os.fsdecode(result.stderr).strip()}'
        )
    return os.fsdecode(result.stdout)
