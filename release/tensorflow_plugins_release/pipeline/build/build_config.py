"""Editing a project's build configuration, so that it builds under a new name and version."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import parse_toml, read_small
from tensorflow_plugins_loader.support.names import normalize

from ...source_versions.configs import lookup
from ...source_versions.project_files import setuptools_names
from ...source_versions.python_text import Edit, apply_edits
from ...stamp.core_metadata import restamp_requirement
from ...stamp.moves import Move
from ...stamp.moves import StampPlan as Plan
from ...wheels.names import escaped

_HATCH_SELECTIONS = [
    f"tool.hatch.build{target}.{key}"
    for target in ("", ".targets.wheel")
    for key in ("packages", "include", "only-include", "force-include")
]
# These back ends find the code by the project's name, unless the setting tells them where it is.
_CODE_SETTINGS: dict[str, tuple[str, Callable[[PurePosixPath], object]]] = {
    "hatchling": ("tool.hatch.build.targets.wheel.packages", lambda path: [str(path)]),
    "scikit_build_core": ("tool.scikit-build.wheel.packages", lambda path: [str(path)]),
    "flit_core": ("tool.flit.module.name", lambda path: path.stem),
    "uv_build": ("tool.uv.build-backend.module-name", lambda path: path.stem),
    "poetry": (
        "tool.poetry.packages",
        lambda path: [{"include": path.name, "from": str(path.parent)}],
    ),
}
_COMPUTED = {"version", "dependencies", "optional-dependencies"}


def is_static(pyproject: dict[str, Any]) -> bool:
    """Whether `[project]` states all that stamping changes, so that a back end has no say."""
    return "project" in pyproject and _COMPUTED.isdisjoint(
        lookup(pyproject, "project.dynamic") or ()
    )


def restamp_config(tree: Path, move: Move, plan: Plan) -> None:
    if (file := tree / "pyproject.toml").is_file():
        data = read_small(file)
        file.write_bytes(_edited_toml(data, lambda table: _restamp_toml(table, tree, move, plan)))
    if move.new_name:
        _rename_for_setuptools(tree, move.old_name, move.new_name)
    # setuptools-scm would write its version file from this again. Without it, it reads PKG-INFO.
    for folder in egg_infos(tree):
        (folder / "scm_version.json").unlink(missing_ok=True)


def egg_infos(tree: Path) -> list[Path]:
    return [*tree.glob("*.egg-info"), *tree.glob("*/*.egg-info")]


def _edited_toml(data: bytes, edit: Callable[[Any], None]) -> bytes:
    """Comments and layout are kept, unless tomlkit then writes something other than was meant.

    It misplaces a table that is added beneath dotted keys.
    """
    meant = parse_toml(data, "pyproject.toml")
    edit(meant)
    if meant == parse_toml(data, "pyproject.toml"):
        return data
    import tomlkit

    with suppress(ValueError, InputError, tomlkit.exceptions.TOMLKitError):
        document = tomlkit.parse(data.decode())
        edit(document)
        if parse_toml(edited := tomlkit.dumps(document).encode(), "pyproject.toml") == meant:
            return edited
    return tomlkit.dumps(meant).encode()


def _restamp_toml(document: Any, tree: Path, move: Move, plan: Plan) -> None:
    if project := document.get("project"):
        _restamp_project(project, move, plan)
        # scikit-build-core refuses to compute what is no longer dynamic.
        (lookup(document, "tool.scikit-build.metadata") or {}).pop("version", None)
    if move.new_name:
        _keep_finding_code(document, tree, move.old_name)
        for table in (project, lookup(document, "tool.poetry")):
            if table and "name" in table:
                table["name"] = move.new_name


def _restamp_project(project: Any, move: Move, plan: Plan) -> None:
    if project.get("version") != str(move.new_version):
        project["version"] = str(move.new_version)
    if "version" in project.get("dynamic", ()):
        project["dynamic"].remove("version")
    extras = project.get("optional-dependencies", {})
    for requirements in (project.get("dependencies", []), *extras.values()):
        for index, old in enumerate(requirements):
            if (new := restamp_requirement(str(old), move, plan)) != old:
                requirements[index] = new


def _keep_finding_code(document: Any, tree: Path, name: str) -> None:
    backend = str(lookup(document, "build-system.build-backend")).partition(".")[0]
    code = next(_code_named(tree, escaped(name)), None)
    if backend not in _CODE_SETTINGS or code is None:
        return
    dotted_key, value_for = _CODE_SETTINGS[backend]
    if all(lookup(document, key) is None for key in (dotted_key, *_HATCH_SELECTIONS)):
        *tables, key = dotted_key.split(".")
        for table in tables:
            if table not in document:
                document[table] = {}
            document = document[table]
        document[key] = value_for(code)


def _code_named(tree: Path, module: str) -> Iterator[PurePosixPath]:
    for root in ("", "src", "python"):
        for path in sorted((tree / root).glob("*")):
            if path.name.lower() == (module if path.is_dir() else f"{module}.py"):
                yield PurePosixPath(root, path.name)


def _rename_for_setuptools(tree: Path, old: str, new: str) -> None:
    for file, data, spot in setuptools_names(tree):
        if normalize(data[spot.start : spot.end].decode()) == old:
            file.write_bytes(apply_edits(data, [Edit(spot.start, spot.end, new)]))
    # Its SOURCES.txt is what tells setuptools about data files once there is no repository to ask.
    for folder in egg_infos(tree):
        if normalize(folder.stem) == old:
            folder.rename(folder.with_name(f"{new.replace('-', '_')}.egg-info"))
