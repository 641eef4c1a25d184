"""Finding why a Python environment is broken. It is examined from outside, and is not changed.

A real failure decides, and static checks pick suspects and explain it:

    survey.py      what RECORDs, requirements and libraries show without running anything
    jobs.py        what to import and load of each distribution, and in which processes
    plugins.py     TensorFlow's import, and the plugins that break it
    processes.py   running probe.py in the examined interpreter
    causes.py      the rules that explain a failure
    verdicts.py    which failures count, and the wording of findings and notes
    findings.py    the result
    installers.py  the commands of the environment's own pip or uv
    fix.py         the search for a change that mends it

`diagnose`, below, takes these steps in turn.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from tensorflow_plugins_loader import is_turned_off
from tensorflow_plugins_loader.plugin import Plugin
from tensorflow_plugins_loader.runtime.flavours import NO_TENSORFLOW
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.text import first_few
from tensorflow_plugins_release.environment import Distribution, Environment, choose_environment
from tensorflow_plugins_release.progress import Progress, silent
from tensorflow_plugins_release.sizes import counted

from .findings import Diagnosis, Finding, Hook, PackageHealth
from .jobs import Job, Result, choose_jobs, forks_for, run_jobs
from .plugins import TensorFlowRun, run_tensorflow
from .processes import probing
from .survey import Survey
from .verdicts import (
    judge,
    judge_tensorflow,
    merged,
    overlap_findings,
    plugin_findings,
    static_notes,
)

__all__ = ["Diagnosis", "Finding", "PackageHealth", "diagnose"]

DEFAULT_TIMEOUT = 180.0

_HOOK_NOT_STARTED = (
    "Python did not run the start-up file tensorflow_plugins.pth, so a plain import of tensorflow "
    "is not protected. Install tensorflow-plugins into site-packages; or call "
    "tensorflow_plugins.load() before the import, and set TF_PLUGINS_AUTOLOAD=0 to say so."
)


def diagnose(
    python: Environment | str | os.PathLike[str] | None = None,
    *,
    only: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    repeat: Collection[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Diagnosis:
    """Import what is installed, in child processes, and explain each failure.

    `python` is an interpreter or an environment's folder. `only` names the distributions to try,
    in place of our choice, and `ignore` the distributions or plugins to leave out. `repeat` takes
    the `checks` of earlier findings: those imports are tried again, and more errors in them count.
    `timeout` is the seconds allowed to each import.
    """
    if not timeout > 0:
        raise InputError(f"The timeout must be above 0 seconds, not {timeout:g}.")
    environment = python if isinstance(python, Environment) else choose_environment(python)
    survey = Survey(environment)
    scope = _scope(survey, only, ignore, repeat)

    with probing(environment, timeout) as prober:
        prober = prober.without(scope.ignored_plugins)
        if scope.tensorflow:
            started = run_tensorflow(prober, scope.plugins, forks_for(scope.jobs), progress)
        else:
            started = TensorFlowRun.never(scope.plugins)
        results = run_jobs(prober, scope.jobs, started, progress)

    verdicts = [judge(survey, result) for result in results]
    if scope.tensorflow:
        verdicts.insert(0, judge_tensorflow(survey, scope.tensorflow, started))
    findings = merged(survey, verdicts)
    findings += plugin_findings(survey, started.outcomes)
    findings += overlap_findings(survey, scope.names, scope.ignored, findings)
    hook = _hook(environment)
    if only is None and hook == "not started":
        findings.append(Finding("setup", _HOOK_NOT_STARTED))
    if only is None and scope.plugins and not environment.tensorflow_folder:
        findings.append(Finding("setup", NO_TENSORFLOW))

    notes = [note for verdict in verdicts for note in verdict.notes]
    notes += static_notes(survey, scope.names, findings)
    return Diagnosis(
        tensorflow=environment.tensorflow,
        hook=hook,
        outcomes=started.outcomes,
        fingerprint=started.fingerprint,
        packages=tuple(verdict.health for verdict in verdicts if verdict.health),
        findings=tuple(findings),
        notes=tuple(notes),
        imported=tuple(verdict.distribution.name for verdict in verdicts if verdict.works),
        unchecked=tuple(each.distribution.name for each in verdicts if not each.is_checked),
        checked=tuple(_checked(scope, results, started)),
    )


@dataclass(frozen=True)
class _Scope:
    """What one diagnosis examines."""

    names: list[str]
    """The distributions."""
    jobs: list[Job]
    plugins: list[Plugin]
    tensorflow: Distribution | None
    """None if it is not to be imported."""
    ignored: set[str]
    ignored_plugins: list[Plugin]


def _scope(
    survey: Survey, only: Iterable[str] | None, ignore: Iterable[str], repeat: Collection[str]
) -> _Scope:
    installed = survey.environment.distributions
    tensorflow = _runnable_tensorflow(survey)
    ignored = survey.meant_by(ignore)
    asked = set(installed if only is None else map(normalize, only)) - ignored
    names = [name for name in installed if name in asked]

    declared = survey.environment.plugins()
    ignored_plugins = [each for each in declared if {each.name, each.distribution} & ignored]
    plugins = [plugin for plugin in declared if plugin not in ignored_plugins]
    jobs = choose_jobs(survey, names, only is not None, declared, repeat)
    if tensorflow:
        jobs = [job for job in jobs if not job.distribution.is_tensorflow]
        is_asked = only is None or tensorflow.name in asked
        is_needed = any(job.is_op_package for job in jobs) or any(p.name in asked for p in plugins)
        if tensorflow.name in ignored or not (is_asked or is_needed):
            tensorflow = None
    return _Scope(names, jobs, plugins, tensorflow, ignored, ignored_plugins)


def _runnable_tensorflow(survey: Survey) -> Distribution | None:
    """TensorFlow, unless it has lost its `__init__.py`. Then it is tried like any other package."""
    folder = survey.environment.tensorflow_folder
    if folder is None or not any(folder.glob("__init__.py*")):
        return None
    return survey.tensorflow or Distribution("tensorflow", f"in {folder}", folder.parent, "")


def _hook(environment: Environment) -> Hook:
    if not environment.has_loader:
        return "not installed"
    if is_turned_off():
        return "turned off"
    return "active" if environment.is_hook_started else "not started"


def _checked(scope: _Scope, results: Sequence[Result], started: TensorFlowRun) -> Iterator[str]:
    yield f"the files and requirements of {counted(len(scope.names), 'distribution')}"
    if started.works:
        yield "TensorFlow's import, tf.keras and an op"
    if started.opened_cuda_libraries:
        yield "the CUDA libraries that TensorFlow opens"
    jobs = [result.job for result in results if not result.unchecked]
    modules = counted(len({step for job in jobs for step in job.imports}), "module")
    yield f"the import of {modules}{' after TensorFlow' if started.works else ''}"
    with_libraries = [job.distribution.name for job in jobs if job.libraries]
    if with_libraries:
        yield f"the native libraries of {first_few(with_libraries)}"
    if scope.ignored:
        yield f"but not {', '.join(sorted(scope.ignored))}, as asked"
