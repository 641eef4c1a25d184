"""Adding the GitHub release workflow to an existing project, plugin or not.

The files are those that every template has. The workflow is fitted to the project: to the Pythons
that it supports, its `tag-prefix`, and its folder if that is not the top of the repository.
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
    project = Project.read(folder)
    settings = project.table("tool.tfplug.release")

    # With none listed, the workflow passes no --python, and the project's own setting holds.
    pythons = "" if settings.strings("pythons") else " ".join(_supported_pythons(project))
    usual = " ".join(_USUAL_PYTHONS)
    text = template.replace(f'PYTHONS: "{usual}"', f'PYTHONS: "{pythons}"')

    prefix = settings.value("tag-prefix", str)
    if prefix is not None:
        if not re.fullmatch(r"[\w./@-]*", prefix):
            raise settings.invalid("tag-prefix", "made of letters, digits and _./@- for a workflow")
        text = text.replace('"v[0-9]*"', f'"{prefix}[0-9]*"').replace("#v}", f"#{prefix}}}")
        text = text.replace("v1.2.0", f"{prefix}1.2.0")  # The examples in its first comment.

    if folder != repository:
        relative = folder.relative_to(repository).as_posix()
        if not relative.isprintable() or "${{" in relative:
            raise InputError(f"A workflow cannot name the folder {relative!r}. Rename it.")
        arguments = f"{shlex.quote(f'./{relative}')} --output dist"
        text = text.replace('/tfplug" release ', f'/tfplug" release {arguments} ')
    return text


def _supported_pythons(project: Project) -> list[str]:
    """The workflow's Pythons that the project, and each project that it lists, can run on."""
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
    raise InputError(
        f"{project.root} requires Python {required}, and the workflow has only {offered}."
    )
