"""Moving the pins between the projects of a monorepo."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.files import read_small
from tensorflow_plugins_loader.support.names import normalize

from ..bounds import admits, following
from ..requirements import split_requirement
from ..source_versions.project_files import BuildFiles
from ..source_versions.requirement_text import edit_requirements, requirement_files


def moved_pins(
    projects: Iterable[BuildFiles],
    name: str,
    old: Version,
    new: Version,
    pending: Mapping[Path, bytes],
) -> dict[Path, bytes]:
    """The files of these projects whose requirements on `name` must follow its new version.

    `pending` has the contents of the files that are about to be written.
    """

    def follow(text: str) -> str:
        parts = split_requirement(text)
        if parts and normalize(parts.name) == normalize(name) and admits(parts.specifier, old):
            return "".join(parts._replace(specifier=following(parts.specifier, old, new)))
        return text

    spelled = {os.path.realpath(path): path for path in pending}
    changed = {}
    for project in projects:
        for found in requirement_files(project):
            file = spelled.setdefault(os.path.realpath(found), found)
            data = pending.get(file) or read_small(file)
            if (edited := edit_requirements(file, data, follow)) != data:
                changed[file] = edited
    return changed
