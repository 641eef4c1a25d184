"""Importing TensorFlow with its plugins, and finding those that break the import.

Where our loader is installed, it reports on each plugin, and only one that kills the process must
be hunted. Elsewhere TensorFlow's own scan runs, which stops at the first bad library. In both cases
the culprits are found by leaving plugins out until the import works.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.loading.messages import report_or_disable
from tensorflow_plugins_loader.plugin import Outcome, Plugin, PluginBuild, Registered
from tensorflow_plugins_loader.runtime.libraries import FRAMEWORK, linked_file_name
from tensorflow_plugins_loader.runtime.link_errors import parse_link_error
from tensorflow_plugins_loader.runtime.names import DEVICE_VARIABLE, PLUGIN_FOLDER
from tensorflow_plugins_loader.support.files import file_digest
from tensorflow_plugins_release.environment import Environment
from tensorflow_plugins_release.progress import Progress

from .processes import Failure, Prober, Run, Step

NO_RUN = "TensorFlow does not run."
_NO_LOADER = "only the loader of tensorflow-plugins loads it. Install that in this environment."

Attempt = Callable[[Sequence[str]], Failure | None]
"""Imports TensorFlow without the named plugins."""


@dataclass(frozen=True)
class TensorFlowRun:
    """The last import of TensorFlow: the one without the culprits."""

    outcomes: tuple[Outcome, ...]
    run: Run = field(default_factory=Run)
    failure: Failure | None = None
    """Why TensorFlow fails with no plugin at all."""
    fingerprint: str | None = None

    @classmethod
    def never(cls, plugins: Iterable[Plugin]) -> TensorFlowRun:
        return cls(tuple(Outcome(plugin, "skipped", NO_RUN) for plugin in plugins))

    @property
    def works(self) -> bool:
        return self.fingerprint is not None

    @property
    def opened_cuda_libraries(self) -> bool:
        return any(step.action == "cuda" and did for step, did in self.run.values.items())


def run_tensorflow(
    prober: Prober, plugins: Sequence[Plugin], forks: Sequence[Sequence[Step]], progress: Progress
) -> TensorFlowRun:
    """Import TensorFlow, do the steps in `forks`, use `tf.keras`, run an op and exit."""
    has_loader = prober.environment.has_loader
    scanned = [plugin for plugin in plugins if has_loader or _is_scanned(plugin)]
    last = [Step("keras"), *_cuda_steps(prober.environment), Step("op")]
    runs = []

    def attempt(without: Sequence[str]) -> Failure | None:
        label = f"Importing TensorFlow{' without ' if without else ''}{', '.join(without)}"
        progress(label, 0, 1)
        lighter = prober.without(plugin for plugin in plugins if plugin.name in without)
        runs.append(lighter.run([prober.tensorflow_step], () if without else forks, last))
        progress(label, 1, 1)
        return _failure_in(runs[-1], scanned)

    failure, culprits = find_culprits([*dict.fromkeys(p.name for p in scanned)], attempt)
    if failure:
        return replace(TensorFlowRun.never(plugins), run=runs[-1], failure=failure)
    answer = runs[-1].values[prober.tensorflow_step]
    if has_loader:
        outcomes = [_outcome_from(facts) for facts in answer["outcomes"]]
    else:
        outcomes = [Outcome(plugin, "loaded") for plugin in scanned]
        outcomes += [
            Outcome(each, "skipped", _NO_LOADER) for each in plugins if each not in scanned
        ]
    outcomes = [_blamed(outcome, culprits, answer["version"], has_loader) for outcome in outcomes]
    loaded = (outcome.plugin for outcome in outcomes if outcome.status == "loaded")
    fingerprint = _fingerprint(answer["version"], loaded)
    return TensorFlowRun(tuple(outcomes), runs[-1], fingerprint=fingerprint)


def _cuda_steps(environment: Environment) -> list[Step]:
    """Without nvidia-* wheels, CUDA is the system's business."""
    folder = environment.tensorflow_folder
    if folder and any(name.startswith("nvidia-") for name in environment.distributions):
        framework = folder / linked_file_name(FRAMEWORK, "linux")
        if framework.is_file():
            return [Step("cuda", str(framework))]
    return []


def _failure_in(run: Run, plugins: Sequence[Plugin]) -> Failure | None:
    """What stopped TensorFlow, with the plugin that was loading or that the error names."""
    if run.death:
        return run.death
    for step, failure in run.failures.items():
        if step.action in ("tensorflow", "op"):
            named = (p.name for p in plugins for path in p.libraries if str(path) in failure.text)
            return replace(failure, busy=failure.busy or next(named, None))
    return None


def find_culprits(
    names: Sequence[str], attempt: Attempt
) -> tuple[Failure | None, dict[str, Failure]]:
    """Return TensorFlow's own failure if it has one, and the failure that each culprit caused."""
    culprits: dict[str, Failure] = {}
    while True:
        failure = attempt([*culprits])
        suspects = [name for name in names if name not in culprits]
        if failure is None or not suspects:
            return failure, culprits
        if failure.busy in suspects:
            culprits[failure.busy] = failure
            continue
        own_failure = attempt(names)
        if own_failure:
            return own_failure, culprits
        name, failure = _bisect(suspects, failure, lambda rest: attempt([*culprits, *rest]))
        culprits[name] = failure


def _bisect(suspects: Sequence[str], failure: Failure, attempt: Attempt) -> tuple[str, Failure]:
    """The first plugin that, with those before it, breaks the process after it has loaded."""
    harmless, deadly = 0, len(suspects)
    while deadly - harmless > 1:
        middle = (harmless + deadly) // 2
        result = attempt(suspects[middle:])
        if result:
            deadly, failure = middle, result
        else:
            harmless = middle
    return suspects[deadly - 1], failure


def _is_scanned(plugin: Plugin) -> bool:
    """Whether TensorFlow loads it by itself."""
    in_folder = any(library.parent.name == PLUGIN_FOLDER for library in plugin.libraries)
    return in_folder or plugin.source == DEVICE_VARIABLE


def _blamed(
    outcome: Outcome, culprits: Mapping[str, Failure], tensorflow: str, has_loader: bool
) -> Outcome:
    plugin, failure = outcome.plugin, culprits.get(outcome.name)
    if failure is None:
        return outcome
    when = "while loading it" if failure.busy else "after loading it, and does not without it"
    what = failure.error if failure.died else f"raises {failure.error}"
    reason = f"a process that imports TensorFlow {what} {when}."
    if has_loader:
        return Outcome(plugin, "failed", f"{reason} {report_or_disable(plugin)}")
    link = None if failure.died else parse_link_error(failure.error)
    if link:
        reason = (
            f'{link.cause(str(plugin.libraries[0]), tensorflow)}, so "import tensorflow" fails.'
        )
    remove = f"Uninstall {plugin.distribution}" if plugin.distribution else "Remove its library"
    return Outcome(plugin, "failed", f"{reason} {remove}, or install a version that fits.")


def _outcome_from(facts: Mapping[str, Any]) -> Outcome:
    """An `Outcome` from its JSON. The loader that wrote it may be of another version."""
    declared = _known_fields(Plugin, facts["plugin"])
    declared["location"] = Path(declared["location"])
    declared["libraries"] = tuple(map(Path, declared["libraries"]))
    declared["builds"] = tuple(
        PluginBuild(build["tensorflow"], tuple(map(Path, build["libraries"])), build["built_with"])
        for build in declared.get("builds", ())
    )
    registered = Registered(**_known_fields(Registered, facts["registered"]))
    parts = {"plugin": Plugin(**declared), "registered": registered}
    return Outcome(**{**_known_fields(Outcome, facts), **parts})


def _known_fields(kind: Any, facts: Mapping[str, Any]) -> dict[str, Any]:
    known = {each.name: facts[each.name] for each in fields(kind) if each.name in facts}
    return {key: tuple(value) if isinstance(value, list) else value for key, value in known.items()}


def _fingerprint(tensorflow: str, loaded: Iterable[Plugin]) -> str:
    """A digest of versions and library contents. It has no paths, which differ between machines."""
    facts = sorted(
        repr((p.name, p.version, p.initializer, *map(file_digest, p.libraries))) for p in loaded
    )
    return sha256(ascii([tensorflow, facts]).encode()).hexdigest()[:16]
