"""Telling whether a difference is only what `stamp` would have changed.

One side is stamped in memory with the other's name and version. Both directions are tried: the old
wheel may not be on disk, and two nightlies come from one build but not from each other.
"""

from __future__ import annotations

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError

from ..inventory import Inventory, neutral_path
from ..requirements import Requirement, parse_requirement
from ..stamp.package import restamp_files, restamp_package
from ..stamp.plan import Move, StampPlan, restamp_requirement
from ..versions import try_version
from ..wheels.wheel import Wheel
from .inputs import InputWheel

_MAX_VERSION_FILE_BYTES = 1 << 20
_MAX_GROWTH_BYTES = 256


def move_between(old: InputWheel, new: InputWheel) -> Move:
    renamed = new.name.project != old.name.project
    return Move(old.name.project, old.version, new.name.project if renamed else None, new.version)


class Restamping:
    """The stamp that leads from one wheel to another, among the moves of all that are compared."""

    def __init__(self, old: InputWheel, new: InputWheel, siblings: Iterable[Move]) -> None:
        self._own = move_between(old, new)
        self._siblings = list(siblings)

    def explains_requirements(
        self, olds: Sequence[Requirement], news: Sequence[Requirement]
    ) -> bool:
        """Whether stamping turns the one list of a project's requirements into the other."""
        if set(olds) == set(news):
            return True
        for moves in (self._siblings, *([move] for move in self._guesses(olds, news))):
            forward = _restamped(olds, self._own, moves, news[0].name)
            backward = _restamped(news, _undone(self._own), map(_undone, moves), olds[0].name)
            if forward == set(news) or backward == set(olds):
                return True
        return False

    def explained_files(self, old: Inventory, new: Inventory, changed: Collection[str]) -> set[str]:
        """Those of these files that differ only in the version or name that they state."""
        left = {
            path
            for path in changed
            if new.items[path].size <= _MAX_VERSION_FILE_BYTES
            and abs(new.items[path].size - old.items[path].size) <= _MAX_GROWTH_BYTES
        }
        explained = set()
        for source, goal, move in ((old, new, self._own), (new, old, _undone(self._own))):
            if source.wheel and left:
                for path, data in _restamped_files(source.wheel, move, sorted(left)):
                    if path in left and (len(data), zlib.crc32(data)) == goal.items[path][:2]:
                        explained.add(path)
                left -= explained
        return explained

    def _guesses(self, olds: Sequence[Requirement], news: Sequence[Requirement]) -> Iterator[Move]:
        """The moves of a project that was stamped with this one, but is not in this diff."""
        own = self._own.old_version, self._own.new_version
        for before, after in product(_bounds(olds), _bounds(news)):
            stamped = before.is_devrelease or after.is_devrelease or (before, after) == own
            if stamped and before.base_version == after.base_version:
                yield Move(olds[0].name, before, news[0].name, after)


def _bounds(requirements: Iterable[Requirement]) -> list[Version]:
    """The versions that these requirements name."""
    texts = {clause.version for each in requirements for clause in each.specifier}
    return sorted(filter(None, (try_version(text.removesuffix(".*")) for text in texts)))


def _undone(move: Move) -> Move:
    old_name = move.old_name if move.new_name else None
    return Move(move.new_name or move.old_name, move.new_version, old_name, move.old_version)


def _restamped(
    requirements: Sequence[Requirement], own: Move, moves: Iterable[Move], new_name: str
) -> set[Requirement]:
    renames = {each.name: new_name for each in requirements if each.name != new_name}
    plan = StampPlan({(move.old_name, move.old_version): move for move in moves}, renames, ())
    return {parse_requirement(restamp_requirement(str(each), own, plan)) for each in requirements}


def _restamped_files(wheel: Wheel, move: Move, paths: list[str]) -> Iterator[tuple[str, bytes]]:
    """The usual version files, and then each of `paths` as if the settings had named it."""

    def read(name: str) -> bytes:
        return wheel.archive.read(wheel.files[name])

    # What `stamp` refuses to change, it has not changed.
    stamped = {}
    with suppress(InputError):
        stamped = restamp_package(wheel.files, read, move, StampPlan({}, {}, ())).contents
    yield from ((neutral_path(wheel, name), data) for name, data in stamped.items())
    wanted, mark = set(paths), move.old_version.base_version.encode()
    for name in wheel.files:
        path = neutral_path(wheel, name)
        if path not in wanted or name in stamped:
            continue
        data = read(name)
        if mark in data:
            with suppress(InputError):
                yield path, restamp_files({name: data}, move, move.rename)[name]
