"""The results of a compatibility check."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ..binaries.linker import LinkProblem


@dataclass(frozen=True)
class Verdict:
    """Whether one package links against one build of TensorFlow."""

    flavour: str
    version: str
    wheel: str
    """The wheel or folder that was read: for a stub, the wheel that it requires."""
    problems: tuple[LinkProblem, ...]
    excluded_by: str | None = None
    """The package's own statement that rules this version out, whether or not it links."""
    installed: bool = False
    """Whether this build is the TensorFlow that is installed here."""
    package: str = ""
    package_version: str | None = None
    package_installed: bool = False
    remarks: tuple[str, ...] = ()
    """Sentences on libraries that do not link, but that the package works without."""
    alternative: str | None = None
    """A pin to another version of the package that fits this build, if it was named and fails."""

    @property
    def fits(self) -> bool:
        return not self.problems


class Remedy(NamedTuple):
    """The arguments for pip that make the packages fit, and the verdicts that then hold."""

    tensorflow: str
    """A pin to the TensorFlow that the environment then has."""
    install: tuple[str, ...] = ()
    uninstall: tuple[str, ...] = ()
    verdicts: tuple[Verdict, ...] = ()


@dataclass(frozen=True)
class Compatibility:
    """What `compat` found."""

    plugin: str
    """The titles of the packages that were examined."""
    platform: str
    libraries: tuple[str, ...]
    """The libraries that were checked: each that uses TensorFlow, and its dependencies."""
    verdicts: tuple[Verdict, ...]
    requirement: str | None
    """A pin to a build that fits. A range would claim builds that were not examined."""
    warnings: tuple[str, ...]
    ok: bool = True
    """Whether all fits the installed TensorFlow, or each named build, or some surveyed one."""
    install: tuple[str, ...] = ()
    """The arguments of the `pip install` that makes all fit. Empty if none is needed or known."""
    uninstall: tuple[str, ...] = ()
    """The flavours to uninstall before that, since another would overwrite their files."""
    advised: tuple[Verdict, ...] = ()
    """The verdicts that would hold after that."""
    errors: tuple[str, ...] = ()
    """Why the answer is incomplete: an unreadable library, a failed index, or that no set fits."""
