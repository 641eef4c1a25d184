"""Moving the pins between the projects of a monorepo."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.files import read_small
from tensorflow_plugins_loader.support.names import normalize

from ..bounds import following
from ..requirements import split_requirement
from ..source_versions.project_files import BuildFiles
from ..source_versions.requirement_text import edit_requirements, requirement_files
from ..versions import satisfies


def move_pins(
    projects: Iterable[Path],
    moves: Mapping[str, tuple[Version, Version]],
    contents: dict[Path, bytes],
) -> list[tuple[str, Path]]:
    """Make these projects' requirements follow each named project from its old version to its new.

    `contents` has the files that are about to be written, and gains those that change. Returns each
    name with each file in which a pin on it moved.
    """
    names = {normalize(name): name for name in moves}
    moved = []

    def follow(file: Path, text: str) -> str:
        parts = split_requirement(text)
        if not parts or not (name := names.get(normalize(parts.name))):
            return text
        old, new = moves[name]
        if not satisfies(old, parts.specifier):
            return text
        if (specifier := following(parts.specifier, old, new)) != parts.specifier:
            moved.append((name, file))
        return "".join(parts._replace(specifier=specifier))

    spelled = {os.path.realpath(path): path for path in contents}
    for project in {os.path.realpath(project): project for project in projects}.values():
        for found in requirement_files(BuildFiles(project)):
            file = spelled.setdefault(os.path.realpath(found), found)
            data = contents.get(file) or read_small(file)
            if (edited := edit_requirements(file, data, partial(follow, file))) != data:
                contents[file] = edited
    return moved
