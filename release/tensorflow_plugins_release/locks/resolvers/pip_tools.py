"""The pip-tools resolver, which resolves for the running interpreter."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from functools import partial

from tensorflow_plugins_loader.support.errors import Error

from ...index_old import IndexGateway, pip_environment
from ..formats.pins import Pin
from ..inputs.reading import Inputs
from ..inputs.wanted import url_filename
from .task import ConflictError, ResolveTask, run_resolver, scratch_folder, without_local

_COMMAND = (
    *(sys.executable, "-m", "piptools", "compile", "in.txt", "-o", "out.txt", "--no-config"),
    *("--allow-unsafe", "--no-strip-extras", "--no-emit-options", "--no-header", "--quiet"),
)
_RELEASE_OPTIONS = ("--pre", "--all-releases", "--only-final")
_NOISE = re.compile(r"  File |    |pip\._vendor|Traceback |The above exc|During handling|$")
_DEMAND = re.compile(r"requirement=\w+\('(.+?)'\), parent=(?:None|[^']*'([^' ?]+))")


def resolve(tasks: Sequence[ResolveTask], inputs: Inputs, gateway: IndexGateway) -> list[list[Pin]]:
    return [without_local(_compile(task, inputs, gateway), inputs) for task in tasks]


def _compile(task: ResolveTask, inputs: Inputs, gateway: IndexGateway) -> list[Pin]:
    releases = [
        f"{it.option} {it.value}" for it in inputs.directives if it.option in _RELEASE_OPTIONS
    ]
    with (
        scratch_folder(task, inputs, *releases, "-c limits.txt") as folder,
        gateway.guarding() as index,
    ):
        variables = pip_environment(index)
        return run_resolver(_COMMAND, folder, variables, partial(_failure, task))


def _failure(task: ResolveTask, complaint: str) -> Error:
    """pip's explanation, without the tracebacks that pip-tools prints around it."""
    lines = re.sub(r"pip\._internal\S*: ", "", complaint).splitlines()
    text = "\n".join(dict.fromkeys(line for line in lines if not _NOISE.match(line)))
    if not re.search(r"ResolutionImpossible|DistributionNotFound|Could not find a vers", complaint):
        return Error(f"pip-tools could not resolve the requirements.\n{text}")
    demands = (
        f"\n{url_filename(parent) or 'Your input'} requires {wanted}."
        for wanted, parent in dict.fromkeys(_DEMAND.findall(complaint))
    )
    text = re.sub(r"-r in\.txt \(line \d+\)", "your input", text)
    return ConflictError(task.target, text + "".join(demands))
