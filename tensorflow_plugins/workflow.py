"""Adding the GitHub release workflow to an existing project, plugin or not.

The files are those that every template has. The workflow is fitted to the project in two places:
the Pythons that it builds on, and the project's folder if that is not the top of the repository.
"""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small, write_all
from tensorflow_plugins_release.git import find_repository
from tensorflow_plugins_release.project import PROJECT_FILES, Project, nearest_project
from tensorflow_plugins_release.versions import satisfies

from .scaffold import TEMPLATE_FOLDER, read_folder

__all__ = ["add_workflow"]

WORKFLOW_NAME = "release.yml"

# The Pythons in the template's workflow, and those that its container has besides.
_USUAL_PYTHONS = ("3.11", "3.10", "3.12", "3.13")
_OTHER_PYTHONS = ("3.14",)


def add_workflow(project: str | Path | None = None, *, name: str = WORKFLOW_NAME) -> list[Path]:
    """Add the GitHub release workflow to a project's repository, and return the files written.

    A file that is there already, with the same text, is left alone. If one differs, nothing is
    written. `name` is the workflow's file name.
    """
    if not re.fullmatch(r"\w[\w.-]*\.ya?ml", name):
        raise InputError(f"{name!r} cannot name a workflow. Give a file name such as nightly.yml.")
    folder = Path(os.path.realpath(nearest_project() if project is None else project))
    if not any((folder / file).is_file() for file in PROJECT_FILES):
        raise InputError(f"{folder} is no project: it has none of {', '.join(PROJECT_FILES)}.")
    # GitHub reads workflows only at the top of a repository.
    repository = find_repository(folder) or folder
    files = dict(read_folder(TEMPLATE_FOLDER / "common" / ".github"))
    template = files.pop(f"workflows/{WORKFLOW_NAME}")
    workflow = f"workflows/{name}"
    files = {workflow: _fitted_workflow(template, folder, repository), **files}

    new = {}
    for relative, text in files.items():
        path = repository / ".github" / relative
        if not os.path.lexists(path):
            new[path] = text.encode()
        elif read_small(path).decode("utf-8-sig", "replace").splitlines() != text.splitlines():
            advice = "Choose another file with --name" if relative == workflow else "Move it away"
            raise InputError(f"{path} exists, with other contents. {advice}. Nothing was written.")
    for path in new:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_all(new)
    return list(new)


def _fitted_workflow(template: str, folder: Path, repository: Path) -> str:
    """The workflow, with the Pythons that the project supports and the folder that it is in."""
    usual = " ".join(_USUAL_PYTHONS)
    pythons = " ".join(_supported_pythons(folder))
    text = template.replace(f'PYTHONS: "{usual}"', f'PYTHONS: "{pythons}"')
    if folder == repository:
        return text
    relative = folder.relative_to(repository).as_posix()
    if not relative.isprintable() or "${{" in relative:
        raise InputError(f"A workflow cannot name the folder {relative!r}. Rename it.")
    arguments = f"{shlex.quote(f'./{relative}')} --output dist"
    return text.replace('/tfplug" release ', f'/tfplug" release {arguments} ')


def _supported_pythons(folder: Path) -> list[str]:
    """The workflow's Pythons that the project, and each project that it lists, can run on."""
    project = Project.read(folder)
    ranges = [
        each.requires_python for each in (project, *map(Project.read, project.listed_members))
    ]
    required = ",".join(filter(None, ranges))
    for candidates in (_USUAL_PYTHONS, _OTHER_PYTHONS):
        # The container has a late patch release of each.
        supported = [python for python in candidates if satisfies(f"{python}.99", required)]
        if supported:
            return supported
    offered = ", ".join(sorted((*_USUAL_PYTHONS, *_OTHER_PYTHONS)))
    raise InputError(f"{folder} requires Python {required}, and the workflow has only {offered}.")
