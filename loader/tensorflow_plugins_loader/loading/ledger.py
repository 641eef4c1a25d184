"""What this process has loaded, what it has yet to, and the steps from one to the other."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ..planning.plan import after_fault, range_fault
from ..planning.variables import log
from ..plugin import Outcome, Plugin
from ..runtime.exports import Wiring
from ..runtime.internals import Runtime
from ..support.errors import PluginError
from .batch import Batch
from .initializers import run_initializer, unfinished_import, when_imported


class Ledger:
    """A plugin takes two steps: its libraries are opened, and then its initializer runs."""

    def __init__(self, on_import_end: Callable[[], None]) -> None:
        """`on_import_end` is called when an import that held up an initializer is over."""
        self.outcomes: dict[Plugin, Outcome] = {}
        self._on_import_end = on_import_end
        self._failure_level = logging.WARNING
        self._called: set[int | None] = set()
        self._unopened: dict[Plugin, Batch] = {}
        self._uninitialized: list[Plugin] = []

    def add(self, batch: Batch, *, warn: bool) -> None:
        self._failure_level = logging.WARNING if warn else logging.INFO
        for outcome in batch.plan.settled:
            self._record(outcome)
        self._unopened |= dict.fromkeys(batch.plan.load, batch)

    def advance(self, runtime: Runtime) -> None:
        """Take every step that can be taken now."""
        while step := self._next_step(runtime):
            step()

    def pending(self) -> set[str]:
        return {plugin.name for plugin in (*self._unopened, *self._uninitialized)}

    def _next_step(self, runtime: Runtime) -> Callable[[], None] | None:
        # Libraries go first, since a device must be there before some initializer makes a tensor.
        pending = self.pending()
        for plugin in self._unopened:
            if pending.isdisjoint(plugin.after):
                return partial(self._open, plugin, runtime)
        awaited = {name for plugin in self._unopened if plugin.libraries for name in plugin.after}
        for plugin in sorted(self._uninitialized, key=lambda plugin: plugin.name not in awaited):
            spec = unfinished_import(str(plugin.initializer))
            if spec is None:
                return partial(self._initialize, plugin)
            when_imported(spec, self._on_import_end)
        return None

    def _open(self, plugin: Plugin, runtime: Runtime) -> None:
        batch = self._unopened.pop(plugin)
        with _step(plugin) as elapsed:
            try:
                outcome = self._opened(plugin, batch, runtime)
            except Exception as error:
                reason = str(error) if isinstance(error, PluginError) else f"{error!r}."
                outcome = Outcome(plugin, "failed", reason)
            self._record(replace(outcome, seconds=elapsed()))
        if outcome.status == "loaded" and plugin.initializer:
            self._uninitialized.append(plugin)

    def _opened(self, plugin: Plugin, batch: Batch, runtime: Runtime) -> Outcome:
        version = None if batch.version_is_checked else runtime.version
        failed = self._named("failed") - self._named("loaded")
        if reason := after_fault(plugin, failed) or range_fault(plugin, version):
            return Outcome(plugin, "failed", reason)
        if not (batch.libraries and plugin.libraries):
            return Outcome(plugin, "loaded")
        wiring = Wiring(runtime.plug, runtime.register_filesystem, self._called)
        found = batch.libraries.load(plugin, runtime, wiring)
        return Outcome(plugin, "loaded", kinds=found.kinds, registered=found.registered)

    def _initialize(self, plugin: Plugin) -> None:
        outcome = self.outcomes[plugin]
        with _step(plugin) as elapsed:
            try:
                run_initializer(str(plugin.initializer))
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                from .causes import explain_exception

                log.debug("The initializer of %s raised", plugin, exc_info=True)
                outcome = replace(outcome, status="failed", reason=explain_exception(plugin, error))
            self._uninitialized.remove(plugin)
            kinds = (*outcome.kinds, "python")
            self._record(replace(outcome, kinds=kinds, seconds=outcome.seconds + elapsed()))

    def _named(self, status: str) -> set[str]:
        return {outcome.name for outcome in self.outcomes.values() if outcome.status == status}

    def _record(self, outcome: Outcome) -> None:
        self.outcomes[outcome.plugin] = outcome
        if outcome.status != "loaded":
            level = self._failure_level if outcome.status == "failed" else logging.INFO
            log.log(level, "%s", outcome)


@contextmanager
def _step(plugin: Plugin) -> Iterator[Callable[[], float]]:
    """Time a step, and tell the log whose it is, in case it takes the process with it."""
    log.debug("Loading %s", plugin, extra={"plugin": plugin.name})
    start = time.perf_counter()
    yield lambda: time.perf_counter() - start
    log.debug("Done with %s", plugin, extra={"plugin": None})
