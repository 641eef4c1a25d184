"""When plugins are loaded: in TensorFlow's import, in `load`, and as a package's import ends."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from ..planning.variables import Settings, log
from ..plugin import Outcome
from ..runtime.internals import Runtime, StockScan, UnknownTensorFlowError
from ..support.errors import PluginError
from .batch import Batch, prepare
from .ledger import Ledger


class Session:
    """There is one, since a library can be loaded into a process once."""

    def __init__(self) -> None:
        self.runtime: Runtime | None = None
        self.ledger = Ledger(self._resume)
        self._settings = Settings()
        self._lock = threading.RLock()
        self._busy = False
        self._gave_up = False

    def report(self) -> tuple[Outcome, ...]:
        return tuple(self.ledger.outcomes.copy().values())

    def import_tensorflow(self, module: ModuleType, execute: Callable[[], None]) -> None:
        """Run TensorFlow's `__init__` without its plugin scan, and then load the plugins."""
        scan = StockScan(module)
        with self._batch(module) as batch:
            with scan.held_back():
                _with_room_for_frames(execute)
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
        """One thread at a time. False for a plugin that calls back in while it is being loaded."""
        with self._lock:
            was_busy, self._busy = self._busy, True
            try:
                yield not was_busy and not self._gave_up
            finally:
                self._busy = was_busy

    @contextmanager
    def _batch(self, tensorflow: ModuleType) -> Iterator[Batch | None]:
        """What there is to load. Its trial does not outlive the block."""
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
        self._settings = Settings.read(os.environ)
        try:
            return prepare(Path(file).parent, self._settings, self.report())
        except Exception as error:
            self._give_up(f"could not look for plugins ({error!r})")
            return None

    def _load(self, batch: Batch, tensorflow: ModuleType) -> None:
        try:
            self.runtime = Runtime(tensorflow)
            if batch.libraries:
                batch.libraries.trial.verdicts()
        except UnknownTensorFlowError as error:
            version = getattr(tensorflow, "__version__", "here")
            self._give_up(f"does not know TensorFlow {version}, which lacks {error}", batch)
        except Exception as error:
            self._give_up(f"could not try the plugins ({error!r})", batch)
        else:
            self.ledger.add(batch, warn=not self._settings.strict)
            self._advance()

    def _advance(self) -> None:
        assert self.runtime
        self.ledger.advance(self.runtime)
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
        for plugin in batch.plan.load if batch else ():
            self.ledger.outcomes[plugin] = Outcome(plugin, "skipped", reason)


def _with_room_for_frames(call: Callable[[], None]) -> None:
    """CPython keeps frames in 16 KiB blocks, and maps and unmaps one whenever a call crosses the
    edge. Our frames would shift those edges into hot spots of TensorFlow's deep imports, at twice
    the cost of all our own work. One frame of just over 256 KiB gets a block with as much to spare.
    """
    call()


_with_room_for_frames.__code__ = _with_room_for_frames.__code__.replace(co_stacksize=1 << 15)

SESSION = Session()
