"""What git knows of a project, and a copy of it to build in. Nothing here writes to the project."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tensorflow_plugins_loader.support.files import file_digest

from ...git import find_repository, git_lines, run_git
from ..workspace import long_path
from .untracked import UntrackedFiles

_HEAD = ("--ignore-missing", "HEAD", "--")  # A new repository has no commit.
_TRACKED = ("--porcelain", "--no-renames", "--untracked-files=no")
_STATUS = ("--porcelain", "--no-renames", "--untracked-files=all", "--ignored=matching", ".")
_WITH_RULES = ("--stdin", "--no-index", "--verbose")  # Four fields each: file, line, rule, name.
_SHOWN_FILES = 5


@dataclass(frozen=True)
class Checkout:
    project: Path
    rules: UntrackedFiles
    repository: Path | None = None
    untracked: tuple[Path, ...] = ()
    ignored_entries: tuple[str, ...] = ()
    """The project's files and folders that git ignores, relative to `root`."""
    changes: tuple[str, ...] = ()
    """The project's files that differ from the commit."""
    changes_elsewhere: tuple[str, ...] = ()
    """Tracked files outside the project that differ from the commit. A build may read them."""
    commit: str | None = None
    commit_time: int | None = None

    @classmethod
    def read(cls, project: Path, products: Collection[Path]) -> Checkout:
        """`products` are the paths that the release reads or writes, which are no sources."""
        rules = UntrackedFiles(project, [p for p in products if not project.is_relative_to(p)])
        root = find_repository(project)
        if root is None:
            return cls(project, rules)
        status = [(line[:2], line[3:]) for line in git_lines(project, "status", *_STATUS)]
        new = [name for code, name in status if code == "??" and not rules.is_product(root / name)]
        edited = [name for code, name in status if code not in ("??", "!!")]
        # After "git rm --cached", a file is ignored in the checkout but tracked in a clone.
        ignored = {name for code, name in status if code == "!!"}.difference(edited)
        everywhere = git_lines(root, "status", *_TRACKED) if root != project else []
        elsewhere = {line[3:] for line in everywhere if not rules.is_product(root / line[3:])}
        head = run_git(root, "log", "-1", "--no-show-signature", "--format=%H %ct", *_HEAD).split()
        return cls(
            project,
            rules,
            root,
            untracked=tuple(root / name for name in new),
            ignored_entries=tuple(sorted(ignored)),
            changes=(*edited, *new),
            changes_elsewhere=tuple(sorted(elsewhere.difference(edited))),
            commit=head[0] if head else None,
            commit_time=int(head[1]) if head else None,
        )

    @property
    def root(self) -> Path:
        return self.repository or self.project

    @property
    def uncommitted(self) -> tuple[str, ...]:
        """Every file by which the copy would differ from the commit, ignored ones aside."""
        return (*self.changes, *self.changes_elsewhere)

    @property
    def ignored_sources(self) -> list[Path]:
        """The files that git ignores and that a build may still read."""
        return self._ignored[0]

    @property
    def left_out(self) -> list[Path]:
        """The ignored files and folders that a build might have used, but the copy lacks."""
        return self._ignored[1]

    @cached_property
    def files(self) -> list[str]:
        """All that a build may read, relative to `root`."""
        if self.repository is None:
            return sorted(self._names(self.rules.without_git()))
        tracked = git_lines(self.root, "ls-files", "--recurse-submodules")
        # Back ends keep ignored files out by these, even where they are themselves ignored.
        folders = {folder for file in self.ignored_sources for folder in file.parents}
        rules = (folder / ".gitignore" for folder in folders if folder.is_relative_to(self.root))
        others = [*self.untracked, *self.ignored_sources, *filter(os.path.isfile, rules)]
        return sorted({*tracked, *self._names(others)})

    def copy(self, folder: Path, epoch: int) -> Path:
        """Copy the sources, with fixed times and modes, and return the project's folder there."""
        if self.repository:
            # Back ends that take the version or the file list from git need the history too.
            options = ("--quiet", "--shared", "--no-checkout", "--config=core.longpaths=true")
            run_git(self.root, "clone", *options, ".", str(folder))
        if self.commit:
            run_git(folder, "reset", "--quiet", self.commit)
        ignored = self._names(self.ignored_sources)
        sources, targets = long_path(self.root), long_path(folder)
        for parent in {os.path.dirname(name) for name in self.files}:
            (targets / parent).mkdir(parents=True, exist_ok=True)
        for name in self.files:
            # A generated file looks older than its source, so that a build that can renews it.
            self._copy_one(sources / name, targets / name, epoch - 60 * (name in ignored))
        if named := sorted(name for name in self._personal if os.path.lexists(targets / name)):
            _exclude(folder, named)
        return folder / self.project.relative_to(self.root)

    def _copy_one(self, source: Path, target: Path, time: int) -> None:
        if source.is_symlink():
            real = Path(os.path.realpath(source))
            inside = real.is_relative_to(long_path(self.root))
            target.symlink_to(os.path.relpath(real, source.parent) if inside else real)
        elif source.is_file():
            shutil.copyfile(source, target)
            target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)
            os.utime(target, (time, time))
        elif source.is_dir():  # A repository of its own that is no submodule.
            ignore = shutil.ignore_patterns(".git", "__pycache__")
            shutil.copytree(source, target, symlinks=True, ignore=ignore, dirs_exist_ok=True)

    @cached_property
    def _ignored(self) -> tuple[list[Path], list[Path]]:
        return self.rules.ignored_sources(
            {self.root / name: name in self._personal for name in self.ignored_entries}
        )

    @cached_property
    def _personal(self) -> set[str]:
        """The entries that the user's own git configuration ignores, and no .gitignore."""
        if not self.ignored_entries:
            return set()
        names = "".join(f"./{name}\0" for name in self.ignored_entries)
        fields = git_lines(self.root, "check-ignore", *_WITH_RULES, input=names)
        return {
            name.removeprefix("./")
            for rules, name in zip(fields[::4], fields[3::4], strict=True)
            if os.path.isabs(rules) or os.path.basename(rules) != ".gitignore"
        }

    def _names(self, paths: Iterable[Path]) -> set[str]:
        return {path.relative_to(self.root).as_posix() for path in paths}


def _exclude(clone: Path, names: Iterable[str]) -> None:
    """Make git ignore these paths in a clone, which has none of the checkout's own settings."""
    lines = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", f"/{name}\n") for name in names)
    (clone / ".git/info").mkdir(exist_ok=True)
    (clone / ".git/info/exclude").write_bytes(os.fsencode("".join(lines)))


def first_few(names: Sequence[str]) -> str:
    """A list of file names for a message."""
    more = len(names) - _SHOWN_FILES
    return ", ".join(names[:_SHOWN_FILES]) + (f" and {more} more" if more > 0 else "")


def source_digest(checkouts: Iterable[Checkout]) -> str:
    """A digest of the name and content of every source file. A shared file is read once."""
    names = {checkout.root / name: name for checkout in checkouts for name in checkout.files}
    digest = hashlib.sha256()
    for path, name in names.items():
        if path.is_file():
            digest.update(b"%s\0%s\0" % (os.fsencode(name), file_digest(path).encode()))
    return digest.hexdigest()
