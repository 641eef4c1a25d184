"""The child process of a fixture: it loads one plugin, and calls one function."""

from __future__ import annotations

import faulthandler
import filecmp
import os
import pickle
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from tensorflow_plugins import Error, PluginError, discover, load, require
from tensorflow_plugins_loader.plugin import prerequisites
from tensorflow_plugins_loader.runtime.libraries import is_scanned, plugin_name_of
from tensorflow_plugins_loader.support.names import normalize


@dataclass(frozen=True)
class PluginCall:
    """A function to call once a plugin is loaded."""

    plugin: str
    files: dict[str, str | None]
    """The source file of each module that the call refers to, by module name."""
    call: bytes
    """The pickled function and arguments. Unpickling imports modules, so it follows the load."""
    timeout: float


@dataclass(frozen=True)
class CallResult:
    """What the function returned, or the message that fails the test."""

    result: Any = None
    failure: str | None = None


def serve(request: PluginCall) -> CallResult:
    faulthandler.dump_traceback_later(request.timeout * 0.9)  # To show where a hang is.
    try:
        _load_alone(request.plugin)
        for name, file in request.files.items():
            if file:
                _import(name, file)
        function, arguments = pickle.loads(request.call)
        return CallResult(function(*arguments))
    except Error as error:
        return CallResult(failure=str(error))
    except Exception:
        return CallResult(failure=traceback.format_exc())


def plugin_name(plugin: str) -> str:
    """The plugin name for a name or path. A copy of an installed library has its plugin's name."""
    if not _is_path(plugin):
        return normalize(plugin)
    owners = (found.name for found in discover() if _holds(found.all_libraries, plugin))
    return next(owners, plugin_name_of(os.path.basename(plugin)))


def _load_alone(plugin: str) -> None:
    """Load the plugin and those in its `after` list, and no others."""
    if _is_path(plugin):
        os.environ["TF_PLUGINS_PATH"] = os.path.abspath(plugin)
    name = plugin_name(plugin)
    only = ",".join([name, *prerequisites(discover()).get(name, ())])
    os.environ.update(TF_PLUGINS_ONLY=only, TF_PLUGINS_DISABLE="", TF_PLUGINS_STRICT="0")
    load()
    loaded = require(name).plugin
    if not _is_path(plugin) or _holds(loaded.libraries, plugin):
        return
    if _holds(loaded.all_libraries, plugin):
        raise PluginError(
            f"{plugin} was not loaded: it is the build of {loaded} for another TensorFlow. "
            f'Name the plugin, "{name}", to test the build for this one.'
        )
    raise PluginError(
        f"{plugin} was not loaded: the installed {loaded} has its name and other contents. "
        "Reinstall or uninstall that one."
    )


def _is_path(plugin: str) -> bool:
    return os.sep in plugin or is_scanned(plugin)


def _holds(libraries: Iterable[Path], library: str) -> bool:
    files = filter(os.path.isfile, libraries if os.path.isfile(library) else ())
    return any(filecmp.cmp(file, library, shallow=False) for file in files)


def _import(name: str, file: str) -> None:
    try:
        import_module(name)
    except ModuleNotFoundError:
        # Under pytest's --import-mode=importlib, a test module is not on sys.path.
        spec = spec_from_file_location(name, file)
        if spec is None or spec.loader is None:
            raise
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
