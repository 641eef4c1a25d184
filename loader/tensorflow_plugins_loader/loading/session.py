"""When plugins are loaded: in TensorFlow's import, in `load`, and as a package's import ends."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from ..planning.variables import LoaderSettings, log
from ..plugin import Outcome
from ..runtime.internals import Runtime, StockScan, UnknownTensorFlowError
from ..support.errors import PluginError
from .initializers import when_imported
from .load_queue import LoadQueue
from .preparation import Batch, prepare


class Session:
    """The loader's state. There is one per process, since a library can be loaded only once."""

    def __init__(self) -> None:
        self._runtime: Runtime | None = None
        self._queue = LoadQueue()
        self._settings = LoaderSettings()
        self._lock = threading.RLock()
        self._busy = False
        self._gave_up = False

    def report(self) -> tuple[Outcome, ...]:
        return self._queue.outcomes()

    def pending(self) -> set[str]:
        return self._queue.pending()

    def op_wrappers(self, module_name: str, ops: Iterable[str]) -> ModuleType:
        assert self._runtime
        return self._runtime.op_wrappers(module_name, ops)

    def import_tensorflow(self, module: ModuleType, execute: Callable[[], None]) -> None:
        """Run TensorFlow's `__init__` without its plugin scan, and then load the plugins."""
        scan = StockScan(module)
        with self._batch(module) as batch:
            with scan.held_back():
                execute()
            if batch:
                self._load(batch, module)
            if self._gave_up:
                scan.release()

    def load_new(self, tensorflow: ModuleType) -> None:
        """Load the plugins that have no outcome yet, into a TensorFlow that is imported."""
        with self._batch(tensorflow) as batch:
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
                yield not was_busy and not self._gave_up
            finally:
                self._busy = was_busy

    @contextmanager
    def _batch(self, tensorflow: ModuleType) -> Iterator[Batch | None]:
        """Find the plugins to load. Their trial is ended when the block ends."""
        with self._turn() as is_ours:
            batch = None
            try:
                batch = self._prepare(tensorflow) if is_ours else None
                yield batch
            finally:
                if batch and batch.libraries:
                    batch.libraries.trial.cancel()

    def _prepare(self, tensorflow: ModuleType) -> Batch | None:
        file = getattr(tensorflow, "__file__", None)
        if not file:
            return None  # A folder that merely has the name.
        self._settings = LoaderSettings.read(os.environ)
        try:
            return prepare(Path(file).parent, self._settings, self.report())
        except Exception as error:
            self._give_up(f"could not look for plugins ({error!r})")
            return None

    def _load(self, batch: Batch, tensorflow: ModuleType) -> None:
        try:
            self._runtime = Runtime(tensorflow)
            if batch.libraries:
                batch.libraries.trial.verdicts()
        except UnknownTensorFlowError as error:
            version = getattr(tensorflow, "__version__", "here")
            self._give_up(f"does not know TensorFlow {version}, which lacks {error}", batch)
        except Exception as error:
            self._give_up(f"could not try the plugins ({error!r})", batch)
        else:
            self._queue.add(batch, warn=not self._settings.strict)
            self._advance()

    def _advance(self) -> None:
        assert self._runtime
        for spec in self._queue.advance(self._runtime):
            when_imported(spec, self._resume)
        failures = [str(outcome) for outcome in self.report() if outcome.status == "failed"]
        if failures and self._settings.strict:
            raise PluginError("\n".join(failures))

    def _give_up(self, cause: str, batch: Batch | None = None) -> None:
        self._gave_up = True
        reason = (
            f"tensorflow-plugins {cause}, so plugins are left to TensorFlow. "
            "Upgrade tensorflow-plugins."
        )
        log.warning("%s", reason)
        self._queue.skip(batch.plan.load if batch else (), reason)


SESSION = Session()
