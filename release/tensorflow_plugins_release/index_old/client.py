"""Listing and reading the files of projects, across all of the user's indexes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.names import normalize

from ..progress import Progress, silent
from .background import Background
from .file_reader import FileReader
from .files import IndexFile
from .listings import Listing, Offer
from .locations import common_locations, source_locations
from .options import IndexOptions, local_path
from .page_reader import PageReader
from .pip_config import pip_options
from .transport import CONNECTIONS, Transport

_DOWNLOADS = 4


class IndexClient:
    """A view of the indexes for a `with` block. Each page is read once. Threads may share it."""

    def __init__(self, options: IndexOptions | None = None, progress: Progress = silent) -> None:
        """With no options, the user's pip configuration applies. `progress` hears of waits."""
        self.options = pip_options() if options is None else options
        self._common = common_locations(self.options)
        self._sources = {} if self.options.own_projects_only else source_locations(self.options)
        self.locations = list(dict.fromkeys([*self._common, *self._sources.values()]))
        self._transport = Transport(self.options, progress)
        self._pages = PageReader(self._transport, self.options.own_projects_only)
        self._files = FileReader(self._transport, progress)
        self._listings = Background(self._list, CONNECTIONS)
        self._hashes = Background(self._files.sha256, _DOWNLOADS)
        self._metadata = Background(self._files.metadata, CONNECTIONS)

    def __enter__(self) -> IndexClient:
        return self

    def __exit__(self, *exception: object) -> None:
        for background in (self._listings, self._hashes, self._metadata):
            background.close()
        self._transport.close()

    @property
    def only_folders(self) -> tuple[str, ...]:
        """The find-links folders, if there is no other location and no package has a source."""
        paths = (None if it.is_index else local_path(it.given) for it in self.locations)
        is_plain = not self._sources and all(path and path.is_dir() for path in paths)
        return tuple(it.given for it in self.locations) if is_plain else ()

    def prefetch(self, projects: Iterable[str]) -> None:
        """Start reading these projects' pages in the background."""
        for project in projects:
            self._listings.start(normalize(project))

    def listing(self, project: str) -> Listing:
        """All that is listed of a project. It is whole only once `require_access` has passed."""
        return self._listings.result(normalize(project))

    def require_access(self) -> None:
        """Raise if an index has refused us, and so may have hidden a project."""
        if self._pages.doubted:
            self._listings.finish()
            self._pages.require_access()

    def versions(self, project: str) -> list[Version]:
        """A project's versions, oldest first. An unknown project has none."""
        listing = self.listing(project)
        self.require_access()
        return sorted(listing.by_version)

    def files(self, project: str, version: Version | None = None) -> list[IndexFile]:
        """A project's files, or those of one version, from every location; oldest first.

        Pass one to `require_trusted` before it is used.
        """
        listed = self.listing(project).by_version
        self.require_access()
        versions = self.versions(project) if version is None else [version]
        return [offer.file(name) for it in versions for offer, name in listed.get(it, ())]

    def require_trusted(self, file: IndexFile) -> None:
        """Raise if a listed file may be a stranger's, because its project is in two places."""
        listing = self.listing(file.project)
        if any(listing.withholds(it) for it in listing.offers if it.location.given == file.source):
            raise listing.namesake_error()

    def sha256(self, file: IndexFile) -> str:
        """A file's hash: the index's word for it, or else what reading the file gives."""
        return file.sha256 or self._hashes.result(file)

    def hashes(self, files: Iterable[IndexFile]) -> dict[IndexFile, str]:
        """The `sha256` of each file, reading several at a time."""
        files = list(files)
        for file in files:
            if not file.sha256:
                self._hashes.start(file)
        return {file: self.sha256(file) for file in files}

    def download(
        self, file: IndexFile, folder: str | Path, progress: Progress | None = None
    ) -> Path:
        """Save a file in `folder`, whole and with the hash that the index gave, or not at all."""
        self.require_trusted(file)
        return self._files.download(file, folder, progress)

    def stream(self, file: IndexFile) -> Iterator[bytes]:
        """A file's bytes. If it lacks its listed hash, an error comes in place of the last."""
        self.require_trusted(file)
        return self._files.chunks(file, "Downloading")

    def metadata(self, file: IndexFile) -> bytes:
        """A wheel's METADATA, without downloading the wheel where its server allows."""
        self.require_trusted(file)
        return self._metadata.result(file)

    def is_served(self, file: IndexFile) -> bool:
        """Whether a listed file can really be had."""
        return self._files.is_served(file)

    def _list(self, project: str) -> Listing:
        offers = []
        for location in [self._sources[project]] if project in self._sources else self._common:
            if page := self._pages.page(location, project):
                entries = {
                    it["filename"]: (version, it) for version, it in page.by_version(project)
                }
                offers.append(Offer(project, location, page, entries))
        return Listing(project, offers, self.options.cooldown.limit_for(project), self.sha256)
