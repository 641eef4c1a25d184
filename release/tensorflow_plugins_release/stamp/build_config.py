"""Editing a project's build configuration, so that it builds under a new name and version."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import parse_toml, read_small
from tensorflow_plugins_loader.support.names import normalize

from ..source_versions.configs import lookup, setup_cfg_value
from ..source_versions.constants import setup_argument
from ..source_versions.project_files import BuildFiles, setuptools_names
from ..source_versions.python_text import Edit, apply_edits
from ..source_versions.requirement_text import (
    edit_poetry_requirements,
    edit_requirements,
    requirement_files,
)
from ..wheels.names import escaped
from .core_metadata import restamp_requirement
from .moves import Move, StampPlan
from .sdist_tree import SdistTree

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


def rebuild_doubt(build: BuildFiles, move: Move, requirements_move: bool) -> str | None:
    """Why an edited sdist might not build as it should, if only its back end can tell.

    Every back end must obey `[project]`, where the name and the version are then stated outright.
    """
    table = build.pyproject.get("project")
    if is_static(build.pyproject):
        return None
    if build.backend not in (*_CODE_SETTINGS, "setuptools", "pdm", "maturin", "mesonpy"):
        return f"it has a build back end of its own, {build.backend}"
    dynamic = _COMPUTED.intersection(lookup(table, "dynamic") or ()) if table else _COMPUTED
    if requirements_move and dynamic != {"version"}:
        return "its requirements are not listed under [project]"
    if table:
        return None
    poetry = lookup(build.pyproject, "tool.poetry")
    if move.rename and not (lookup(poetry, "name") or any(setuptools_names(build.project))):
        return "setup.py computes its name"
    literal = lookup(poetry, "version") or setup_argument(build.setup_py, "version")
    if not literal and not re.search(r"\bversion\s*=|\*\*", build.build_text):
        literal = setup_cfg_value(build.setup_cfg, "version")
    if not literal or build.version_comes_from_tags:
        return "its build computes the version"
    return None


def restamp_config(tree: SdistTree, move: Move, plan: StampPlan) -> None:
    """Give the build files the new name, version and requirements."""
    root = tree.root

    def follow(requirement: str) -> str:
        return restamp_requirement(requirement, move, plan)

    for file in requirement_files(BuildFiles(root)):
        data = read_small(file)
        if file.name == "pyproject.toml":
            data = _edited_toml(data, lambda table: _restamp_toml(table, root, move, plan))
            tree.write(file, edit_poetry_requirements(data, follow))
        else:
            tree.write(file, edit_requirements(file, data, follow))
    if move.new_name:
        _rename_for_setuptools(tree, move.old_name, move.new_name)
    # setuptools-scm would write its version file from this again. Without it, it reads PKG-INFO.
    for folder in egg_infos(root):
        (folder / "scm_version.json").unlink(missing_ok=True)


def egg_infos(tree: Path) -> list[Path]:
    return [*tree.glob("*.egg-info"), *tree.glob("*/*.egg-info")]


def _edited_toml(data: bytes, edit: Callable[[Any], None]) -> bytes:
    """Edit TOML with its comments and layout kept, unless tomlkit would change the meaning.

    tomlkit misplaces a table that is added beneath dotted keys.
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


def _restamp_toml(document: Any, tree: Path, move: Move, plan: StampPlan) -> None:
    if project := document.get("project"):
        _restamp_project(project, move, plan)
        # scikit-build-core refuses to compute what is no longer dynamic.
        (lookup(document, "tool.scikit-build.metadata") or {}).pop("version", None)
    if lookup(document, "tool.poetry-dynamic-versioning.enable"):
        document["tool"]["poetry-dynamic-versioning"]["enable"] = False
    if move.new_name:
        _keep_finding_code(document, tree, move.old_name)
        for table in (project, lookup(document, "tool.poetry")):
            if table and "name" in table:
                table["name"] = move.new_name


def _restamp_project(project: Any, move: Move, plan: StampPlan) -> None:
    if project.get("version") != str(move.new_version):
        project["version"] = str(move.new_version)
    if "version" in project.get("dynamic", ()):
        project["dynamic"].remove("version")
        if not project["dynamic"]:
            del project["dynamic"]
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


def _rename_for_setuptools(tree: SdistTree, old: str, new: str) -> None:
    for file, data, spot in setuptools_names(tree.root):
        if normalize(spot.text(data)) == old:
            tree.write(file, apply_edits(data, [Edit(spot.start, spot.end, new)]))
    # Its SOURCES.txt is what tells setuptools about data files once there is no repository to ask.
    for folder in egg_infos(tree.root):
        if normalize(folder.stem) == old:
            folder.rename(folder.with_name(f"{new.replace('-', '_')}.egg-info"))
