"""What a project's pyproject.toml, setup.cfg and setup.py say, read without running them.

`Project.read(folder)` is the only way in. Any of the files may be missing, so a folder that holds
no project reads as one with no name and empty settings. The `find_*` functions look upward from a
folder for its project, its monorepo and its uv workspace.
"""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from glob import glob
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import parse_toml, read_small

from ..source_versions.python_source import ParsedModule, Spot, reading, string_value
from .settings import SECTIONS, Section, lookup

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
SOURCE_ROOTS = ("", "src", "python", "lib")
"""The folders in which a project usually keeps its packages."""
NOT_THE_PACKAGE = re.compile(
    r"(?i)(tests?|testing|docs?|examples?|benchmarks?|tools|scripts|build)"
)

# One command reads the same project many times. The key is the file's bytes, so it is never stale.
_parse_toml = lru_cache(maxsize=64)(parse_toml)


class Project:
    """A project's folder, with what its build files state."""

    def __init__(self, file: Path, pyproject: dict[str, Any]) -> None:
        self.root = file.parent
        """As it was given, so relative if that was."""
        self.file = file
        """Its pyproject.toml, which may not exist."""
        self.pyproject = pyproject
        """Shared between readers: copy it before changing it."""

    @classmethod
    def read(cls, path: str | os.PathLike[str] | None) -> Project:
        """The project in a folder. A TOML file of any name stands in for its pyproject.toml.

        None gives a project with no settings.
        """
        if path is None:
            return cls(Path("pyproject.toml"), {})
        file = Path(path)
        if file.suffix.lower() != ".toml" or os.path.isdir(file):
            file /= "pyproject.toml"
        pyproject = _parse_toml(read_small(file), file) if os.path.isfile(file) else {}
        return cls(file, pyproject)

    def get(self, dotted_key: str) -> Any:
        """The unchecked value at a key of pyproject.toml, such as "project.version", or None."""
        return lookup(self.pyproject, dotted_key)

    def table(self, dotted_key: str) -> Section:
        """A table of pyproject.toml with any keys, such as "tool.uv". Empty if it is missing."""
        section = Section(self.file, "", self.pyproject)
        for key in dotted_key.split("."):
            name = f"{section.name}.{key}".lstrip(".")
            section = Section(self.file, name, section.values.get(key, {}))
        return section

    def settings(self, name: str, known: Collection[str]) -> Section:
        """`[tool.tfplug.<name>]`, which may hold only the `known` keys."""
        ours = Section(self.file, "tool.tfplug", self.table("tool.tfplug").values, SECTIONS)
        return Section(self.file, f"tool.tfplug.{name}", ours.values.get(name, {}), known)

    @cached_property
    def setup_py(self) -> bytes:
        """The file's bytes, or none if it is missing."""
        return _read_if_present(self.root / "setup.py")

    @cached_property
    def setup_cfg(self) -> bytes:
        """The file's bytes, or none if it is missing."""
        return _read_if_present(self.root / "setup.cfg")

    def setup_cfg_option(self, section: str, key: str) -> str | None:
        """The first line of an option's value."""
        spot = setup_cfg_spot(self.setup_cfg, section, key)
        return spot.text(self.setup_cfg) if spot else None

    @cached_property
    def name(self) -> str | None:
        """The name as it is written, or None if only the build back end knows it."""
        name = self.get("project.name") or self.get("tool.poetry.name")
        name = name or self._setup_argument("name") or self.setup_cfg_option("metadata", "name")
        return name if isinstance(name, str) else None

    @property
    def name_or_folder(self) -> str:
        return self.name or self.root.absolute().name

    @cached_property
    def requires_python(self) -> str:
        """The declared range of Pythons, unchecked, or "" if no file states one."""
        stated = (
            self.get("project.requires-python")
            or self.setup_cfg_option("options", "python_requires")
            or self._setup_argument("python_requires")
        )
        return stated if isinstance(stated, str) else ""

    @property
    def backend(self) -> str:
        """The top-level module of the build back end, such as "hatchling"."""
        backend = self.get("build-system.build-backend") or "setuptools"
        return re.split(r"[.:]", str(backend))[0]

    @property
    def build_requires(self) -> tuple[str, ...]:
        """What `[build-system]` lists. Empty if it is left to the build front end's default."""
        return self.table("build-system").strings("requires")

    @cached_property
    def build_text(self) -> str:
        """The build requirements and the code of setup.py in lower case, to search for tools."""
        code = re.sub(r"(?m)^[ \t]*#.*", "", self.setup_py.decode("latin-1"))
        setup_requires = self.setup_cfg_option("options", "setup_requires") or ""
        return " ".join([*self.build_requires, setup_requires, code]).lower()

    @cached_property
    def listed_members(self) -> tuple[Path, ...]:
        """The folders that `projects` in `[tool.tfplug.release]` names, in its order."""
        members: list[Path] = []
        for pattern in self.table("tool.tfplug.release").strings("projects"):
            matches = self._matching(pattern)
            if not matches:
                raise InputError(
                    f'{self.file}: tool.tfplug.release.projects names "{pattern}", but no such '
                    "folder has a pyproject.toml or setup.py."
                )
            members += matches
        return tuple(dict.fromkeys(members))

    @cached_property
    def workspace_members(self) -> tuple[Path, ...]:
        """The folders that `[tool.uv.workspace]` takes in. The root is one only if it is listed."""
        workspace = self.table("tool.uv.workspace")
        members, excluded = (
            [folder for pattern in workspace.strings(key) for folder in self._matching(pattern)]
            for key in ("members", "exclude")
        )
        return tuple(folder for folder in dict.fromkeys(members) if folder not in excluded)

    def _matching(self, pattern: str) -> list[Path]:
        """The projects in the folders that a path or a glob names."""
        names = glob(pattern.replace("\\", "/"), root_dir=self.root, recursive=True)
        return [self.root / name for name in sorted(names) if _holds_project(self.root / name)]

    def _setup_argument(self, keyword: str) -> str | None:
        """A keyword argument of `setup()`, if it is a string or a constant that holds one."""
        with reading(self.root / "setup.py"):
            module = ParsedModule(self.setup_py, ["setup", keyword])
        values = map(module.resolved, setup_arguments(module, keyword))
        return string_value(next(values, None))


def find_project(start: Path) -> Path | None:
    """The nearest folder, from `start` upward, that has a pyproject.toml or a setup.py."""
    start = start.absolute()
    return next(filter(_holds_project, (start, *start.parents)), None)


def nearest_project() -> Path:
    """The project that the working folder is in, as a path from there; else that folder."""
    return Path(os.path.relpath(find_project(Path()) or Path()))


def find_monorepo(folder: Path) -> tuple[Path, tuple[Path, ...]]:
    """The root and members of the monorepo or uv workspace that a project is in.

    A project that stands alone is its own root, with no members. The search ends at the top of
    the git repository.
    """
    for root in upward_in_repository(folder):
        project = Project.read(root)
        members = project.listed_members or project.workspace_members
        if members and _is_among(folder, root, *members):
            return root, members
    return folder, ()


def find_workspace(folder: Path) -> Project | None:
    """The root of the uv workspace that a project is in, which may be the project itself."""
    for root in _upward(folder):
        project = Project.read(root)
        if project.get("tool.uv.workspace") and _is_among(folder, root, *project.workspace_members):
            return project
    return None


def upward_in_repository(folder: Path) -> Iterator[Path]:
    """A folder and those above it, as far as the top of its git repository."""
    for each in _upward(folder):
        yield each
        if (each / ".git").exists():
            return


def setup_arguments(module: ParsedModule, keyword: str) -> Iterator[ast.expr]:
    """The values that setup.py gives a keyword argument of `setup()`."""
    for node in module.nodes():
        match node:
            case ast.Call(ast.Name("setup") | ast.Attribute(attr="setup"), keywords=arguments):
                yield from (argument.value for argument in arguments if argument.arg == keyword)


def setup_cfg_spot(data: bytes, section: str, key: str) -> Spot | None:
    """Where the first line of an option's value stands, which `configparser` cannot tell."""
    body = re.search(rb"(?ms)^(?:\xef\xbb\xbf)?\[%s\](.*?)(?=^\[|\Z)" % section.encode(), data)
    line = re.compile(rb"(?mi)^%s[ \t]*[=:](?:[ \t]*\r?\n(?=[ \t]))?[ \t]*(\S.*)" % key.encode())
    match = line.search(data, *body.span(1)) if body else None
    if match is None:
        return None
    return Spot(f"{section}.{key}", match.start(1), match.start(1) + len(match[1].rstrip()))


def _upward(folder: Path) -> Iterator[Path]:
    """A folder and each one above it, as relative paths if `folder` is relative."""
    real = folder.resolve()
    for each in (real, *real.parents):
        yield each if folder.is_absolute() else Path(os.path.relpath(each))


def _is_among(folder: Path, *others: Path) -> bool:
    return folder.resolve() in map(Path.resolve, others)


def _holds_project(folder: Path) -> bool:
    return os.path.isfile(folder / "pyproject.toml") or os.path.isfile(folder / "setup.py")


def _read_if_present(file: Path) -> bytes:
    return read_small(file) if os.path.isfile(file) else b""
