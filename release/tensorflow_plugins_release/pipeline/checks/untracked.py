"""Telling sources from stale build output, among the files that git does not track.

A build in the checkout sees ignored files, and may ship them: generated code, or a library that
another tool compiled. The copy that a release builds in must have those too.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from tensorflow_plugins_loader.support.files import read_small

from ...source_versions.configs import lookup
from ...source_versions.project_files import read_pyproject
from ...wheels.names import CHECKSUMS

IGNORE_ALL = b"*\n"
MAX_IGNORED_FILES = 5_000
MAX_IGNORED_BYTES = 64 << 20

_BUILD_FILES = (
    *("setup.py", "setup.cfg", "MANIFEST.in", "hatch.toml", "hatch_build.py"),
    *("pdm_build.py", "build.py", "CMakeLists.txt", "meson.build", "Cargo.toml"),
)
_BUILD_TABLES = (
    *("hatch.build", "setuptools", "flit", "poetry.include", "poetry.packages", "pdm.build"),
    *("scikit-build", "maturin", "uv.build-backend", "meson-python"),
)
_TOOL_FOLDERS = {"__pycache__", ".git", ".hg", ".nox", ".tox", ".eggs", "_skbuild"}
_TOOL_FOLDER_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", "CMakeCache.txt", "meson-info")
_SETUPTOOLS_STAGING = re.compile(r"lib|(lib|temp|bdist)\..*|scripts-.*")
_COMPILED = re.compile(r".*\.((cpython-[\w-]+|abi3)\.so|pyd|o|pyc)")
_EXCLUDING_LINE = re.compile(r"(?m)^\s*(#|prune |(\w+-)?exclude ).*")
_SHIPS_COMPILED = re.compile(r"\.(so|pyd)\b|\bartifacts\b|force-include")


class UntrackedFiles:
    """The rules for one project. `products` are the paths that the release reads or writes."""

    def __init__(self, project: Path, products: Collection[Path]) -> None:
        self._project = project
        self._products = products
        self._verdicts: dict[Path, bool] = {project: False}

    def without_git(self) -> Iterator[Path]:
        """All sources of a project that is in no repository."""
        return self._files_in(self._project)

    def ignored_sources(
        self, entries: Iterable[Path], personal: Collection[Path]
    ) -> tuple[list[Path], list[Path]]:
        """Of the files and folders that git ignores, the files to copy and those to mention.

        `personal` are the files that only the user's own rules ignore, and not the project's.
        """
        sources: list[Path] = []
        left_out = []
        for entry in entries:
            named = self._is_named(entry)
            # Hidden files hold secrets and editors' state, and some back ends pack all they find.
            if entry.name.startswith(".") and not named:
                continue
            files = (file for file in self._files_in(entry) if file not in personal)
            if named:
                found: list[Path] | None = list(self._files_in(entry))
            else:
                found = _within_limits(files) if self._may_be_data(entry) else list(files)
            if found is None:
                left_out.append(entry)
            for file in found or ():
                (left_out if self._is_compiled_in_place(file) else sources).append(file)
        return sources, [path for path in left_out if path.suffix not in (".o", ".pyc")]

    def is_product(self, path: Path) -> bool:
        return "__pycache__" in path.parts or any(map(path.is_relative_to, self._products))

    def _files_in(self, entry: Path) -> Iterator[Path]:
        if entry.is_symlink() or not entry.is_dir():
            if not (self.is_product(entry) or self._is_output(entry.parent)):
                yield entry
        elif not self._is_output(entry):
            for child in sorted(entry.iterdir()) if os.access(entry, os.R_OK) else ():
                yield from self._files_in(child)

    def _is_output(self, folder: Path) -> bool:
        """Whether a folder is, or is in, an environment, a cache or the output of a build."""
        if folder not in self._verdicts:
            self._verdicts[folder] = self._is_output(folder.parent) or self._looks_built(folder)
        return self._verdicts[folder]

    def _looks_built(self, folder: Path) -> bool:
        at_top = folder.parent == self._project
        if folder.suffix == ".egg-info":
            # In an unpacked sdist, its SOURCES.txt tells setuptools which data files to ship.
            return not (self._project / "PKG-INFO").is_file()
        if at_top and folder.name in ("build", "dist"):
            if not re.search(rf"(?<![\w/.-]){folder.name}/[\w*]", self._configuration):
                return True
        elif folder.parent == self._project / "build" and _SETUPTOOLS_STAGING.fullmatch(
            folder.name
        ):
            return True
        return (
            folder in self._products
            or folder.name in _TOOL_FOLDERS
            or any(os.path.exists(folder / mark) for mark in _TOOL_FOLDER_MARKS)
            or (_ignores_all(folder) and (at_top or (folder / CHECKSUMS).exists()))
        )

    def _may_be_data(self, entry: Path) -> bool:
        """Whether it is at the project's top, or is a folder outside every package."""
        above = (folder for folder in entry.parents if folder.is_relative_to(self._project))
        in_package = any((folder / "__init__.py").is_file() for folder in above)
        return entry.parent == self._project or (entry.is_dir() and not in_package)

    def _is_compiled_in_place(self, file: Path) -> bool:
        """Whether an editable install probably left this file, rather than the user."""
        return bool(_COMPILED.fullmatch(file.name)) and not (
            file.suffix != ".pyc" and _SHIPS_COMPILED.search(self._configuration)
        )

    def _is_named(self, path: Path) -> bool:
        return bool(re.search(rf"(?<![\w.-]){re.escape(path.name)}(?![\w.-])", self._configuration))

    @cached_property
    def _configuration(self) -> str:
        """The text that tells back ends what to ship."""
        tools = read_pyproject(self._project).get("tool")
        tables = (repr(_without_exclusions(lookup(tools, name))) for name in _BUILD_TABLES)
        files = (self._project / name for name in _BUILD_FILES)
        texts = (read_small(file).decode(errors="replace") for file in files if file.is_file())
        return re.sub(_EXCLUDING_LINE, "", "\n".join([*tables, *texts]))


def _without_exclusions(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {key: _without_exclusions(each) for key, each in value.items() if "exclude" not in key}


def _ignores_all(folder: Path) -> bool:
    file = folder / ".gitignore"
    return os.path.isfile(file) and read_small(file).strip() == IGNORE_ALL.strip()


def _within_limits(files: Iterable[Path]) -> list[Path] | None:
    """The files, or None as soon as they prove too many or too large, as a data set is."""
    found, size = [], 0
    for file in files:
        found.append(file)
        size += file.lstat().st_size
        if len(found) > MAX_IGNORED_FILES or size > MAX_IGNORED_BYTES:
            return None
    return found
