"""Calling a function in forks of this process, which need not import TensorFlow again."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

Argument = TypeVar("Argument")
Result = TypeVar("Result")

MAX_PROCESSES = min(4, os.cpu_count() or 1)
"""How many run at once. A process with TensorFlow may take a gigabyte."""


def call_forked(
    function: Callable[[Argument], Result], arguments: Iterable[Argument], seconds: float
) -> dict[Argument, Result]:
    """The results of the calls that returned within `seconds`, each made in a fork of its own.

    There are none outside Linux: Windows has no fork, and macOS's libraries do not survive one.
    """
    if sys.platform != "linux":
        return {}
    deadline = time.monotonic() + seconds
    with TemporaryDirectory(prefix="tfplug-") as scratch:
        files = {argument: Path(scratch, str(number)) for number, argument in enumerate(arguments)}
        waiting = list(files)
        running: list[BaseProcess] = []
        while (waiting or running) and time.monotonic() < deadline:
            if waiting and len(running) < MAX_PROCESSES:
                argument = waiting.pop(0)
                process = multiprocessing.get_context("fork").Process(
                    target=_answer, args=(function, argument, files[argument])
                )
                with suppress(OSError):  # At the limit of processes or memory.
                    process.start()
                    running.append(process)
            else:
                ended = wait([each.sentinel for each in running], deadline - time.monotonic())
                running = [each for each in running if each.sentinel not in ended]
        for late in running:
            late.kill()
        return {
            key: pickle.loads(file.read_bytes()) for key, file in files.items() if file.exists()
        }


def _answer(function: Callable[[Argument], object], argument: Argument, file: Path) -> None:
    unfinished = file.with_suffix(".part")
    unfinished.write_bytes(pickle.dumps(function(argument)))
    unfinished.rename(file)
    os._exit(0)  # A normal exit would wait for any thread that the call has started.
