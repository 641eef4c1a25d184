"""Stamping an sdist, so that it rebuilds as the stamped wheels."""

from __future__ import annotations

import filecmp
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small
from tensorflow_plugins_loader.support.names import normalize

from ..requirements import Requirement, parse_requirement
from ..sdists import pack, unpack
from ..source_versions.project_files import BuildFiles
from ..source_versions.python_text import reading
from ..versions import Scheme, try_version
from ..wheels.metadata import header_values
from ..wheels.names import FileName
from ..wheels.wheel import open_wheel
from .build_config import egg_infos, is_static, rebuild_doubt, restamp_config
from .core_metadata import restamp_metadata, restamp_requirement
from .moves import Move, Projects, StampPlan, make_plan, release_of
from .outcomes import MemberChange, Stamped
from .outputs import PendingOutputs
from .sdist_tree import SdistTree


class StampedSdist(NamedTuple):
    """A stamped sdist, and what a wheel built from it must say."""

    output: Path
    name: str
    version: Version
    changes: tuple[MemberChange, ...]
    requirements: frozenset[Requirement]
    """What it and its wheels require now."""
    renamed: frozenset[str]
    """The names that it must no longer require."""
    unproven: bool
    """Whether its build back end has a say in what it now builds as."""
    doubt: str | None
    """Why that cannot be told from its files, if it cannot."""

    def rebuild_fault(self, rebuilt: bytes) -> str | None:
        """How the METADATA of a wheel built from this sdist is wrong, if it is."""
        name, version = _identity(rebuilt)
        if (normalize(name), version) != (normalize(self.name), self.version):
            return f"it would rebuild as {normalize(name)} {version}"
        meant = {(each.name, each.specifier) for each in self.requirements}
        known = {*self.renamed, *(name for name, _ in meant)}
        for each in _parsed(header_values(rebuilt, "Requires-Dist")):
            if each.name in known and (each.name, each.specifier) not in meant:
                return f"it would rebuild with a dependency on {each.name}{each.specifier}"
        return None


def stamp_sdists(
    sdists: Iterable[Path],
    wheels: Sequence[Stamped],
    scheme: Scheme,
    *,
    output: Path,
    project: Projects,
    epoch: int | None,
    next_versions: Mapping[str, Version] | None = None,
    unpacked: Mapping[Path, Path] | None = None,
) -> list[StampedSdist]:
    """Write sdists that agree with the stamped wheels, for a caller that can ask the back end.

    `unpacked` has the trees of any that are unpacked already. They are edited in place.
    """
    releases = {path: release_of(path) for path in sdists}
    together = [*releases.values(), *(release_of(wheel.source) for wheel in wheels)]
    plan = make_plan(together, scheme, project=project, next_versions=next_versions)
    trees = unpacked or {}
    return [restamp_sdist(path, plan, wheels, output, epoch, trees.get(path)) for path in releases]


def stamp_proven_sdist(
    source: Path, target: Path, plan: StampPlan, wheels: Sequence[Stamped], pending: PendingOutputs
) -> Stamped:
    """Stamp an sdist, or refuse it if only a build could show that the result is right."""
    with TemporaryDirectory() as scratch:
        made = restamp_sdist(source, plan, wheels, Path(scratch), None)
        if made.doubt:
            raise InputError(
                f"{source} might not rebuild as {made.name} {made.version}, because {made.doubt}. "
                'Name only the wheels, or use "tfplug release --from", which asks the back end.'
            )
        status = pending.put(
            target,
            lambda path: path.is_file() and filecmp.cmp(made.output, path, shallow=False),
            lambda path: shutil.copyfile(made.output, path),
        )
    return Stamped(source, target, made.name, str(made.version), status, made.changes, ())


def restamp_sdist(
    source: Path,
    plan: StampPlan,
    wheels: Sequence[Stamped],
    folder: Path,
    epoch: int | None,
    unpacked: Path | None = None,
) -> StampedSdist:
    """Write the stamped sdist into `folder`. None of its code is run.

    `epoch` becomes the time of every file. Without one, an sdist that needs no change is copied.
    """
    move = plan.moves[release_of(source)]
    plan = plan.for_project(move.old_name)
    own = [wheel for wheel in wheels if release_of(wheel.source)[0] == move.old_name]
    target = folder / str(move.file_name(FileName.parse(source)))
    with TemporaryDirectory(dir=folder) as scratch, reading(source):
        tree = SdistTree(unpacked or unpack(source, Path(scratch)))
        metadata = read_small(tree.root / "PKG-INFO")
        made = max(int(path.lstat().st_mtime) for path in tree.root.iterdir() if path.is_file())
        if not _describes(metadata, move):
            raise InputError("Its PKG-INFO disagrees with its file name.")
        stated = _stated_requirements(metadata, own, tree.root)
        moved = {old: restamp_requirement(old, move, plan) for old in stated}
        following = {old for old, new in moved.items() if old != new}
        build = BuildFiles(tree.root)
        new_metadata = restamp_metadata(metadata, move, plan)
        changed = bool(following) or new_metadata != metadata
        doubt = rebuild_doubt(build, move, bool(following)) if changed else None
        if changed:
            _restamp_tree(tree, move, plan, own)
        if changed or epoch:
            pack(tree.root, target, epoch or made)
        else:
            shutil.copyfile(source, target)
    required = frozenset(_parsed(moved.values()))
    renamed = {each.name for each in _parsed(following)} | plan.renamed_dependencies.keys()
    unproven = changed and not is_static(build.pyproject)
    name, changes = _identity(new_metadata)[0], tuple(tree.changes)
    return StampedSdist(
        target, name, move.new_version, changes, required, frozenset(renamed), unproven, doubt
    )


def _restamp_tree(tree: SdistTree, move: Move, plan: StampPlan, wheels: Sequence[Stamped]) -> None:
    tree.restamp_code(move, plan, wheels)
    for file in (folder / "PKG-INFO" for folder in (tree.root, *egg_infos(tree.root))):
        if file.is_file() and normalize(_identity(data := read_small(file))[0]) == move.old_name:
            tree.write(file, restamp_metadata(data, move, plan))
    restamp_config(tree, move, plan)


def _stated_requirements(metadata: bytes, wheels: Sequence[Stamped], root: Path) -> list[str]:
    """An old PKG-INFO lists no requirements, but the wheels and setuptools' requires.txt do."""
    stated = header_values(metadata, "Requires-Dist")
    for stamped in wheels:
        with open_wheel(stamped.source) as wheel:
            stated += wheel.headers("Requires-Dist")
    for file in () if stated else (folder / "requires.txt" for folder in egg_infos(root)):
        stated += read_small(file).decode(errors="replace").splitlines() if file.is_file() else []
    return stated


def _parsed(texts: Iterable[str]) -> list[Requirement]:
    parsed = []
    for text in texts:
        with suppress(ValueError):
            parsed.append(parse_requirement(text))
    return parsed


def _describes(metadata: bytes, move: Move) -> bool:
    name, version = _identity(metadata)
    return (normalize(name), version) == (move.old_name, move.old_version)


def _identity(metadata: bytes) -> tuple[str, Version | None]:
    name, version = ("".join(header_values(metadata, header)[:1]) for header in ("Name", "Version"))
    return name, try_version(version)
