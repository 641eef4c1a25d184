"""Marking files as yanked (PEP 592), so that installers take them only for an exact pin."""

from __future__ import annotations

import os

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion
from tensorflow_plugins_loader.support.text import printable

from ..progress import silent
from ..versions import parse_version
from ..wheels.names import SDIST_ENDING, WHEEL_ENDING, FileName
from .record import HostedProject
from .storage import editing


def yank(
    folder: str | os.PathLike[str], target: str, reason: str = "", *, undo: bool = False
) -> tuple[str, ...]:
    """Yank the files of `NAME==VERSION`, or the one file of that name, and return their names.

    As in a pin, a version without a local label stands for every label.
    """
    name, _, version = target.partition("==")
    is_file = target.endswith((WHEEL_ENDING, SDIST_ENDING))
    if not is_file and not version:
        raise InputError(f'"{target}" is neither NAME==VERSION nor the name of a wheel or sdist.')
    with editing(folder, silent) as (channel, changes):
        if is_file:
            (project,) = channel.projects([FileName.parse(target).project])
            chosen = _file(project, target)
        else:
            (project,) = channel.projects([name.strip()])
            chosen = _files_of_version(project, version)
        state = None if undo else printable(reason)
        files = tuple(
            file._replace(yanked=state) if file.filename in chosen else file
            for file in project.files
        )
        channel.save(changes, [project._replace(files=files)])
    return tuple(sorted(chosen))


def _file(project: HostedProject, path: str) -> set[str]:
    name, known = os.path.basename(path), [file.filename for file in project.files]
    if name not in known:
        raise InputError(f"The channel has no file {name}. {suggestion(name, known)}")
    return {name}


def _files_of_version(project: HostedProject, text: str) -> set[str]:
    pin, versions = parse_version(text), project.versions()
    matching = [version for version in versions if version.matches(pin)]
    if not matching:
        known = [str(each.version) for each in versions]
        raise InputError(f"The channel has no {project.name} {pin}. {suggestion(text, known)}")
    return {file.filename for version in matching for file in version.files}
