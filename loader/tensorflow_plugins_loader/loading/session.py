"""When plugins are loaded: in TensorFlow's import, in `load`, and as a package's import ends."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType

from ..planning.settings import LoaderSettings, log
from ..plugin import Outcome
from ..runtime.flavours import TensorFlow, tensorflow_in
from ..runtime.internals import Runtime
from ..runtime.stock_scan import StockScan
from ..support.errors import PluginError
from .initializers import when_imported
from .load_queue import LoadQueue
from .messages import explain_no_trial, explain_stock_scan
from .op_library_note import op_library_note
from .preparation import Batch, prepare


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
        with self._turn() as is_ours:
            with self._batch(module, is_ours) as batch:
                with scan.held_back():
                    yield
                is_prepared = batch and scan.is_held
                if batch and is_prepared:
                    self._load(batch, module)
            # Only now is it known which version this is, or what its own scan has loaded.
            with self._batch(module, is_ours and not is_prepared) as batch:
                if batch:
                    if batch.scanned and not scan.is_held:
                        self._warn_once(explain_stock_scan(batch.scanned, Runtime(module).version))
                    self._load(batch, module)
            if self._gave_up:
                scan.release()

    def load_new(self, tensorflow: ModuleType) -> None:
        """Load the plugins that have no outcome yet, into a TensorFlow that is imported."""
        with self._turn() as is_ours, self._batch(tensorflow, is_ours) as batch:
            if batch:
                self._load(batch, tensorflow)

    def _resume(self) -> None:
        interrupted = isinstance(sys.exc_info()[1], KeyboardInterrupt)
        with self._turn() as is_ours:
            if is_ours and not interrupted and "tensorflow" in sys.modules:
                self._advance()

    @contextmanager
    def _turn(self) -> Iterator[bool]:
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
            # A folder that merely has the name has no file.
            if is_wanted and not self._gave_up and getattr(tensorflow, "__file__", None):
                batch = self._prepare(tensorflow)
            yield batch
        finally:
            if batch and batch.libraries:
                batch.libraries.close()

    def _prepare(self, tensorflow: ModuleType) -> Batch | None:
        self._settings = LoaderSettings.read(os.environ)
        try:
            return prepare(_identify(tensorflow), self._settings, self.report())
        except Exception as error:
            cause = f"tensorflow-plugins could not look for plugins ({error!r})"
            if self._settings.strict:
                raise PluginError(f"{cause}.") from error
            self._gave_up = True
            log.warning("%s, so they are left to TensorFlow's own scan.", cause)
            return None

    def _load(self, batch: Batch, tensorflow: ModuleType) -> None:
        untried = batch.libraries.wait() if batch.libraries else {}
        if names := [plugin.name for plugin in batch.plan.load if plugin.name in untried]:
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


def _identify(tensorflow: ModuleType) -> TensorFlow:
    """With no dist-info folder, the flavour is empty, as is the version until the import ends."""
    folder = Path(os.path.abspath(str(tensorflow.__file__))).parent
    return tensorflow_in(folder) or TensorFlow("", vars(tensorflow).get("__version__", ""), folder)


def _note(tensorflow: ModuleType, library: str, message: str) -> str | None:
    return op_library_note(library, message, _identify(tensorflow))


SESSION = Session()
