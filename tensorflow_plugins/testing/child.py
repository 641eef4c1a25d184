"""What the fresh process does: load one plugin, and make one call."""

from __future__ import annotations

import faulthandler
import filecmp
import os
import pickle
import sys
import traceback
from dataclasses import dataclass
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

from tensorflow_plugins import Error, Plugin, PluginError, discover, load, require
from tensorflow_plugins_loader.planning.order import prerequisites
from tensorflow_plugins_loader.runtime.library_names import is_scanned, plugin_name_of
from tensorflow_plugins_loader.support.names import normalize


@dataclass(frozen=True)
class Request:
    plugin: str
    files: dict[str, str | None]
    """Where the modules of the call's functions are."""
    call: bytes
    """The function and its arguments. Unpickling them imports modules, so it waits for the load."""
    timeout: float


@dataclass(frozen=True)
class Answer:
    result: Any = None
    failure: str | None = None


def serve(request: Request) -> Answer:
    faulthandler.dump_traceback_later(request.timeout * 0.9)  # To show where a hang is.
    try:
        _load_alone(request.plugin)
        for name, file in request.files.items():
            if file:
                _import(name, file)
        function, arguments = pickle.loads(request.call)
        return Answer(function(*arguments))
    except Error as error:
        return Answer(failure=str(error))
    except Exception:
        return Answer(failure=traceback.format_exc())


def plugin_name(plugin: str) -> str:
    """The name that it loads under. A copy of an installed plugin's library is that plugin."""
    if not _is_path(plugin):
        return normalize(plugin)
    owners = (found.name for found in discover() if _holds(found, plugin))
    return next(owners, plugin_name_of(os.path.basename(plugin)))


def _load_alone(plugin: str) -> None:
    """Load it and the plugins that it comes after, and no others."""
    if _is_path(plugin):
        os.environ["TF_PLUGINS_PATH"] = os.path.abspath(plugin)
    name = plugin_name(plugin)
    only = ",".join([name, *prerequisites(discover()).get(name, ())])
    os.environ.update(TF_PLUGINS_ONLY=only, TF_PLUGINS_DISABLE="", TF_PLUGINS_STRICT="0")
    load()
    loaded = require(name).plugin
    if _is_path(plugin) and not _holds(loaded, plugin):
        raise PluginError(
            f"{plugin} was not loaded: the installed {loaded} has its name and other contents. "
            "Reinstall or uninstall that one."
        )


def _is_path(plugin: str) -> bool:
    return os.sep in plugin or is_scanned(plugin)


def _holds(plugin: Plugin, library: str) -> bool:
    files = filter(os.path.isfile, plugin.libraries if os.path.isfile(library) else ())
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
