"""Telling the user which git-ignored files a build shipped, and which it was not given."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ... import sdists
from ...wheels.wheel import open_wheel
from ..checks.checkout import first_few
from ..checks.projects import ReleaseProject
from ..package_files import PackageFile


def shipped_notes(project: ReleaseProject, files: Sequence[PackageFile]) -> list[str]:
    """The commit does not account for these files, so they are never shipped in silence."""
    checkout = project.checkout
    if not (ignored := checkout.ignored_sources):
        return []
    members = {name for file in files for name in _members(file)}
    # A back end may drop leading folders, but "README.md" is not "data/README.md" if both exist.
    others = {checkout.root / name for name in checkout.files}.difference(ignored)
    moved = members.difference(*(_endings(path, checkout.root) for path in others))
    endings = {path: _endings(path, project.folder) for path in ignored}
    if shipped := [p for p, names in endings.items() if names[0] in members or moved & {*names}]:
        return [f"{project.name} ships files that git ignores: {_listed(project, shipped)}."]
    return []


def left_out_notes(project: ReleaseProject) -> list[str]:
    if not (left_out := project.checkout.left_out):
        return []
    return [
        f"The build of {project.name} was not given these git-ignored files, which are compiled "
        f"or large: {_listed(project, left_out)}. To ship one, name it in the build configuration."
    ]


def _members(file: PackageFile) -> list[str]:
    """The paths in a wheel, or below an sdist's top folder."""
    if file.is_wheel:
        with open_wheel(file.path) as wheel:
            return list(wheel.installed)
    with sdists.read_members(file.path) as members:
        return [member.name.partition("/")[2] for member, _ in members]


def _endings(path: Path, top: Path) -> list[str]:
    """The paths that a source file may have in an archive, the longest first."""
    return ["/".join(path.parts[start:]) for start in range(len(top.parts), len(path.parts))]


def _listed(project: ReleaseProject, paths: Sequence[Path]) -> str:
    return first_few([path.relative_to(project.folder).as_posix() for path in paths])
