"""What a rule is: a function that yields violations, decorated with its severity and fix.

The function's name is the rule's, and its docstring is the reason.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from tensorflow_plugins_loader.support.text import printable, shortened

from ..wheels.names import SDIST_ENDING
from .report import Finding, Severity

Checked = TypeVar("Checked")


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
        from ..index import redact  # Late: it brings the HTTP client.

        # Overlong words go whole: cutting one could part a password from what marks it.
        text = redact(" ".join(word if len(word) < limit else "..." for word in text.split(" ")))
    return printable(shortened(text, limit))


def listed(items: Iterable[object], most: int = 5) -> str:
    """Items for a message, in a stable order."""
    texts = sorted(map(str, items))
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more or "none"
