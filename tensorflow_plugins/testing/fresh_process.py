"""Calling a function in a fresh process that has loaded just one plugin.

A plugin can kill its process and can never be unloaded, so no test loads one in pytest's own.
`call_fresh` pickles the request into a scratch folder and starts a Python with this `sys.path`.
There, `_main` loads the plugin, calls the function, and pickles the result beside the request.
"""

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
from tempfile import TemporaryDirectory
from typing import Any

from tensorflow_plugins import Error, PluginError, discover, load, require
from tensorflow_plugins_loader.plugin import prerequisites
from tensorflow_plugins_loader.runtime.libraries import is_scanned, plugin_name_of
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.processes import describe_ending, run

MAX_OUTPUT_BYTES = 1 << 20

_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import _main; _main()"
_FLAGS = {"isolated": "-I", "ignore_environment": "-E", "no_user_site": "-s"}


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


def call_fresh(request: PluginCall) -> tuple[CallResult, str]:
    """Make the call in a new interpreter. Returns its result, and the end of what it printed."""
    flags = [flag for name, flag in _FLAGS.items() if getattr(sys.flags, name)]
    path = [entry for entry in sys.path if isinstance(entry, str)]
    with TemporaryDirectory(prefix="tfplug-") as scratch:
        Path(scratch, "request").write_bytes(pickle.dumps(request))
        command = [sys.executable, *flags, "-uX", "faulthandler", "-c", _PROGRAM, scratch, *path]
        # A file rather than a pipe, so that only the end of a long output is held in memory.
        with Path(scratch, "output").open("w+b") as file:
            status = run(command, timeout=request.timeout, output=file.fileno()).status
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - MAX_OUTPUT_BYTES))
            output = file.read().decode(errors="replace")
        answer = Path(scratch, "answer")
        if status == 0 and answer.exists():
            return pickle.loads(answer.read_bytes()), output
    ending = describe_ending(status, request.timeout)
    failure = f"The process for {request.plugin} {ending}. Its output is in stderr."
    return CallResult(failure=failure), output


def _main() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    scratch = Path(sys.argv[1])
    del sys.argv[1:]
    request = pickle.loads((scratch / "request").read_bytes())
    (scratch / "answer").write_bytes(pickle.dumps(_serve(request)))


def _serve(request: PluginCall) -> CallResult:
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
    """Whether one of the libraries has the same contents as `library`."""
    if not os.path.isfile(library):
        return False
    files = filter(os.path.isfile, libraries)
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
