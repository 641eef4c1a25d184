"""The folder that a release is made in, its steps, and their logs."""

from __future__ import annotations

import shlex
import shutil
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tensorflow_plugins_loader.support import processes
from tensorflow_plugins_loader.support.cache import cache_folder
from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.process_trees import describe_exit

from ..index import redact
from ..progress import Progress

_SHOWN_LINES = 25


class StepError(Error):
    """A step of a release failed."""

    def __init__(self, step: str, cause: str, log: Path) -> None:
        super().__init__(f"The {step} step failed. {cause}")
        self.step = step
        self.log = log


class StepInputError(StepError, InputError):
    """A step failed on a setting, an argument or a file that it could not read."""


class Workspace:
    """One project's scratch folder. Its path is the same in each run, because compilers write it
    into what they make, and it is in the cache folder, from where uv can link large packages.
    """

    def __init__(self, folder: Path, progress: Progress) -> None:
        self.scratch = folder / "work"
        self.logs = folder / "logs"
        self.progress = progress
        self._log = self.logs / "start.log"
        self._logs_with_output: set[Path] = set()

    @classmethod
    @contextmanager
    def open(cls, name: str, progress: Progress) -> Iterator[Workspace]:
        """Wait for any other release of that project. Only the logs outlast the block."""
        from filelock import FileLock, Timeout

        workspace = cls(cache_folder() / "release" / name, progress)
        workspace.scratch.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(workspace.scratch.with_name("lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            waiting = f"Waiting for another release of {name}"
            progress(waiting, 0, 1)
            lock.acquire()
            progress(waiting, 1, 1)
        try:
            for folder in (workspace.scratch, workspace.logs):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
            yield workspace
        finally:
            shutil.rmtree(workspace.scratch, ignore_errors=True)
            lock.release()

    def folder(self, *parts: str) -> Path:
        """An empty folder of that name."""
        path = self.scratch.joinpath(*parts)
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(parents=True)
        return path

    @contextmanager
    def step(self, name: str, label: str) -> Iterator[None]:
        """Send what is logged in the block to this step's log, and name the step in any error."""
        self._log = self.logs / f"{name}.log"
        self.progress(label, 0, 1)
        try:
            self.log(f"# {label}")
            yield
        except (Error, OSError) as error:
            with suppress(OSError):
                self.log(f"# Failed: {error}")
            kind = StepInputError if isinstance(error, InputError) else StepError
            pointer = f"\nIts log: {self._log}" if self._log in self._logs_with_output else ""
            raise kind(name, f"{error}{pointer}", self._log) from error
        self.progress(label, 1, 1)

    def log(self, text: str) -> None:
        with self._log.open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"{text}\n")

    def run(
        self,
        failure: str,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        *,
        cwd: str | Path | None = None,
        secrets: Sequence[str] = (),
    ) -> None:
        """Run a command into the log. If it fails, raise `failure` with the end of its output."""
        self.log(redact(f"$ {shlex.join(map(str, command))}", secrets))
        self._logs_with_output.add(self._log)
        tail: deque[str] = deque(maxlen=_SHOWN_LINES)
        with self._log.open("a", buffering=1, encoding="utf-8") as log:

            def record(line: str) -> None:
                tail.append(redact(line, secrets))
                log.write(f"{tail[-1]}\n")

            folder = cwd or self.scratch
            status = processes.stream(command, record, env=variables, cwd=folder, umask=0o022)
        if status:
            lines = (f"  {line}" for line in tail)
            raise Error("\n".join([f"{failure} ({describe_exit(status)}):", *lines]))
