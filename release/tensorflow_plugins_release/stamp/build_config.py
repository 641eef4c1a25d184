"""Editing an sdist's build files, so that it builds under a new name and version.

Every back end must obey `[project]`, so the name and version are stated there outright. Without
that table, the literals in setup.py, setup.cfg or Poetry's tables are edited.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import parse_toml, read_small
from tensorflow_plugins_loader.support.names import normalize

from ..project import SOURCE_ROOTS, Project, lookup
from ..project.pins import edit_poetry_requirements, edit_requirements, requirement_files
from ..project.places import setuptools_spots
from ..project.tags import version_comes_from_tags
from ..source_versions.python_source import Edit, apply_edits
from ..wheels.names import escaped
from .plan import Move, StampPlan, restamp_requirement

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
_KNOWN_BACK_ENDS = (*_CODE_SETTINGS, "setuptools", "pdm", "maturin", "mesonpy")
_STAMPED_KEYS = {"version", "dependencies", "optional-dependencies"}


def is_static(project: Project) -> bool:
    """Whether `[project]` states all that stamping changes, so that a back end has no say."""
    return not _dynamic_keys(project)


def rebuild_doubt(project: Project, move: Move, requirements_move: bool) -> str | None:
    """Why an edited sdist might not build as it should, if only its back end can tell."""
    if is_static(project):
        return None
    if project.backend not in _KNOWN_BACK_ENDS:
        return f"it has a build back end of its own, {project.backend}"
    if requirements_move and _dynamic_keys(project) != {"version"}:
        return "its requirements are not listed under [project]"
    if project.get("project"):
        return None

    def is_literal(key: str, *, in_setup_cfg: bool) -> bool:
        return bool(
            project.get(f"tool.poetry.{key}")
            or setuptools_spots("setup.py", project.setup_py, key)
            or (in_setup_cfg and setuptools_spots("setup.cfg", project.setup_cfg, key))
        )

    if move.rename and not is_literal("name", in_setup_cfg=True):
        return "setup.py computes its name"
    overrides_setup_cfg = re.search(r"\bversion\s*=|\*\*", project.build_text)
    has_version = is_literal("version", in_setup_cfg=not overrides_setup_cfg)
    if not has_version or version_comes_from_tags(project):
        return "its build computes the version"
    return None


def restamp_config(project: Project, move: Move, plan: StampPlan) -> dict[Path, bytes]:
    """The build files and requirements files, with the new name, version and requirements."""
    follow = partial(restamp_requirement, own=move, plan=plan)
    contents = {}
    for file in requirement_files(project):
        data = read_small(file)
        if file == project.file:
            data = _edited_toml(data, partial(_restamp_toml, project, move, follow))
            contents[file] = edit_poetry_requirements(data, follow)
            continue
        data = edit_requirements(file, data, follow)
        if move.new_name and file.name in ("setup.py", "setup.cfg"):
            for spot in setuptools_spots(file.name, data, "name"):
                if normalize(spot.text(data)) == move.old_name:
                    data = apply_edits(data, [Edit(spot.start, spot.end, move.new_name)])
        contents[file] = data
    return contents


def _dynamic_keys(project: Project) -> set[str]:
    if not project.get("project"):
        return _STAMPED_KEYS
    return _STAMPED_KEYS.intersection(project.table("project").strings("dynamic"))


def _edited_toml(data: bytes, edit: Callable[[Any], None]) -> bytes:
    """Edit TOML with its comments and layout kept, unless tomlkit would change the meaning.

    tomlkit misplaces a table that is added beneath dotted keys.
    """
    import tomlkit  # Slow to import, and no wheel needs it.

    meant = parse_toml(data, "pyproject.toml")
    edit(meant)
    if meant == parse_toml(data, "pyproject.toml"):
        return data
    with suppress(ValueError, InputError, tomlkit.exceptions.TOMLKitError):
        document = tomlkit.parse(data.decode())
        edit(document)
        edited = tomlkit.dumps(document).encode()
        if parse_toml(edited, "pyproject.toml") == meant:
            return edited
    return tomlkit.dumps(meant).encode()


def _restamp_toml(
    project: Project, move: Move, follow: Callable[[str], str], document: Any
) -> None:
    table = document.get("project")
    if table:
        _restamp_project_table(table, str(move.new_version), follow)
        # scikit-build-core refuses to compute what is no longer dynamic.
        (lookup(document, "tool.scikit-build.metadata") or {}).pop("version", None)
    if lookup(document, "tool.poetry-dynamic-versioning.enable"):
        document["tool"]["poetry-dynamic-versioning"]["enable"] = False
    if move.new_name:
        _keep_finding_code(document, project, escaped(move.old_name))
        for named in (table, lookup(document, "tool.poetry")):
            if named and "name" in named:
                named["name"] = move.new_name


def _restamp_project_table(table: Any, version: str, follow: Callable[[str], str]) -> None:
    # Only what differs is assigned, so that tomlkit keeps the style of the rest.
    if table.get("version") != version:
        table["version"] = version
    if "version" in table.get("dynamic", ()):
        table["dynamic"].remove("version")
        if not table["dynamic"]:
            del table["dynamic"]
    extras = table.get("optional-dependencies", {})
    for requirements in (table.get("dependencies", []), *extras.values()):
        for index, old in enumerate(requirements):
            new = follow(str(old))
            if new != old:
                requirements[index] = new


def _keep_finding_code(document: Any, project: Project, module: str) -> None:
    """Tell a back end that went by the old name where the code is."""
    code = _find_module(project.root, module)
    if project.backend not in _CODE_SETTINGS or code is None:
        return
    dotted_key, value_for = _CODE_SETTINGS[project.backend]
    if all(lookup(document, key) is None for key in (dotted_key, *_HATCH_SELECTIONS)):
        *tables, key = dotted_key.split(".")
        for table in tables:
            if table not in document:
                document[table] = {}
            document = document[table]
        document[key] = value_for(code)


def _find_module(root: Path, module: str) -> PurePosixPath | None:
    for folder in SOURCE_ROOTS:
        for path in sorted((root / folder).glob("*")):
            if path.name.lower() == (module if path.is_dir() else f"{module}.py"):
                return PurePosixPath(folder, path.name)
    return None
