"""The places in which a project is looked for."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError

from ..extra import require_extra
from .credentials import host_of, split_credentials
from .options import IndexOptions, as_url, local_path
from .project_settings import MAIN_INDEX


class Location(NamedTuple):
    """An index, or a folder or page for --find-links."""

    given: str
    """As the user wrote it, with any credentials."""
    role: str
    is_index: bool

    def __str__(self) -> str:
        return f"{self.role} ({host_of(self.given)})"

    @property
    def address(self) -> str:
        """One spelling for all that name this place, without credentials."""
        return split_credentials(as_url(self.given))[0].rstrip("/")


@cache
def default_index() -> str:
    """The index that pip and uv use when none is named. Of our dependencies, twine names it."""
    require_extra("twine")
    from twine.utils import DEFAULT_REPOSITORY

    return DEFAULT_REPOSITORY.replace("//upload.", "//").replace("/legacy/", "/simple")


def common_locations(options: IndexOptions) -> list[Location]:
    """Where a project with no source of its own is looked for, the main index first."""
    found = [Location(place, "find-links", False) for place in options.find_links]
    if not options.no_index:
        extras = enumerate(options.extra_index_urls, 1)
        found[:0] = [
            Location(options.index_url or default_index(), "the main index", True),
            *(Location(url, f"extra index {number}", True) for number, url in extras),
        ]
    distinct: dict[tuple[str, bool], Location] = {}
    for location in found:
        distinct.setdefault((location.address, location.is_index), location)
    return list(distinct.values())


def source_locations(options: IndexOptions) -> dict[str, Location]:
    """The one place of each project that has a source."""
    common = common_locations(options)
    return {name: _source(name, given, common) for name, given in options.sources.items()}


def _source(name: str, given: str, common: list[Location]) -> Location:
    """A source may abbreviate a common location, down to the host that messages show."""
    if given == MAIN_INDEX:
        if common and common[0].is_index:
            return common[0]
        raise InputError(f'The source of {name} is "{MAIN_INDEX}", but --no-index is set.')
    path = local_path(given)
    own = Location(given, f"the source of {name}", not path or (path / name).is_dir())
    same = [it for it in common if it.address == own.address]
    longer = [it for it in common if not path and it.address.startswith(f"{own.address}/")]
    if not same and longer[1:]:
        raise InputError(f"The source of {name} fits {longer[0]} and {longer[1]}. Give its path.")
    if path and not path.exists():
        raise InputError(f"The source of {name}, {host_of(given)}, is no folder or file.")
    return (*same, *longer, own)[0]
