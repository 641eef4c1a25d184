"""uv, which resolves for every target in one run.

Left alone, a universal resolution prefers the same version on every target, so a cap that holds on
one holds them all back. Here each target's requirements are the dependencies of a stub wheel of its
own, which makes uv solve the targets apart; and `--resolution lowest-direct` stops it from carrying
choices between them. The stubs are the only direct requirements, so all else is at its newest.
"""

from __future__ import annotations

import re
import sys
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from uv import find_uv_bin

from tensorflow_plugins_loader.support.errors import Error

from ...index import IndexClient, uv_environment
from ..inputs import Inputs
from ..narrowing import narrow
from ..pins import Pin, parse_pins
from ..requirements import spell
from ..targets import Target, all_of
from .job import ConflictError, Job, binary_options, run, write_lines
from .uv_log import LOG_VARIABLES, Log

_STUB = "tfplug-input"
_STUB_MENTION = rf"{_STUB}(?:\{{[^}}]*\}})?(?:==(\d+))?"
_REWORDING = {
    rf"only {_STUB_MENTION} is available and ": "",
    rf"(all versions of )?{_STUB_MENTION}": "your input",
    r"(?s).*No solution found[^\n]*\s*(cause:)?": "",
    r"\s*And because you require your input,.*": "",
    r"\s*hint: (While the active Python|The resolution failed for an environment).*": "",
    r"\n +": "\n",
}


def resolve(jobs: Sequence[Job], inputs: Inputs, index: IndexClient) -> list[list[Pin]]:
    resolved: dict[Target, list[Pin]] = {}
    for batch in _batches(jobs):
        preferred = {str(pin) for job in batch for pin in job.preferred}
        for job, own in zip(batch, _compile(batch, inputs, index), strict=True):
            if _is_doubtful(own, job, preferred):
                (own,) = _compile([job._replace(refresh=True)], inputs, index)
            resolved[job.target] = own
    return [resolved[job.target] for job in jobs]


def _is_doubtful(pins: list[Pin], job: Job, preferred_by_any: set[str]) -> bool:
    """Whether a pin may owe its version to another target's preference, or to a stale cache."""
    kept = set(map(str, job.preferred))
    names = set() if job.refresh else {pin.name for pin in job.preferred}
    fresh = (pin for pin in pins if str(pin) not in kept)
    return any(str(pin) in preferred_by_any or pin.name in names for pin in fresh)


def _batches(jobs: Sequence[Job]) -> list[list[Job]]:
    """Groups in which markers tell the Pythons apart, which they cannot do for 3.13 and 3.13t."""
    batches: list[list[Job]] = []
    for job in jobs:
        minors = set(job.target.minors)
        for batch in batches:
            if all(minors.isdisjoint(other.target.minors) for other in batch):
                batch.append(job)
                break
        else:
            batches.append([job])
    return batches


def _split(pins: list[Pin], target: Target) -> list[Pin]:
    narrowed = ((pin, narrow(pin.marker, target)) for pin in pins if pin.name != _STUB)
    return [pin._replace(marker=marker) for pin, marker in narrowed if marker is not None]


def _compile(jobs: Sequence[Job], inputs: Inputs, index: IndexClient) -> list[list[Pin]]:
    forks = [fork for job in jobs for fork in _forks(job.target)]
    first = min((job.target for job in jobs), key=lambda target: target.minors[0])
    command = [
        *(find_uv_bin(), "pip", "compile", "in.txt", "--constraints=limits.txt", "-o", "out.txt"),
        *("--universal", "--resolution=lowest-direct", "--no-strip-extras", "--no-header"),
        *("--python", sys.executable, "--python-version", first.oldest(first.minors[0])),
        *(
            "--color=never",
            "--no-progress",
            *["--no-index"] * index.options.no_index,
            *_prereleases(inputs),
        ),
        *["--refresh"] * any(job.refresh for job in jobs),
    ]
    log = Log(_STUB, index)
    with TemporaryDirectory(prefix="tfplug-") as name:
        folder = Path(name)
        write_lines(folder / "in.txt", [*binary_options(inputs), *_stubs(folder, forks, inputs)])
        write_lines(folder / "limits.txt", _constraints(jobs, inputs))
        write_lines(folder / "out.txt", _preferences(jobs))
        environment = {**uv_environment(index.options), **LOG_VARIABLES, "UV_NO_WRAP": "1"}
        if complaint := run(command, folder, environment, log.consume):
            raise _failure(complaint, forks)
        pins, _ = parse_pins((folder / "out.txt").read_text(encoding="utf-8"), "uv's output")
    return [
        log.attributed(_split(pins, target), [forks.index(fork) + 1 for fork in _forks(target)])
        for target in (job.target for job in jobs)
    ]


def _forks(target: Target) -> list[Target]:
    """The target once for each of its platforms that markers can tell apart."""
    platforms = {platform.marker: platform for platform in target.platforms}.values()
    return [target._replace(platforms=(platform,)) for platform in platforms] or [target]


def _stubs(folder: Path, forks: list[Target], inputs: Inputs) -> Iterator[str]:
    # uv forks only between two or more choices, so one stub is for a Python that nobody has.
    yield f"{_stub(folder, 0, [])} ; python_version >= '4'"
    for number, fork in enumerate(forks, 1):
        markers = (
            fork.python_marker,
            "python_version < '4'",
            *(it.marker for it in fork.platforms),
        )
        yield f"{_stub(folder, number, list(map(str, inputs.requirements)))} ; {all_of(*markers)}"


def _stub(folder: Path, number: int, requirements: list[str]) -> str:
    stem = f"{_STUB.replace('-', '_')}-{number}"
    headers = ["Metadata-Version: 2.1", f"Name: {_STUB}", f"Version: {number}"]
    headers += [f"Requires-Dist: {requirement}" for requirement in requirements]
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(headers) + "\n")
    return f"{_STUB} @ {path.as_uri()}"


def _constraints(jobs: Sequence[Job], inputs: Inputs) -> Iterator[str]:
    # An exact requirement unlocks a yanked release only if uv is given it at first hand.
    exact = (wanted for wanted in inputs.requirements if wanted.wants.startswith("=="))
    for wanted in (*inputs.constraints, *exact):
        if wanted.wants:
            yield spell(wanted.name, (), wanted.wants, wanted.marker)
    for job in jobs:
        for limit in job.limits:
            yield spell(limit.name, (), limit.wants, all_of(job.target.python_marker, limit.marker))


def _preferences(jobs: Sequence[Job]) -> Iterator[str]:
    for job in jobs:
        for pin in job.preferred:
            yield spell(pin.name, (), pin.wants, all_of(job.target.python_marker, pin.marker))


def _prereleases(inputs: Inputs) -> Iterator[str]:
    modes = {"--pre": "allow", "--all-releases": "allow", "--only-final": "disallow"}
    chosen = {
        name: modes[directive.option]
        for directive in inputs.directives
        if directive.option in modes
        for name in (directive.value or ":all:").split(",")
    }
    if ":all:" not in chosen:
        # To pip, a requirement that mentions a pre-release asks for them. uv merely allows them.
        asking = (it for it in inputs.requirements if it.specifier.prereleases)
        chosen = {wanted.name: "allow" for wanted in asking} | chosen
    for name, mode in chosen.items():
        yield f"--prerelease={mode}" if name == ":all:" else f"--prerelease-package={name}={mode}"


def _failure(complaint: str, forks: list[Target]) -> Error:
    """uv's explanation, in terms of the user's input and not of the stubs."""
    if "No solution found" not in complaint:
        return Error(f"uv could not resolve the requirements.\n{complaint}")
    numbers = [int(number) for number in re.findall(_STUB_MENTION, complaint) if number]
    target = forks[numbers[0] - 1] if numbers else " or ".join(map(str, forks))
    for pattern, replacement in _REWORDING.items():
        complaint = re.sub(pattern, replacement, complaint)
    return ConflictError(target, complaint.strip())
