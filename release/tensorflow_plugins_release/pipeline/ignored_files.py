"""Telling sources from build output, data sets and secrets, among files that git does not track.

A build in the checkout sees ignored files, and may ship them: generated code, or a library that
another tool compiled. The copy that a release builds in must have those too. Nothing can be asked
which they are, so these rules go by where a file lies and whether the build configuration names
it. What they let in or leave out is reported in the release's notes.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from tensorflow_plugins_loader.support.files import read_small

from ..channel import is_channel
from ..project import SOURCE_ROOTS, Project
from ..wheels.names import CHECKSUMS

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
_EXCLUSION = re.compile(
    r"(?m)\bexclude\w*\s*=\s*[\[({][^\])}]*|^[ \t]*(#|prune |(\w+-)?exclude ).*"
)
_NAMING_PARTS = {
    ".py": r"""["'][^"'\s]+["']|\S*/\S*|\bartifacts\b""",
    ".cfg": r"(?ms)^\[(?:options|files).*?(?=^\[|\Z)",
}
_SHIPS_COMPILED = re.compile(r"\.(so|pyd)\b|\bartifacts\b|force-include")


class UntrackedFiles:
    """The rules for one project. `products` are the paths that the release reads or writes."""

    def __init__(self, project: Path, products: Collection[Path]) -> None:
        self._project = project
        self._products = products
        self._verdicts: dict[Path, bool] = {project: False}
        self._channels = dict.fromkeys([project, *project.parents], False)
        self._packages: dict[Path, bool] = {project: (project / "__init__.py").is_file()}

    def ignored_sources(self, entries: Mapping[Path, bool]) -> tuple[list[Path], list[Path]]:
        """Of the files and folders that git ignores, the files to copy and those to mention.

        Each entry comes with whether only the user's own rules ignore it, and not the project's.
        """
        found: list[Path] = []
        large: list[Path] = []
        possible_data: dict[tuple[tuple[str, ...], str], list[Path]] = {}
        for entry, is_personal in entries.items():
            parts = entry.parts[len(self._project.parts) :]
            if self._is_named(entry.name):
                found += self.files_in(entry)
            elif is_personal or any(p.startswith(".") and not self._is_named(p) for p in parts):
                continue  # Secrets and editors' state. Some back ends pack all that they find.
            elif entry.name == "node_modules":
                possible_data[parts, ""] = [entry]
            elif len(parts) > 1 and self._in_package(entry.parent):
                found += self.files_in(entry)
            else:
                # For a rule such as "*.jpg" or "data/*", git lists a data set file by file.
                possible_data.setdefault((parts[:1], entry.suffix), []).append(entry)
        for ((top, *_), suffix), group in possible_data.items():
            files = (file for entry in group for file in self.files_in(entry))
            if len(group) > 1 and top not in SOURCE_ROOTS and self._is_named(top):
                found += files
                continue
            few = _within_limits(files)
            if few is not None:
                found += few
            elif len(group) > 1:
                large.append(self._project / top / f"**/*{suffix}")
            else:
                large.append(group[0])
        compiled = set(filter(self._is_compiled_in_place, found))
        # A file of another user's, as a container leaves them, is no use to the build.
        sources = [file for file in found if file not in compiled and os.access(file, os.R_OK)]
        modules = [file for file in compiled if file.suffix not in (".o", ".pyc")]
        return sources, sorted(large + modules)

    def is_product(self, path: Path) -> bool:
        return "__pycache__" in path.parts or any(map(path.is_relative_to, self._products))

    def in_channel(self, folder: Path) -> bool:
        """Whether a folder is, or is in, a channel, whichever release published to it."""
        if folder not in self._channels:
            self._channels[folder] = self.in_channel(folder.parent) or is_channel(folder)
        return self._channels[folder]

    def files_in(self, entry: Path) -> Iterator[Path]:
        """The sources at or below a path."""
        if entry.is_symlink() or not entry.is_dir():
            if not (self.is_product(entry) or self._is_output(entry.parent)):
                yield entry
        elif os.access(entry, os.R_OK) and not self._is_output(entry):
            for child in sorted(entry.iterdir()):
                yield from self.files_in(child)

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
        is_usual_output = at_top and folder.name in ("build", "dist")
        path_inside = rf"(?<![\w/.-]){folder.name}/[\w*]"
        if is_usual_output and not re.search(path_inside, self._configuration):
            return True
        in_build = folder.parent == self._project / "build"
        return (
            folder in self._products
            or (in_build and _SETUPTOOLS_STAGING.fullmatch(folder.name) is not None)
            or self.in_channel(folder)
            or folder.name in _TOOL_FOLDERS
            or any(os.path.exists(folder / mark) for mark in _TOOL_FOLDER_MARKS)
            or (_ignores_all(folder) and (at_top or (folder / CHECKSUMS).exists()))
        )

    def _in_package(self, folder: Path) -> bool:
        if folder not in self._packages:
            is_package = os.path.isfile(folder / "__init__.py")
            self._packages[folder] = is_package or self._in_package(folder.parent)
        return self._packages[folder]

    def _is_compiled_in_place(self, file: Path) -> bool:
        """Whether an editable install probably left this file, rather than the user."""
        if not _COMPILED.fullmatch(file.name):
            return False
        return file.suffix == ".pyc" or not _SHIPS_COMPILED.search(self._configuration)

    def _is_named(self, name: str) -> bool:
        text = self._configuration
        return name in text and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", text))

    @cached_property
    def _configuration(self) -> str:
        """The text that tells back ends what to ship."""
        project = Project.read(self._project)
        tables = (repr(_without_exclusions(project.get(f"tool.{name}"))) for name in _BUILD_TABLES)
        files = (self._project / name for name in _BUILD_FILES)
        return "\n".join([*tables, *(_shipping_text(file) for file in files if file.is_file())])


def _shipping_text(file: Path) -> str:
    """The parts of a build file that may name what to ship. A variable `data` names nothing."""
    text = _EXCLUSION.sub("", read_small(file).decode(errors="replace"))
    pattern = _NAMING_PARTS.get(file.suffix)
    return "\n".join(re.findall(pattern, text)) if pattern else text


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
