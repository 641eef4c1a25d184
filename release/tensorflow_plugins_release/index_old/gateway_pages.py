"""The pages that the gateway serves: a project's files from all locations, as one list."""

from __future__ import annotations

import json
import re
from typing import Any
from urllib.parse import quote

from .listings import Listing, Offer
from .pages import listed_sha256

WITHHELD = "withheld"
"""In a file's URL in place of its hash: the file may be a stranger's, and is never served."""
UNHASHED = "unhashed"

# A page may have ten thousand names, and `quote` is slow.
_PLAIN_NAME = re.compile(r"[\w.-]+", re.ASCII)


def owner_of(listing: Listing) -> Offer | None:
    """The location under whose URL the gateway serves a project, and so uv caches it."""
    return min(listing.offers, key=listing.withholds, default=None)


def best_copy(listing: Listing, filename: str) -> Offer | None:
    """Where a file is taken from: from disk if it is there, and from a stranger never."""
    offers = (it for it in _best_first(listing) if filename in it.entries)
    return next((offer for offer in offers if not listing.withholds(offer)), None)


def render_page(listing: Listing) -> bytes:
    """The simple API's JSON (PEP 691), with URLs that are relative to the page."""
    files: dict[str, dict[str, Any]] = {}
    too_new = listing.too_new
    for offer in _best_first(listing):
        describe = _stand_in if listing.withholds(offer) else _served
        for name, (_, entry) in offer.entries.items():
            if name in too_new:
                continue
            file = files.get(name) or files.setdefault(name, describe(offer, name))
            # A folder knows neither of these, so the word of any location counts.
            if python := entry.get("requires-python"):
                file.setdefault("requires-python", python)
            if entry.get("yanked"):
                file["yanked"] = True
    page = {"meta": {"api-version": "1.0"}, "name": listing.project, "files": list(files.values())}
    return json.dumps(page, check_circular=False).encode()


def stand_in_metadata(project: str, filename: str) -> bytes:
    return f"Metadata-Version: 2.1\nName: {project}\nVersion: {filename.split('-')[1]}\n".encode()


def _best_first(listing: Listing) -> list[Offer]:
    return sorted(listing.offers, key=lambda it: (listing.withholds(it), not it.page.is_local))


def _served(offer: Offer, name: str) -> dict[str, Any]:
    sha256 = listed_sha256(offer.entries[name][1])
    hashes = {"sha256": sha256} if sha256 else {}
    if offer.page.is_local and (url := offer.file(name).url).startswith("file:"):
        return {"filename": name, "url": url, "hashes": hashes}
    url = f"{sha256 or UNHASHED}/{name if _PLAIN_NAME.fullmatch(name) else quote(name)}"
    return {"filename": name, "url": url, "hashes": hashes, "core-metadata": name.endswith(".whl")}


def _stand_in(offer: Offer, name: str) -> dict[str, Any]:
    """A withheld file is listed as a wheel that needs nothing and cannot be downloaded.

    A resolver can then weigh its version, and may well choose one from find-links in the end,
    without fetching or building anything of a stranger's. The build tag keeps it out of caches.
    """
    tags = "-".join(name.split("-")[-3:]) if name.endswith(".whl") else "py3-none-any.whl"
    filename = f"{offer.project.replace('-', '_')}-{offer.entries[name][0]}-0{WITHHELD}-{tags}"
    url = f"{WITHHELD}/{quote(filename)}"
    return {"filename": filename, "url": url, "hashes": {}, "core-metadata": True}
