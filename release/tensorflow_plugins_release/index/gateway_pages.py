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
    offers = (it for it in listing.offers if filename in it.entries and not listing.withholds(it))
    return min(offers, key=lambda offer: not offer.page.is_local, default=None)


def render_page(listing: Listing) -> bytes:
    """The simple API's JSON (PEP 691), with URLs that are relative to the page."""
    files: dict[str, dict[str, Any]] = {}
    elsewhere = {name for offer in listing.offers[1:] for name in offer.entries}
    for offer in listing.offers:
        is_withheld = listing.withholds(offer)
        for name, (version, entry) in offer.entries.items():
            if name in listing.too_new:
                continue
            if name not in files:
                copy = best_copy(listing, name) if is_withheld or name in elsewhere else offer
                files[name] = _served(copy, name) if copy else _stand_in(listing, version, name)
            # A folder knows neither of these, so the word of any location counts.
            if python := entry.get("requires-python"):
                files[name].setdefault("requires-python", python)
            if entry.get("yanked"):
                files[name]["yanked"] = True
    page = {"meta": {"api-version": "1.0"}, "name": listing.project, "files": list(files.values())}
    return json.dumps(page).encode()


def stand_in_metadata(project: str, filename: str) -> bytes:
    return f"Metadata-Version: 2.1\nName: {project}\nVersion: {filename.split('-')[1]}\n".encode()


def _served(offer: Offer, name: str) -> dict[str, Any]:
    sha256 = listed_sha256(offer.entries[name][1])
    file: dict[str, Any] = {"filename": name, "hashes": {"sha256": sha256} if sha256 else {}}
    if offer.page.is_local and (url := offer.file(name).url).startswith("file:"):
        return {**file, "url": url}
    url = f"{sha256 or UNHASHED}/{name if _PLAIN_NAME.fullmatch(name) else quote(name)}"
    file.update({"url": url, "core-metadata": name.endswith(".whl")})
    return file


def _stand_in(listing: Listing, version: object, name: str) -> dict[str, Any]:
    """A withheld file is listed as a wheel that needs nothing and cannot be downloaded.

    A resolver can then weigh its version, and may well choose one from find-links in the end,
    without fetching or building anything of a stranger's. The build tag keeps it out of caches.
    """
    tags = "-".join(name.split("-")[-3:]) if name.endswith(".whl") else "py3-none-any.whl"
    filename = f"{listing.project.replace('-', '_')}-{version}-0{WITHHELD}-{tags}"
    url = f"{WITHHELD}/{quote(filename)}"
    return {"filename": filename, "url": url, "hashes": {}, "core-metadata": True}
