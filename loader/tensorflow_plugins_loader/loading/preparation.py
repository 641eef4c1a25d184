"""The plugins that one import, or one call of `load`, sets out to load."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..discovery import declared, identities, without_stray_copies
from ..planning.load_plan import LoadPlan, make_plan
from ..planning.settings import LoaderSettings
from ..plugin import Outcome, Plugin
from ..runtime.dynamic_linker import is_open
from ..runtime.flavours import TensorFlow
from ..runtime.names import DEVICE_VARIABLE, PLUGIN_FOLDER
from .libraries import NativeLoader


@dataclass(frozen=True)
class Batch:
    plan: LoadPlan
    """It covers only the plugins that have no outcome yet."""
    libraries: NativeLoader | None
    scanned: tuple[str, ...]
    """The plugins that TensorFlow's own scan has loaded."""


def prepare(
    tensorflow: TensorFlow, settings: LoaderSettings, earlier: Collection[Outcome]
) -> Batch | None:
    """Find the plugins, plan, and start the trial. None if that needs a version not yet known."""
    known = {_key(outcome.plugin): outcome for outcome in earlier}
    # One whose initializer failed has its libraries in the process all the same.
    loaded = {key for key, outcome in known.items() if outcome.status == "loaded" or outcome.kinds}
    failed = {
        key: known[key].reason for key in known.keys() - loaded if known[key].status == "failed"
    }

    found = declared()
    scanned = _scanned_by_tensorflow(found, earlier)
    plugins = [
        replace(plugin, problem=failed.get(_key(plugin), plugin.problem))
        for plugin in without_stray_copies(_using(scanned, found))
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


def _using(scanned: Collection[Path], plugins: Sequence[Plugin]) -> Sequence[Plugin]:
    """Replace each copy of a library that is in the process with that library."""
    if not scanned:
        return plugins
    identity = identities(plugins)
    in_process = {identity[library]: library for library in sorted(scanned)}
    return [
        replace(p, libraries=tuple(in_process.get(identity[path], path) for path in p.libraries))
        for p in plugins
    ]
