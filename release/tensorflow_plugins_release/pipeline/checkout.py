"""A project's checkout, and the copy of its sources that a release is built in.

`Checkout` is what `git status` reports. That is not the whole truth: it is silent about a sparse
checkout, a submodule that is not initialised, and an edit under `--assume-unchanged`. So `Sources`,
the list of files to copy, has git compare each file with the commit through a fresh index, which
holds no such marks. Nothing here writes to the checkout.
"""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tensorflow_plugins_loader.support.errors import Error

from ..git import find_repository, git_lines, run_git
from .ignored_files import UntrackedFiles
from .settings import Glob
from .workspace import long_path

_STATUS = ("status", "--porcelain", "--no-renames")
_SUBMODULE_MODE, _EXECUTABLE_MODE = "160000", "100755"
# With these, git would put the marks that hide a difference into the fresh index too.
_MARKING_SETTINGS = ("core.ignoreStat", "core.sparseCheckout", "core.fsmonitor", "core.splitIndex")


@dataclass(frozen=True)
class Checkout:
    """What git reports of a project. All names are relative to `root`, with forward slashes."""

    project: Path
    root: Path
    """The top of the repository, or the project's folder if it is in none."""
    in_git: bool
    rules: UntrackedFiles
    exclude: Sequence[Glob]
    commit: str | None = None
    commit_time: int | None = None
    edited: tuple[str, ...] = ()
    """The tracked files that have changes, anywhere in the repository."""
    untracked: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    """The project's files and folders that git ignores."""

    @classmethod
    def read(
        cls, project: Path, products: Collection[Path], exclude: Sequence[Glob] = ()
    ) -> Checkout:
        """`products` are the paths that the release reads or writes, which are no sources."""
        rules = UntrackedFiles(project, [p for p in products if not project.is_relative_to(p)])
        root = find_repository(project)
        if root is None:
            return cls(project, project, False, rules, exclude)
        lines = git_lines(project, *_STATUS, "--untracked-files=all", "--ignored=matching", ".")
        if root != project:
            lines += git_lines(root, *_STATUS, "--untracked-files=no")
        edited = {line[3:] for line in lines if not line.startswith(("??", "!!"))}
        untracked = {line[3:] for line in lines if line.startswith("??")}
        # After "git rm --cached", a file is ignored in the checkout but tracked in a clone.
        ignored = {line[3:] for line in lines if line.startswith("!!")} - edited
        last_commit = ("-1", "--no-show-signature", "--ignore-missing", "HEAD", "--")
        head = run_git(root, "log", "--format=%H %ct", *last_commit).split()
        return cls(
            project,
            root,
            True,
            rules,
            exclude,
            commit=head[0] if head else None,
            commit_time=int(head[1]) if head else None,
            edited=tuple(sorted(edited)),
            untracked=tuple(sorted(n for n in untracked if not rules.is_product(root / n))),
            ignored=tuple(sorted(ignored)),
        )

    def with_untracked_of(self, submodule: Checkout) -> Checkout:
        prefix = submodule.root.relative_to(self.root).as_posix()
        names = (f"{prefix}/{name}" for name in submodule.untracked)
        new = (name for name in names if not self.rules.is_product(self.root / name))
        return replace(self, untracked=(*self.untracked, *new))

    @property
    def changes(self) -> list[str]:
        """The sources that git reports as uncommitted."""
        return [name for name in (*self.edited, *self.untracked) if self.is_source(name)]

    def in_project(self, name: str) -> bool:
        return self.root == self.project or (self.root / name).is_relative_to(self.project)

    def is_excluded(self, name: str) -> bool:
        return any(glob.covers(self.root / name) for glob in self.exclude)

    def is_source(self, name: str) -> bool:
        """Whether a build is given this file, if git does not ignore it."""
        path = self.root / name
        if self.is_excluded(name) or self.rules.in_channel(path.parent):
            return False
        return self.in_project(name) or not self.rules.is_product(path)

    def names_of(self, paths: Iterable[Path]) -> list[str]:
        return [path.relative_to(self.root).as_posix() for path in paths]


@dataclass(frozen=True)
class SourceFile:
    """A file as it was when the release was checked."""

    size: int
    modified: int
    executable: bool
    is_link: bool


@dataclass(frozen=True)
class Sources:
    """All that a build may read, and how it differs from the commit."""

    checkout: Checkout
    files: Mapping[str, SourceFile]
    changes: tuple[str, ...]
    """The sources that are not as the commit has them."""
    missing: tuple[str, ...]
    """The files and submodules that git tracks, but that are not on disk."""
    excluded: tuple[str, ...]
    ignored: frozenset[str]
    """Those of `files` that git ignores."""
    left_out: tuple[Path, ...]
    """The ignored files and folders that a build might have used, but is not given."""
    personal: frozenset[str]
    """What the user's own git configuration ignores, and no .gitignore."""

    @classmethod
    def of(cls, checkout: Checkout) -> Sources:
        root, rules = checkout.root, checkout.rules
        tracked = {entry.name: entry for entry in _tracked(root)} if checkout.in_git else {}
        personal = _personally_ignored(checkout)
        entries = {root / name: name in personal for name in checkout.ignored}
        # `git status` does not list the files of a submodule, so each is asked itself.
        for folder in sorted({entry.repository for entry in tracked.values()} - {root}):
            if folder.is_relative_to(checkout.project):
                submodule = Checkout.read(folder, ())
                private = _personally_ignored(submodule)
                entries |= {folder / name: name in private for name in submodule.ignored}
                checkout = checkout.with_untracked_of(submodule)
        ignored, left_out = rules.ignored_sources(entries)
        names = {*tracked, *checkout.names_of([*ignored, *_ignore_files(ignored, root)])}
        if not checkout.in_git:
            names.update(checkout.names_of(rules.files_in(root)))
        for name in checkout.untracked:
            if name.endswith("/"):  # A repository of its own that is no submodule.
                names.update(checkout.names_of(rules.files_in(root / name)))
            else:
                names.add(name)

        files, missing, differing = {}, [], []
        for name in sorted(filter(checkout.is_source, names)):
            entry = tracked.get(name)
            file = _describe(root / name, entry)
            if file:
                files[name] = file
            if entry and not file:
                missing.append(name)
            elif entry and entry.differs:
                differing.append(name)
        return cls(
            checkout,
            files,
            changes=tuple(dict.fromkeys([*checkout.changes, *differing])),
            missing=tuple(missing),
            excluded=tuple(sorted(filter(checkout.is_excluded, names))),
            ignored=frozenset(checkout.names_of(ignored)).intersection(files),
            left_out=tuple(left_out),
            personal=personal,
        )

    @property
    def missing_from_project(self) -> list[str]:
        """The missing files that are in the project, or that a link in it leads to."""
        checkout = self.checkout
        absent = [name for name in self.missing if checkout.in_project(name)]
        links = [name for name, file in self.files.items() if file.is_link]
        for link in filter(checkout.in_project, links):
            target = Path(os.path.realpath(checkout.root / link))
            for name in self.missing:
                path = checkout.root / name.removesuffix("/*")
                if path.is_relative_to(target) or target.is_relative_to(path):
                    absent.append(name)
        return list(dict.fromkeys(absent))

    def copy(self, folder: Path, epoch: int) -> Path:
        """Copy the sources, with fixed times and modes, and return the project's folder there."""
        checkout = self.checkout
        if checkout.in_git:
            self._clone(folder)
        sources, targets = long_path(checkout.root), long_path(folder)
        for parent in {os.path.dirname(name) for name in self.files}:
            (targets / parent).mkdir(parents=True, exist_ok=True)
        for name, file in self.files.items():
            source, target = sources / name, targets / name
            if file.is_link:
                real = Path(os.path.realpath(source))
                inside = real.is_relative_to(sources)
                os.symlink(os.path.relpath(real, source.parent) if inside else real, target)
                continue
            shutil.copyfile(source, target)
            now = os.stat(source)
            if (now.st_size, now.st_mtime_ns) != (file.size, file.modified):
                raise Error(f"{name} has changed since the release began. Run it again.")
            os.chmod(target, 0o755 if file.executable else 0o644)
            # A generated file looks older than its source, so that a build that can renews it.
            time = epoch - 60 if name in self.ignored else epoch
            os.utime(target, (time, time))
        return folder / checkout.project.relative_to(checkout.root)

    def _clone(self, folder: Path) -> None:
        """Back ends that take the version or the file list from git need the history too."""
        options = ("--quiet", "--shared", "--no-checkout", "--config=core.longpaths=true")
        run_git(self.checkout.root, "clone", *options, ".", str(folder))
        # The clone has none of the checkout's own settings.
        rules = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", f"/{name}\n") for name in sorted(self.personal))
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/exclude").write_bytes(os.fsencode("".join(rules)))
        if self.checkout.commit:
            run_git(folder, "reset", "--quiet", self.checkout.commit)
            # Else `exclude` and `before-build` would make a version from git tags "dirty".
            clean = set(git_lines(folder, "ls-files")).difference(self.changes)
            names = "".join(f"{name}\0" for name in clean)
            git_lines(folder, "update-index", "--assume-unchanged", "--stdin", input=names)

    def settle_new_files(self, project_copy: Path) -> list[Path]:
        """Delete the files that a command made in the copy and `exclude` covers.

        Returns the other new files that are in a Python package, by their path in the checkout.
        """
        checkout, generated = self.checkout, []
        for parent, folders, files in os.walk(project_copy):
            if ".git" in folders:
                folders.remove(".git")
            folder = checkout.project / Path(parent).relative_to(project_copy)
            for file, name in zip(files, checkout.names_of(folder / f for f in files), strict=True):
                if checkout.is_excluded(name):
                    Path(parent, file).unlink()
                elif name not in self.files and "__init__.py" in files:
                    generated.append(folder / file)
        return generated


@dataclass(frozen=True)
class _Tracked:
    name: str
    """A submodule that is not initialised is named `FOLDER/*`."""
    repository: Path
    executable: bool
    differs: bool


def _tracked(repository: Path, prefix: str = "") -> Iterator[_Tracked]:
    """The files that git tracks, in a repository and in its submodules."""
    differing = _differing_from_commit(repository)
    for line in git_lines(repository, "ls-files", "--stage"):
        mode, name = line[:6], line.partition("\t")[2]
        if mode != _SUBMODULE_MODE:
            yield _Tracked(prefix + name, repository, mode == _EXECUTABLE_MODE, name in differing)
        elif not (repository / name / ".git").exists():
            yield _Tracked(f"{prefix}{name}/*", repository, False, True)
        else:
            at_other_commit = name in differing
            for entry in _tracked(repository / name, f"{prefix}{name}/"):
                yield replace(entry, differs=True) if at_other_commit else entry


def _differing_from_commit(repository: Path) -> set[str]:
    """git reads each file, and applies the checkout's line endings and filters, such as LFS."""
    if not run_git(repository, "rev-parse", "--revs-only", "HEAD"):
        return set()
    with TemporaryDirectory() as scratch:
        variables = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        git = [part for name in _MARKING_SETTINGS for part in ("-c", f"{name}=false")]
        run_git(repository, *git, "read-tree", "HEAD", variables=variables)
        options = ("--porcelain=v2", "-z", "--untracked-files=no", "--ignore-submodules=dirty")
        status = run_git(repository, *git, "status", *options, variables=variables)
    differing, blobs = set(), {}
    for line in status.split("\0"):
        if line.startswith("1 "):
            _, _, _, mode, _, mode_on_disk, blob, _, name = line.split(" ", 8)
            differing.add(name)
            if mode == mode_on_disk and mode.startswith("100"):
                blobs[name] = blob
    if blobs:
        # git also reports a file that was committed with other line endings than it asks for.
        paths = "".join(f"{name}\n" for name in blobs)
        hashes = run_git(repository, "hash-object", "--no-filters", "--stdin-paths", input=paths)
        differing -= {
            name for name, raw in zip(blobs, hashes.split(), strict=True) if raw == blobs[name]
        }
    return differing


def _describe(path: Path, tracked: _Tracked | None) -> SourceFile | None:
    """None unless a file or a link is there."""
    try:
        status = os.lstat(long_path(path))
    except OSError:
        return None
    is_link = stat.S_ISLNK(status.st_mode)
    if not is_link and not stat.S_ISREG(status.st_mode):
        return None
    # Some file systems keep no modes. git then goes by the commit's, and so must the copy.
    if tracked and not tracked.differs:
        executable = tracked.executable
    else:
        executable = bool(status.st_mode & stat.S_IXUSR)
    return SourceFile(status.st_size, status.st_mtime_ns, executable, is_link)


def _ignore_files(ignored: Iterable[Path], root: Path) -> list[Path]:
    """Back ends keep ignored files out by these, even where they are themselves ignored."""
    folders = {folder for file in ignored for folder in file.parents if folder.is_relative_to(root)}
    return [folder / ".gitignore" for folder in folders if os.path.isfile(folder / ".gitignore")]


def _personally_ignored(checkout: Checkout) -> frozenset[str]:
    if not checkout.ignored:
        return frozenset()
    names = "".join(f"./{name}\0" for name in checkout.ignored)
    options = ("--stdin", "--no-index", "--verbose")  # Four fields each: file, line, rule, name.
    fields = git_lines(checkout.root, "check-ignore", *options, input=names)
    return frozenset(
        name.removeprefix("./")
        for rules, name in zip(fields[::4], fields[3::4], strict=True)
        if os.path.isabs(rules) or os.path.basename(rules) != ".gitignore"
    )
