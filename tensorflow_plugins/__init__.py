"""Load TensorFlow plugins safely.

Importing this package imports neither TensorFlow nor the release tools.

PYTEST_DONT_REWRITE: pytest would warn where a program has imported this before it started.
"""

from tensorflow_plugins_loader.support.lazy import export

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
export(
    globals(),
    {
        "tensorflow_plugins_loader.api": "load ops report require",
        "tensorflow_plugins_loader.discovery": "discover",
        "tensorflow_plugins_loader.support.errors": "Error InputError PluginError",
        "tensorflow_plugins_loader.plugin": "Outcome Plugin PluginBuild Registered",
    },
)
