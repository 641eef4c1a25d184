"""A trial that runs beside the import, unless a pass is remembered."""

from __future__ import annotations

import errno
import os
import stat
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ..support.cache import cache_folder
from ..support.errors import Error
from ..support.files import file_digest
from .attempt import attempt
from .judge import judge
from .launching import can_spawn
from .pass_cache import Memory, conditions
from .verdicts import LoadFault, Pass, TrialPlugin, TrialVerdict


class Trial:
    def __init__(self, candidates: Sequence[TrialPlugin], tensorflow: Path, timeout: float) -> None:
        self._candidates = candidates
        self._tensorflow = tensorflow
        self._timeout = timeout
        self._folder = _memory_folder()
        self._memory: Memory | None = None
        self._verdicts: dict[str, TrialVerdict] = {}
        self._error: Exception | None = None
        self._cancelled = threading.Event()
        self._ended = threading.Event()

    def start(self) -> None:
        if can_spawn():
            threading.Thread(target=self._run, name="plugin trial", daemon=True).start()
        else:  # A fork is only safe before the import goes on.
            self._run()

    def verdicts(self) -> dict[str, TrialVerdict]:
        self._ended.wait()
        if self._error:
            raise self._error
        return self._verdicts

    def cancel(self) -> None:
        self._cancelled.set()
        self._ended.wait()

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Around a real load: should it kill the process or raise, the pass stops counting."""
        if self._memory is None:
            yield
        else:
            with self._memory.crash_marker():
                yield

    def _run(self) -> None:
        try:
            self._verdicts = self._decide()
        except Exception as error:
            self._error = error
        finally:
            self._ended.set()

    def _decide(self) -> dict[str, TrialVerdict]:
        unreadable: dict[str, TrialVerdict] = {}
        digests = []
        for candidate in self._candidates:
            for library in candidate.libraries:
                try:
                    digests.append(_digest_of_file(library))
                except OSError as error:
                    fault = LoadFault("read", library, error.strerror or str(error))
                    unreadable.setdefault(candidate.name, fault)
        remaining = [
            c for c in self._candidates if unreadable.keys().isdisjoint((c.name, *c.after))
        ]

        self._memory = Memory(self._folder, [conditions(self._tensorflow), remaining, digests])
        if (remembered := self._memory.recall()) is not None:
            return {**remembered, **unreadable}
        verdicts = judge(
            remaining, partial(attempt, self._tensorflow, self._timeout, self._cancelled)
        )
        passes = {name: found for name, found in verdicts.items() if isinstance(found, Pass)}
        if remaining and len(passes) == len(remaining):
            self._memory.keep(passes)
        return {**verdicts, **unreadable}


def _memory_folder() -> Path:
    try:
        return cache_folder() / "trials"
    except Error:
        return Path(os.devnull)  # Nothing can be kept in it, so each import has its trial.


def _digest_of_file(library: str) -> str:
    if not stat.S_ISREG(os.stat(library).st_mode):  # Reading a pipe would never end.
        raise OSError(errno.EINVAL, "Not a regular file")
    return file_digest(Path(library))
