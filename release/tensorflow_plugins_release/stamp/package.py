"""Making a package's own code agree with its new name and version.

The version is restated in the package's version files (see `source_versions`). After a rename,
any module that looks its distribution up by name, as in `importlib.metadata.version("acme")`, is
pointed at the new one. Files come by their names in a wheel, with a function that reads one.
"""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..source_versions.module_version import declared_version, states
from ..source_versions.package_version import (
    computes_version,
    imported_version_files,
    version_edits,
    version_files,
    version_sources,
)
from ..source_versions.python_source import (
    PYTHON_SUFFIXES,
    Edit,
    ParsedModule,
    apply_edits,
    reading,
    string_value,
)
from ..wheels.names import installed_path, libraries_among
from .compiled_versions import import_check_edits
from .plan import Move, StampPlan

MAX_SOURCE_BYTES = 128 << 20

# The library may come by way of a compatibility module: `from ._importlib import metadata`.
_LOOKUP = re.compile(
    r"(.*[._])?metadata\.(version|metadata|distribution|files|requires|Distribution\.from_name)"
    r"|\.*pkg_resources\.(get_distribution|require)"
    r"|pbr\.version\.VersionInfo"
)
_LOOKUP_WORDS = ("metadata", "pkg_resources", "pbr")
_LOOKUP_IMPORT = (
    rb"importlib.metadata|import[\s(][\w\s,(]{0,200}\b(importlib_)?metadata\b|pkg_resources|\bpbr\b"
)

Read = Callable[[str], bytes]


class Restamped(NamedTuple):
    contents: dict[str, bytes]
    """The files that change."""
    notes: list[str]
    binaries: list[str]


def restamp_package(names: Collection[str], read: Read, move: Move, plan: StampPlan) -> Restamped:
    """Restamp a project's files."""
    notes = []
    chosen = version_files(names, move.old_name)
    for pattern in plan.version_files:
        matches = [name for name in names if fnmatchcase(installed_path(name) or name, pattern)]
        chosen += [name for name in matches if ".dist-info/" not in name]
        if not matches:
            notes.append(f"The version file {pattern!r} is not in this wheel.")
    files = _read_version_files(chosen, names, read)
    renames = {**plan.new_names, **move.rename}
    edits = _file_edits(files, move, renames)
    binaries = libraries_among(names)
    notes += _stale_version_notes(files, {name for name in files if edits[name]}, binaries, move)

    def examine(modules: Iterable[str], find_edits: Callable[[str, bytes], list[Edit]]) -> None:
        for name in modules:
            data = read(name)
            with reading(name):
                found = find_edits(name, data)
            if found:
                files[name], edits[name] = data, found + edits.get(name, [])

    if renames:
        # Any module may look up its own distribution, or a sibling's.
        others = [name for name in names if name.endswith(".py") and name not in files]
        examine(others, lambda name, data: _lookup_edits(name, data, renames))

    if binaries and move.new_version != move.old_version:
        notes.append("Any version that is compiled into its binaries stays as it was.")
        folders = {posixpath.dirname(name) for name in edits if edits[name]}
        if folders:
            beside = [n for n in names if n.endswith(".py") and n.rpartition("/")[0] in folders]
            examine(beside, lambda _, data: import_check_edits(data, binaries, move.old_version))

    restamped = {name: apply_edits(data, edits[name]) for name, data in files.items()}
    changed = {name: new for name, new in restamped.items() if new != files[name]}
    return Restamped(changed, notes, binaries)


def restamp_files(
    files: Mapping[str, bytes], move: Move, renames: Mapping[str, str]
) -> dict[str, bytes]:
    """Restamp just these files of one project, each as a version file."""
    edits = _file_edits(files, move, renames)
    return {name: apply_edits(data, edits[name]) for name, data in files.items()}


def _read_version_files(chosen: list[str], names: Collection[str], read: Read) -> dict[str, bytes]:
    """The chosen files, and the modules from which they take or make `__version__`."""
    files = {}
    pending = list(chosen)
    size = 0
    for name in pending:  # It grows as files lead to others.
        if name in files:
            continue
        files[name] = read(name)
        size += len(files[name])
        if size > MAX_SOURCE_BYTES:
            limit = MAX_SOURCE_BYTES >> 20
            raise InputError(f"The files that may state its version are over {limit} MiB in all.")
        pending += imported_version_files(name, files[name], names)
    return files


def _stale_version_notes(
    files: Mapping[str, bytes], edited: set[str], binaries: list[str], move: Move
) -> Iterator[str]:
    """A note on each module whose `__version__` will not be the new version."""
    for name, data in files.items():
        if name in edited or not name.endswith(".py"):
            continue
        with reading(name):
            stated = declared_version(data)
        if stated and not states(stated, move.old_version):
            yield f"{name} keeps the version {stated!r}, which was not the wheel's."
        elif move.new_version == move.old_version or _is_compiled_in(name, data, binaries):
            continue
        elif _is_left_behind(name, files, edited):
            yield (
                f"{name} keeps its __version__, which is computed in a way that cannot be "
                "restated. If it is the project's version, set it before building."
            )


def _is_compiled_in(name: str, data: bytes, binaries: list[str]) -> bool:
    """Whether a module takes `__version__` from an extension module. Those have their own note."""
    sources = version_sources(installed_path(name) or name, data)
    files = {file for source in sources for file in source.files}
    return any(f"{binary.partition('.')[0]}.py" in files for binary in binaries)


def _is_left_behind(name: str, files: Mapping[str, bytes], edited: set[str]) -> bool:
    """Whether a module computes `__version__` from nothing that stamping changes."""
    if not computes_version(name, files[name]):
        return False
    inputs = _read_version_files([name], files, files.__getitem__)
    if any(re.search(_LOOKUP_IMPORT, data) for data in inputs.values()):
        return False  # It may ask the installed metadata.
    # It may reach a file beside it, or a text file such as VERSION, in ways that are not followed.
    folder = posixpath.dirname(name)
    return not any(
        file in inputs or posixpath.dirname(file) == folder or not file.endswith(PYTHON_SUFFIXES)
        for file in edited
    )


def _file_edits(
    files: Mapping[str, bytes], move: Move, renames: Mapping[str, str]
) -> dict[str, list[Edit]]:
    edits = version_edits(files, move.old_version, move.new_version, move.old_name)
    for name, data in files.items():
        if renames and name.endswith(PYTHON_SUFFIXES):
            edits[name] += _lookup_edits(name, data, renames)
    return edits


def _lookup_edits(name: str, data: bytes, renames: Mapping[str, str]) -> list[Edit]:
    """Point a module's lookups of a distribution at its new name."""
    has_word = any(word.encode() in data for word in _LOOKUP_WORDS)
    if not has_word or not re.search(_LOOKUP_IMPORT, data):
        return []
    words = ["importlib", *_LOOKUP_WORDS]
    with reading(name):
        # First to learn what the module calls those libraries, and then to find the calls.
        imports = ParsedModule(data, words).imports
        local_names = [
            local for local in imports if re.search("|".join(words), str(imports[local]))
        ]
        if not local_names:
            return []
        quoted = [quote + old.partition("-")[0] for old in renames for quote in "\"'"]
        module = ParsedModule(data, [*local_names, *quoted, "__name__", "__package__"])
    edits = []
    for node in module.nodes():
        if isinstance(node, ast.Call) and any(map(_LOOKUP.fullmatch, module.origins(node.func))):
            arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
            if not arguments:
                continue
            old = normalize(_name_given(module, arguments[0], installed_path(name) or name))
            if old in renames:
                quote = "'" if module.text(arguments[0]).endswith("'") else '"'
                edits.append(module.replace(arguments[0], f"{quote}{renames[old]}{quote}"))
    return edits


def _name_given(module: ParsedModule, argument: ast.expr, path: str) -> str:
    """The name that a lookup is given: a string, or the module's own. "" if it is anything else."""
    dotted = path.rpartition(".")[0].replace("/", ".")
    value = module.resolved(argument)
    if isinstance(value, ast.BoolOp) and isinstance(value.op, ast.Or):
        value = value.values[0] if "/" in path else value.values[-1]  # `__package__ or __name__`
    match value:
        case ast.Name("__name__"):
            return dotted.removesuffix(".__init__")
        case ast.Name("__package__"):
            return dotted.rpartition(".")[0]
        case ast.Subscript(
            ast.Call(ast.Attribute(ast.Name("__name__" | "__package__"), "split" | "partition")),
            ast.Constant(0),
        ):
            return dotted.partition(".")[0]
    return string_value(value) or ""
