"""What stamping reports."""

from __future__ import annotations

from itertools import zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

Status = Literal["written", "unchanged", "planned"]


class MemberChange(NamedTuple):
    """A line of a member, or the name of a folder, before and after."""

    member: str
    """Its name in the input."""
    old: str
    new: str


class Stamped(NamedTuple):
    """The outcome for one wheel or sdist."""

    source: Path
    output: Path
    name: str
    version: str
    status: Status
    """"unchanged" if the output already held these bytes; "planned" in a dry run."""
    changes: tuple[MemberChange, ...]
    notes: tuple[str, ...]
    """What was dropped, repaired or left as it was, each in a sentence."""


def changed_lines(member: str, before: bytes, after: bytes) -> list[MemberChange]:
    """The lines that differ, in pairs. One that was added or removed is paired with ""."""
    old, new = before.splitlines(), after.splitlines()
    pairs = [pair for pair in zip_longest(old, new, fillvalue=b"") if pair[0] != pair[1]]
    if len(old) != len(new) or not {a for a, _ in pairs}.isdisjoint(b for _, b in pairs):
        # Lines have shifted.
        kept = set(old) & set(new)
        old, new = ([line for line in lines if line not in kept] for lines in (old, new))
        pairs = list(zip_longest(old, new, fillvalue=b""))
    return [
        MemberChange(member, *(line.decode("utf-8-sig", "replace").strip() for line in pair))
        for pair in pairs
    ]
