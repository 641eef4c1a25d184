"""What a run of `verify` is asked to check."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion

from ..settings import read_section
from .rule import Rule

TARGETS = ("pypi", "private")
PYPI_SIZE_LIMIT = 100


@dataclass(frozen=True)
class VerifyOptions:
    target: str = "pypi"
    """Where the wheels are going. "private" drops the rules that only PyPI has."""
    ignore: tuple[str, ...] = ()
    """The names of the rules to leave out."""
    size_limit: int | None = None
    """In MiB. Without it, PyPI's default holds for PyPI and no limit for a private index."""
    one_release: bool = False
    """Whether all the files are released together. Else `broken-pin` goes by their metadata."""

    def __post_init__(self) -> None:
        if self.target not in TARGETS:
            raise InputError(f'"{self.target}" is no target. {suggestion(self.target, TARGETS)}')
        if self.size_limit is not None and self.size_limit < 1:
            raise InputError(f"The size limit must be 1 MiB or more, not {self.size_limit}.")
        if self.ignore:
            from .rules import check_ignorable  # Late: see run.py.

            check_ignorable(self.ignore)

    @property
    def effective_size_limit(self) -> int | None:
        return self.size_limit or (PYPI_SIZE_LIMIT if self.target == "pypi" else None)

    def applies(self, rule: Rule[Any]) -> bool:
        return rule.name not in self.ignore and (self.target == "pypi" or not rule.pypi_only)

    @classmethod
    def of_project(cls, project: str | Path | None) -> VerifyOptions:
        """The `[tool.tfplug.verify]` settings of a project's folder."""
        folder = None if project is None else Path(project)
        section = read_section(folder, "verify", ("ignore", "size-limit", "target"))
        target = section.value("target", str)
        ignore, size_limit = section.strings("ignore"), section.value("size-limit", int)
        try:
            return cls(cls.target if target is None else target, ignore, size_limit)
        except InputError as error:
            raise InputError(f"{section.file}: [{section.name}]: {error}") from error
