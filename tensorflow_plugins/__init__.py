"""Load TensorFlow plugins safely.

Importing this package imports neither TensorFlow nor the release tools.

PYTEST_DONT_REWRITE: pytest would warn where a program has imported this before it started.
"""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tensorflow_plugins_loader.api import load, ops, report, require
    from tensorflow_plugins_loader.discovery import discover
    from tensorflow_plugins_loader.plugin import Outcome, Plugin, PluginBuild, Registered
    from tensorflow_plugins_loader.support.errors import Error, InputError, PluginError

__all__ = [
    "Error",
    "InputError",
    "Outcome",
    "Plugin",
    "PluginBuild",
    "PluginError",
    "Registered",
    "discover",
    "load",
    "ops",
    "report",
    "require",
]

# Every `tfplug` command and every pytest run imports this package, so its names load on first use.
_HOMES = {
    "api": ("load", "ops", "report", "require"),
    "discovery": ("discover",),
    "plugin": ("Outcome", "Plugin", "PluginBuild", "Registered"),
    "support.errors": ("Error", "InputError", "PluginError"),
}

if not TYPE_CHECKING:  # A type checker would accept any name.

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                value = getattr(import_module(f"tensorflow_plugins_loader.{module}"), name)
                globals()[name] = value
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
