"""Loading a plugin's libraries into this process.

A plugin that passed its trial is loaded with the build that passed, and the trial's list of what
it registers is kept. One that was not tried, or that did not link in the child, is tried here,
build by build, and what it registers is measured.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ..planning.builds import fitting_builds
from ..planning.settings import LoaderSettings
from ..plugin import Outcome, Plugin, Registered, prerequisites
from ..runtime.dynamic_linker import PLUGGABLE_KINDS, Wiring, is_open
from ..runtime.flavours import TensorFlow
from ..runtime.internals import LinkerError, Runtime
from ..runtime.link_errors import parse_link_error
from ..support.errors import PluginError
from ..trial.runner import Trial, first_unreadable, is_untried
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
        return {
            name: verdict
            for name, verdict in self._trial.verdicts.items()
            if isinstance(verdict, LoadFault) and is_untried(verdict)
        }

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
            fault = _open_all(libraries, runtime)
            if fault:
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
        ops = runtime.op_names()
        schemes = runtime.schemes()
        kernels = runtime.kernel_count()
        faults = []
        for index, libraries in enumerate(self._builds(plugin)):
            unreadable = first_unreadable(libraries)
            if unreadable:
                raise PluginError(explain(plugin, unreadable))
            repeated = _repeated(in_child[index], libraries, runtime) if in_child else None
            link_fault = repeated or _open_all(libraries, runtime)
            if not link_fault:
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
        common = tuple(map(str, plugin.libraries))
        fitting = fitting_builds(plugin.builds, self._tensorflow.version)
        if not fitting:
            return (common,)
        return tuple((*common, *map(str, build.libraries)) for build in fitting)

    def _imported(self, runtime: Runtime) -> TensorFlow:
        """This TensorFlow, with the version that it reports if it has no dist-info folder."""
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
