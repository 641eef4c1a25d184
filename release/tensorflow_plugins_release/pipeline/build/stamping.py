"""Giving a release's wheels and sdists their new name and version."""

from __future__ import annotations

import glob
import posixpath
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small, write_all
from tensorflow_plugins_loader.support.names import normalize

from ...requirements import PROJECT_NAME
from ...source_versions.declared import DeclaredVersions
from ...source_versions.project_files import read_pyproject
from ...stamp import Stamped, stamp
from ...stamp.core_metadata import restamp_metadata
from ...stamp.moves import Move, make_plan
from ...stamp.moves import StampPlan as Plan
from ...stamp.package import restamp_file
from ...versions import try_version
from ...wheels.archive import open_archive
from ...wheels.metadata import header_values
from ...wheels.names import escaped
from ..checks.checked_release import CheckedRelease
from ..package_files import PackageFile
from . import sdists
from .backend import BackendError
from .build_config import egg_infos, is_static, restamp_config


@dataclass(frozen=True)
class StampedSdist:
    file: PackageFile
    plan: Plan
    unproven: Path | None = None
    """Its unpacked sources, if only the back end can tell what they now build as."""


def stamp_wheels(job: CheckedRelease, files: Sequence[PackageFile]) -> list[Stamped]:
    wheels = [file.path for file in files if file.is_wheel]
    return stamp(wheels, job.scheme, output=job.workspace.folder("stamped"), project=job.project)


def stamp_sdists(
    job: CheckedRelease, files: Sequence[PackageFile], wheels: Sequence[Stamped]
) -> list[StampedSdist]:
    """Make the sdists among `files` agree with the stamped wheels. No command is run."""
    plan = make_plan([(file.name, file.version) for file in files], job.scheme, project=job.project)
    return [_stamp_sdist(job, file, plan, wheels) for file in files if not file.is_wheel]


def _stamp_sdist(
    job: CheckedRelease, sdist: PackageFile, plan: Plan, wheels: Sequence[Stamped]
) -> StampedSdist:
    move = plan.moves[sdist.name, sdist.version]
    name = f"{escaped(move.new_name or move.old_name)}-{move.new_version}.tar.gz"
    target = job.workspace.folder("stamped-sdists", sdist.name) / name
    tree = sdists.unpack(sdist.path, job.workspace.folder("unpacked", sdist.name))
    was_static = is_static(read_pyproject(tree))
    changed = _restamp_tree(tree, move, plan, wheels)
    if changed or not job.inputs:
        sdists.pack(tree, target, job.epoch)
    else:
        shutil.copyfile(sdist.path, target)
    return StampedSdist(PackageFile.at(target), plan, tree if changed and not was_static else None)


def _restamp_tree(tree: Path, move: Move, plan: Plan, wheels: Sequence[Stamped]) -> bool:
    """Returns whether anything had to change."""
    metadata = read_small(tree / "PKG-INFO")
    if _identity(metadata)[:2] != (move.old_name, move.old_version):
        raise InputError(f"The PKG-INFO of {tree.name} disagrees with the sdist's file name.")
    if restamp_metadata(metadata, move, plan) == metadata:
        return False
    sources = {p: restamp_file(name, read_small(p), move) for p, name in _twins(tree, wheels)}
    for file in (folder / "PKG-INFO" for folder in (tree, *egg_infos(tree))):
        if file.is_file() and _identity(data := read_small(file))[0] == move.old_name:
            sources[file] = restamp_metadata(data, move, plan)
    for path, data in sources.items():
        path.write_bytes(data)
    write_all(DeclaredVersions(tree, lenient=True).rewritten(move.new_version))
    restamp_config(tree, move, plan)
    return True


def _twins(tree: Path, wheels: Sequence[Stamped]) -> Iterator[tuple[Path, str]]:
    """The source of each member that was changed in a wheel, with that member's name.

    Only the back end knows which file became which member. It is taken to be one whose path ends
    as the member's does, else one with the same bytes; of several the shallowest, since a vendored
    copy lies deeper.
    """
    for wheel in wheels:
        with open_archive(wheel.source) as archive:
            changed = {change.member for change in wheel.changes} & archive.by_name.keys()
            for name in sorted(name for name in changed if ".dist-info/" not in name):
                data = archive.read(archive.by_name[name])
                named = list(
                    filter(Path.is_file, tree.rglob(glob.escape(posixpath.basename(name))))
                )
                found = [path for path in named if path.as_posix().endswith(f"/{name}")]
                if found := found or [path for path in named if path.read_bytes() == data]:
                    yield min(found, key=lambda path: (len(path.parts), path)), name


def rebuild_fault(
    job: CheckedRelease, sdist: StampedSdist, metadata_of: Callable[[Path], bytes]
) -> str | None:
    """Why the sdist would not rebuild as it says. `metadata_of` asks the back end about a tree."""
    if sdist.unproven is None:
        return None
    wanted = _identity(read_small(sdist.unproven / "PKG-INFO"))
    try:
        name, version, requirements = _identity(metadata_of(sdist.unproven))
    except BackendError:
        return f"it would no longer build (see {job.workspace.logs / 'stamp.log'})"
    if (name, version) != wanted[:2]:
        return f"it would rebuild as {name} {version}"
    renamed = sorted(requirements & sdist.plan.renamed_dependencies.keys() - wanted[2])
    return f"it would rebuild with a dependency on {renamed[0]}" if renamed else None


def _identity(metadata: bytes) -> tuple[str, Version | None, set[str]]:
    """The name, the version and the names of the requirements."""
    name, version = ("".join(header_values(metadata, header)[:1]) for header in ("Name", "Version"))
    required = (re.match(PROJECT_NAME, text) for text in header_values(metadata, "Requires-Dist"))
    return normalize(name), try_version(version), {normalize(m[0]) for m in required if m}
