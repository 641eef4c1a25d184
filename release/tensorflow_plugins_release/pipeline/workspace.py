"""The folder that a release is made in, its steps, and their logs."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from tensorflow_plugins_loader.support import processes
from tensorflow_plugins_loader.support.cache import cache_folder
from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.process_trees import describe_exit

from ..file_lock import exclusive
from ..index import redact
from ..progress import Progress
from .command_output import Excerpt

_MAX_FOLDER_NAME = 24


class StepError(Error):
    """A step of a release failed."""

    def __init__(self, step: str, cause: str, log: Path) -> None:
        super().__init__(f"The {step} step failed. {cause}")
        self.step = step
        self.log = log


class StepInputError(StepError, InputError):
    """A step failed on a setting, an argument or a file that it could not read."""


class TimeLimitError(Error):
    """A command was ended because it ran out of time."""


class Workspace:
    """The scratch folder and the logs of a release.

    Its path is the same in each run, because compilers write paths into what they make. It is in
    the cache folder, so that uv can link large packages rather than copy them.
    """

    def __init__(self, folder: Path, progress: Progress) -> None:
        self.scratch = folder / "work"
        self.logs = folder / "logs"
        self.progress = progress
        self.background = ThreadPoolExecutor(1)
        """For work on files, in the order given, while this thread waits for a command."""
        self._log = self.logs / "start.log"
        self._logs_with_output: set[Path] = set()
        self._numbers = count()
        self._discarded = count()

    @classmethod
    @contextmanager
    def open(cls, name: str, progress: Progress) -> Iterator[Workspace]:
        """Wait for any other release of that name. The scratch folder is deleted afterwards."""
        home = cache_folder() / "release" / short_name(name)
        workspace = cls(home, progress)
        with exclusive(home / "lock", f"Waiting for another release of {name}", progress):
            try:
                for folder in (workspace.scratch, workspace.logs):
                    remove_tree(folder)
                    folder.mkdir()
                yield workspace
            finally:
                workspace.background.shutdown(cancel_futures=True)
                remove_tree(workspace.scratch)

    def folder(self, *parts: str) -> Path:
        """An empty folder of that name in the scratch folder."""
        path = self.scratch.joinpath(*parts)
        self.discard(path)
        path.mkdir(parents=True)
        return path

    def discard(self, folder: Path) -> None:
        """Move a folder out of the way if it exists, and delete it in the background."""
        try:
            aside = folder.rename(self.scratch / f"old-{next(self._discarded)}")
            self.background.submit(remove_tree, aside)
        except OSError:
            remove_tree(folder)

    def new_folder(self) -> Path:
        """An empty folder with a short name that no other has."""
        return self.folder(str(next(self._numbers)))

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
        timeout: int | None = None,
    ) -> None:
        """Run a command into the log. If it fails, raise `failure` with the lines that say why."""
        self.log(redact(f"$ {shlex.join(map(str, command))}", secrets))
        self._logs_with_output.add(self._log)
        excerpt = Excerpt()
        with self._log.open("a", buffering=1, encoding="utf-8") as log:

            def record(line: str) -> None:
                line = redact(line, secrets)
                excerpt.add(line)
                log.write(f"{line}\n")

            status = processes.stream(
                command,
                record,
                env=variables,
                cwd=cwd or self.scratch,
                timeout=timeout,
                umask=0o022,
            )
        shown = "".join(f"\n  {line}" for line in excerpt.lines())
        if status is None:
            raise TimeLimitError(f"{failure} (still running after {timeout} s):{shown}")
        if status:
            raise Error(f"{failure} ({describe_exit(status)}):{shown}")


@contextmanager
def advising(advice: str) -> Iterator[None]:
    """Add a line to the message of any error in the block."""
    try:
        yield
    except Error as error:
        error.args = (f"{error}\n{advice}",)
        raise


def short_name(name: str) -> str:
    """A folder name that leaves room in Windows' paths of at most 260 characters."""
    if len(name) <= _MAX_FOLDER_NAME:
        return name
    return f"{name[: _MAX_FOLDER_NAME - 7]}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def long_path(path: Path) -> Path:
    """An absolute path in the form for which Windows lifts its limit on length."""
    text = str(path)
    if os.name != "nt" or text.startswith("\\\\?\\"):
        return path
    return Path(f"\\\\?\\UNC{text[1:]}" if text.startswith("\\\\") else f"\\\\?\\{text}")


def remove_tree(folder: Path) -> None:
    """Delete a folder if it exists, even with read-only files such as git's, or long paths."""
    folder = long_path(folder)
    shutil.rmtree(folder, ignore_errors=True)
    for parent, folders, files in os.walk(folder):
        # Only Windows minds a file's mode, and a file may be a hard link into uv's cache.
        for name in (*folders, *(files if os.name == "nt" else ())):
            with suppress(OSError):
                if not (path := Path(parent, name)).is_symlink():
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
