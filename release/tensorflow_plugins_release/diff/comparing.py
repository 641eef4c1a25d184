"""Comparing two sets of wheels."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from ..progress import Progress, silent
from ..stamp.moves import Move
from ..wheels.names import PathArguments
from .content_changes import binary_changes, file_changes, size_changes
from .diff_options import DiffOptions
from .differences import Change, Diff, WheelDiff
from .metadata_changes import dependency_changes, name_changes, python_changes, tag_changes
from .pairing import Pairing, pair_wheels
from .restamping import Restamping, move_between
from .sides import SideWheel, read_sides


def diff(
    old: PathArguments,
    new: PathArguments,
    options: DiffOptions | None = None,
    *,
    progress: Progress = silent,
) -> Diff:
    """Compare wheels, leaving out what stamping changes.

    Each side is a wheel, a folder of wheels, a list of those, or a channel. As `old`, a channel
    stands for the last version before each of the new wheels'.
    """
    options = options or DiffOptions()
    options.check()
    olds, news, notes = read_sides(old, new)
    if _is_file(old) and _is_file(new):
        pairings = [Pairing(olds[0], news[0], news)]
    else:
        pairings = pair_wheels(olds, news)
    moves = {move_between(it.old, it.new) for it in pairings if it.new}

    progress = progress if len(pairings) > 1 else silent
    wheels = []
    for done, pairing in enumerate(pairings):
        progress("Comparing wheels", done, len(pairings))
        before, after = pairing.old, pairing.new
        if after:
            changes = list(_changes(pairing, after, moves, options))
        else:
            changes = [Change("wheel", "lost", str(before.name), breaking=True)]
        judged = tuple(map(options.judge, changes))
        wheels.append(WheelDiff(str(before.name), str(after.name) if after else None, judged))
    progress("Comparing wheels", len(pairings), len(pairings))
    paired = {pairing.new for pairing in pairings}
    for name in (str(wheel.name) for wheel in news if wheel not in paired):
        wheels.append(WheelDiff(None, name, (Change("wheel", "gained", name),)))
    # Whole wheels that came or went are the first thing to know.
    return Diff(tuple(sorted(wheels, key=lambda it: bool(it.old and it.new))), tuple(notes))


def _is_file(side: PathArguments) -> bool:
    return isinstance(side, str | os.PathLike) and os.path.isfile(side)


def _changes(
    pairing: Pairing, counterpart: SideWheel, moves: Iterable[Move], options: DiffOptions
) -> Iterator[Change]:
    stamp = Restamping(pairing.old, counterpart, moves)
    with pairing.old.inventory() as old, counterpart.inventory() as new:
        yield from tag_changes(pairing, counterpart.name, old)
        yield from python_changes(pairing.old.name.tags, old, new)
        yield from dependency_changes(old, new, stamp)
        yield from name_changes(old, new)
        yield from binary_changes(counterpart.name, old, new)
        yield from size_changes(old, new, options.max_size_change)
        yield from file_changes(old, new, stamp)
