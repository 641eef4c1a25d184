"""What a resolver is asked, and how it fails."""

from __future__ import annotations

import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import Error

from ...index import IndexClient
from ..inputs import Inputs
from ..pins import Pin
from ..targets import Target


class Limit(NamedTuple):
    """A constraint that does not come from the inputs."""

    name: str
    wants: str
    marker: str


class Job(NamedTuple):
    """One lock to resolve."""

    target: Target
    preferred: Sequence[Pin] = ()
    """The pins to keep where the requirements allow."""
    limits: Sequence[Limit] = ()
    refresh: bool = False
    """Whether to distrust what the resolver has cached of the index."""


Resolver = Callable[[Sequence[Job], Inputs, IndexClient], list[list[Pin]]]
"""Gives the pins of each job, with the packages that need them and without hashes."""


class ConflictError(Error):
    """The requirements cannot all be met on a target."""

    def __init__(self, target: object, explanation: str) -> None:
        super().__init__(f"The requirements cannot be met for {target}.\n{explanation}")
        self.explanation = explanation


def binary_options(inputs: Inputs) -> list[str]:
    """The inputs' --no-binary and --only-binary lines, which both resolvers read."""
    chosen = (it for it in inputs.directives if it.option in ("--no-binary", "--only-binary"))
    return [f"{it.option} {name}" for it in chosen for name in it.value.split(",")]


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def run(
    command: Sequence[str],
    folder: Path,
    environment: dict[str, str],
    consume: Callable[[str], bool] = lambda line: False,
) -> str | None:
    """Run a resolver. If it fails, return the lines it wrote that `consume` did not take."""
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        said = "".join(line for line in process.stderr or () if not consume(line)).strip()
    return (said or f"It ended with status {process.returncode}.") if process.returncode else None
