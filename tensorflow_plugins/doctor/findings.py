"""What `doctor` reports: a `Diagnosis`, with a `Finding` for each problem."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tensorflow_plugins_loader.plugin import Outcome
from tensorflow_plugins_loader.runtime.flavours import TensorFlow

Cause = Literal[
    "damaged-files",  # Files that RECORD lists are gone or changed.
    "shared-files",  # Two distributions were installed over each other.
    "requirement",  # A declared requirement is missing, or has the wrong version.
    "missing-module",  # A module is missing that is no declared requirement.
    "wrong-python",  # A wheel for another Python or platform was installed.
    "numpy-abi",  # An extension was built for NumPy 1.
    "protobuf",  # Generated code is newer than protobuf.
    "link",  # The linker refuses a library.
    "cuda-library",  # TensorFlow cannot open a CUDA library of the nvidia-* wheels.
    "import-order",  # An import fails only after TensorFlow's.
    "import",  # An import raises for another reason.
    "crash",  # The process dies or hangs.
    "plugin",  # A plugin does not load.
    "setup",  # The start-up hook did not run, or plugins have no TensorFlow.
]
Hook = Literal["active", "turned off", "not started", "not installed"]
PackageStatus = Literal["works", "broken", "unknown"]
PackageFault = Literal["link", "import", "crash"]


@dataclass(frozen=True)
class Finding:
    """One problem, with the facts that a fix needs. Distributions go by their normalised names."""

    cause: Cause
    message: str
    """What fails, why, and what to do."""
    distributions: tuple[str, ...] = ()
    """Those whose checks failed, and TensorFlow if the checks need it, though it may work.

    `diagnose(only=distributions, repeat=checks)` repeats the checks.
    """
    checks: tuple[str, ...] = ()
    """The checks that failed, such as "import tensorflow, triton"."""
    error: str = ""
    """The exception, or how the process ended."""
    suspects: tuple[str, ...] = ()
    """Installed distributions of which another version may mend it, the likeliest first."""
    reinstall: tuple[str, ...] = ()
    """Those whose files are gone or overwritten."""
    uninstall: tuple[str, ...] = ()
    """Those to remove first, because they share files with one in `reinstall`."""
    requirements: tuple[str, ...] = ()
    """What is lacking, as installed metadata or TensorFlow's own message names it."""


@dataclass(frozen=True)
class PackageHealth:
    """Whether an op package works with this TensorFlow."""

    name: str
    version: str
    libraries: tuple[Path, ...]
    """Its libraries that link to TensorFlow."""
    status: PackageStatus
    cause: PackageFault | None = None
    """What is broken: a library does not link, the import raises, or the process dies or hangs."""
    reason: str | None = None
    """Why it does not work, and what to do. For one that works, which optional parts do not."""


@dataclass(frozen=True)
class Diagnosis:
    """Everything that `tfplug doctor` reports."""

    tensorflow: TensorFlow | None
    hook: Hook
    outcomes: tuple[Outcome, ...]
    """What became of each plugin."""
    fingerprint: str | None
    """A digest that is equal wherever the same plugins load into the same version of TensorFlow."""
    packages: tuple[PackageHealth, ...]
    """The distributions that load libraries into TensorFlow by themselves, not as plugins."""
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    """What is odd and does no harm, or could not be checked."""
    imported: tuple[str, ...]
    """The distributions that were imported and work."""
    unchecked: tuple[str, ...]
    """Those that could not be tried here, as for lack of a GPU driver. `notes` says why."""
    checked: tuple[str, ...]
    """What was checked, in words."""

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(finding.message for finding in self.findings)

    @property
    def ok(self) -> bool:
        return not self.findings
