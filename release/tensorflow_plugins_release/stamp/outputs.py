"""What stamping reports, and putting the new files in place without harm to any other file.

Each file is written in full under a hidden name. Only then do they all take their own names, by a
hard link, which fails if another process has taken the name meanwhile.
"""

from __future__ import annotations

import filecmp
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import replacing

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
    removed, added = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
    lines_have_shifted = len(old) != len(new) or not removed.isdisjoint(added)
    if lines_have_shifted:
        kept = set(old) & set(new)
        old, new = ([line for line in lines if line not in kept] for lines in (old, new))
        pairs = list(zip_longest(old, new, fillvalue=b""))
    return [
        MemberChange(member, *(line.decode("utf-8-sig", "replace").strip() for line in pair))
        for pair in pairs
    ]


def check_outputs(outputs: Mapping[Path, Path]) -> None:
    """Raise unless each input has an output path of its own, in a folder."""
    sources: dict[str, Path] = {}
    for source, output in outputs.items():
        if output.parent.exists() and not output.parent.is_dir():
            raise InputError(f"{output.parent} is not a folder. Give -o a folder to write into.")
        other = sources.setdefault(os.path.realpath(output), source)
        if other != source:
            raise InputError(
                f"{other} and {source} would both become {output}. Name only one of them."
            )


class PendingOutputs:
    """Files that are written in full beside their targets, and then all take their places."""

    def __init__(self, stack: ExitStack, inputs: list[Path], force: bool, dry_run: bool) -> None:
        self._stack = stack
        self._inputs = inputs
        self._force = force
        self._dry_run = dry_run
        self._temporaries: dict[Path, Path] = {}

    def put(
        self, output: Path, equals: Callable[[Path], bool], write: Callable[[Path], object]
    ) -> Status:
        """Have `write` make the file, unless the output `equals` it or this is a dry run."""
        if equals(output):
            return "unchanged"
        self._check_free(output)
        if self._dry_run:
            return "planned"
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            self._temporaries[output] = self._stack.enter_context(replacing(output))
            write(self._temporaries[output])
        except OSError as error:
            raise Error(f"{output} could not be written: {error.strerror}.") from error
        return "written"

    def _check_free(self, output: Path) -> None:
        if not os.path.lexists(output):
            return
        if output.exists() and any(map(output.samefile, self._inputs)):
            raise InputError(
                f"{output} would be overwritten, and it is an input. Choose another folder with -o."
            )
        if not self._force or output.is_dir():
            raise _taken(output)

    def claim(self) -> None:
        """Take every name, or none if another process took one since it was checked."""
        with ExitStack() as undo:
            for output, temporary in self._temporaries.items():
                try:
                    os.link(temporary, output)
                    undo.callback(output.unlink)
                except FileExistsError:
                    if not self._force and not filecmp.cmp(temporary, output, shallow=False):
                        raise _taken(output) from None
                except OSError:
                    pass  # This file system has no hard links. The rename that follows will do.
            undo.pop_all()


@contextmanager
def writing_outputs(inputs: list[Path], force: bool, dry_run: bool) -> Iterator[PendingOutputs]:
    with ExitStack() as stack:
        pending = PendingOutputs(stack, inputs, force, dry_run)
        yield pending
        pending.claim()


def _taken(output: Path) -> Error:
    return Error(
        f"{output} exists and differs from the new file. "
        "Choose another folder with -o, or replace it with --force."
    )
