"""Examining this environment. TensorFlow and the plugins only ever run in other processes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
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

__all__ = ["Diagnosis", "diagnose"]

DEFAULT_TIMEOUT = 180.0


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

    @property
    def ok(self) -> bool:
        return not self.problems and all(outcome.status != "failed" for outcome in self.outcomes)


def diagnose(*, timeout: float = DEFAULT_TIMEOUT, progress: Progress = silent) -> Diagnosis:
    """Import TensorFlow with its plugins in a child process, and report what happened.

    `timeout` is the seconds allowed to each import.
    """
    if not timeout > 0:
        raise InputError(f"The timeout must be above 0 seconds, not {timeout:g}.")

    def attempt(without: Sequence[str]) -> Survived | Died:
        label = f"Importing TensorFlow{' without ' if without else ''}{', '.join(without)}"
        progress(label, 0, 1)
        result = import_without(without, timeout)
        progress(label, 1, 1)
        return result

    hook = hook_state()
    problems = [HOOK_NOT_STARTED] if hook == "not started" else []
    problems += overwritten(installed_tensorflows())
    plugins = discover()
    outcomes = tuple(Outcome(plugin, "skipped", "TensorFlow does not run.") for plugin in plugins)
    tensorflow, fingerprint = find_tensorflow(), None
    if tensorflow_folder() is None:
        problems.append(NO_TENSORFLOW)
    else:
        result, culprits = find_culprits([*dict.fromkeys(p.name for p in plugins)], attempt)
        if isinstance(result, Died):
            problems.append(_broken_tensorflow(tensorflow, result))
        else:
            outcomes = tuple(_blamed(outcome, culprits) for outcome in result.outcomes)
            loaded = (outcome.plugin for outcome in outcomes if outcome.status == "loaded")
            fingerprint = _fingerprint(result.version, loaded)
    return Diagnosis(tensorflow, hook, outcomes, tuple(problems), fingerprint)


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
