"""Requirements that only a build back end knows, and how a lock keeps them for offline checks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.files import file_digest, read_toml
from tensorflow_plugins_loader.support.names import normalize

from ...requirements import extras_in, parse_requirement, simplify_marker
from .directives import Directive
from .lines import read_text

_SCRIPTS = ("setup.py", "setup.cfg", "hatch_build.py", "pdm_build.py")
_TOOLS = ("flit", "hatch", "pdm", "poetry", "setuptools")
_MENTIONED = r"(?<![\w./-])[\w./-]+\.(?:txt|in|pip)\b"
_PROSE = r"(?i)readme|licen[cs]e|change|history|news|author|version|manifest|notice|cmake"
_OWN_VERSION = r"""(?i)\b_*version_*\s*=\s*["']?\d[\w.+!-]*"""
_RECORD = r"(?m)^# Metadata (\w+) of ([\w-]+), for Python (\S+)\n((?:#    .*\n)*)"


class BuiltMetadata(NamedTuple):
    """What a back end, or a wheel, says that a project requires."""

    name: str
    python: str
    requires: Mapping[str, Sequence[str]]
    """By extra, with "" for the dependencies."""
    digest: str = ""
    """Of the files that it came from; see `source_digest`."""
    is_whole: bool = True
    """False for a lock's record, which has only the extras that were locked."""


AskBackEnd = Callable[[Path, Sequence[Directive]], BuiltMetadata]
"""Takes a project's folder or sdist, and the inputs' options, which choose the indexes."""


class StaleMetadataError(Error):
    """A lock has no current record of what a back end said."""

    def __init__(self, project: object) -> None:
        super().__init__(
            f"Only its build back end knows what {project} requires, and the lock has no record "
            "of that for the project as it is now. Lock again, or check with --online."
        )


def split_by_extra(requirements: Iterable[str], extras: Iterable[str]) -> dict[str, list[str]]:
    """Requires-Dist as one list for each extra. Raises `ValueError`."""
    lists: dict[str, list[str]] = {normalize(extra): [] for extra in ("", *extras)}
    for requirement in map(parse_requirement, requirements):
        for extra in ("", *sorted(extras_in(requirement.marker))):
            marker = simplify_marker(requirement.marker, _given(extra))
            if marker is not None:
                lists.setdefault(extra, []).append(str(requirement._replace(marker=marker)))
    return lists


def render_records(records: Iterable[BuiltMetadata]) -> Iterator[str]:
    for record in records:
        yield f"# Metadata {record.digest} of {record.name}, for Python {record.python or 'any'}"
        for extra, requirements in sorted(record.requires.items()):
            lines = [f"[{extra}]"] * bool(extra) + sorted(requirements)
            yield from (f"#    {line}" for line in lines)


def parse_records(header: str) -> Iterator[BuiltMetadata]:
    for digest, name, python, lines in re.findall(_RECORD, f"{header}\n"):
        requires: dict[str, list[str]] = {"": []}
        current = requires[""]
        for line in (line[1:].strip() for line in lines.splitlines()):
            if line.startswith("["):
                current = requires.setdefault(line.strip("[]"), [])
            else:
                current.append(line)
        yield BuiltMetadata(name, python.removeprefix("any"), requires, digest, is_whole=False)


def from_records(records: Sequence[BuiltMetadata]) -> AskBackEnd:
    """Answers from a lock's header, in place of the back end."""

    def ask(project: Path, directives: Sequence[Directive]) -> BuiltMetadata:
        digest = source_digest(project)
        if found := [record for record in records if record.digest == digest]:
            return found[0]
        raise StaleMetadataError(project.name)

    return ask


def source_digest(project: Path) -> str:
    """A digest of a project's build settings and of the requirements files that they mention.

    Line endings, indentation, comment lines and the project's own version do not count.
    """
    if project.is_file():
        return file_digest(project)[:16]
    import hashlib
    import json

    pyproject = project / "pyproject.toml"
    settings = _build_settings(read_toml(pyproject)) if pyproject.is_file() else {}
    texts = {"": json.dumps(settings, sort_keys=True, default=str)}
    pending = [*_SCRIPTS, *_mentioned(texts[""], project, project)]
    for name in pending:  # It grows as files mention others.
        if name not in texts and (project / name).is_file():
            text = read_text(project / name)
            # A lock is never a project's input, and may be the very file being written.
            if "--hash=" not in text and "written by tfplug" not in text:
                lines = map(str.strip, re.sub(_OWN_VERSION, "", text).splitlines())
                texts[name] = "\n".join(line for line in lines if line and line[0] != "#")
                pending += _mentioned(texts[name], (project / name).parent, project)
    return hashlib.sha256(json.dumps(texts, sort_keys=True).encode()).hexdigest()[:16]


def _build_settings(document: dict[str, Any]) -> dict[str, Any]:
    tool = document.get("tool")
    tables = {name: tool.get(name) for name in _TOOLS} if isinstance(tool, dict) else {}
    tables |= {name: document.get(name) for name in ("build-system", "project")}
    return {
        name: {
            key: value for key, value in table.items() if key not in ("version", "envs", "group")
        }
        for name, table in tables.items()
        if isinstance(table, dict)
    }


def _mentioned(text: str, folder: Path, project: Path) -> list[str]:
    """The requirements files that a text names. Scripts often join a name to "requirements"."""
    files = [folder / name for name in re.findall(_MENTIONED, text)]
    if "requirements" in text:
        files += sorted(
            it for it in project.glob("requirements/**/*") if re.match(_MENTIONED, it.name)
        )
    inside = (file for file in files if file.is_relative_to(project))
    return [it.relative_to(project).as_posix() for it in inside if not re.match(_PROSE, it.name)]


def _given(extra: str) -> Callable[[str], bool | None]:
    return lambda comparison: extra in asked if (asked := extras_in(comparison)) else None
