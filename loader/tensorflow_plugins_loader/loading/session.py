"""The loader's state in this process, and the order of the four steps.

`Session.importing` wraps TensorFlow's `__init__`. Before that runs, `_prepare_batch` discovers the
plugins, plans, and starts the trial, which then runs beside the import. Afterwards the plugins
are loaded. `load_new` does the same for a TensorFlow that is imported already. If the loader itself
fails, TensorFlow's own scan is run after all, so that nothing is lost by installing us.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType

from ..discovery import declared, identities, without_stray_copies
from ..planning import LoadPlan, make_plan
from ..planning.settings import LoaderSettings, log
from ..plugin import Outcome, Plugin
from ..runtime.dynamic_linker import is_open
from ..runtime.flavours import TensorFlow, tensorflow_in
from ..runtime.internals import Runtime, StockScan
from ..runtime.names import DEVICE_VARIABLE, PLUGIN_FOLDER
from ..support.errors import PluginError
from .libraries import NativeLoader
from .load_queue import Batch, LoadQueue, when_imported
from .messages import explain_no_trial, explain_stock_scan, op_library_note


class Session:
    """The loader's state. There is one per process, since a library can be loaded only once."""

    def __init__(self) -> None:
        self._queue = LoadQueue()
        self._settings = LoaderSettings()
        self._lock = threading.RLock()
        self._busy = False
        self._gave_up = False
        self._has_warned = False

    def report(self) -> tuple[Outcome, ...]:
        return self._queue.outcomes()

    def pending(self) -> set[str]:
        return self._queue.pending()

    @contextmanager
    def importing(self, module: ModuleType) -> Iterator[None]:
        """Around TensorFlow's `__init__`: hold back its plugin scan, and then load the plugins."""
        scan = StockScan(module, partial(_note, module))
        with self._locked() as is_outermost:
            with self._batch(module, is_outermost) as batch:
                with scan.held_back():
                    yield
                is_prepared = batch and scan.is_held
                if batch and is_prepared:
                    self._load(batch, module)
            # Only now is it known which version this is, or what its own scan has loaded.
            with self._batch(module, is_outermost and not is_prepared) as batch:
                if batch:
                    if batch.scanned and not scan.is_held:
                        self._warn_once(explain_stock_scan(batch.scanned, Runtime(module).version))
                    self._load(batch, module)
            if self._gave_up:
                scan.release()

    def load_new(self, tensorflow: ModuleType) -> None:
        """Load the plugins that have no outcome yet, into a TensorFlow that is imported."""
        with self._locked() as is_outermost, self._batch(tensorflow, is_outermost) as batch:
            if batch:
                self._load(batch, tensorflow)

    def _resume(self) -> None:
        """Go on loading, now that an import which held up an initializer has ended."""
        interrupted = isinstance(sys.exc_info()[1], KeyboardInterrupt)
        with self._locked() as is_outermost:
            if is_outermost and not interrupted and "tensorflow" in sys.modules:
                self._advance()

    @contextmanager
    def _locked(self) -> Iterator[bool]:
        """Hold the lock. Yields False if a plugin calls the loader while it is being loaded."""
        with self._lock:
            was_busy, self._busy = self._busy, True
            try:
                yield not was_busy
            finally:
                self._busy = was_busy

    @contextmanager
    def _batch(self, tensorflow: ModuleType, is_wanted: bool) -> Iterator[Batch | None]:
        """Find the plugins to load. Their trial is ended when the block ends."""
        batch = None
        try:
            # A stray folder named tensorflow imports as a namespace package, which has no file.
            if is_wanted and not self._gave_up and getattr(tensorflow, "__file__", None):
                batch = self._prepare(tensorflow)
            yield batch
        finally:
            if batch and batch.libraries:
                batch.libraries.close()

    def _prepare(self, tensorflow: ModuleType) -> Batch | None:
        self._settings = LoaderSettings.read(os.environ)
        try:
            return _prepare_batch(_identify(tensorflow), self._settings, self.report())
        except Exception as error:
            cause = f"tensorflow-plugins could not look for plugins ({error!r})"
            if self._settings.strict:
                raise PluginError(f"{cause}.") from error
            self._gave_up = True
            log.warning("%s, so they are left to TensorFlow's own scan.", cause)
            return None

    def _load(self, batch: Batch, tensorflow: ModuleType) -> None:
        untried = batch.libraries.wait() if batch.libraries else {}
        names = [plugin.name for plugin in batch.plan.load if plugin.name in untried]
        if names:
            self._warn_once(explain_no_trial(names, untried[names[0]]))
        self._queue.add(batch, Runtime(tensorflow), warn=not self._settings.strict)
        self._advance()

    def _advance(self) -> None:
        for spec in self._queue.advance():
            when_imported(spec, self._resume)
        failures = [str(outcome) for outcome in self.report() if outcome.status == "failed"]
        if failures and self._settings.strict:
            raise PluginError("\n".join(failures))

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning("%s", message)


def _prepare_batch(
    tensorflow: TensorFlow, settings: LoaderSettings, earlier: Collection[Outcome]
) -> Batch | None:
    """Find the plugins, plan, and start the trial. None if that needs a version not yet known."""
    known = {_key(outcome.plugin): outcome for outcome in earlier}
    # One whose initializer failed has its libraries in the process all the same.
    loaded = {key for key, outcome in known.items() if outcome.status == "loaded" or outcome.kinds}
    failed = {
        key: outcome.reason
        for key, outcome in known.items()
        if outcome.status == "failed" and key not in loaded
    }

    found = declared()
    scanned = _scanned_by_tensorflow(found, earlier)
    plugins = [
        replace(plugin, problem=failed.get(_key(plugin), plugin.problem))
        for plugin in without_stray_copies(_with_loaded_copies(scanned, found))
    ]
    if not tensorflow.version and any(plugin.tensorflow or plugin.builds for plugin in plugins):
        return None
    by_scan = [plugin for plugin in plugins if not scanned.isdisjoint(plugin.libraries)]
    resident = [*by_scan, *(plugin for plugin in plugins if _key(plugin) in loaded)]
    whole = make_plan(plugins, settings, tensorflow, identities(plugins), resident)

    plan = LoadPlan(
        load=tuple(plugin for plugin in whole.load if _key(plugin) not in loaded),
        settled=tuple(outcome for outcome in whole.settled if _key(outcome.plugin) not in known),
    )
    libraries = None
    if any(plugin.all_libraries for plugin in plan.load):
        libraries = NativeLoader(whole.load, scanned, tensorflow, settings)
    return Batch(plan, libraries, tuple(plugin.name for plugin in by_scan))


def _key(plugin: Plugin) -> tuple[object, ...]:
    return plugin.name, plugin.distribution, plugin.location


def _scanned_by_tensorflow(plugins: Sequence[Plugin], earlier: Collection[Outcome]) -> set[Path]:
    """The libraries that TensorFlow's own scan has loaded into this process."""
    if "tensorflow.python" not in sys.modules:
        return set()
    ours = {os.path.realpath(path) for outcome in earlier for path in outcome.plugin.libraries}
    return {
        library
        for plugin in plugins
        for library in plugin.libraries
        if library.parent.name == PLUGIN_FOLDER or plugin.source == DEVICE_VARIABLE
        if os.path.realpath(library) not in ours and is_open(str(library))
    }


def _with_loaded_copies(scanned: Collection[Path], plugins: Sequence[Plugin]) -> Sequence[Plugin]:
    """Replace each copy of a library that is in the process with that library."""
    if not scanned:
        return plugins
    identity = identities(plugins)
    in_process = {identity[library]: library for library in sorted(scanned)}
    replaced = []
    for plugin in plugins:
        libraries = tuple(in_process.get(identity[path], path) for path in plugin.libraries)
        replaced.append(replace(plugin, libraries=libraries))
    return replaced


def _identify(tensorflow: ModuleType) -> TensorFlow:
    """With no dist-info folder, the flavour is empty, as is the version until the import ends."""
    folder = Path(os.path.abspath(str(tensorflow.__file__))).parent
    return tensorflow_in(folder) or TensorFlow("", vars(tensorflow).get("__version__", ""), folder)


def _note(tensorflow: ModuleType, library: str, message: str) -> str | None:
    return op_library_note(library, message, _identify(tensorflow))


SESSION = Session()
