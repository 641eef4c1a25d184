"""Loading a plugin's libraries into this process, once the trial has passed them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

from ..planning.order import prerequisites
from ..plugin import Plugin, Registered
from ..runtime.internals import Runtime
from ..runtime.wiring import PLUGGABLE_KINDS, Wiring, is_open
from ..support.errors import PluginError
from ..trial.runner import Trial
from ..trial.verdicts import LoadFault, Pass, PluginConflict, Stage, TrialPlugin
from .causes import explain, explain_conflict

_TOO_LATE = (
    "TensorFlow's runtime had already started, so its device would be listed but never used. "
    "Call tensorflow_plugins.load() before the first tensor is made."
)


class NativeLoader:
    """Loads the libraries of a plan. Creating one starts their trial."""

    def __init__(
        self, plugins: Sequence[Plugin], scanned: Collection[Path], folder: Path, timeout: float
    ) -> None:
        """`scanned` are the libraries that TensorFlow's own scan has loaded."""
        self._plugins = {plugin.name: plugin for plugin in plugins}
        self._scanned = scanned
        before = prerequisites(plugins)
        candidates = [
            TrialPlugin(p.name, tuple(map(str, p.libraries)), tuple(sorted(before[p.name])))
            for p in plugins
            if p.libraries
        ]
        self.trial = Trial(candidates, folder, timeout)
        self.trial.start()

    def load(self, plugin: Plugin, runtime: Runtime, wiring: Wiring) -> Pass:
        """Load a plugin's libraries, or raise a `PluginError` whose message is the reason."""
        verdict = self.trial.verdicts().get(plugin.name)
        if verdict is None:
            raise PluginError("a plugin that it follows has changed on disk. Restart Python.")
        if isinstance(verdict, LoadFault):
            raise PluginError(explain(plugin, verdict, runtime.version))
        if isinstance(verdict, PluginConflict):
            raise PluginError(explain_conflict(plugin, verdict, self._plugins, runtime.version))

        done = _kinds_in_place(plugin, verdict.registered, runtime)
        scanned = [library for library in plugin.libraries if library in self._scanned]
        adds_device = "device" in verdict.kinds and "device" not in done and not scanned
        if adds_device and runtime.has_started:
            raise PluginError(_TOO_LATE)
        with self.trial.loading():
            for library in plugin.libraries:
                stage: Stage = "link"
                try:
                    runtime.open(library)
                    stage = "init"
                    wiring.connect(library, done | PLUGGABLE_KINDS if library in scanned else done)
                except Exception as error:
                    fault = LoadFault(stage, str(library), str(error))
                    raise PluginError(explain(plugin, fault, runtime.version)) from error
        return verdict


def _kinds_in_place(plugin: Plugin, registered: Registered, runtime: Runtime) -> frozenset[str]:
    """The kinds that the program has wired itself. Raises if another library took the names."""
    present = Registered(
        devices=tuple(runtime.device_types()) if registered.devices else (),
        schemes=tuple(runtime.schemes()) if registered.schemes else (),
        ops=tuple(filter(runtime.has_op, registered.ops)),
    )
    shared = registered.shared_with(present)
    if shared and not any(map(is_open, plugin.libraries)):
        raise PluginError(
            f"a library that this program loaded by itself has already registered {shared}. "
            f"Do not load that one, or set TF_PLUGINS_DISABLE={plugin.name}."
        )
    done = PLUGGABLE_KINDS if set(registered.devices) & set(present.devices) else frozenset()
    return done | {"filesystem"} if set(registered.schemes) & set(present.schemes) else done
