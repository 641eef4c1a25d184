# MOVED: use ..project (Project.read(folder).name, .pyproject, .backend; find_project)

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.support.files import read_small, read_toml

from ..settings import find_project
from .configs import lookup, setup_cfg_option, setup_cfg_value
from .constants import setup_argument, setup_value
from .places import Spot
from .python_text import reading

BUILD_FILES = ("pyproject.toml", "setup.cfg", "setup.py")

_TAG_TOOLS = (
    r"setuptools.scm|use_scm_version|hatch.vcs|vcs.versioning|versioneer|versioningit|flit.scm"
    r"|(dynamic|git).versioning|dunamai|\bpbr\b"
)
_TAG_TABLES = ("setuptools_scm", "vcs-versioning", "versioneer", "versioningit")


class BuildFiles:
    """The pyproject.toml, setup.cfg and setup.py of a project. Any of them may be missing."""

    def __init__(self, project: Path) -> None:
        self.project = project
        self.pyproject = read_pyproject(project)

    @cached_property
    def setup_py(self) -> bytes:
        return _read_if_present(self.project / "setup.py")

    @cached_property
    def setup_cfg(self) -> bytes:
        return _read_if_present(self.project / "setup.cfg")

    def setup_cfg_option(self, section: str, key: str) -> str | None:
        spot = setup_cfg_option(self.setup_cfg, section, key)
        return spot and spot.text(self.setup_cfg)

    @cached_property
    def name(self) -> str | None:
        name = lookup(self.pyproject, "project.name") or lookup(self.pyproject, "tool.poetry.name")
        if not name and self.setup_py:
            with reading(self.project / "setup.py"):
                name = setup_value(self.setup_py, "name")
        return name if isinstance(name, str) else self.setup_cfg_option("metadata", "name")

    @property
    def backend(self) -> str:
        """The top-level module of the build back end, such as "hatchling"."""
        backend = lookup(self.pyproject, "build-system.build-backend") or "setuptools"
        return re.split(r"[.:]", str(backend))[0]

    @cached_property
    def build_text(self) -> str:
        """The build requirements and the code of setup.py in lower case, to search for tools."""
        code = re.sub(r"(?m)^[ \t]*#.*", "", self.setup_py.decode("latin-1"))
        requirements = lookup(self.pyproject, "build-system.requires")
        return f"{requirements} {self.setup_cfg_option('options', 'setup_requires')} {code}".lower()

    @cached_property
    def version_comes_from_tags(self) -> bool:
        """Whether the back end reads the version from git. A tool may be there for other work."""
        tool = self.pyproject.get("tool")
        if lookup(tool, "poetry-dynamic-versioning.enable"):
            return True
        if lookup(self.pyproject, "project.version") or lookup(tool, "poetry.version"):
            return False
        if lookup(tool, "pdm.version.source") == "scm":
            return True
        if not re.search(_TAG_TOOLS, self.build_text):
            return False
        if self.backend == "hatchling":
            return lookup(tool, "hatch.version.source") not in (None, "regex", "code")
        if re.search(r"use_scm_version|versioneer|\bpbr\b", self.build_text):
            return not setup_cfg_value(self.setup_cfg, "version")
        stated = (
            lookup(tool, "setuptools.dynamic.version")
            or self.setup_cfg_option("metadata", "version")
            or re.search(r"(?m)[(,]\s*version\s*=(?!=)", self.build_text)
        )
        writes = any(
            lookup(tool, f"{table}.{key}")
            for table in _TAG_TABLES
            for key in ("write_to", "version_file", "write")
        )
        calls = re.search(r"import get_version|dunamai", self.build_text)
        return bool(writes or calls or not stated)


def nearest_project() -> Path:
    """The project that the working folder is in, as a path from there."""
    here = Path()
    return (
        here if (here / "setup.py").is_file() else Path(os.path.relpath(find_project(here) or here))
    )


def read_pyproject(project: Path) -> dict[str, Any]:
    file = project / "pyproject.toml"
    return read_toml(file) if file.is_file() else {}


def declared_name(project: Path) -> str | None:
    """The project's name, where it can be had without running its code."""
    return BuildFiles(project).name


def setuptools_names(project: Path) -> Iterator[tuple[Path, bytes, Spot]]:
    """Where setup.py and setup.cfg spell out the name, each with the file's bytes."""
    for name, find in {"setup.py": setup_argument, "setup.cfg": setup_cfg_value}.items():
        if (file := project / name).is_file() and (spot := find(data := read_small(file), "name")):
            yield file, data, spot


def _read_if_present(file: Path) -> bytes:
    return read_small(file) if file.is_file() else b""
