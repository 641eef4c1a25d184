"""Stamping an sdist, so that it rebuilds as the stamped wheels."""

from __future__ import annotations

import glob
import os
import posixpath
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small, write_all
from tensorflow_plugins_loader.support.names import normalize

from ..requirements import required_name
from ..sdists import pack, unpack
from ..source_versions.declared import DeclaredVersions
from ..source_versions.project_files import read_pyproject
from ..versions import Scheme, try_version
from ..wheels.archive import open_archive
from ..wheels.metadata import header_values
from ..wheels.names import FileName
from .build_config import egg_infos, is_static, restamp_config
from .core_metadata import restamp_metadata
from .moves import Move, StampPlan, make_plan, release_of
from .outcomes import Stamped
from .package import restamp_file


class StampedSdist(NamedTuple):
    output: Path
    metadata: bytes
    """Its new PKG-INFO."""
    plan: StampPlan
    unproven: bool
    """Whether only its build back end can tell what it now builds as."""

    def rebuild_fault(self, rebuilt: bytes) -> str | None:
        """How the METADATA of a wheel built from this sdist is wrong, if it is."""
        wanted = _identity(self.metadata)
        name, version, requirements = _identity(rebuilt)
        if (name, version) != wanted[:2]:
            return f"it would rebuild as {name} {version}"
        renamed = sorted(requirements & self.plan.renamed_dependencies.keys() - wanted[2])
        return f"it would rebuild with a dependency on {renamed[0]}" if renamed else None


def stamp_sdists(
    sdists: Iterable[Path],
    wheels: Sequence[Stamped],
    scheme: Scheme,
    *,
    output: Path,
    project: Path | None,
    epoch: int | None,
) -> list[StampedSdist]:
    """Write sdists that agree with the stamped wheels. None of their code is run.

    `epoch` becomes the time of every file. Without one, an sdist that needs no change is copied.
    """
    releases = {path: release_of(path) for path in sdists}
    together = [*releases.values(), *(release_of(wheel.source) for wheel in wheels)]
    plan = make_plan(together, scheme, project=project)
    results = []
    for source, release in releases.items():
        move = plan.moves[release]
        target = output / str(move.file_name(FileName.parse(source)))
        with TemporaryDirectory(dir=output) as scratch:
            tree = unpack(source, Path(scratch))
            was_static = is_static(read_pyproject(tree))
            changed = _restamp_tree(tree, move, plan, wheels)
            if changed or epoch:
                pack(tree, target, epoch or int((tree / "PKG-INFO").stat().st_mtime))
            else:
                shutil.copyfile(source, target)
            metadata = read_small(tree / "PKG-INFO")
        results.append(StampedSdist(target, metadata, plan, changed and not was_static))
    return results


def _restamp_tree(tree: Path, move: Move, plan: StampPlan, wheels: Sequence[Stamped]) -> bool:
    """Edit an unpacked sdist, and return whether anything had to change."""
    metadata = read_small(tree / "PKG-INFO")
    if _identity(metadata)[:2] != (move.old_name, move.old_version):
        raise InputError(f"The PKG-INFO of {tree.name} disagrees with the sdist's file name.")
    if restamp_metadata(metadata, move, plan) == metadata:
        return False
    status = (tree / "PKG-INFO").stat()
    sources = {p: restamp_file(name, read_small(p), move) for p, name in _twins(tree, wheels)}
    for file in (folder / "PKG-INFO" for folder in (tree, *egg_infos(tree))):
        if file.is_file() and _identity(data := read_small(file))[0] == move.old_name:
            sources[file] = restamp_metadata(data, move, plan)
    for path, data in sources.items():
        path.write_bytes(data)
    write_all(DeclaredVersions(tree, lenient=True).rewritten(move.new_version))
    restamp_config(tree, move, plan)
    os.utime(tree / "PKG-INFO", (status.st_mtime, status.st_mtime))
    return True


def _twins(tree: Path, wheels: Sequence[Stamped]) -> Iterator[tuple[Path, str]]:
    """The source file of each member that was changed in a wheel, with that member's name.

    Only the back end knows which file became which member. It is taken to be one whose path ends
    as the member's does, else one with the same bytes; of several the shallowest, since a vendored
    copy lies deeper.
    """
    for wheel in wheels:
        with open_archive(wheel.source) as archive:
            changed = {change.member for change in wheel.changes} & archive.by_name.keys()
            for name in sorted(name for name in changed if ".dist-info/" not in name):
                data = archive.read(archive.by_name[name])
                pattern = glob.escape(posixpath.basename(name))
                named = list(filter(Path.is_file, tree.rglob(pattern)))
                found = [path for path in named if path.as_posix().endswith(f"/{name}")]
                if found := found or [path for path in named if path.read_bytes() == data]:
                    yield min(found, key=lambda path: (len(path.parts), path)), name


def _identity(metadata: bytes) -> tuple[str, Version | None, set[str]]:
    """The name, the version and the names of the requirements."""
    name, version = ("".join(header_values(metadata, header)[:1]) for header in ("Name", "Version"))
    required = set(map(required_name, header_values(metadata, "Requires-Dist")))
    return normalize(name), try_version(version), required
