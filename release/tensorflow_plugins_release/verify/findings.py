"""What `verify` finds, and the rules that find it.

A rule is a function that yields violations, decorated with `@error(fix)` or `@warning(fix)`. The
function's name is the rule's, and its docstring is the reason that users are shown.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, Literal, NamedTuple, TypeVar

from tensorflow_plugins_loader.support.text import printable, shortened

from ..wheels.names import SDIST_ENDING

Checked = TypeVar("Checked")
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


class Violation(NamedTuple):
    cause: str
    """Completes a sentence whose subject is the member, or else the whole file."""
    member: str | None = None


Violations = Iterator[Violation]
Check = Callable[[Checked], Iterable[Violation]]


@dataclass(frozen=True)
class Rule(Generic[Checked]):
    check: Check[Checked]
    severity: Severity
    fix: str
    pypi_only: bool

    @cached_property
    def name(self) -> str:
        return self.check.__name__.replace("_", "-")

    @cached_property
    def reason(self) -> str:
        return " ".join((self.check.__doc__ or "").split())

    def findings(self, path: Path, checked: Checked) -> Iterator[Finding]:
        """One finding for each distinct violation in the wheel or sdist at that path."""
        for cause, member in dict.fromkeys(self.check(checked)):
            whole = "The sdist" if path.name.endswith(SDIST_ENDING) else "The wheel"
            message = safe_line(f"{whole if member is None else member} {cause}.")
            yield Finding(path, self.name, self.severity, member, message, self.reason, self.fix)


def error(fix: str, *, pypi_only: bool = False) -> Callable[[Check[Checked]], Rule[Checked]]:
    return lambda check: Rule(check, "error", fix, pypi_only)


def warning(fix: str) -> Callable[[Check[Checked]], Rule[Checked]]:
    return lambda check: Rule(check, "warning", fix, pypi_only=False)


def safe_line(text: str, limit: int = 600) -> str:
    """Text from a wheel as one line that shows no password and cannot drive or flood a terminal."""
    if "://" in text:
        from ..index import redact  # The index client is slow to import, and few texts have a URL.

        # Overlong words go whole: cutting one could part a password from what marks it.
        text = redact(" ".join(word if len(word) < limit else "..." for word in text.split(" ")))
    return printable(shortened(text, limit))


def listed(items: Iterable[object], most: int = 5) -> str:
    """Items for a message, in a stable order."""
    texts = sorted(map(str, items))
    if len(texts) > most:
        return f"{', '.join(texts[:most])} and {len(texts) - most:,} more"
    return ", ".join(texts) or "none"
