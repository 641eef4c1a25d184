"""The plugins that are waiting to load, and the outcomes of those that are done.

A plugin takes two steps: its libraries are opened, and then its initializer runs. Loading cannot
always finish inside `import tensorflow`: if a plugin's own package is what imports TensorFlow, its
initializer is not defined yet. It then waits in the queue until that import ends.
"""

from __future__ import annotations

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from operator import attrgetter

from ..planning import LoadPlan, after_fault
from ..planning.settings import log
from ..plugin import Outcome, Plugin, package_without_manifest
from ..runtime.dynamic_linker import Wiring, is_open
from ..runtime.internals import Runtime
from ..support.errors import PluginError
from ..support.text import printable
from .libraries import NativeLoader
from .messages import explain_exception

_IMPORT_TENSORFLOW_THEMSELVES = ("keras", "tf_keras")


@dataclass(frozen=True)
class Batch:
    """The plugins that one import, or one call of `load`, sets out to load."""

    plan: LoadPlan
    """It covers only the plugins that have no outcome yet."""
    libraries: NativeLoader | None
    scanned: tuple[str, ...]
    """The plugins that TensorFlow's own scan has loaded."""


class LoadQueue:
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
        # Of the initializers, first those that some library waits for.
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
        reason = after_fault(plugin, self._named("failed") - self._named("loaded"))
        if reason:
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
                with suppress(Exception):  # A module may answer an attribute lookup with anything.
                    _warn_of_missing_manifest(plugin)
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


def _warn_of_missing_manifest(plugin: Plugin) -> None:
    """Warn if a plugin's package has libraries, and neither a manifest nor its code loads one."""
    package = package_without_manifest(plugin)
    if not package or hasattr(sys.modules[package], "initialize"):
        return
    from ..manifest import missing_manifest, needs_manifest

    libraries = [
        os.path.join(folder, name)
        for top in getattr(sys.modules[package], "__path__", ())
        for folder, _, names in os.walk(top)
        for name in names
        if needs_manifest([name])
    ]
    if libraries and not any(map(is_open, libraries)):
        log.warning("%s", printable(f"{plugin}: {missing_manifest(package)}"))


def _held_up_by(plugin: Plugin) -> ModuleSpec | None:
    return unfinished_import(str(plugin.initializer))


@contextmanager
def _step(plugin: Plugin) -> Iterator[Callable[[], float]]:
    """Time a step, and log its plugin first, in case the step kills the process."""
    log.debug("Loading %s", plugin, extra={"plugin": plugin.name})
    start = time.perf_counter()
    yield lambda: time.perf_counter() - start
    log.debug("Done with %s", plugin, extra={"plugin": None})


def run_initializer(reference: str) -> None:
    """Call `module:function`, or import `module` and call its `initialize`, if it has one."""
    module_name, _, function = reference.partition(":")
    module = import_module(module_name)
    if function or hasattr(module, "initialize"):
        attrgetter(function or "initialize")(module)()


def unfinished_import(reference: str) -> ModuleSpec | None:
    """A module that the initializer may need and whose import has not finished.

    `import acme` runs `import tensorflow` at its top, long before it defines its initializer.
    """
    packages = (reference.partition(":")[0].partition(".")[0], *_IMPORT_TENSORFLOW_THEMSELVES)
    for name, module in sys.modules.copy().items():
        if name.startswith(packages) and name.partition(".")[0] in packages:
            # Plain attribute access would set off a lazily loaded module.
            spec = object.__getattribute__(module, "__dict__").get("__spec__") if module else None
            if isinstance(spec, ModuleSpec) and getattr(spec, "_initializing", False):
                return spec
    return None


def when_imported(spec: ModuleSpec, callback: Callable[[], None]) -> None:
    """Call back once, as the import of a running module ends, well or not.

    Python has no hook for that, but its last act is to clear the spec's `_initializing`.
    """
    original = type(spec)
    if original.__module__ == __name__:
        return

    def __setattr__(self: ModuleSpec, name: str, value: object) -> None:  # noqa: N807
        original.__setattr__(self, name, value)
        if name == "_initializing" and not value:
            self.__class__ = original
            callback()

    members = {"__setattr__": __setattr__, "__module__": __name__}
    spec.__class__ = type(original.__name__, (original,), members)
