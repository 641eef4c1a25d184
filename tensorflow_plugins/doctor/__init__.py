"""Examining this environment. TensorFlow and what extends it only ever run in other processes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from tensorflow_plugins_loader.discovery import discover
from tensorflow_plugins_loader.loading.causes import report_or_disable
from tensorflow_plugins_loader.plugin import Outcome, Plugin
from tensorflow_plugins_loader.runtime.flavours import (
    NO_TENSORFLOW,
    TensorFlow,
    find_tensorflow,
    installed_tensorflows,
    tensorflow_folder,
)
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import file_digest
from tensorflow_plugins_release.progress import Progress, silent

from .culprits import find_culprits
from .full_import import Died, Survived, import_without
from .installation import HOOK_NOT_STARTED, Hook, hook_state, overwritten
from .package_health import PackageHealth, unchecked
from .package_jobs import jobs_for, unmanaged_packages
from .package_runs import judge_all

__all__ = ["Diagnosis", "PackageHealth", "diagnose"]

DEFAULT_TIMEOUT = 180.0

_NO_RUN = "TensorFlow does not run."


@dataclass(frozen=True)
class Diagnosis:
    """Everything that `tfplug doctor` reports."""

    tensorflow: TensorFlow | None
    hook: Hook
    outcomes: tuple[Outcome, ...]
    problems: tuple[str, ...]
    """The environment's problems. A plugin's problem is the reason in its outcome."""
    fingerprint: str | None
    """A digest that is equal wherever the same plugins load into the same version of TensorFlow."""
    packages: tuple[PackageHealth, ...] = ()
    """The distributions that load libraries into TensorFlow by themselves, not as plugins."""

    @property
    def ok(self) -> bool:
        failed = any(outcome.status == "failed" for outcome in self.outcomes)
        broken = any(package.status == "broken" for package in self.packages)
        return not (self.problems or failed or broken)


def diagnose(*, timeout: float = DEFAULT_TIMEOUT, progress: Progress = silent) -> Diagnosis:
    """Import TensorFlow, its plugins and the op packages in child processes, and report on them.

    `timeout` is the seconds allowed to each import.
    """
    if not timeout > 0:
        raise InputError(f"The timeout must be above 0 seconds, not {timeout:g}.")

    hook = hook_state()
    problems = [HOOK_NOT_STARTED] if hook == "not started" else []
    problems += overwritten(installed_tensorflows())
    plugins = discover()
    jobs = jobs_for(unmanaged_packages(plugins))
    # A plugin's own package is imported only once its plugin is known to load.
    owners = {plugin.distribution for plugin in plugins}
    early = [job for package, job in jobs if package.name not in owners]

    def attempt(without: Sequence[str]) -> Survived | Died:
        label = f"Importing TensorFlow{' without ' if without else ''}{', '.join(without)}"
        progress(label, 0, 1)
        result = import_without(without, () if without else early, timeout)
        progress(label, 1, 1)
        return result

    tensorflow = find_tensorflow()
    if tensorflow_folder() is None:
        problems.append(NO_TENSORFLOW)
    else:
        result, culprits = find_culprits([*dict.fromkeys(p.name for p in plugins)], attempt)
        if isinstance(result, Survived):
            outcomes = tuple(_blamed(outcome, culprits) for outcome in result.outcomes)
            loaded = (outcome.plugin for outcome in outcomes if outcome.status == "loaded")
            packages = judge_all(jobs, replace(result, outcomes=outcomes), timeout, progress)
            fingerprint = _fingerprint(result.version, loaded)
            return Diagnosis(tensorflow, hook, outcomes, tuple(problems), fingerprint, packages)
        problems.append(_broken_tensorflow(tensorflow, result))
    outcomes = tuple(Outcome(plugin, "skipped", _NO_RUN) for plugin in plugins)
    packages = tuple(unchecked(package, _NO_RUN) for package, _ in jobs)
    return Diagnosis(tensorflow, hook, outcomes, tuple(problems), None, packages)


def _broken_tensorflow(tensorflow: TensorFlow | None, death: Died) -> str:
    ending = "".join(f"\n  {line}" for line in death.output.strip().splitlines()[-8:])
    same = f"{tensorflow.flavour}=={tensorflow.version}" if tensorflow else "TensorFlow"
    return (
        f"TensorFlow fails with no plugin at all: the process {death.how}. Another package may "
        f'have displaced one of its dependencies: run "pip check", and install {same} again.'
        f"{' Its output ends:' if ending else ''}{ending}"
    )


def _blamed(outcome: Outcome, culprits: Mapping[str, Died]) -> Outcome:
    death = culprits.get(outcome.name)
    if death is None:
        return outcome
    when = "while loading it" if death.plugin else "after loading it, and does not without it"
    reason = f"a process that imports TensorFlow {death.how} {when}."
    return Outcome(outcome.plugin, "failed", f"{reason} {report_or_disable(outcome.plugin)}")


def _fingerprint(tensorflow: str, loaded: Iterable[Plugin]) -> str:
    """A digest of versions and library contents. It has no paths, which differ between machines."""
    facts = sorted(
        repr((p.name, p.version, p.initializer, *map(file_digest, p.libraries))) for p in loaded
    )
    return sha256(ascii([tensorflow, facts]).encode()).hexdigest()[:16]
