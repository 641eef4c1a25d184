"""What `verify` found."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    wheel: Path
    """The wheel or the sdist."""
    rule: str
    severity: Severity
    member: str | None
    """The file in the archive, spelled as it is there; None for the archive as a whole."""
    message: str
    """One printable line that names the member."""
    reason: str
    fix: str

    def __str__(self) -> str:
        return f"{self.wheel.name}: {self.severity} [{self.rule}] {self.message} {self.fix}"


@dataclass(frozen=True)
class Verification:
    wheels: tuple[Path, ...]
    findings: tuple[Finding, ...]
    """Ordered by file, then errors before warnings, then by rule."""
    sdists: tuple[Path, ...] = ()

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "warning")

    @property
    def ok(self) -> bool:
        return not self.errors
