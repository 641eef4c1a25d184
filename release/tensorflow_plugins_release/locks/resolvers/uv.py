"""The uv resolver, which serves any target.

One universal resolution prefers the same version everywhere, so a cap that holds on one Python or
platform would hold the others back. uv therefore runs once for each lock and named platform.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from uv import find_uv_bin

from tensorflow_plugins_loader.support.errors import Error

from ...index_old import IndexGateway, uv_environment
from ...index_old.background import in_parallel
from ...requirements import all_of
from ..formats.pins import Pin
from ..inputs.reading import Inputs
from ..targets import MINORS
from .narrowing import joined, narrowed
from .task import ConflictError, ResolveTask, run_resolver, scratch_folder, without_local

# Finding uv starts sysconfig, which is not safe to do in several threads at once.
_UV = find_uv_bin()
_PARALLEL_RUNS = 4
_PRERELEASE_MODES = {"--pre": "allow", "--all-releases": "allow", "--only-final": "disallow"}
_NOISE = (
    r"(?s:.*)No solution found[^\n]*\s*(cause:)?"
    r"|\s*hint: (While the active Python|The resolution failed for an environment).*|(?<=\n) +"
)


def resolve(tasks: Sequence[ResolveTask], inputs: Inputs, gateway: IndexGateway) -> list[list[Pin]]:
    groups = [_by_platform(task) for task in tasks]
    runs = [run for group in groups for run in group]
    results = iter(in_parallel(partial(_resolve, inputs, gateway), runs, _PARALLEL_RUNS))
    return [
        joined([next(results) for _ in group], task.target)
        for task, group in zip(tasks, groups, strict=True)
    ]


def _by_platform(task: ResolveTask) -> list[ResolveTask]:
    targets = [task.target._replace(platforms=(it,)) for it in task.target.distinct_platforms]
    return [task._replace(target=target) for target in targets] or [task]


def _resolve(inputs: Inputs, gateway: IndexGateway, task: ResolveTask) -> list[Pin]:
    target = task.target
    is_open_ended = not target.platforms and target.minors[-1] == MINORS[-1]
    marker = all_of(target.python_marker, *(platform.marker for platform in target.platforms))
    try:
        pins = _compile(task, inputs, gateway, [] if is_open_ended else [marker])
    except ConflictError as conflict:
        # Given `environments`, uv wants wheels for every Python of a range, even the newest.
        if target.names_python or "-compatible wheels" not in conflict.explanation:
            raise
        pins = _compile(task, inputs, gateway, [])
    return narrowed(without_local(pins, inputs), target)


def _compile(
    task: ResolveTask, inputs: Inputs, gateway: IndexGateway, environments: list[str]
) -> list[Pin]:
    target = task.target
    command = [
        *(_UV, "pip", "compile", "in.txt", "--constraints=limits.txt", "-o", "out.txt"),
        *("--universal", "--no-strip-extras", "--no-header", "--color=never", "--no-progress"),
        *("--python", sys.executable, "--python-version", target.oldest(target.minors[0])),
        *(f"--refresh-package={it.name}" for it in inputs.bounds if it.url),
        *("--overrides=overrides.txt", "--excludes=excludes.txt", "--no-sources", "--quiet"),
        f"--resolution={inputs.controls.resolution}",
        *_prereleases(inputs),
    ]
    with scratch_folder(task, inputs) as folder, gateway.guarding() as index:
        if folders := gateway.client.only_folders:
            # These have no stranger, login or upload time for the gateway to deal with.
            index = replace(index, find_links=folders)
            command.append("--no-index")
        # uv takes `environments` only from a pyproject.toml, which UV_NO_CONFIG would hide.
        settings = f"[tool.uv]\nenvironments = {json.dumps(environments)}\nworkspace = {{}}\n"
        (folder / "pyproject.toml").write_text(settings, encoding="utf-8")
        variables = uv_environment(index) | {"UV_NO_CONFIG": "0", "UV_NO_WRAP": "1"}
        variables |= dict.fromkeys(("XDG_CONFIG_HOME", "APPDATA"), str(folder))
        variables["UV_NO_SYSTEM_CONFIG"] = "1"
        return run_resolver(command, folder, variables, partial(_failure, task))


def _prereleases(inputs: Inputs) -> Iterator[str]:
    chosen = {
        name: _PRERELEASE_MODES[directive.option]
        for directive in inputs.directives
        if directive.option in _PRERELEASE_MODES
        for name in (directive.value or ":all:").split(",")
    }
    if ":all:" not in chosen:
        # To pip, a requirement that mentions a pre-release asks for them. uv merely allows them.
        asking = (it for it in inputs.requirements if it.specifier.prereleases)
        chosen = {wanted.name: "allow" for wanted in asking} | chosen
    for name, mode in chosen.items():
        yield f"--prerelease={mode}" if name == ":all:" else f"--prerelease-package={name}={mode}"


def _failure(task: ResolveTask, complaint: str) -> Error:
    if "No solution found" not in complaint:
        return Error(f"uv could not resolve the requirements.\n{complaint}")
    return ConflictError(task.target, re.sub(_NOISE, "", complaint).strip())
