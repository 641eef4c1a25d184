"""Making the installed package agree with its new name and version."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from tensorflow_plugins_loader.runtime.library_names import is_library_name
from tensorflow_plugins_loader.support.errors import InputError

from ..source_versions.compiled import compiled_check_edits
from ..source_versions.literals import declared_version, states
from ..source_versions.python_text import PYTHON_SUFFIXES, Edit, apply_edits, reading
from ..source_versions.restating import version_edits
from ..source_versions.version_files import imported_version_files, version_files
from ..wheels.names import installed_path
from .lookups import lookup_edits
from .moves import Move, StampPlan

MAX_SOURCE_BYTES = 128 << 20

_NO_LIBRARIES = (".py", ".pyi", ".h", ".inc")  # Most of a large wheel; quicker to rule out first.

Read = Callable[[str], bytes]


class Restamped(NamedTuple):
    contents: dict[str, bytes]
    """The files that change."""
    notes: list[str]
    libraries: list[str]


def restamp_package(names: Collection[str], read: Read, move: Move, plan: StampPlan) -> Restamped:
    """Restamp a project's files, given their names in a wheel and a way to read one."""
    chosen = version_files(names, move.old_name)
    any_file, read = read, _within_limit(read)
    notes = []
    for pattern in plan.version_files:
        matches = [name for name in names if fnmatchcase(installed_path(name) or name, pattern)]
        chosen += [name for name in matches if ".dist-info/" not in name]
        if not matches:
            notes.append(f"The version file {pattern!r} is not in this wheel.")
    files = _with_imports(chosen, names, read)
    renames = {**plan.new_names, **move.rename}
    edits = _file_edits(files, move, renames)
    for name, data in files.items():
        with reading(name):
            stated = declared_version(data) if name.endswith(".py") and not edits[name] else None
        if stated and not states(stated, move.old_version):
            notes.append(f"{name} keeps the version {stated!r}, which was not the wheel's.")

    others = (name for name in names if name.endswith(".py") and name not in files)
    for name in others if renames else ():
        # Any module may look up its own distribution, or a sibling's.
        if found := _lookup_edits(name, data := any_file(name), renames):
            files[name], edits[name] = data, found

    binaries = [n for n in names if not n.endswith(_NO_LIBRARIES) and is_library_name(n)]
    if binaries and move.new_version != move.old_version:
        notes.append("Any version that is compiled into its binaries stays as it was.")
        packages = {name.rpartition("/")[0] for name in edits if edits[name]}
        beside = [n for n in names if n.endswith(".py") and n.rpartition("/")[0] in packages]
        for name, data, checks in _compiled_checks(beside, read, binaries, move):
            files[name], edits[name] = data, checks + edits.get(name, [])

    restamped = {name: apply_edits(data, edits[name]) for name, data in files.items()}
    changed = {name: new for name, new in restamped.items() if new != files[name]}
    return Restamped(changed, notes, binaries)


def restamp_files(
    files: Mapping[str, bytes], move: Move, renames: Mapping[str, str]
) -> dict[str, bytes]:
    """Restamp these files of one project, given their names in a wheel."""
    return {
        name: apply_edits(files[name], edits)
        for name, edits in _file_edits(files, move, renames).items()
    }


def restamp_file(name: str, data: bytes, move: Move) -> bytes:
    return restamp_files({name: data}, move, move.rename)[name]


def _file_edits(
    files: Mapping[str, bytes], move: Move, renames: Mapping[str, str]
) -> dict[str, list[Edit]]:
    edits = version_edits(files, move.old_version, move.new_version, move.old_name)
    for name in files if renames else ():
        if name.endswith(PYTHON_SUFFIXES):
            edits[name] += _lookup_edits(name, files[name], renames)
    return edits


def _lookup_edits(name: str, data: bytes, renames: Mapping[str, str]) -> list[Edit]:
    with reading(name):
        return lookup_edits(data, installed_path(name) or name, renames)


def _within_limit(read: Read) -> Read:
    total = 0

    def counting(name: str) -> bytes:
        nonlocal total
        data = read(name)
        total += len(data)
        if total > MAX_SOURCE_BYTES:
            limit = MAX_SOURCE_BYTES >> 20
            raise InputError(f"The files that may state its version are over {limit} MiB in all.")
        return data

    return counting


def _with_imports(chosen: list[str], names: Collection[str], read: Read) -> dict[str, bytes]:
    files = {}
    pending = list(chosen)
    for name in pending:
        if name not in files:
            files[name] = read(name)
            pending += imported_version_files(name, files[name], names)
    return files


def _compiled_checks(
    modules: list[str], read: Read, binaries: list[str], move: Move
) -> Iterator[tuple[str, bytes, list[Edit]]]:
    for name in modules:
        if b"__version__" in (data := read(name)):
            with reading(name):
                checks = compiled_check_edits(data, binaries, move.old_version)
            if checks:
                yield name, data, checks
