"""The channel's own record, as it is stored: channel.json, and a project.json for each project.

Every later version of the toolkit must read what is written here. Any change to the keys raises
`SCHEMA`, so that an earlier version refuses the file and does not drop what it cannot read.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError

from ..wheels.names import FileName
from .holdings import ChannelFile, HostedProject

SCHEMA = 1

_FILE_TYPES = (str, int, str, str, str, str, list, bool, (str, type(None)))
_NORMALISED_NAME = r"[a-z0-9]+(-[a-z0-9]+)*"

T = TypeVar("T")


class Headline(NamedTuple):
    """One of the newest versions of a project, as the front page shows it."""

    version: str
    files: int
    size: int
    added: str
    platforms: list[str]


class Overview(NamedTuple):
    """A project's entry in channel.json, which spares reading the records of other projects."""

    name: str
    summary: str
    versions: int
    size: int
    newest: list[Headline]


def project_json(project: HostedProject) -> str:
    files = (file._asdict() for file in sorted(project.files))
    return _document({"name": project.name, "summary": project.summary}, "files", files)


def channel_json(overviews: Iterable[Overview]) -> str:
    rows = ({**it._asdict(), "newest": [new._asdict() for new in it.newest]} for it in overviews)
    return _document({}, "projects", rows)


def read_project(path: Path, name: str) -> HostedProject:
    with _reading(path) as values:
        files = []
        for row in values["files"]:
            file = _checked(ChannelFile, _FILE_TYPES, row)
            parts = FileName.if_valid(file.filename)
            if parts is None or str(parts) != file.filename or parts.project != name:
                raise ValueError(f"{file.filename!r} is not a file of {name}")
            for pin in file.pins:
                Version(pin.partition("==")[2])
            files.append(file._replace(pins=tuple(file.pins)))
        return HostedProject(name, str(values["summary"]), tuple(files))


def read_overviews(path: Path) -> dict[str, Overview]:
    with _reading(path) as values:
        overviews = {}
        for row in values["projects"]:
            overview = _checked(Overview, (str, str, int, int, list), row)
            if not re.fullmatch(_NORMALISED_NAME, overview.name):
                raise ValueError(f"{overview.name!r} is not a project's name")
            newest = [_checked(Headline, (str, int, int, str, list), it) for it in row["newest"]]
            overviews[overview.name] = overview._replace(newest=newest)
        return overviews


def _document(head: dict[str, str], key: str, rows: Iterable[dict[str, Any]]) -> str:
    """JSON with a line for each row, which suits version control."""
    opening = json.dumps({"schema": SCHEMA, **head, key: []}).removesuffix("]}")
    return opening + ",".join(f"\n  {json.dumps(row)}" for row in rows) + "\n]}\n"


@contextmanager
def _reading(path: Path) -> Iterator[dict[str, Any]]:
    try:
        values = json.loads(path.read_bytes())
        if values["schema"] > SCHEMA:
            raise InputError(f"{path} was written by a later tfplug. Upgrade to use this channel.")
        yield values
    except FileNotFoundError as error:
        raise InputError(
            f"{path} is missing. Wheels may be left out of a copy of a channel, but its .json "
            "files may not: without this one, the pages would lose files."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it has no key {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is not a channel's record: {cause}. Restore it from a copy."
        ) from error


def _checked(kind: type[T], types: tuple[Any, ...], row: dict[str, Any]) -> T:
    values: Any = kind(**row)
    if not all(map(isinstance, values, types)):
        raise TypeError(f"a value has the wrong type in {row!r:.200}")
    return values  # type: ignore[no-any-return]
