"""What all locations hold of one project, and whether they mean the same project by its name."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error

from .cooldown import cutoff, parse_time
from .files import IndexFile
from .locations import Location
from .pages import Page, PageEntry, listed_sha256


class NamesakeError(Error):
    """Unrelated locations have a project of one name, and nothing says which is meant."""


class Offer(NamedTuple):
    """What one location lists of a project."""

    project: str
    location: Location
    page: Page
    entries: dict[str, tuple[Version, PageEntry]]
    """By file name."""

    def file(self, filename: str) -> IndexFile:
        return self.page.file(self.project, *self.entries[filename])


class Listing:
    """A project's files in all of its locations."""

    def __init__(
        self,
        project: str,
        offers: Sequence[Offer],
        limit: str,
        sha256: Callable[[IndexFile], str],
    ) -> None:
        """`limit` is the project's cooldown. `sha256` reads a file that is listed with no hash."""
        self.project = project
        self.offers = [offer for offer in offers if offer.entries]
        self.rivals = _unrelated(self.offers, sha256)
        """Two locations that are not mirrors of each other, if there are any."""
        self._limit = limit

    @cached_property
    def by_version(self) -> dict[Version, list[tuple[Offer, str]]]:
        grouped: dict[Version, list[tuple[Offer, str]]] = {}
        for offer in self.offers:
            for filename, (version, _) in offer.entries.items():
                grouped.setdefault(version, []).append((offer, filename))
        return grouped

    def withholds(self, offer: Offer) -> bool:
        """Whether these files may be a stranger's. Nobody else can add files to find-links."""
        return bool(self.rivals) and offer.location.is_index

    def namesake_error(self) -> NamesakeError:
        newest = (max(version for version, _ in it.entries.values()) for it in self.rivals)
        places = (
            f"{it} on {offer.location}" for it, offer in zip(newest, self.rivals, strict=True)
        )
        return NamesakeError(
            f"{self.project} is in two places that share no file, so one may be a stranger's: "
            f"{' and '.join(places)}. Choose with --source {self.project}=URL, "
            "or with the sources setting in [tool.tfplug.lock]."
        )

    @cached_property
    def too_new(self) -> frozenset[str]:
        """The files that the cooldown leaves out. A local file counts by its copy on a server."""
        if not self._limit:
            return frozenset()
        times = {name: it for offer in reversed(self.offers) for name, it in _upload_times(offer)}
        local = {name for offer in self.offers if offer.page.is_local for name in offer.entries}
        for offer in self.offers:
            if undated := offer.entries.keys() - times.keys() - local:
                raise Error(
                    f"Files newer than {self._limit} are to be left out, but {offer.location} does "
                    f"not say when {min(undated)} was uploaded. To take {self.project} whatever "
                    f"its age, give --exclude-newer-package {self.project}=false, or that setting."
                )
        end = cutoff(self._limit).timestamp()
        return frozenset(name for name, time in times.items() if time >= end)


def _upload_times(offer: Offer) -> Iterator[tuple[str, float]]:
    for filename, (_, entry) in offer.entries.items():
        try:
            yield filename, parse_time(entry["upload-time"]).timestamp()
        except (KeyError, TypeError, ValueError):
            continue


def _unrelated(offers: list[Offer], sha256: Callable[[IndexFile], str]) -> tuple[Offer, ...]:
    """Find-links may hold copies from anywhere, so it never makes two indexes mirrors."""
    indexes = [offer for offer in offers if offer.location.is_index]
    mirrors, rest = indexes[:1], indexes[1:]
    for known in mirrors:  # It grows as mirrors of mirrors are found.
        joining = [offer for offer in rest if _share_a_file(known, offer, sha256)]
        mirrors += joining
        rest = [offer for offer in rest if offer not in joining]
    links = (offer for offer in offers if mirrors and not offer.location.is_index)
    rest += [it for it in links if not any(_share_a_file(it, known, sha256) for known in mirrors)]
    return (mirrors[0], rest[0]) if rest else ()


def _share_a_file(one: Offer, other: Offer, sha256: Callable[[IndexFile], str]) -> bool:
    def cost(name: str) -> tuple[int, str]:
        return sum(not listed_sha256(it.entries[name][1]) for it in (one, other)), name

    names = sorted(one.entries.keys() & other.entries.keys(), key=cost)
    return any(sha256(one.file(name)) == sha256(other.file(name)) for name in names)
