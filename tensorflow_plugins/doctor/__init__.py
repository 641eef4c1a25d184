"""Finding why a Python environment is broken. It is examined from outside, and is not changed.

A real failure decides, and static checks pick suspects and explain it:

    inventory.py   what RECORDs, requirements and libraries show without running anything
    jobs.py        what to import and load of each distribution, and in which processes
    plugins.py     TensorFlow's import, and the plugins that break it
    processes.py   running probe.py in the examined interpreter
    causes.py      the rules that explain a failure
    verdicts.py    which failures count, and the wording of findings and notes
    findings.py    the result

`diagnose`, below, takes these steps in turn.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from tensorflow_plugins_loader import is_turned_off
from tensorflow_plugins_loader.plugin import Outcome, Plugin
from tensorflow_plugins_loader.runtime.flavours import NO_TENSORFLOW
from tensorflow_plugins_loader.runtime.libraries import FRAMEWORK, linked_file_name
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_release.environment import Distribution, Environment, choose_environment
from tensorflow_plugins_release.parallel import in_parallel
from tensorflow_plugins_release.progress import Progress, silent

from .findings import Diagnosis, Finding, Hook, PackageHealth
from .inventory import Inventory
from .jobs import Job, Result, choose_jobs, run_together, settle
from .plugins import NO_RUN, TensorFlowRun, run_tensorflow
from .processes import Prober, Run, Step, probing
from .verdicts import (
    judge,
    judge_tensorflow,
    merged,
    overlap_findings,
    plugin_finding,
    static_notes,
)

__all__ = ["Diagnosis", "Finding", "PackageHealth", "diagnose"]

DEFAULT_TIMEOUT = 180.0

_MAX_PROCESSES = min(4, os.cpu_count() or 1)
"""How many run at once. A process with TensorFlow may take a gigabyte."""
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
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Diagnosis:
    """Import what is installed, in child processes, and explain each failure.

    `python` is an interpreter or an environment's folder. `only` names the distributions to try,
    in place of our choice, and `ignore` the distributions or plugins to leave out. `timeout` is the
    seconds allowed to each import.
    """
    if not timeout > 0:
        raise InputError(f"The timeout must be above 0 seconds, not {timeout:g}.")
    environment = python if isinstance(python, Environment) else choose_environment(python)
    inventory = Inventory(environment)
    ignored = set(map(normalize, ignore))
    asked = environment.distributions.keys() if only is None else set(map(normalize, only))
    names = [name for name in environment.distributions if name in asked and name not in ignored]

    declared = environment.plugins()
    left_out = [plugin for plugin in declared if {plugin.name, plugin.distribution} & ignored]
    plugins = [plugin for plugin in declared if plugin not in left_out]
    jobs = choose_jobs(inventory, names, only is not None, declared)
    tensorflow = _runnable_tensorflow(inventory)
    is_concerned = any(job.is_op_package for job in jobs) or any(p.name in asked for p in plugins)
    if tensorflow:
        jobs = [job for job in jobs if not job.distribution.is_tensorflow]
        if tensorflow.name in ignored or not (
            only is None or tensorflow.name in asked or is_concerned
        ):
            tensorflow = None

    with probing(environment, timeout) as prober:
        prober = prober.without(left_out)
        started = None
        if tensorflow:
            forks = _forks(jobs)
            started = run_tensorflow(prober, plugins, forks, _checks(inventory), progress)
        outcomes = started.outcomes if started else _skipped(plugins)
        results, unchecked = _run_jobs(prober, jobs, plugins, started, outcomes, progress)

    verdicts = [judge(inventory, result) for result in results]
    if tensorflow and started:
        verdicts.insert(0, judge_tensorflow(inventory, tensorflow, started))
    hook = _hook(environment)
    findings = [
        *merged(inventory, verdicts),
        *(plugin_finding(inventory, each) for each in outcomes if each.status == "failed"),
    ]
    findings += list(overlap_findings(inventory, names, ignored, findings))
    if only is None:
        findings += _setup_findings(environment, hook, plugins)
    packages = [*unchecked, *(verdict.health for verdict in verdicts if verdict.health)]
    notes = [*chain(*(v.notes for v in verdicts)), *static_notes(inventory, names, findings)]
    return Diagnosis(
        tensorflow=environment.tensorflow,
        hook=hook,
        outcomes=outcomes,
        fingerprint=started.fingerprint if started else None,
        packages=tuple(sorted(packages, key=lambda package: package.name)),
        findings=tuple(findings),
        notes=tuple(notes),
        imported=tuple(v.distribution.name for v in verdicts if not v.findings),
        checked=tuple(_checked(names, results, started)),
    )


def _runnable_tensorflow(inventory: Inventory) -> Distribution | None:
    """TensorFlow, unless it has lost its `__init__.py`. Then it is tried like any other package."""
    folder = inventory.environment.tensorflow_folder
    if folder is None or not any(folder.glob("__init__.py*")):
        return None
    return inventory.tensorflow or Distribution("tensorflow", f"in {folder}", folder.parent, "")


def _forks(jobs: Sequence[Job]) -> list[list[Step]]:
    """The steps for forks of TensorFlow's process: all plain imports, then each op package's."""
    together = [step for job in jobs if not job.is_op_package for step in job.imports]
    return [together, *(job.steps for job in jobs if job.is_op_package)]


def _checks(inventory: Inventory) -> list[Step]:
    """What to try in TensorFlow's own process, besides an op."""
    environment = inventory.environment
    checks = [Step("keras")]
    if environment.tensorflow_folder and any(
        n.startswith("nvidia-") for n in environment.distributions
    ):
        framework = environment.tensorflow_folder / linked_file_name(FRAMEWORK, "linux")
        if framework.is_file():
            checks.append(Step("cuda", str(framework)))
    return checks


def _skipped(plugins: Sequence[Plugin]) -> tuple[Outcome, ...]:
    return tuple(Outcome(plugin, "skipped", NO_RUN) for plugin in plugins)


def _run_jobs(
    prober: Prober,
    jobs: Sequence[Job],
    plugins: Sequence[Plugin],
    started: TensorFlowRun | None,
    outcomes: Sequence[Outcome],
    progress: Progress,
) -> tuple[list[Result], list[PackageHealth]]:
    """The result of each job that can be done, and the op packages that cannot be checked."""
    runs = started is not None and started.failure is None
    loaded = [outcome.plugin for outcome in outcomes if outcome.status == "loaded"]
    absent = [plugin for plugin in plugins if plugin.name not in {each.name for each in loaded}]
    prober = prober.without(absent)
    doable, unchecked = [], []
    for job in jobs:
        distribution = job.distribution
        lacks_plugin = any(plugin.distribution == distribution.name for plugin in absent)
        if job.is_op_package and (
            lacks_plugin or (not runs and prober.environment.tensorflow_folder)
        ):
            reason = "its plugin was not loaded." if runs else NO_RUN
            health = PackageHealth(
                distribution.name, distribution.version, job.libraries, "unknown"
            )
            unchecked.append(replace(health, reason=reason))
        elif not lacks_plugin:
            doable.append(job)

    forks = started.run.forks if started and runs else ()
    first = [prober.tensorflow_step] if runs else []
    progress("Importing the installed packages", 0, 1)
    plain = [job for job in doable if not job.is_op_package]
    shared = run_together(prober, first, plain, forks[0] if forks else Run())
    progress("Importing the installed packages", 1, 1)

    def result_of(job: Job) -> Result:
        if not job.is_op_package:
            return settle(prober, job, shared, runs)
        own_fork = next((fork for fork in forks[1:] if fork.reached(job.steps[-1])), Run())
        return settle(prober, job, own_fork, runs)

    # Each process loads the plugins too, and one may hold its device or a lock file for itself.
    threads = 1 if any(plugin.libraries for plugin in loaded) else _MAX_PROCESSES
    progress("Trying the suspects, each in a process of its own", 0, 1)
    results = in_parallel(result_of, doable, threads)
    progress("Trying the suspects, each in a process of its own", 1, 1)
    return results, unchecked


def _hook(environment: Environment) -> Hook:
    if not environment.has_loader:
        return "not installed"
    if is_turned_off():
        return "turned off"
    return "active" if environment.is_hook_started else "not started"


def _setup_findings(
    environment: Environment, hook: Hook, plugins: Sequence[Plugin]
) -> Iterator[Finding]:
    if hook == "not started":
        yield Finding("setup", _HOOK_NOT_STARTED)
    if plugins and not environment.tensorflow_folder:
        yield Finding("setup", NO_TENSORFLOW)


def _checked(
    names: Sequence[str], results: Sequence[Result], started: TensorFlowRun | None
) -> Iterator[str]:
    yield f"the files and requirements of {_count(len(names), 'distribution')}"
    runs = started is not None and started.failure is None
    if started and runs:
        yield "TensorFlow's import, tf.keras and an op"
        if any(step.action == "cuda" and found for step, found in started.run.values.items()):
            yield "the CUDA libraries that TensorFlow opens"
    modules = {step for result in results for step in result.job.imports}
    yield f"the import of {_count(len(modules), 'module')}{' after TensorFlow' if runs else ''}"
    libraries = sum(len(result.job.libraries) for result in results)
    if libraries:
        yield f"the loading of {libraries} native {'library' if libraries == 1 else 'libraries'}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
