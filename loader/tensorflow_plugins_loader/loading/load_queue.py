"""The plugins that are waiting to load, and the outcomes of those that are done."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.machinery import ModuleSpec

from ..planning.load_plan import after_fault
from ..planning.settings import log
from ..plugin import Outcome, Plugin
from ..runtime.internals import Runtime
from ..runtime.wiring import Wiring
from ..support.errors import PluginError
from ..support.text import printable
from .initializers import run_initializer, unfinished_import
from .messages import explain_exception
from .preparation import Batch


class LoadQueue:
    """A plugin takes two steps: its libraries are opened, and then its initializer runs."""

    def __init__(self) -> None:
        self._outcomes: dict[Plugin, Outcome] = {}
        self._failure_level = logging.WARNING
        self._wiring: Wiring | None = None
        self._unopened: dict[Plugin, tuple[Batch, Runtime]] = {}
        self._uninitialized: list[Plugin] = []

    def add(self, batch: Batch, runtime: Runtime, *, warn: bool) -> None:
        self._failure_level = logging.WARNING if warn else logging.INFO
        for outcome in batch.plan.settled:
            self._record(outcome)
        self._unopened |= dict.fromkeys(batch.plan.load, (batch, runtime))

    def advance(self) -> list[ModuleSpec]:
        """Take every step that can be taken now. Returns the imports that hold up the others."""
        while step := self._next_step():
            step()
        return list(filter(None, map(_held_up_by, self._uninitialized)))

    def outcomes(self) -> tuple[Outcome, ...]:
        return tuple(self._outcomes.copy().values())

    def pending(self) -> set[str]:
        return {plugin.name for plugin in (*self._unopened, *self._uninitialized)}

    def _next_step(self) -> Callable[[], None] | None:
        # Libraries go first, since a device must be there before some initializer makes a tensor.
        pending = self.pending()
        for plugin in self._unopened:
            if pending.isdisjoint(plugin.after):
                return partial(self._open, plugin)
        awaited = {name for one in self._unopened if one.all_libraries for name in one.after}
        for plugin in sorted(self._uninitialized, key=lambda plugin: plugin.name not in awaited):
            if _held_up_by(plugin) is None:
                return partial(self._initialize, plugin)
        return None

    def _open(self, plugin: Plugin) -> None:
        batch, runtime = self._unopened.pop(plugin)
        with _step(plugin) as elapsed:
            try:
                outcome = self._opened(plugin, batch, runtime)
            except Exception as error:
                reason = str(error) if isinstance(error, PluginError) else f"{error!r}."
                outcome = Outcome(plugin, "failed", reason)
            self._record(replace(outcome, seconds=elapsed()))
        if outcome.status == "loaded" and plugin.initializer:
            self._uninitialized.append(outcome.plugin)

    def _opened(self, plugin: Plugin, batch: Batch, runtime: Runtime) -> Outcome:
        if reason := after_fault(plugin, self._named("failed") - self._named("loaded")):
            return Outcome(plugin, "failed", reason)
        if not (batch.libraries and plugin.all_libraries):
            return Outcome(plugin, "loaded")
        self._wiring = self._wiring or Wiring(runtime.plug, runtime.register_filesystem)
        return batch.libraries.load(plugin, runtime, self._wiring)

    def _initialize(self, plugin: Plugin) -> None:
        outcome = self._outcomes[plugin]
        with _step(plugin) as elapsed:
            try:
                run_initializer(str(plugin.initializer))
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                log.debug("The initializer of %s raised", plugin, exc_info=True)
                outcome = replace(outcome, status="failed", reason=explain_exception(plugin, error))
            self._uninitialized.remove(plugin)
            kinds = (*outcome.kinds, "python")
            self._record(replace(outcome, kinds=kinds, seconds=outcome.seconds + elapsed()))

    def _named(self, status: str) -> set[str]:
        return {outcome.name for outcome in self.outcomes() if outcome.status == status}

    def _record(self, outcome: Outcome) -> None:
        self._outcomes[outcome.plugin] = outcome
        if outcome.status != "loaded":
            level = self._failure_level if outcome.status == "failed" else logging.INFO
            log.log(level, "%s", printable(str(outcome)))


def _held_up_by(plugin: Plugin) -> ModuleSpec | None:
    return unfinished_import(str(plugin.initializer))


@contextmanager
def _step(plugin: Plugin) -> Iterator[Callable[[], float]]:
    """Time a step, and log its plugin first, in case the step kills the process."""
    log.debug("Loading %s", plugin, extra={"plugin": plugin.name})
    start = time.perf_counter()
    yield lambda: time.perf_counter() - start
    log.debug("Done with %s", plugin, extra={"plugin": None})
