"""Warning where a printed install command could take another project of the same name.

Our search reads the settings of both pip and uv. A command that the user pastes reads only those of
its own installer, so it may look for a private package on a public index (dependency confusion).
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from ..index.credentials import host_of
from ..index.options import IndexOptions, address_of, pip_options
from ..index.sources import uv_sources
from ..uv import Uv


def namesake_warnings(
    uv: Uv, names: Iterable[str], installer: Literal["pip", "uv"], pip: IndexOptions | None = None
) -> list[str]:
    """One for each package that `installer` would not take from where we did.

    `pip` stands in for pip's configuration. No index is asked that the search did not ask.
    """
    known = uv.own.locations if installer == "uv" else (pip or pip_options()).locations
    unknown = set(map(address_of, uv.named_locations())) - set(map(address_of, known))
    warnings = []
    for name in names:
        if name in uv.places.sources or uv_sources(uv.project).get(name):
            origin = "the source that was set for it"
        else:
            places = _places_offering(uv, name) if unknown else []
            if not places or not unknown.issuperset(map(address_of, places)):
                continue
            origin = host_of(places[0])
        warnings.append(
            f"{name} comes from {origin}, but a plain {installer} command does not know that, and "
            "could install a namesake (dependency confusion). Give it that index with --index-url."
        )
    return warnings


def _places_offering(uv: Uv, name: str) -> list[str]:
    """The first of uv's own indexes that has the package, or else all the other places that do."""
    for url in uv.own.indexes:
        if uv.listed(url, name):
            return [url]
    return [offer.place.given for offer in uv.places.listing(name).offers]
