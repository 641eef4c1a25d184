"""The script that the examined interpreter runs: it really imports packages and loads libraries.

It uses only the standard library of Python 3.9. `processes.py` starts it with a folder that holds
request.json. Each process writes what it prints to NAME.out there, and a journal to NAME.log: a
JSON line as each step starts and ends, so that a crash or a hang can be put down to its step.

The process writes no bytecode into the environment, and Python code in it cannot use the network.
"""

from __future__ import annotations

import ast
import faulthandler
import functools
import importlib
import importlib.machinery
import importlib.util
import json
import os
import re
import sys
import traceback
from collections.abc import Callable
from typing import Any

OFFLINE = "tfplug doctor allows no network access"
STANDARD_LIBRARY = "the standard library"

_NETWORK_EVENTS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_SENDING_EVENTS = {"socket.connect", "socket.sendto"}
_TRY_CUDA_LIBRARIES = "_ZN3tsl8internal9DsoLoader22TryDlopenCUDALibrariesEv"
_MAX_MESSAGE = 8000
# Parsing whole modules would take longer than importing them from bytecode.
_FIRST_DEFINITION = re.compile(r"(?m)^(?:@\w|def \w+\(|class \w+[(:])")

Note = Callable[[Any], None]
"""Records what the step is busy with: a library, a plugin, or None."""


def import_module(name: str, note: Note) -> bool:
    """Returns whether the module is empty: a folder with no `__init__.py` imports as one."""
    variables = dict(os.environ)
    try:
        module = importlib.import_module(name)
    finally:
        # A variable that one package sets for itself must not rescue the next.
        for added in os.environ.keys() - variables.keys():
            del os.environ[added]
    spec = getattr(module, "__spec__", None)
    return spec is not None and spec.origin is None and not getattr(module, "__file__", None)


def run_imports_of(name: str, note: Note) -> None:
    """Run only the import statements that a submodule starts with, since it may be a script."""
    if name in sys.modules or name.rpartition(".")[0] not in sys.modules:
        return
    spec: Any = importlib.util.find_spec(name)
    head = _FIRST_DEFINITION.split(spec.loader.get_source(name), maxsplit=1)[0]
    imports: list[ast.stmt] = []
    for statement in ast.parse(head).body:
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            imports.append(statement)
        elif not _is_inert(statement):  # It may be a test or a patch that the rest relies on.
            break
    code = compile(ast.Module(imports, []), spec.origin, "exec", dont_inherit=True)
    exec(code, {"__name__": name, "__package__": spec.parent})


def _is_inert(statement: ast.stmt) -> bool:
    """Whether it is a docstring, or sets a variable such as `__all__`."""
    if isinstance(statement, ast.Assign):
        return isinstance(statement.targets[0], ast.Name)
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def import_tensorflow(with_loader: bool, note: Note) -> dict[str, Any]:
    """Returns TensorFlow's version, and what our loader did with each plugin."""
    outcomes = []
    if with_loader:
        import dataclasses
        import logging

        def note_plugin(record: logging.LogRecord) -> bool:
            if hasattr(record, "plugin"):
                note(record.plugin)
            return False

        log = logging.getLogger("tensorflow_plugins")
        log.setLevel(logging.DEBUG)
        log.addFilter(note_plugin)
        loaded = importlib.import_module("tensorflow_plugins_loader.api").load()
        outcomes = [dataclasses.asdict(outcome) for outcome in loaded]
    return {"version": importlib.import_module("tensorflow").__version__, "outcomes": outcomes}


def use_keras(argument: None, note: Note) -> None:
    """`tf.keras` is imported on first use."""
    importlib.import_module("tensorflow").keras.layers.Dense  # noqa: B018


def run_an_op(argument: None, note: Note) -> None:
    importlib.import_module("tensorflow").add(1.0, 1.0).numpy()


def open_cuda_libraries(framework: str, note: Note) -> bool:
    """Have TensorFlow open its CUDA libraries, as it does on finding a GPU. It logs each failure.

    Only its own call searches its own RUNPATH. Returns whether this build has the function.
    """
    import ctypes

    class Status(ctypes.Structure):
        _fields_ = (("words", ctypes.c_void_p * 4),)  # So large that it is returned in memory.

    function = getattr(ctypes.CDLL(framework), _TRY_CUDA_LIBRARIES, None)
    if function is not None:
        function.restype = Status
        function()
    return function is not None


def link_libraries(libraries: list[str], note: Note) -> dict[str, str]:
    """Returns the linker's message for each library that it refuses."""
    return _refused(libraries, _link_error, note)


def load_op_libraries(libraries: list[str], note: Note) -> dict[str, str]:
    """Like `link_libraries`, through TensorFlow."""
    importlib.import_module("tensorflow")
    return _refused(libraries, _load_error, note)


def _refused(libraries: list[str], try_one: Callable[[str], str], note: Note) -> dict[str, str]:
    # One library may need another to be open already, and only the package knows their order.
    while True:
        errors = {}
        for library in libraries:
            note(library)
            message = try_one(library) if os.path.isfile(library) else "the file is missing"
            if message:
                errors[library] = message
        if len(errors) in (0, len(libraries)):
            return errors
        libraries = list(errors)


def _link_error(library: str) -> str:
    import ctypes

    try:
        ctypes.CDLL(library, winmode=8)  # On Windows, search its folder and PATH.
    except OSError as error:
        return str(error)
    return ""


def _load_error(library: str) -> str:
    tf = sys.modules["tensorflow"]
    try:
        tf.load_library(library)
    except tf.errors.AlreadyExistsError:
        return ""  # It linked, and another of the package's libraries has the same op.
    except tf.errors.OpError as error:
        # On Windows TensorFlow only says "not found".
        return (_link_error(library) if sys.platform == "win32" else "") or str(error.message)
    return ""


ACTIONS: dict[str, Callable[[Any, Note], Any]] = {
    "import": import_module,
    "submodule": run_imports_of,
    "tensorflow": import_tensorflow,
    "keras": use_keras,
    "op": run_an_op,
    "cuda": open_cuda_libraries,
    "link": link_libraries,
    "load": load_op_libraries,
}


def describe(error: BaseException) -> dict[str, Any]:
    """The facts of an exception, and of those that it wraps."""
    chain = [error]
    while True:
        last = chain[-1]
        # The import system's own error wraps nothing: its context is an earlier, harmless try.
        wrapped = last.__cause__ or (None if getattr(last, "name", None) else last.__context__)
        if wrapped is None or wrapped in chain:
            break
        chain.append(wrapped)
    root = chain[-1]
    codes = [frame.f_code for link in chain for frame, _ in traceback.walk_tb(link.__traceback__)]
    files = [code.co_filename for code in codes]
    importers = [code.co_filename for code in codes if code.co_name == "<module>"]
    if isinstance(root, SyntaxError) and root.filename:
        files.append(root.filename)
    messages = ["".join(traceback.format_exception_only(type(link), link)) for link in chain]
    is_missing = isinstance(root, ModuleNotFoundError)
    built_in = next(kind for kind in type(root).__mro__ if kind.__module__ == "builtins")
    return {
        "error": messages[-1].strip()[:_MAX_MESSAGE],
        "text": "".join(message[:_MAX_MESSAGE] for message in messages),
        "files": [file for file in reversed(files) if file != __file__ and file[:1] != "<"],
        "importer": importers[-1] if importers else None,
        "provider": _provider(root),
        "missing_module": getattr(root, "name", None) if is_missing else None,
        "is_own_error": built_in is Exception,
    }


def _provider(error: BaseException) -> str | None:
    """The file of the module that lacked what was asked of it, or `STANDARD_LIBRARY`."""
    name, file = "", None
    if isinstance(error, ImportError):
        name, file = error.name or "", error.path
    elif isinstance(error, AttributeError):
        subject = getattr(error, "obj", None)  # From Python 3.10.
        if "module '" in str(error):
            name = str(error).split("'")[1]
        elif isinstance(subject, type):
            name = str(subject.__module__)
        elif subject is not None and type(subject).__module__ != "builtins":
            name = str(type(subject).__module__)
    while name and name not in sys.modules:
        name = name.rpartition(".")[0]
    file = file or getattr(sys.modules.get(name), "__file__", None)
    in_python = file and file.startswith(os.path.dirname(os.__file__)) and "-packages" not in file
    return STANDARD_LIBRARY if in_python or name in sys.builtin_module_names else file


class Journal:
    """Runs the steps of one process, and records them."""

    def __init__(self, stem: str, timeout: float) -> None:
        self._log = f"{stem}.log"
        self._timeout = timeout
        output = os.open(f"{stem}.out", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        self._output = output
        faulthandler.enable(output, all_threads=False)

    def write(self, **entry: Any) -> None:
        with open(self._log, "a", encoding="ascii") as log:
            log.write(json.dumps(entry, default=str) + "\n")

    def run(self, steps: list[list[Any]]) -> bool:
        """Returns False if TensorFlow's import failed, which ends the run."""
        for action, argument in steps:
            self.write(start=[action, argument])
            # This timer needs no GIL. It prints where the step hangs, and ends the process.
            faulthandler.dump_traceback_later(self._timeout, file=self._output, exit=True)
            try:
                self.write(value=ACTIONS[action](argument, lambda busy: self.write(busy=busy)))
            except BaseException as error:
                self.write(raised=describe(error))
                if action == "tensorflow":
                    return False
        return True


def hide(paths: set[str]) -> None:
    """Leave files out of folder listings: imports, metadata and plugin scans all start with one."""
    system = sys.modules[os.name]
    real = os.listdir

    def listdir(folder: Any = ".") -> list[Any]:
        if isinstance(folder, int) or folder is None:
            return real(folder)
        parent = os.path.abspath(folder)
        return [name for name in real(folder) if os.path.join(parent, name) not in paths]

    # A partial, since pathlib would turn a plain function into a method.
    vars(os)["listdir"] = vars(system)["listdir"] = functools.partial(listdir)
    importlib.invalidate_caches()
    # A start-up file may have imported some of them already, as that of setuptools does.
    for name, module in list(sys.modules.items()):
        if getattr(module, "__dict__", {}).get("__file__") in paths:
            del sys.modules[name]


def keep_bytecode_in(folder: str) -> None:
    """Write new bytecode there for the next process. PYTHONPYCACHEPREFIX would ignore the old."""
    loader: Any = importlib.machinery.SourceFileLoader
    read, write = loader.get_data, loader.set_data

    def moved(path: str) -> str:
        return folder + os.path.splitdrive(os.path.abspath(path))[1]

    def get_data(self: Any, path: str) -> Any:
        is_kept = str(path).endswith(".pyc") and os.path.exists(moved(path))
        return read(self, moved(path) if is_kept else path)

    def set_data(self: Any, path: str, data: bytes, **options: Any) -> None:
        write(self, moved(path), data, **options)

    loader.get_data, loader.set_data = get_data, set_data
    sys.dont_write_bytecode = False


def refuse_network(event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook. The address of an Internet socket is a tuple."""
    if event in _NETWORK_EVENTS or (event in _SENDING_EVENTS and isinstance(arguments[1], tuple)):
        raise OSError(OFFLINE)


def run_forked(stem: str, steps: list[list[Any]], timeout: float) -> None:
    """Run steps in a copy of this process, which need not import TensorFlow again."""
    if sys.platform != "linux":  # Windows has no fork, and macOS's libraries do not survive one.
        return
    try:
        child = os.fork()
    except OSError:  # At the limit of processes or memory. A fresh process will do the steps.
        return
    if child == 0:
        try:
            Journal(stem, timeout).run(steps)
        finally:
            os._exit(0)
    os.waitpid(child, 0)


def main() -> None:
    folder = sys.argv.pop()
    with open(os.path.join(folder, "request.json"), encoding="ascii") as file:
        request = json.load(file)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.path[:] = request["path"]
    if request["hidden"]:
        hide(set(request["hidden"]))
    keep_bytecode_in(request["bytecode"])
    sys.addaudithook(refuse_network)

    journal = Journal(os.path.join(folder, "main"), request["timeout"])
    if journal.run(request["steps"]) and request["last"]:
        faulthandler.cancel_dump_traceback_later()
        # Before the first op, whose threads a fork would lack.
        for number, steps in enumerate(request["forks"]):
            run_forked(os.path.join(folder, str(number)), steps, request["timeout"])
        journal.run(request["last"])
        return  # A plugin may yet kill the process as it exits.
    os._exit(0)  # A normal exit would wait for any thread that an import has started.


if __name__ == "__main__":
    main()
