"""The result of a diff, and its summary for people."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple, get_args

from tensorflow_plugins_loader.support.text import printable, shortened

from ..sizes import counted

Kind = Literal[
    "wheel", "python", "dependency", "extra", "entry-point", "library", "symbol", "size", "file"
]
Action = Literal["lost", "gained", "changed", "narrowed", "newly needed"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_SHOWN_BREAKING, _SHOWN_OTHERS = 10, 3
_SUBJECT_WIDTH = 120


class Change(NamedTuple):
    kind: Kind
    action: Action
    subject: str
    """A path or a name: what the patterns of `accept` are matched with."""
    detail: str = ""
    breaking: bool = False
    """Whether users may rely on what it takes away."""
    accepted: bool = False
    """Whether it would be breaking, but for `accept`."""

    def __str__(self) -> str:
        line = f"{self.kind} {self.action}: {shortened(self.subject, _SUBJECT_WIDTH)}"
        notes = [self.detail] if self.detail else []
        if self.accepted:
            notes.append("accepted")
        return printable(f"{line} ({'; '.join(notes)})" if notes else line)


class WheelDiff(NamedTuple):
    """Two wheels, by file name. One is None if the other has no counterpart."""

    old: str | None
    new: str | None
    changes: tuple[Change, ...]


class Diff(NamedTuple):
    wheels: tuple[WheelDiff, ...]
    notes: tuple[str, ...] = ()

    @property
    def breaking(self) -> list[Change]:
        """Each once, however many wheels it is in."""
        changes = (change for wheel in self.wheels for change in wheel.changes)
        return list(dict.fromkeys(change for change in changes if change.breaking))

    @property
    def ok(self) -> bool:
        return not self.breaking

    def as_json(self) -> dict[str, Any]:
        wheels = [
            {**wheel._asdict(), "changes": [change._asdict() for change in wheel.changes]}
            for wheel in self.wheels
        ]
        return {"ok": self.ok, "wheels": wheels, "notes": list(self.notes)}

    def lines(self, everything: bool = False) -> list[str]:
        """The summary, in which "!" marks what is breaking. Long lists are cut short."""
        lines: list[str] = []
        shown: set[Change] = set()
        for old, new, changes in self.wheels:
            if not (old and new):
                lines += _change_lines(changes, everything)
                continue
            lines.append(f"{old} -> {new}{'' if changes else ': no change'}")
            fresh = [change for change in changes if everything or change not in shown]
            lines += _change_lines(fresh, everything)
            repeated = len(changes) - len(fresh)
            if repeated:
                mark = "!" if any(each.breaking and each in shown for each in changes) else " "
                lines.append(f"  {mark} {counted(repeated, 'change')} as in a wheel above")
            shown.update(changes)
        return [*lines, *(f"Note: {note}" for note in self.notes), self._verdict()]

    def _verdict(self) -> str:
        pairs = counted(sum(1 for wheel in self.wheels if wheel.old and wheel.new), "pair")
        breaking = self.breaking
        if breaking:
            return f"Compared {pairs} of wheels: {counted(len(breaking), 'breaking change')} (!)."
        return f"Compared {pairs} of wheels: no breaking change."


def _change_lines(changes: Sequence[Change], everything: bool) -> Iterator[str]:
    def group(change: Change) -> tuple[bool, int, str]:
        return not change.breaking, KINDS.index(change.kind), change.action

    for _, grouped in groupby(sorted(changes, key=group), group):
        alike = list(grouped)
        mark, limit = ("!", _SHOWN_BREAKING) if alike[0].breaking else (" ", _SHOWN_OTHERS)
        listed = alike if everything or len(alike) <= limit + 1 else alike[:limit]
        yield from (f"  {mark} {change}" for change in listed)
        if len(listed) < len(alike):
            yield f"  {mark}   ... and {len(alike) - len(listed):,} more"
