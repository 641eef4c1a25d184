"""Requirements that name a folder or a file on disk."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from tensorflow_plugins_loader.support.files import read_toml
from tensorflow_plugins_loader.support.names import normalize

from ...index_old.project_settings import tool_table, uv_members, uv_workspace, written_sources
from ...requirements import PROJECT_NAME
from ..options import PROJECT_FILES
from .lines import Line
from .wanted import ARCHIVE_SUFFIXES, Wanted, parse_line

_EXTRAS = r"(\[[^\[\]]*\])?"
_NAMED = rf"{PROJECT_NAME}\s*{_EXTRAS}\s*@\s*(.*)"
_PATH_LIKE = r"(?i)[./~\\]|file:|[a-z]:[/\\]|[\w.-]+[/\\]"
# How Hatch and PDM spell the project's own folder.
_PROJECT_ROOT = r"^(\{root:uri\}|file:///\$\{PROJECT_ROOT\})"


class PathRequirement(NamedTuple):
    """A local project, wheel or sdist. Its dependencies are locked, and it is not."""

    path: Path
    extras: frozenset[str]
    marker: str
    line: Line


def parse_path(
    text: str, line: Line, folders: Iterable[Path], editable: bool = False
) -> PathRequirement | None:
    """None if the requirement is not a path. A relative one may start from any of `folders`."""
    head, _, marker = (part.strip() for part in text.partition(";"))
    named = re.fullmatch(_NAMED, head)
    unnamed = re.fullmatch(rf"(.*?){_EXTRAS}", named[2] if named else head, re.DOTALL)
    location = re.sub(_PROJECT_ROOT, ".", unnamed[1].partition("#")[0] if unnamed else "")
    is_server = "://" in location and not location.lower().startswith("file:")
    looks_local = re.match(_PATH_LIKE, location) or location.endswith(ARCHIVE_SUFFIXES)
    if not unnamed or is_server or not (editable or looks_local):
        return None
    extras = (named and named[1]) or unnamed[2] or ""
    parsed = parse_line(f"x{extras} ; {marker}" if marker else f"x{extras}", line)
    return PathRequirement(_existing(location, line, folders), parsed.extras, parsed.marker, line)


def uv_sources(project: Path, root: Path) -> dict[str, tuple[Any, Path]]:
    """A project's `[tool.uv.sources]` that name no index, each with the folder that declares it."""
    sources = {
        normalize(name): (source, folder)
        for folder in filter(None, (uv_workspace(project), project))
        for name, source in tool_table(folder, "uv", "sources").values.items()
    }
    settled = written_sources(root) if sources else {}
    return {name: source for name, source in sources.items() if name not in settled}


def uv_path(wanted: Wanted, source: Any, project: Path) -> PathRequirement:
    """Where one of `uv_sources` has a dependency on disk. No index may stand in for it."""
    source = source[0] if isinstance(source, list) and len(source) == 1 else source
    keys = set(source) - {"editable", "package"} if isinstance(source, dict) else set()
    if keys == {"path"}:
        path = _existing(str(source["path"]), wanted.line, [project])
    elif keys == {"workspace"}:
        path = _workspace_member(wanted, project)
    else:
        raise wanted.line.error(
            f"[tool.uv.sources] takes {wanted.name} from a repository, a URL or several places, "
            "which a lock cannot do. Name one index or folder for it in the sources setting of "
            '[tool.tfplug.lock], or "default" for the main index.'
        )
    return PathRequirement(path, wanted.extras, wanted.marker, wanted.line)


def _existing(location: str, line: Line, folders: Iterable[Path]) -> Path:
    """pip starts a path from the working folder, so that decides where several would do."""
    from ...index_old.options import local_path

    path = local_path(location) or Path(location)
    candidates = [Path(os.path.abspath(folder / path)) for folder in folders]
    if found := list(filter(_is_installable, candidates)):
        return here if (here := Path(os.path.abspath(path))) in found else found[0]
    line.require_variables()
    raise line.error(
        "There is no project, wheel or sdist at that path. "
        "To lock a built file, require it by name and give its folder to --find-links."
    )


def _is_installable(path: Path) -> bool:
    if os.path.isfile(path):
        return path.name.endswith(ARCHIVE_SUFFIXES)
    return any(os.path.isfile(path / name) for name in PROJECT_FILES)


def _workspace_member(wanted: Wanted, project: Path) -> Path:
    for member in uv_members(uv_workspace(project) or project):
        if _declared_name(member) == wanted.name:
            return member
    raise wanted.line.error(f"No member of uv's workspace is named {wanted.name}.")


def _declared_name(folder: Path) -> str:
    file = folder / "pyproject.toml"
    project = read_toml(file).get("project") if file.is_file() else None
    return normalize(str(project.get("name", ""))) if isinstance(project, dict) else ""
