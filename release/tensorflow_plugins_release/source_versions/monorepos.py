"""Which projects belong to a monorepo."""

from __future__ import annotations

import os
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small, read_toml

from .configs import lookup


def listed_projects(root: Path) -> list[Path]:
    """The folders that `[tool.tfplug.release] projects` names in a monorepo's root, in order."""
    file = root / "pyproject.toml"
    if not _mentions(file, b"projects"):
        return []
    patterns = lookup(read_toml(file), "tool.tfplug.release.projects")
    if patterns is None:
        return []
    if not isinstance(patterns, list) or not all(isinstance(each, str) for each in patterns):
        raise InputError(f"{file}: tool.tfplug.release.projects must be a list of strings.")
    projects = []
    for pattern in patterns:
        if not (found := _matching(root, pattern)):
            raise InputError(
                f'{file}: tool.tfplug.release.projects names "{pattern}", but no such folder has '
                "a pyproject.toml or setup.py."
            )
        projects += found
    return list(dict.fromkeys(projects))


def find_monorepo(project: Path) -> tuple[Path, list[Path]]:
    """The root and the members of the monorepo or uv workspace that has this project, if any."""
    real = project.resolve()
    for folder in (real, *real.parents):
        root = folder if project.is_absolute() else Path(os.path.relpath(folder))
        members = listed_projects(root) or _workspace_members(root)
        if members and real in map(Path.resolve, (root, *members)):
            return root, members
        if (folder / ".git").exists():
            break
    return project, []


def _workspace_members(root: Path) -> list[Path]:
    if not _mentions(file := root / "pyproject.toml", b"workspace"):
        return []
    table = lookup(read_toml(file), "tool.uv.workspace")

    def folders(key: str) -> list[Path]:
        patterns = lookup(table, key)
        listed = patterns if isinstance(patterns, list) else []
        return [folder for each in listed for folder in _matching(root, str(each))]

    members, excluded = folders("members"), folders("exclude")
    return [folder for folder in members if folder not in excluded]


def _matching(root: Path, pattern: str) -> list[Path]:
    """The projects in the folders that a path or a glob names."""
    from glob import glob

    folders = (root / name for name in sorted(glob(pattern.replace("\\", "/"), root_dir=root)))
    return [f for f in folders if (f / "pyproject.toml").is_file() or (f / "setup.py").is_file()]


def _mentions(file: Path, word: bytes) -> bool:
    """Most projects stand alone, and this spares them the TOML parser."""
    return file.is_file() and word in read_small(file)
