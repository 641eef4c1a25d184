"""Running `probe.py` in the examined interpreter, and reading what happened there."""

from __future__ import annotations

import glob
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, mkdtemp
from threading import Event
from typing import Any, Literal, NamedTuple

from tensorflow_plugins_loader.plugin import Plugin
from tensorflow_plugins_loader.runtime.names import DEVICE_VARIABLE
from tensorflow_plugins_loader.support import processes
from tensorflow_plugins_release.environment import Environment

_PROBE = Path(__file__).with_name("probe.py")
_FLAGS = {"isolated": "-I", "ignore_environment": "-E", "no_user_site": "-s"}
_PATH_VARIABLES = ("TF_PLUGINS_PATH", DEVICE_VARIABLE, "LD_LIBRARY_PATH", "PYTHONPATH")
_VARIABLES = {
    "PYTHONDONTWRITEBYTECODE": "1",
    "TF_PLUGINS_STRICT": "0",
    # With these two, TensorFlow logs each CUDA library that it cannot open.
    "TF_CPP_MIN_LOG_LEVEL": "0",
    "TF_CPP_VMODULE": "dso_loader=1",
}
_MAX_OUTPUT_BYTES = 1 << 16
_MAX_SECONDS = 1e6
_DUMP_START = re.compile(r"(?m)^(?:Fatal Python error|Windows fatal exception|(Timeout) \(\d+:)")


class Step(NamedTuple):
    """One thing to try: a key of `probe.ACTIONS`, and its argument."""

    action: Literal["import", "submodule", "tensorflow", "keras", "op", "cuda", "link", "load"]
    argument: Any = None

    def __str__(self) -> str:
        """Its name in a finding's `checks`, by which `diagnose` can be asked to repeat it."""
        if self.action == "submodule":
            package, _, name = self.argument.rpartition(".")
            return f"from {package} import {name}"
        return {
            "import": f"import {self.argument}",
            "tensorflow": "import tensorflow",
            "keras": "use tf.keras",
            "op": "run an op",
            "cuda": "open the CUDA libraries",
        }.get(self.action, "load its libraries")


@dataclass(frozen=True)
class Failure:
    """A step that raised, or in which the process died or hung."""

    step: Step
    error: str
    """The innermost exception, or what the process did, such as "died (Aborted)"."""
    text: str = ""
    """All the exceptions' messages, or the last output of a process that died."""
    files: Sequence[str] = ()
    """The files in the traceback, innermost first."""
    provider: str | None = None
    """The file of the module that lacked what was asked of it."""
    importer: str | None = None
    """The file of the innermost module that was being imported."""
    missing_module: str | None = None
    is_own_error: bool = False
    """Whether the exception is of a kind that a package defines, and so was raised on purpose."""
    died: bool = False
    busy: str | None = None
    """The library or plugin that was loading when the process died."""


@dataclass(frozen=True)
class Run:
    """What one process did. A step that it never reached is in neither mapping."""

    values: Mapping[Step, Any] = field(default_factory=dict)
    failures: Mapping[Step, Failure] = field(default_factory=dict)
    output: str = ""
    forks: Sequence[Run] = ()

    @property
    def death(self) -> Failure | None:
        return next((failure for failure in self.failures.values() if failure.died), None)

    def reached(self, step: Step) -> bool:
        return step in self.values or step in self.failures


@dataclass(frozen=True)
class Prober:
    """Starts the processes of one diagnosis, with no stdin and in a scratch working folder."""

    environment: Environment
    timeout: float
    """The seconds allowed to each step."""
    scratch: Path
    cancelled: Event
    hidden: frozenset[str]
    """The files and folders that the processes do not see."""
    disabled: tuple[str, ...] = ()
    """The plugins that our loader is to skip."""

    @property
    def tensorflow_step(self) -> Step:
        return Step("tensorflow", self.environment.has_loader)

    def without(self, plugins: Iterable[Plugin]) -> Prober:
        """One that leaves these plugins out. TensorFlow's own scan has no switch for that."""
        plugins = list(plugins)
        if self.environment.has_loader:
            return replace(self, disabled=(*self.disabled, *(plugin.name for plugin in plugins)))
        libraries = {str(library) for plugin in plugins for library in plugin.libraries}
        return replace(self, hidden=self.hidden | libraries)

    def run(
        self, steps: Sequence[Step], forks: Sequence[Sequence[Step]] = (), last: Sequence[Step] = ()
    ) -> Run:
        """Run `steps` in a fresh process.

        With `last`, each list in `forks` then runs in a fork of it, where there are forks. The
        process goes on to `last`, and must exit normally.
        """
        if self.cancelled.is_set():
            raise CancelledError
        folder = Path(mkdtemp(dir=self.scratch))
        (folder / "cwd").mkdir()
        timeout = min(self.timeout, _MAX_SECONDS)
        request = {
            "path": [str(entry) for entry in self.environment.path],
            "hidden": list(self.hidden),
            "bytecode": str(self.scratch / "bytecode"),
            "timeout": timeout,
            "steps": steps,
            "forks": forks,
            "last": last,
        }
        (folder / "request.json").write_text(json.dumps(request))
        flags = [flag for name, flag in _FLAGS.items() if getattr(sys.flags, name)]
        flags = flags if self.environment.is_running else []
        command = [str(self.environment.python), *flags, "-Bu", str(_PROBE), str(folder)]
        # The probe times each step itself. This limit is for one that has stopped the timer.
        limit = min(timeout * (1 + len(steps) + len(last) + sum(map(len, forks))), _MAX_SECONDS)
        with (folder / "main.out").open("ab") as output:
            finished = processes.run(
                command,
                env=self._variables(),
                cwd=folder / "cwd",
                timeout=limit,
                output=output.fileno(),
            )
        run = self._read(folder / "main", steps[0], finished.status)
        # Whatever fails in a fork is tried again in a fresh process, so its status is not needed.
        forked = [self._read(folder / str(n), None, 0) for n in range(len(forks))]
        return replace(run, forks=forked)

    def _variables(self) -> dict[str, str]:
        variables = {**os.environ, **_VARIABLES}
        for name in _PATH_VARIABLES:  # A relative path would be taken from the scratch folder.
            if variables.get(name):
                entries = variables[name].split(os.pathsep)
                variables[name] = os.pathsep.join(map(_absolute, entries))
        if variables.get(DEVICE_VARIABLE) in self.hidden:
            del variables[DEVICE_VARIABLE]
        disabled = [variables.get("TF_PLUGINS_DISABLE", ""), *map(glob.escape, self.disabled)]
        return {**variables, "TF_PLUGINS_DISABLE": ",".join(disabled)}

    def _read(self, stem: Path, first: Step | None, status: int | None) -> Run:
        """Read a journal. `first` gets the blame if the process died before its first step."""
        values: dict[Step, Any] = {}
        failures: dict[Step, Failure] = {}
        step, busy, is_finished = first, None, False
        for entry in _journal(stem.with_suffix(".log")):
            if "start" in entry:
                action, argument = entry["start"]
                step = Step(action, tuple(argument) if isinstance(argument, list) else argument)
                busy, is_finished = None, False
            elif "busy" in entry:
                busy = entry["busy"]
            elif step and "value" in entry:
                values[step] = entry["value"]
                busy, is_finished = None, True
            elif step:
                failures[step] = Failure(step, **entry["raised"], busy=busy)
                busy, is_finished = None, True
        output = _end_of(stem.with_suffix(".out"))
        if step and (status != 0 or not is_finished):
            values.pop(step, None)
            failures[step] = self._death(step, busy, status, output)
        return Run(values, failures, output)

    def _death(self, step: Step, busy: str | None, status: int | None, output: str) -> Failure:
        """The output ends with faulthandler's dump, if the process crashed or ran out of time."""
        start = _DUMP_START.search(output)
        printed, dump = (
            (output[: start.start()], output[start.start() :]) if start else (output, "")
        )
        ending = processes.describe_ending(None if start and start[1] else status, self.timeout)
        files = re.findall(r'(?m)^  File "([^<].*)", line', dump)
        files = [file for file in files if file != str(_PROBE)]
        last_lines = "\n".join(printed.strip().splitlines()[-3:])
        return Failure(step, ending, last_lines, files, died=True, busy=busy)


@contextmanager
def probing(environment: Environment, timeout: float) -> Iterator[Prober]:
    """A `Prober`, whose files and processes are gone when the block ends."""
    cancelled = Event()
    with TemporaryDirectory(prefix="tfplug-", ignore_cleanup_errors=True) as scratch:
        try:
            yield Prober(environment, timeout, Path(scratch), cancelled, _hidden_paths(environment))
        except BaseException:
            # A thread would take its killed child for a crash, and start another to confirm it.
            cancelled.set()
            processes.kill_running()
            raise


def _hidden_paths(environment: Environment) -> frozenset[str]:
    """The files and folders that only the hidden distributions have."""
    hidden: set[str] = set()
    for gone in environment.hidden:
        tops = tuple({file.partition("/")[0] for file in gone.files})
        neighbours = [other for other in environment.installed if other.site == gone.site]
        kept = [file for other in neighbours for file in other.files if file.startswith(tops)]
        paths = _with_parents([*gone.files, gone.info]) - _with_parents(kept)
        hidden.update(str(gone.site / path) for path in paths)
    return frozenset(hidden)


def _with_parents(files: Iterable[str]) -> set[PurePosixPath]:
    paths = set(map(PurePosixPath, files))
    folders = {path.parent for path in paths}
    return paths | folders | {parent for folder in folders for parent in folder.parents}


def _absolute(entry: str) -> str:
    """An entry of a path variable. The linker expands a leading `$ORIGIN` itself."""
    if not entry or entry.startswith("$"):
        return entry
    return os.path.abspath(os.path.expanduser(entry))


def _journal(file: Path) -> Iterator[dict[str, Any]]:
    with suppress(OSError, ValueError):  # The process may die before, or in the midst of, a line.
        yield from map(json.loads, file.read_text().splitlines())


def _end_of(file: Path) -> str:
    with suppress(OSError), file.open("rb") as output:
        output.seek(max(0, file.stat().st_size - _MAX_OUTPUT_BYTES))
        return output.read().decode(errors="replace")
    return ""
