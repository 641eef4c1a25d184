"""A channel's folder: recognising one, reading it, and saving projects with their pages.

A channel of an earlier schema is read as it is, and is upgraded whole by the first change to it.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion
from tensorflow_plugins_loader.support.names import normalize

from ..inventory import Inventory
from ..progress import Progress
from ..wheels.metadata import header_values
from ..wheels.wheel import open_wheel
from .pages import front_page, overview_of, project_pages, root_pages
from .record import (
    INVENTORY_ENDING,
    METADATA_ENDING,
    SCHEMA,
    SIMPLE,
    ChannelFile,
    ChannelVersion,
    HostedProject,
    Overview,
    channel_json,
    project_json,
    read_overviews,
    read_project,
    recorded_requirements,
)
from .transaction import JOURNAL, Transaction, transaction

CHANNEL_RECORD, PROJECT_RECORD, FRONT_PAGE = "channel.json", "project.json", "index.html"

# It lies in simple/, where it outranks the repository's own file and does not replace it.
_GIT_ATTRIBUTES = """\
# Installers check the hashes of these files, so git must not convert their line endings.
* -text
"""


class Channel:
    """The record in a channel's folder. A project's part is read only when it is asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.overviews: dict[str, Overview] = {}
        self.schema = SCHEMA
        if (folder / CHANNEL_RECORD).exists():
            self.overviews, self.schema = read_overviews(folder / CHANNEL_RECORD)

    @classmethod
    def existing(cls, folder: str | os.PathLike[str]) -> Channel:
        _require_channel(folder)
        return cls(Path(folder))

    def project(self, name: str) -> HostedProject:
        """The project of that normalised name; one with no files if it is new."""
        record = self.folder / SIMPLE / name / PROJECT_RECORD
        if name not in self.overviews and not record.exists():
            return HostedProject(name)
        project, schema = read_project(record, name)
        if schema > 1:
            return project
        files = [file._replace(requires=self._requirements_beside(file)) for file in project.files]
        return project._replace(files=tuple(files))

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
        changed = {project.name: project for project in projects}
        changes.update(f"{SIMPLE}/.gitattributes", _GIT_ATTRIBUTES)
        if self.schema < SCHEMA:
            changed = {project.name: project for project in self.projects()} | changed
            for project in changed.values():
                for file in project.files:
                    self._restore_line_endings(changes, file)

        overviews = dict(self.overviews)
        for project in changed.values():
            versions = project.versions()
            texts = {PROJECT_RECORD: project_json(project), **project_pages(project.name, versions)}
            for name, text in texts.items():
                changes.update(f"{SIMPLE}/{project.name}/{name}", text)
            overviews[project.name] = overview_of(project, versions)
        changes.update(CHANNEL_RECORD, channel_json(sorted(overviews.values())))
        for name, text in root_pages(sorted(overviews)).items():
            changes.update(f"{SIMPLE}/{name}", text)
        changes.update(FRONT_PAGE, front_page(overviews))

    def _requirements_beside(self, file: ChannelFile) -> tuple[str, ...]:
        """Schema 1 recorded only exact pins. Take the rest from whichever side file is on disk."""
        metadata = self.folder / (file.path + METADATA_ENDING)
        inventory = self.folder / (file.path + INVENTORY_ENDING)
        if metadata.exists():
            return recorded_requirements(header_values(metadata.read_bytes(), "Requires-Dist"))
        if inventory.exists():
            return recorded_requirements(Inventory.read(inventory).requires_dist)
        return ()

    def _restore_line_endings(self, changes: Transaction, file: ChannelFile) -> None:
        """Undo what git did to a .metadata file while the channel had no .gitattributes.

        A sound file with CRLF is written again too. git may have stored it with LF, and looks at
        it anew only once it is touched.
        """
        target = file.path + METADATA_ENDING
        if not (self.folder / target).exists():
            return
        data = (self.folder / target).read_bytes()
        if sha256(data).hexdigest() != file.metadata_sha256:
            if not (self.folder / file.path).exists():
                raise InputError(
                    f"{self.folder / target} has changed, perhaps by git's core.autocrlf. "
                    "Put its wheel beside it, so that it can be restored."
                )
            with open_wheel(self.folder / file.path) as wheel:
                changes.write(target, wheel.metadata)
        elif b"\r" in data:
            changes.write(target, data)


@contextmanager
def editing(
    folder: str | os.PathLike[str], progress: Progress, *, create: bool = False
) -> Iterator[tuple[Channel, Transaction]]:
    """A channel that no other process changes until the block ends, and the changes to make."""
    if create:
        check_channel(folder)
    else:
        _require_channel(folder)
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
