"""The functions that `tensorflow_plugins` exports: `load`, `report`, `require` and `ops`.

They are thin, over the process's one `Session`.
"""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType

from . import install
from .loading.session import SESSION
from .manifest import missing_manifest
from .plugin import Outcome, package_without_manifest
from .runtime.flavours import NO_TENSORFLOW, tensorflow_folder
from .runtime.internals import Runtime
from .support.errors import Error, PluginError
from .support.files import suggestion
from .support.names import normalize


def load() -> tuple[Outcome, ...]:
    """Import TensorFlow with the loader in place, and return `report()`.

    It is safe to repeat: a later call loads only the plugins that are new.
    """
    if sys.modules.get("tensorflow"):
        SESSION.load_new(import_module("tensorflow"))
    elif tensorflow_folder():
        install(forced=True)
        import_module("tensorflow")
    else:
        raise Error(NO_TENSORFLOW)
    return report()


def report() -> tuple[Outcome, ...]:
    """What became of each plugin. Empty until TensorFlow is imported."""
    return SESSION.report()


def require(name: str) -> Outcome:
    """Return a plugin's outcome if it loaded, and raise `PluginError` with the reason if not."""
    wanted = normalize(name)
    outcomes = _named(wanted, report()) or _named(wanted, load())
    if not outcomes and wanted in SESSION.pending():
        raise PluginError(
            f'{wanted} is still waiting for a plugin in its "after" list. '
            "Ask for it inside a function, or import tensorflow before any plugin's package."
        )
    if not outcomes:
        known = {outcome.name for outcome in report()}
        raise PluginError(f'No plugin named "{name}" is installed. {suggestion(wanted, known)}')
    # Several plugins may have the name. One that loaded counts, and else one that failed.
    outcome = min(outcomes, key=lambda one: ("loaded", "failed", "skipped").index(one.status))
    if outcome.status != "loaded":
        raise PluginError(str(outcome))
    return outcome


def ops(name: str) -> ModuleType:
    """A module with a Python function for each op of a plugin, as `tf.load_op_library` gives."""
    module_name = f"tensorflow_plugins_ops_{normalize(name).replace('-', '_')}"
    outcome = require(name)
    if not outcome.registered.ops:
        package = package_without_manifest(outcome.plugin)
        if package:
            raise PluginError(f"{outcome.plugin} has no ops: {missing_manifest(package)}")
        raise PluginError(f"{outcome.plugin} registers no ops.")
    if module_name in sys.modules:
        return sys.modules[module_name]
    return Runtime(import_module("tensorflow")).op_wrappers(module_name, outcome.registered.ops)


def _named(name: str, outcomes: tuple[Outcome, ...]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.name == name]
