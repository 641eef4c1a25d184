"""`diff` and its options: pairing two sets of wheels, comparing each pair, and judging changes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion

from ..progress import Progress, silent
from ..project import Project
from ..stamp.plan import Move
from ..wheels.names import PathArguments
from .content_changes import binary_changes, file_changes, size_changes
from .inputs import InputWheel, open_inputs
from .metadata_changes import dependency_changes, name_changes, python_changes, tag_changes
from .pairing import Pairing, pair_wheels
from .report import KINDS, Change, Diff, WheelDiff
from .restamping import Restamping, move_between

DEFAULT_MAX_SIZE_CHANGE = 25


class DiffOptions(NamedTuple):
    """`[tool.tfplug.diff]`: which changes count as breaking."""

    max_size_change: int = DEFAULT_MAX_SIZE_CHANGE
    """By how many percent a wheel may grow or shrink."""
    accept: Sequence[str] = ()
    """The breaking changes that are meant, each as KIND or KIND:GLOB."""
    gate: bool = False
    """Whether a breaking change stops `release` from publishing to a channel."""

    @classmethod
    def of_project(cls, project: Path | None) -> DiffOptions:
        section = Project.read(project).settings("diff", ("accept", "gate", "max-size-change"))
        limit = section.value("max-size-change", int)
        options = cls(
            DEFAULT_MAX_SIZE_CHANGE if limit is None else limit,
            section.strings("accept"),
            bool(section.value("gate", bool)),
        )
        try:
            options.check()
        except InputError as error:
            raise InputError(f"{section.file}: {error}") from error
        return options

    def check(self) -> None:
        if self.max_size_change < 0:
            raise InputError("max-size-change is a percentage, and cannot be negative.")
        for pattern in self.accept:
            kind = pattern.partition(":")[0]
            if kind not in KINDS:
                raise InputError(
                    f'"{pattern}" cannot be accepted, as it is not KIND or KIND:GLOB. '
                    f"{suggestion(kind, KINDS)}"
                )

    def judge(self, change: Change) -> Change:
        """The change, marked as accepted if a pattern names it."""
        for kind, _, glob in (pattern.partition(":") for pattern in self.accept):
            matches = glob == change.subject or fnmatchcase(change.subject, glob or "*")
            if change.breaking and kind == change.kind and matches:
                return change._replace(breaking=False, accepted=True)
        return change


def diff(
    old: PathArguments,
    new: PathArguments,
    options: DiffOptions | None = None,
    *,
    progress: Progress = silent,
) -> Diff:
    """Compare wheels, leaving out what stamping changes.

    Each side is a wheel, a folder of wheels, a list of those, or a channel. As `old`, a channel
    stands for the last version before each of the new wheels', and a string "NAME[==VERSION]" that
    is no path stands for that release on the user's index.
    """
    options = options or DiffOptions()
    options.check()
    with open_inputs(old, new, progress) as (olds, news, notes):
        if _is_file(old) and _is_file(new):
            pairings = [Pairing(olds[0], news[0], news)]
        else:
            pairings = pair_wheels(olds, news)
        wheels = _compare_pairs(pairings, options, progress if len(pairings) > 1 else silent)
    paired = {pairing.new for pairing in pairings}
    for name in (str(wheel.name) for wheel in news if wheel not in paired):
        wheels.append(WheelDiff(None, name, (Change("wheel", "gained", name),)))
    # Whole wheels that came or went are the first thing to know.
    wheels.sort(key=lambda wheel: bool(wheel.old and wheel.new))
    return Diff(tuple(wheels), tuple(notes))


def _compare_pairs(
    pairings: Sequence[Pairing], options: DiffOptions, progress: Progress
) -> list[WheelDiff]:
    moves = {move_between(pairing.old, pairing.new) for pairing in pairings if pairing.new}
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
    return wheels


def _is_file(side: PathArguments) -> bool:
    return isinstance(side, str | os.PathLike) and os.path.isfile(side)


def _changes(
    pairing: Pairing, counterpart: InputWheel, moves: Iterable[Move], options: DiffOptions
) -> Iterator[Change]:
    stamp = Restamping(pairing.old, counterpart, moves)
    with pairing.old.inventory() as old, counterpart.inventory() as new:
        yield from tag_changes(pairing, counterpart.name, old)
        yield from python_changes(pairing.old.name, old, new)
        yield from dependency_changes(old, new, stamp)
        yield from name_changes(old, new)
        yield from binary_changes(counterpart.name, old, new)
        yield from size_changes(old, new, options.max_size_change)
        yield from file_changes(old, new, stamp)
