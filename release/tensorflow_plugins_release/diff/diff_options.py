"""`[tool.tfplug.diff]`: which changes count as breaking."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion

from ..settings import read_section
from .differences import KINDS, Change

DEFAULT_MAX_SIZE_CHANGE = 25


class DiffOptions(NamedTuple):
    max_size_change: int = DEFAULT_MAX_SIZE_CHANGE
    """By how many percent a wheel may grow or shrink."""
    accept: Sequence[str] = ()
    """The breaking changes that are meant, each as KIND or KIND:GLOB."""
    gate: bool = False
    """Whether a breaking change stops `release` from publishing to a channel."""

    @classmethod
    def of_project(cls, project: Path | None) -> DiffOptions:
        section = read_section(project, "diff", ("accept", "gate", "max-size-change"))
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
            if (kind := pattern.partition(":")[0]) not in KINDS:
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
