"""Loading a plugin's libraries into this process: after the trial, or without one."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ..planning.builds import fitting_builds
from ..planning.order import prerequisites
from ..planning.settings import LoaderSettings
from ..plugin import Outcome, Plugin, Registered
from ..runtime.dynamic_linker import is_open
from ..runtime.flavours import TensorFlow
from ..runtime.internals import LinkerError, Runtime
from ..runtime.link_errors import parse_link_error
from ..runtime.wiring import PLUGGABLE_KINDS, Wiring
from ..support.errors import PluginError
from ..trial.runner import Trial, is_untried, unreadable
from ..trial.verdicts import LoadFault, Pass, PluginConflict, TrialPlugin, Unlinked
from .messages import TOO_LATE, explain, explain_conflict, explain_unlinked

Libraries = tuple[str, ...]


class NativeLoader:
    """Loads the libraries of a plan. Creating one starts their trial."""

    def __init__(
        self,
        plugins: Sequence[Plugin],
        scanned: Collection[Path],
        tensorflow: TensorFlow,
        settings: LoaderSettings,
    ) -> None:
        """`scanned` are the libraries that TensorFlow's own scan has loaded."""
        self._plugins = {plugin.name: plugin for plugin in plugins}
        self._scanned = set(map(str, scanned))
        self._tensorflow = tensorflow
        before = prerequisites(plugins)
        native = [plugin for plugin in plugins if plugin.all_libraries]
        trusted = {plugin.name for plugin in native if settings.trusts(plugin)}
        # A plugin cannot be tried without those that it follows.
        to_try = [
            TrialPlugin(plugin.name, self._builds(plugin), tuple(sorted(before[plugin.name])))
            for plugin in native
            if trusted.isdisjoint({plugin.name, *before[plugin.name]})
        ]
        self._trial = Trial(to_try, str(tensorflow.folder), settings.trial_timeout)

    def wait(self) -> dict[str, LoadFault]:
        """Wait for the trial. Returns the plugins for which no child could run, with the cause."""
        verdicts = self._trial.verdicts.items()
        return {name: v for name, v in verdicts if isinstance(v, LoadFault) and is_untried(v)}

    def close(self) -> None:
        self._trial.close()

    def load(self, plugin: Plugin, runtime: Runtime, wiring: Wiring) -> Outcome:
        """Load a plugin's libraries, or raise a `PluginError` whose message is the reason."""
        builds = self._builds(plugin)
        verdict = self._trial.verdicts.get(plugin.name)
        if isinstance(verdict, Pass):
            libraries = builds[verdict.build]
            done = _kinds_in_place(plugin, libraries, verdict.registered, runtime)
            self._refuse_late_device(libraries, set(verdict.kinds) - done, runtime)
            if fault := _open_all(libraries, runtime):
                raise PluginError(explain_unlinked(plugin, [fault], self._imported(runtime)))
            self._connect(plugin, libraries, done, runtime, wiring)
            return _loaded(plugin, libraries, verdict)
        # What TensorFlow's own scan has loaded is there, whatever the trial made of it.
        if not self._scanned.issuperset(builds[0]) and not is_untried(verdict):
            if isinstance(verdict, LoadFault):
                raise PluginError(explain(plugin, verdict))
            if isinstance(verdict, PluginConflict):
                raise PluginError(explain_conflict(plugin, verdict, self._plugins, runtime.version))
        in_child = verdict.faults if isinstance(verdict, Unlinked) else ()
        return self._load_untried(plugin, in_child, runtime, wiring)

    def _load_untried(
        self, plugin: Plugin, in_child: Sequence[LoadFault], runtime: Runtime, wiring: Wiring
    ) -> Outcome:
        """Load the first build that links, and measure what it adds.

        A link error does no harm, so this process has the last word on those of the child.
        """
        ops, schemes, kernels = runtime.op_names(), runtime.schemes(), runtime.kernel_count()
        faults = []
        for index, libraries in enumerate(self._builds(plugin)):
            for fault in filter(None, map(unreadable, libraries)):
                raise PluginError(explain(plugin, fault))
            repeated = _repeated(in_child[index], libraries, runtime) if in_child else None
            if not (link_fault := repeated or _open_all(libraries, runtime)):
                break
            faults.append(link_fault)
        else:
            raise PluginError(explain_unlinked(plugin, faults, self._imported(runtime)))

        exported = {kind for library in libraries for kind in wiring.kinds(library)}
        self._refuse_late_device(libraries, exported, runtime)
        devices = runtime.device_types() if "device" in exported else set()
        self._connect(plugin, libraries, frozenset(), runtime, wiring)
        found = Pass.of(
            exported | {"kernels"} if runtime.kernel_count() > kernels else exported,
            devices=runtime.device_types() - devices if "device" in exported else (),
            schemes=runtime.schemes() - schemes,
            ops=runtime.op_names() - ops,
        )
        return _loaded(plugin, libraries, found)

    def _connect(
        self,
        plugin: Plugin,
        libraries: Libraries,
        done: frozenset[str],
        runtime: Runtime,
        wiring: Wiring,
    ) -> None:
        for library in libraries:
            skipped = done | PLUGGABLE_KINDS if library in self._scanned else done
            try:
                if "device" in wiring.connect(library, skipped) - skipped:
                    runtime.list_devices_again()
            except PluginError:
                raise
            except Exception as error:
                fault = LoadFault("init", library, str(error))
                raise PluginError(explain(plugin, fault)) from error

    def _refuse_late_device(self, libraries: Libraries, kinds: set[str], runtime: Runtime) -> None:
        if "device" in kinds and self._scanned.isdisjoint(libraries) and runtime.has_started:
            raise PluginError(TOO_LATE)

    def _builds(self, plugin: Plugin) -> tuple[Libraries, ...]:
        """The sets of libraries that may suit this TensorFlow, in the order to try them."""
        fitting = [b.libraries for b in fitting_builds(plugin.builds, self._tensorflow.version)]
        return tuple(tuple(map(str, (*plugin.libraries, *own))) for own in fitting or [()])

    def _imported(self, runtime: Runtime) -> TensorFlow:
        return replace(self._tensorflow, version=self._tensorflow.version or runtime.version)


def _loaded(plugin: Plugin, libraries: Libraries, found: Pass) -> Outcome:
    plugin = replace(plugin, libraries=tuple(map(Path, libraries)))
    return Outcome(plugin, "loaded", kinds=found.kinds, registered=found.registered)


def _open_all(libraries: Libraries, runtime: Runtime) -> LoadFault | None:
    for library in libraries:
        try:
            runtime.open(library)
        except LinkerError as error:
            return LoadFault("link", library, str(error))
    return None


def _repeated(in_child: LoadFault, libraries: Libraries, runtime: Runtime) -> LoadFault | None:
    """The child's link error, if it happens here too. The libraries before it stay unopened."""
    if in_child.library == libraries[0]:
        return None
    here = _open_all((in_child.library,), runtime)
    is_same = here and parse_link_error(here.message) == parse_link_error(in_child.message)
    return here if is_same else None


def _kinds_in_place(
    plugin: Plugin, libraries: Libraries, registered: Registered, runtime: Runtime
) -> frozenset[str]:
    """The kinds that the program has wired itself. Raises if another library took the names."""
    present = Registered(
        devices=tuple(runtime.device_types()) if registered.devices else (),
        schemes=tuple(runtime.schemes()) if registered.schemes else (),
        ops=tuple(filter(runtime.has_op, registered.ops)),
    )
    shared = registered.shared_with(present)
    if shared and not any(map(is_open, libraries)):
        raise PluginError(
            f"a library that this program loaded by itself has already registered {shared}. "
            f"Do not load that one, or set TF_PLUGINS_DISABLE={plugin.name}."
        )
    done = PLUGGABLE_KINDS if set(registered.devices) & set(present.devices) else frozenset()
    return done | {"filesystem"} if set(registered.schemes) & set(present.schemes) else done
