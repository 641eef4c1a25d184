"""A channel's folder: telling one, reading it, and saving changed projects with their pages."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion
from tensorflow_plugins_loader.support.names import normalize

from ..progress import Progress
from .front_page import front_page, overview_of
from .holdings import SIMPLE, ChannelVersion, HostedProject
from .simple_api import project_pages, root_pages
from .stored_json import channel_json, project_json, read_overviews, read_project
from .transaction import JOURNAL, Transaction, transaction

CHANNEL_RECORD, PROJECT_RECORD, FRONT_PAGE = "channel.json", "project.json", "index.html"


class Channel:
    """The record in a channel's folder. A project's part is read only when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        record = folder / CHANNEL_RECORD
        self.overviews = read_overviews(record) if record.exists() else {}

    @classmethod
    def existing(cls, folder: str | os.PathLike[str]) -> Channel:
        _require_channel(folder)
        return cls(Path(folder))

    def project(self, name: str) -> HostedProject:
        """The project of that normalised name; one with no files if it is new."""
        record = self.folder / SIMPLE / name / PROJECT_RECORD
        if name in self.overviews or record.exists():
            return read_project(record, name)
        return HostedProject(name)

    def projects(self, names: Iterable[str] = ()) -> list[HostedProject]:
        """These projects, which must be there, or else all."""
        wanted = sorted(set(map(normalize, names)) or self.overviews)
        for name in wanted:
            if name not in self.overviews:
                raise InputError(
                    f'{self.folder} has no project "{name}". {suggestion(name, self.overviews)}'
                )
        return list(map(self.project, wanted))

    def save(self, changes: Transaction, projects: Iterable[HostedProject]) -> None:
        """Write these projects' records and pages, and then the pages that link to those."""
        for project in projects:
            versions = project.versions()
            texts = {PROJECT_RECORD: project_json(project), **project_pages(project.name, versions)}
            for name, text in texts.items():
                changes.update(f"{SIMPLE}/{project.name}/{name}", text)
            self.overviews[project.name] = overview_of(project, versions)
        overviews = sorted(self.overviews.values())
        changes.update(CHANNEL_RECORD, channel_json(overviews))
        for name, text in root_pages(sorted(self.overviews)).items():
            changes.update(f"{SIMPLE}/{name}", text)
        changes.update(FRONT_PAGE, front_page(overviews))


@contextmanager
def editing(
    folder: str | os.PathLike[str], progress: Progress, *, create: bool = False
) -> Iterator[tuple[Channel, Transaction]]:
    """A channel that no other process changes until the block ends, and the changes to make."""
    (check_channel if create else _require_channel)(folder)
    with transaction(Path(folder), progress) as changes:
        yield Channel(Path(folder)), changes


def is_channel(folder: str | os.PathLike[str]) -> bool:
    # In this order, because the first change to a channel makes its record under a journal.
    return Path(folder, JOURNAL).exists() or Path(folder, CHANNEL_RECORD).exists()


def check_channel(folder: str | os.PathLike[str]) -> None:
    """Raise `InputError` unless this is a channel, or can become one with nothing overwritten."""
    if "://" in str(folder) or not str(folder):
        raise InputError("A channel is a folder on disk. Serve or sync that folder afterwards.")
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name the channel's folder first, then the files.")
    taken = [*folder.glob(FRONT_PAGE), *folder.glob(f"{SIMPLE}/*")]
    if is_channel(folder):
        Channel(folder)
    elif taken:
        raise InputError(
            f"{folder} has no {CHANNEL_RECORD}, so it is not a channel, and making it one would "
            f"overwrite pages such as {taken[0]}. Name a new folder, or restore {CHANNEL_RECORD}."
        )


def list_channel(
    folder: str | os.PathLike[str], projects: Iterable[str] = ()
) -> list[ChannelVersion]:
    """The versions of these projects, or of all: by project, and in each the newest first."""
    found = Channel.existing(folder).projects(projects)
    return [version for project in found for version in project.versions()]


def _require_channel(folder: str | os.PathLike[str]) -> None:
    if not is_channel(folder):
        raise InputError(
            f"{folder} is not a channel: it has no {CHANNEL_RECORD}. "
            '"tfplug channel add" makes one.'
        )
