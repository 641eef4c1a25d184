"""What both resolvers share: their task, their input files, and how they are run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.process_trees import describe_exit
from tensorflow_plugins_loader.support.processes import run

from ...index_old import IndexGateway, redact
from ...requirements import format_requirement
from ..formats.pins import Pin, parse_pins
from ..inputs.reading import Inputs
from ..inputs.wanted import Wanted
from ..targets import Target


class Limit(NamedTuple):
    """A constraint that does not come from the inputs."""

    name: str
    wants: str
    marker: str


class ResolveTask(NamedTuple):
    """One lock to resolve."""

    target: Target
    preferred: Sequence[Pin] = ()
    """The pins to keep where the requirements allow."""
    limits: Sequence[Limit] = ()


Resolver = Callable[[Sequence[ResolveTask], Inputs, IndexGateway], list[list[Pin]]]
"""Gives the pins of each task, with the packages that need them and without hashes."""


class ConflictError(Error):
    """The requirements cannot all be met on a target."""

    def __init__(self, target: object, explanation: str) -> None:
        super().__init__(f"The requirements cannot be met for {target}.\n{explanation}")
        self.explanation = explanation


@contextmanager
def scratch_folder(task: ResolveTask, inputs: Inputs, *options: str) -> Iterator[Path]:
    """A folder with the resolver's input files, and the pins to keep in out.txt."""
    binary = (it for it in inputs.directives if it.option in ("--no-binary", "--only-binary"))
    formats = [f"{it.option} {name}" for it in binary for name in it.value.split(",")]
    # A dependency may require a local project in turn.
    local = [Limit(name, f" @ {path.as_uri()}", "") for name, path in inputs.local.items()]
    files = {
        "in.txt": [*formats, *options, *map(str, inputs.requirements)],
        "limits.txt": _without_extras(*inputs.constraints, *task.limits, *local),
        "overrides.txt": list(map(str, inputs.overrides)),
        "excludes.txt": inputs.controls.values("--exclude"),
        "out.txt": _without_extras(*task.preferred),
    }
    with TemporaryDirectory(prefix="tfplug-", ignore_cleanup_errors=True) as folder:
        for name, lines in files.items():
            Path(folder, name).write_text("\n".join([*lines, ""]), encoding="utf-8")
        yield Path(folder)


def run_resolver(
    command: Sequence[str], folder: Path, variables: dict[str, str], failure: Callable[[str], Error]
) -> list[Pin]:
    """Run a resolver in its scratch folder. `failure` turns its complaint into an error."""
    status, _, stderr = run(command, cwd=folder, env=variables)
    if status:
        complaint = redact(stderr.decode(errors="replace").replace("\r\n", "\n").strip())
        raise failure(complaint or f"It ended with {describe_exit(status)}.")
    return parse_pins((folder / "out.txt").read_text(encoding="utf-8"), "the resolver's output")[0]


def without_local(pins: list[Pin], inputs: Inputs) -> list[Pin]:
    """The pins less the local projects. What those required is put down to what required them."""
    for local in [pin.name for pin in pins if pin.name in inputs.local]:
        parents = frozenset().union(*(pin.via for pin in pins if pin.name == local))
        others = (pin for pin in pins if pin.name != local)
        pins = [it._replace(via=it.via | parents) if local in it.parents else it for it in others]
    return pins


def _without_extras(*items: Wanted | Limit | Pin) -> list[str]:
    return [format_requirement(it.name, (), it.wants, it.marker) for it in items if it.wants]
