"""The results of a compatibility check."""

from __future__ import annotations

from dataclasses import dataclass

from ..binaries.linker import LinkProblem


@dataclass(frozen=True)
class Verdict:
    """Whether the plugin links against one build of TensorFlow."""

    flavour: str
    version: str
    wheel: str
    """The file that was read: for a stub, the wheel that it requires."""
    problems: tuple[LinkProblem, ...]
    excluded_by: str | None = None
    """The plugin's own statement that rules this version out, whether or not it links."""

    @property
    def fits(self) -> bool:
        return not self.problems


@dataclass(frozen=True)
class Compatibility:
    """What `compat` found."""

    plugin: str
    platform: str
    libraries: tuple[str, ...]
    """The libraries that were checked: each that uses TensorFlow, and its dependencies."""
    verdicts: tuple[Verdict, ...]
    requirement: str | None
    """A pin to the newest build that fits. A range would claim builds that were not examined."""
    warnings: tuple[str, ...]
    ok: bool
    """Whether every build that was named fits or, where none was named, whether any does."""
