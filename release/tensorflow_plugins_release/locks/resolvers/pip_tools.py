"""pip-tools, which resolves for the running interpreter."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from tensorflow_plugins_loader.support.errors import Error

from ...index import IndexClient, pip_environment
from ..inputs import Inputs
from ..pins import Pin, parse_pins
from ..requirements import spell, url_filename
from .job import ConflictError, Job, binary_options, run, write_lines

_COMMAND = (
    *(
        sys.executable,
        "-m",
        "piptools",
        "compile",
        "in.txt",
        "--output-file=out.txt",
        "--no-config",
    ),
    *("--allow-unsafe", "--no-strip-extras", "--no-emit-options", "--no-header", "--quiet"),
)
_RELEASE_OPTIONS = ("--pre", "--all-releases", "--only-final")
_NOISE = re.compile(r"  File |    |pip\._vendor|Traceback |The above exc|During handling|$")
_DEMAND = re.compile(r"requirement=\w+\('(.+?)'\), parent=(?:None|[^']*'([^' ?]+))")


def resolve(jobs: Sequence[Job], inputs: Inputs, index: IndexClient) -> list[list[Pin]]:
    return [_compile(job, inputs, index) for job in jobs]


def _compile(job: Job, inputs: Inputs, index: IndexClient) -> list[Pin]:
    releases = [
        f"{it.option} {it.value}" for it in inputs.directives if it.option in _RELEASE_OPTIONS
    ]
    lines = [*binary_options(inputs), *releases, "-c limits.txt", *map(str, inputs.requirements)]
    limits = [spell(it.name, (), it.wants, it.marker) for it in inputs.constraints]
    limits += [spell(it.name, (), it.wants, it.marker) for it in job.limits]
    with TemporaryDirectory(prefix="tfplug-") as name:
        folder = Path(name)
        write_lines(folder / "in.txt", lines)
        write_lines(folder / "limits.txt", limits)
        write_lines(
            folder / "out.txt", (spell(it.name, (), it.wants, it.marker) for it in job.preferred)
        )
        if complaint := run(_COMMAND, folder, pip_environment(index.options)):
            raise _failure(complaint, job)
        return parse_pins((folder / "out.txt").read_text(encoding="utf-8"), "pip-tools' output")[0]


def _failure(complaint: str, job: Job) -> Error:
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
    return ConflictError(job.target, text + "".join(demands))
