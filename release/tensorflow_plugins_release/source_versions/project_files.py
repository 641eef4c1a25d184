"""Which files of a project declare its version: those it lists, and those where one is usual."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small, read_toml, suggestion

from ..settings import find_project, read_section
from ..wheels.names import escaped
from .configs import lookup, setup_cfg_value
from .constants import setup_argument
from .declarations import VersionFile
from .places import WHOLE, Spot

_BUILD_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_PACKAGE_FILES = ("__init__.py", "_version.py", "version.py", "__version__.py", "__about__.py")
_SOURCE_ROOTS = ("", "src", "python")
_NAMED_FILES = ("tool.hatch.version.path", "tool.pdm.version.path")
_FROM_TAGS = r"setuptools.scm|hatch.vcs|versioneer|versioningit|dynamic.versioning|flit.scm"


def nearest_project() -> Path:
    """The project that the working folder is in, as a path from there."""
    here = Path()
    return (
        here if (here / "setup.py").is_file() else Path(os.path.relpath(find_project(here) or here))
    )


def read_pyproject(project: Path) -> dict[str, Any]:
    file = project / "pyproject.toml"
    return read_toml(file) if file.is_file() else {}


def declared_name(project: Path, pyproject: dict[str, Any]) -> str | None:
    """The project's name, where it can be had without running its code."""
    name = lookup(pyproject, "project.name") or lookup(pyproject, "tool.poetry.name")
    if isinstance(name, str):
        return name
    return next((s.text(data) for _, data, s in setuptools_names(project)), None)


def setuptools_names(project: Path) -> Iterator[tuple[Path, bytes, Spot]]:
    """Where setup.py and setup.cfg spell out the name, each with the file's bytes."""
    for name, find in {"setup.py": setup_argument, "setup.cfg": setup_cfg_value}.items():
        if (file := project / name).is_file() and (spot := find(data := read_small(file), "name")):
            yield file, data, spot


def find_version_files(
    project: Path, pyproject: dict[str, Any], files: Iterable[str]
) -> list[VersionFile]:
    """The files that may declare the version. `files` replaces the setting of that name."""
    settings = read_section(project, "version", ("files", "ignore", "spellings"))
    entries = dict.fromkeys(tuple(files) or settings.strings("files"))
    spellings = settings.mapping("spellings")
    for entry, spelling in spellings.items():
        if spelling not in WHOLE:
            raise settings.invalid("spellings", f"a table whose values are {', '.join(WHOLE)}")
        if entry not in (known := settings.strings("files")):
            raise InputError(
                f'{settings.file}: {settings.name}.spellings names "{entry}", which is not '
                f"among the files. {suggestion(entry, known)}"
            )
    listed = [_listed(project, entry, spellings.get(entry)) for entry in entries]

    taken = {os.path.realpath(file.path) for file in listed if not file.selector}
    taken.update(os.path.realpath(project / name) for name in settings.strings("ignore"))
    usual = {os.path.realpath(p): p for p in _usual_files(project, pyproject) if p.is_file()}
    return [VersionFile(p, listed=False) for real, p in usual.items() if real not in taken] + listed


def _listed(project: Path, entry: str, spelling: str | None) -> VersionFile:
    selected = re.fullmatch(r"(.{2,}):([\w.-]+)", entry)
    path, selector = selected.groups() if selected else (entry, None)
    return VersionFile(project / path.replace("\\", "/"), selector, spelling)


def _usual_files(project: Path, pyproject: dict[str, Any]) -> Iterator[Path]:
    yield from (project / name for name in _BUILD_FILES)
    if _comes_from_tags(pyproject):
        return  # Any version file in the package is the back end's to write.
    named = [lookup(pyproject, key) for key in _NAMED_FILES]
    text_files = lookup(pyproject, "tool.setuptools.dynamic.version.file")
    named += text_files if isinstance(text_files, list) else [text_files]
    yield from (project / name for name in named if isinstance(name, str))

    modules = [escaped(declared_name(project, pyproject) or project.name)]
    if isinstance(attribute := lookup(pyproject, "tool.setuptools.dynamic.version.attr"), str):
        modules.append(attribute.rpartition(".")[0].replace(".", "/"))
    packages = list(project.glob("src/*/__init__.py"))
    if len(packages) == 1:
        modules.append(packages[0].parent.name)
    for module in (project / root / name for name in modules for root in _SOURCE_ROOTS):
        yield Path(f"{module}.py")
        yield from (module / name for name in _PACKAGE_FILES)


def _comes_from_tags(pyproject: dict[str, Any]) -> bool:
    if lookup(pyproject, "project.version"):
        return False
    requirements = str(lookup(pyproject, "build-system.requires"))
    return bool(re.search(_FROM_TAGS, requirements, re.I)) or (
        lookup(pyproject, "tool.pdm.version.source") == "scm"
    )
