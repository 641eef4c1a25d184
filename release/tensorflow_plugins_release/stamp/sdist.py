"""Stamping an sdist, so that it rebuilds as the stamped wheels. None of its code is run.

It is unpacked, edited and packed again. Its package is restamped as that of a wheel is, and
`build_config` edits its build files. Where only the build back end can tell whether that was
enough, `stamp` refuses the sdist, and `release` asks the back end.
"""

from __future__ import annotations

import filecmp
import os
import posixpath
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small
from tensorflow_plugins_loader.support.names import normalize

from ..project.declared import NoVersionError, find_declarations, rewritten
from ..project.reader import NOT_THE_PACKAGE, SOURCE_ROOTS, Project
from ..requirements import Requirement, required_name, valid_requirements
from ..sdists import pack, unpack
from ..source_versions.package_version import version_files
from ..source_versions.python_source import reading
from ..versions import try_version
from ..wheels.metadata import header_value, header_values
from ..wheels.names import installed_path
from ..wheels.wheel import Wheel, open_wheel
from .build_config import is_static, rebuild_doubt, restamp_config
from .compiled_versions import refuse_remaining_checks
from .outputs import MemberChange, PendingOutputs, Stamped, changed_lines
from .package import restamp_files, restamp_package
from .plan import Move, StampPlan, release_of, restamp_metadata, restamp_requirement

_NATIVE_SOURCES = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".rs", "Cargo.toml")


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
        if (name, version) != (normalize(self.name), self.version):
            return f"it would rebuild as {name} {version}"
        meant = {(each.name, each.specifier) for each in self.requirements}
        known = {*self.renamed, *(name for name, _ in meant)}
        for each in valid_requirements(header_values(rebuilt, "Requires-Dist")).values():
            if each.name in known and (each.name, each.specifier) not in meant:
                return f"it would rebuild with a dependency on {each.name}{each.specifier}"
        return None


def stamp_proven_sdist(
    source: Path, target: Path, plan: StampPlan, wheels: Sequence[Stamped], pending: PendingOutputs
) -> Stamped:
    """Stamp an sdist, or refuse it if only a build could show that the result is right."""
    with TemporaryDirectory() as scratch:
        made = stamp_sdist(source, plan, wheels, Path(scratch))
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


def stamp_sdist(
    source: Path,
    plan: StampPlan,
    wheels: Sequence[Stamped],
    folder: Path,
    epoch: int | None = None,
    unpacked: Path | None = None,
) -> StampedSdist:
    """Write an sdist that agrees with the stamped wheels into `folder`. It may be unproven.

    `epoch` becomes the time of every file. Without one, an sdist that needs no change is copied.
    `unpacked` is its tree, if that exists already. It is edited in place.
    """
    move = plan.moves[release_of(source)]
    plan = plan.for_project(move.old_name)
    new_name = normalize(move.new_name or move.old_name)
    own_wheels = [wheel for wheel in wheels if normalize(wheel.name) == new_name]
    target = folder / move.file_name(source)
    with TemporaryDirectory(dir=folder) as scratch, reading(source):
        root = unpacked or unpack(source, Path(scratch))
        metadata = read_small(root / "PKG-INFO")
        if _identity(metadata) != (move.old_name, move.old_version):
            raise InputError("Its PKG-INFO disagrees with its file name.")
        packed_at = max(int(path.lstat().st_mtime) for path in root.iterdir() if path.is_file())
        stated = _stated_requirements(metadata, own_wheels, root)
        requirements = {old: restamp_requirement(old, move, plan) for old in stated}
        moved = {old for old, new in requirements.items() if old != new}
        new_metadata = restamp_metadata(metadata, move, plan)

        changes: list[MemberChange] = []
        unproven, doubt = False, None
        needs_edits = bool(moved) or new_metadata != metadata
        if needs_edits:
            project = Project.read(root)
            unproven, doubt = not is_static(project), rebuild_doubt(project, move, bool(moved))
            changes = _restamp_tree(root, move, plan, own_wheels)
        if needs_edits or epoch:
            pack(root, target, epoch or packed_at)
        else:
            shutil.copyfile(source, target)
    return StampedSdist(
        output=target,
        name=header_value(new_metadata, "Name"),
        version=move.new_version,
        changes=tuple(changes),
        requirements=frozenset(valid_requirements(requirements.values()).values()),
        renamed=frozenset(
            [*map(required_name, valid_requirements(moved)), *plan.renamed_dependencies]
        ),
        unproven=unproven,
        doubt=doubt,
    )


def _restamp_tree(
    root: Path, move: Move, plan: StampPlan, wheels: Sequence[Stamped]
) -> list[MemberChange]:
    """Edit an unpacked sdist. Each step reads what those before it wrote."""
    files = _files_in(root)
    if wheels:
        changes = _write(root, _restamp_like_wheels(root, files, wheels, move, plan))
    else:
        changes = []
        for folder in SOURCE_ROOTS:
            changes += _write(root, _restamp_packages(root, files, folder, move, plan))

    project = Project.read(root)
    with suppress(NoVersionError):
        declarations = find_declarations(project, sdist_version=move.old_version)
        changes += _write(root, rewritten(declarations, move.new_version, project.name_or_folder))
    for file in (folder / "PKG-INFO" for folder in (root, *_egg_infos(root))):
        metadata = read_small(file) if file.is_file() else b""
        if _identity(metadata)[0] == move.old_name:
            changes += _write(root, {file: restamp_metadata(metadata, move, plan)})
    changes += _write(root, restamp_config(Project.read(root), move, plan))

    for egg_info in _egg_infos(root):
        # setuptools-scm would write its version file from this again, and not from PKG-INFO.
        (egg_info / "scm_version.json").unlink(missing_ok=True)
        # Its SOURCES.txt tells setuptools about data files once there is no repository to ask.
        if move.new_name and normalize(egg_info.stem) == move.old_name:
            egg_info.rename(egg_info.with_name(f"{move.new_name.replace('-', '_')}.egg-info"))
    return changes


def _write(root: Path, contents: Mapping[Path, bytes]) -> list[MemberChange]:
    """Replace files of the tree, and list the lines that change. A setting may name one outside."""
    changes = []
    for path, new in contents.items():
        old = read_small(path)
        if old != new and path.resolve().is_relative_to(root.resolve()):
            changes += changed_lines(path.relative_to(root).as_posix(), old, new)
            path.write_bytes(new)
    return changes


def _restamp_like_wheels(
    root: Path, files: list[str], wheels: Sequence[Stamped], move: Move, plan: StampPlan
) -> dict[Path, bytes]:
    """Restamp the source of each version file and changed member of the project's wheels."""
    sources: dict[str, Path] = {}
    for stamped in wheels:
        with open_wheel(stamped.source) as wheel:
            changed = {change.member for change in stamped.changes} & wheel.files.keys()
            # A version file that stays may state what another computes with.
            for member in sorted({*changed, *version_files(wheel.files, move.old_name)}):
                source = _source_of(wheel, member, root, files)
                if source and ".dist-info/" not in member:
                    sources[installed_path(member) or member] = source
    originals = {name: read_small(path) for name, path in sources.items()}
    restamped = restamp_files(originals, move, plan.new_names)
    return {sources[name]: data for name, data in restamped.items()}


def _source_of(wheel: Wheel, member: str, root: Path, files: list[str]) -> Path | None:
    """The file that became a wheel's member, which only the back end knows for sure.

    It is taken to be one whose path ends as the member's does, else one with the same bytes; of
    several the shallowest, since a vendored copy lies deeper.
    """
    name = installed_path(member) or member
    namesakes = [file for file in files if f"/{file}".endswith(f"/{posixpath.basename(name)}")]
    found = [file for file in namesakes if f"/{file}".endswith(f"/{name}")]
    if not found:
        data = wheel.archive.read(wheel.files[member])
        found = [file for file in namesakes if (root / file).read_bytes() == data]
    return root / found[0] if found else None


def _restamp_packages(
    root: Path, files: list[str], folder: str, move: Move, plan: StampPlan
) -> dict[Path, bytes]:
    """With no wheel to go by, restamp what lies in one source folder as if it were a wheel."""
    start = f"{folder}/" if folder else ""
    below = (name.removeprefix(start) for name in files if name.startswith(start))
    names = dict.fromkeys(filter(_may_be_installed, below))

    def read(name: str) -> bytes:
        return read_small(root / folder / name)

    def chunks(name: str) -> Iterator[bytes]:
        with (root / name).open("rb") as file:
            yield from iter(lambda: file.read(1 << 20), b"")

    contents = restamp_package(names, read, move, plan).contents
    native = [name for name in files if name.endswith(_NATIVE_SOURCES)]
    refuse_remaining_checks(names, read, contents, native, chunks, move)
    return {root / folder / name: data for name, data in contents.items()}


def _may_be_installed(name: str) -> bool:
    top, slash, _ = name.partition("/")
    if not slash:
        return name != "setup.py"
    return top not in SOURCE_ROOTS and not NOT_THE_PACKAGE.fullmatch(top)


def _files_in(root: Path) -> list[str]:
    """The paths of a tree's files, shallowest first."""
    paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
    names = (path.relative_to(root).as_posix() for path in paths if path.is_file())
    return sorted(names, key=lambda name: (name.count("/"), name))


def _egg_infos(root: Path) -> list[Path]:
    return [*root.glob("*.egg-info"), *root.glob("*/*.egg-info")]


def _stated_requirements(metadata: bytes, wheels: Sequence[Stamped], root: Path) -> list[str]:
    """An old PKG-INFO lists no requirements, but the wheels and setuptools' requires.txt do."""
    stated = header_values(metadata, "Requires-Dist")
    for stamped in wheels:
        with open_wheel(stamped.source) as wheel:
            stated += wheel.headers("Requires-Dist")
    if not stated:
        for file in filter(Path.is_file, (folder / "requires.txt" for folder in _egg_infos(root))):
            stated += read_small(file).decode(errors="replace").splitlines()
    return stated


def _identity(metadata: bytes) -> tuple[str, Version | None]:
    name, version = header_value(metadata, "Name"), header_value(metadata, "Version")
    return normalize(name), try_version(version)
