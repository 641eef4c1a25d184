"""Calling a function in a fresh process, since a plugin can kill one and can never be unloaded."""

from __future__ import annotations

import os
import pickle
import signal
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, TypeVar

from tensorflow_plugins_loader.support import processes
from tensorflow_plugins_loader.support.processes import describe_exit, is_crash

T = TypeVar("T")

MAX_OUTPUT_BYTES = 1 << 20

_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import _serve; _serve()"
_FLAGS = {"isolated": "-I", "ignore_environment": "-E", "no_user_site": "-s"}


@dataclass(frozen=True)
class Ended(Generic[T]):
    """The result of a call in a fresh process."""

    value: T | None
    problem: str | None
    """Why there is no value, such as "exited with status 3". None if the call returned."""
    output: str
    """The end of the process's stdout and stderr."""


def call_fresh(
    function: Callable[..., T], *arguments: Any, variables: Mapping[str, str], timeout: float
) -> Ended[T]:
    """Call `function` in a new interpreter that has this one's `sys.path`, and `variables` set."""
    flags = [flag for name, flag in _FLAGS.items() if getattr(sys.flags, name)]
    with TemporaryDirectory(prefix="tfplug-") as scratch:
        Path(scratch, "call").write_bytes(pickle.dumps((function, arguments)))
        path = [entry for entry in sys.path if isinstance(entry, str)]
        command = [sys.executable, *flags, "-uX", "faulthandler", "-c", _PROGRAM, scratch, *path]
        # A file rather than a pipe, so that only the end of a long output is held in memory.
        with Path(scratch, "output").open("w+b") as output:
            status, *_ = processes.run(
                command, env=variables, timeout=timeout, output=output.fileno()
            )
            output.seek(max(0, output.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES))
            text = output.read().decode(errors="replace")
        answer = Path(scratch, "answer")
        if status == 0 and answer.exists():
            return Ended(pickle.loads(answer.read_bytes()), None, text)
        return Ended(None, describe_ending(status, timeout), text)


def describe_ending(status: int | None, timeout: float) -> str:
    """What a process did, to follow "the process". A status of None means that it timed out."""
    if status is None:
        return f"did not end within {timeout:g} seconds"
    if is_crash(status):
        return f"died ({signal.strsignal(-status) if status < 0 else describe_exit(status)})"
    return f"exited with status {status}"


def _serve() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    scratch = Path(sys.argv[1])
    del sys.argv[1:]
    function, arguments = pickle.loads((scratch / "call").read_bytes())
    (scratch / "answer").write_bytes(pickle.dumps(function(*arguments)))
