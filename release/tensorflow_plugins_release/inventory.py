"""An inventory: what `diff` needs to know of a wheel, which is its files, metadata and needs.

It is taken from the wheel or read from its stored form. A channel stores one beside each new
wheel, so that the next nightly can be compared with it while the wheel itself is elsewhere.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError

from .binaries.shipped import ShippedLibraries
from .wheels.entry_points import parse_entry_points
from .wheels.metadata import edit_headers
from .wheels.names import installed_path, libraries_among
from .wheels.record import SIGNATURE_FILES
from .wheels.wheel import Wheel

SCHEMA = 1
DIST_INFO = "<dist-info>"

_STAMPED_HEADERS = ("Name", "Version", "Requires-Dist")


class Item(NamedTuple):
    """One file of a wheel, as the zip directory describes it."""

    size: int
    crc: int
    executable: int
    """1 or 0."""


class BinaryNeeds(NamedTuple):
    """What a wheel's shared libraries need from outside it, each with one that needs it."""

    libraries: dict[str, str]
    symbol_versions: dict[str, str]
    """Such as "libc.so.6 GLIBC_2.28"."""
    symbols: dict[str, str]
    undefined: dict[str, str]
    """Those of `symbols` that nothing outside the wheel can define."""
    unreadable: dict[str, str]
    """Files that are named as libraries and cannot be read as one, each with the cause."""


class Inventory(NamedTuple):
    size: int
    items: dict[str, Item]
    """By `neutral_path`. RECORD is left out, and METADATA counts without what stamping sets."""
    requires_python: str
    requires_dist: list[str]
    extras: list[str]
    entry_points: dict[str, str]
    """By "GROUP:NAME"."""
    needs: Callable[[], BinaryNeeds]
    """Reading the libraries takes most of the time, so it waits for this call."""
    wheel: Wheel | None = None
    """None for a stored inventory."""

    @classmethod
    def of(cls, wheel: Wheel) -> Inventory:
        """It holds on to the wheel, which must stay open."""
        wheel.check_identity()
        items = {
            neutral_path(wheel, name): Item(member.size, member.crc, member.mode >> 6 & 1)
            for name, member in wheel.files.items()
        }
        for name in ("RECORD", *SIGNATURE_FILES):
            items.pop(f"{DIST_INFO}/{name}", None)
        metadata = wheel.metadata
        for header in _STAMPED_HEADERS:
            metadata = edit_headers(metadata, header, lambda _: "")
        items[f"{DIST_INFO}/METADATA"] = Item(len(metadata), zlib.crc32(metadata), 0)
        return cls(
            wheel.archive.size,
            items,
            next(iter(wheel.headers("Requires-Python")), ""),
            wheel.headers("Requires-Dist"),
            wheel.headers("Provides-Extra"),
            _entry_points(wheel),
            cache(lambda: _needs(wheel)),
            wheel,
        )

    @classmethod
    def read(cls, path: Path) -> Inventory:
        """Open what `to_json` wrote."""
        try:
            values = json.loads(path.read_bytes())
            if values["schema"] > SCHEMA:
                raise InputError(f"{path} was written by a later tfplug. Upgrade to read it.")
            needs = BinaryNeeds(*(dict(values["needs"][key]) for key in BinaryNeeds._fields))
            return cls(
                int(values["size"]),
                {path: Item(*map(int, item)) for path, item in values["items"].items()},
                str(values["requires_python"]),
                list(map(str, values["requires_dist"])),
                list(map(str, values["extras"])),
                dict(values["entry_points"]),
                lambda: needs,
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path} is not a wheel's inventory: {error!r}.") from error

    def to_json(self) -> str:
        values = {"schema": SCHEMA, **self._asdict(), "needs": self.needs()._asdict()}
        del values["wheel"]
        return json.dumps(values, separators=(",", ":"))

    @property
    def libraries(self) -> dict[str, Item]:
        return {path: self.items[path] for path in libraries_among(self.items)}


def neutral_path(wheel: Wheel, member_name: str) -> str:
    """Where a member is installed, spelled without the project's name or version."""
    top, _, rest = member_name.partition("/")
    if top == wheel.dist_info:
        return f"{DIST_INFO}/{rest}"
    path = installed_path(member_name)
    if path:
        return path
    scheme, _, path = rest.partition("/")
    return f"<{scheme}>/{path}"


def _needs(wheel: Wheel) -> BinaryNeeds:
    needs = BinaryNeeds({}, {}, {}, {}, {})
    shipped = ShippedLibraries(wheel.archive)
    undefined = shipped.undefined()
    for name in sorted(shipped.names):
        path, outside = neutral_path(wheel, name), shipped.outside_needs(name)
        flaw = shipped.flaw(name)
        if flaw:
            needs.unreadable[path] = flaw
        for users, wanted in (
            (needs.libraries, outside.libraries),
            (needs.symbol_versions, outside.versions),
            (needs.symbols, outside.symbols),
            (needs.undefined, undefined.get(name, ())),
        ):
            users.update(dict.fromkeys(sorted(set(wanted).difference(users)), path))
    return needs


def _entry_points(wheel: Wheel) -> dict[str, str]:
    data = wheel.read_info("entry_points.txt")
    try:
        entries = parse_entry_points(data) if data else []
    except ValueError:
        entries = []  # None can be relied on. `verify` says what is wrong with the file.
    return {f"{entry.group}:{entry.name}": entry.value for entry in entries}
