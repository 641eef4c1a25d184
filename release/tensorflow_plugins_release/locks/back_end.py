"""Requirements that only a project's build back end knows.

`ask_back_end` runs it, through `python -m build`. The lock's header records the answer with a
digest of the build files, and the offline check uses that record while the digest is the same.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import file_digest
from tensorflow_plugins_loader.support.names import normalize

from ..index.options import local_path
from ..progress import Progress
from ..project import Project
from ..requirements import extras_in, parse_requirement, simplify_marker
from .requirement_files import read_text

if TYPE_CHECKING:
    from ..uv import Uv

_COMMAND = (sys.executable, "-m", "build", "--metadata", "--installer=uv")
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
    """Of the files that it came from."""
    is_whole: bool = True
    """False for a lock's record, which has only the extras that were locked."""


AskBackEnd = Callable[[Path], BuiltMetadata]
"""Takes a project's folder or sdist."""


class StaleMetadataError(Error):
    """A lock has no current record of what a back end said."""

    def __init__(self, project: object) -> None:
        super().__init__(
            f"Only its build back end knows what {project} requires, and the lock has no record "
            "of that for the project as it is now. Lock again, or check with --online."
        )


def ask_back_end(uv: Uv, progress: Progress, project: Path) -> BuiltMetadata:
    """Ask in an environment of its own, filled from the lock's indexes."""
    label = f"Asking the back end of {project.name}"
    progress(label, 0, 1)
    failure = f"The build back end of {project.name} failed when asked for metadata"
    printed = uv.run_front_end([*_COMMAND, project], failure)
    progress(label, 1, 1)
    try:
        metadata = json.loads(printed[printed.rfind("\n{") + 1 :])
        requirements = [_portable(text, project) for text in metadata.get("requires_dist", ())]
        requires = split_by_extra(requirements, metadata.get("provides_extra", ()))
        python = metadata.get("requires_python", "").replace(" ", "")
        name = normalize(metadata["name"])
    except (ValueError, KeyError) as error:
        message = f"The back end of {project.name} gave invalid metadata: {error}."
        raise InputError(message) from None
    digest = _digest(project, with_version=_has_computed_version(project, requirements))
    return BuiltMetadata(name, python, requires, digest)


def ask_records(records: Sequence[BuiltMetadata], project: Path) -> BuiltMetadata:
    """Answer from a lock's header, in place of the back end."""
    for with_version in (False, True):
        digest = _digest(project, with_version)
        for record in records:
            if record.digest == digest:
                return record
    raise StaleMetadataError(project.name)


def split_by_extra(requirements: Iterable[str], extras: Iterable[str]) -> dict[str, list[str]]:
    """Requires-Dist as one list for each extra. Raises `ValueError`."""
    lists: dict[str, list[str]] = {normalize(extra): [] for extra in ("", *extras)}
    for requirement in map(parse_requirement, requirements):
        for extra in ("", *sorted(extras_in(requirement.marker))):
            marker = _given_extra(requirement.marker, extra)
            if marker is not None:
                lists.setdefault(extra, []).append(str(requirement._replace(marker=marker)))
    return lists


def render_records(records: Iterable[BuiltMetadata]) -> Iterator[str]:
    for record in records:
        yield f"# Metadata {record.digest} of {record.name}, for Python {record.python or 'any'}"
        for extra, requirements in sorted(record.requires.items()):
            if extra:
                yield f"#    [{extra}]"
            yield from (f"#    {line}" for line in sorted(requirements))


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


def _digest(project: Path, with_version: bool) -> str:
    if project.is_file():
        return file_digest(project)[:16]
    texts = _build_texts(project, with_version)
    if with_version:
        texts["the version"] = _declared_version(project)
    return hashlib.sha256(json.dumps(texts, sort_keys=True).encode()).hexdigest()[:16]


def _has_computed_version(project: Path, requirements: Iterable[str]) -> bool:
    """Whether a script may have made a requirement from the project's version.

    Then a bump makes the record stale. It does not where each version is written out in the files.
    """
    texts = {} if project.is_file() else _build_texts(project, with_version=False)
    if not any(name.endswith(".py") for name in texts):
        return False
    written = "".join("".join(texts.values()).split())
    return any(
        not re.search(rf"{re.escape(str(clause))}(?![\w.{{%])", written)
        for text in requirements
        for clause in parse_requirement(text).specifier
    )


def _declared_version(project: Path) -> str:
    from ..project.version import read_version  # Late: few locks need it, and it is large.

    with suppress(Error):
        return str(read_version(project).version)
    return ""


def _build_texts(project: Path, with_version: bool) -> dict[str, str]:
    """A project's build settings, and the requirements files that they mention, by file name.

    Line endings, indentation and comment lines do not count.
    """
    settings = _build_settings(Project.read(project))
    texts = {"": json.dumps(settings, sort_keys=True, default=str)}
    pending = [*_SCRIPTS, *_mentioned(texts[""], project, project)]
    for name in pending:  # It grows as files mention others.
        if name in texts or not (project / name).is_file():
            continue
        text = read_text(project / name)
        # A lock is never a project's input, and may be the very file being written.
        if "--hash=" not in text and "written by tfplug" not in text:
            text = text if with_version else re.sub(_OWN_VERSION, "", text)
            lines = map(str.strip, text.splitlines())
            texts[name] = "\n".join(line for line in lines if line and line[0] != "#")
            pending += _mentioned(texts[name], (project / name).parent, project)
    return texts


def _build_settings(project: Project) -> dict[str, Any]:
    tables = {name: project.get(f"tool.{name}") for name in _TOOLS}
    tables |= {name: project.get(name) for name in ("build-system", "project")}
    return {
        name: {key: table[key] for key in table if key not in ("version", "envs", "group")}
        for name, table in tables.items()
        if isinstance(table, dict)
    }


def _mentioned(text: str, folder: Path, project: Path) -> list[str]:
    """The requirements files that a text names. Scripts often join a name to "requirements"."""
    files = [folder / name for name in re.findall(_MENTIONED, text)]
    if "requirements" in text:
        below = project.glob("requirements/**/*")
        files += sorted(file for file in below if re.match(_MENTIONED, file.name))
    return [
        file.relative_to(project).as_posix()
        for file in files
        if file.is_relative_to(project) and not re.match(_PROSE, file.name)
    ]


def _given_extra(marker: str, extra: str) -> str | None:
    """What is left of a marker when that extra alone is chosen. None if it then never holds."""

    def settle(comparison: str) -> bool | None:
        asked = extras_in(comparison)
        return extra in asked if asked else None

    return simplify_marker(marker, settle)


def _portable(text: str, project: Path) -> str:
    """A back end makes a dependency's path absolute, which the lock must not record."""
    requirement = parse_requirement(text)
    path = local_path(requirement.url) if requirement.url.startswith("file:") else None
    if path is None:
        return text
    relative = Path(os.path.relpath(project / path, project)).as_posix()
    return str(requirement._replace(url=f"file:{quote(relative)}"))
