"""The folder that a release is made in, its steps, and their logs.

Each step has a log, which takes the whole output of the commands that it runs. An error names the
step, and quotes only the lines that explain the failure.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import stat
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from tensorflow_plugins_loader.support import processes
from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import cache_folder
from tensorflow_plugins_loader.support.text import shortened

from ..file_lock import exclusive
from ..index import redact
from ..progress import Progress

_MAX_FOLDER_NAME = 24

_LAST_LINES = 20
_CAUSE_LINES = 15
_LINES_AFTER_CAUSE = 2
_LAST_FRAMES = 3
_MAX_WIDTH = 400
# How GCC, Clang, MSVC, rustc, linkers, Cython, CMake and Meson report an error.
_CAUSE = re.compile(
    r"(?i:\berror)(\[\w+\]| [A-Z]+\d+| at \S+ \(\w+\))?:|undefined reference|cannot find -l"
    r"|\.p(yx|xd):\d+:\d+: "
)
_FRAME = re.compile(r'  File ".*", line \d+')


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
        excerpt = _Excerpt()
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
            raise Error(f"{failure} ({processes.describe_exit(status)}):{shown}")


class _Excerpt:
    """Takes each line of a command's output, and keeps the first errors and the last lines.

    A compiler's message is often followed by hundreds of lines from the tools that ran it.
    """

    def __init__(self) -> None:
        self._count = 0
        self._causes: dict[int, str] = {}
        self._cause_ends = -1
        self._last: deque[tuple[int, str]] = deque(maxlen=_LAST_LINES)
        self._frames: deque[list[tuple[int, str]]] = deque(maxlen=_LAST_FRAMES)

    def add(self, line: str) -> None:
        if not line.strip():
            return
        self._count += 1
        numbered = (self._count, shortened(line, _MAX_WIDTH))
        if _FRAME.match(line):
            self._frames.append([numbered])
        elif self._frames and line.startswith("    "):
            self._frames[-1][2:] = [numbered]  # A frame keeps its first and last line of code.
        else:
            self._end_traceback()
            self._last.append(numbered)
            if _CAUSE.search(line):
                self._cause_ends = self._count + _LINES_AFTER_CAUSE
            if self._count <= self._cause_ends and len(self._causes) < _CAUSE_LINES:
                self._causes.update([numbered])

    def lines(self) -> list[str]:
        """The kept lines in their order, with "..." where others were left out."""
        self._end_traceback()
        kept = {**self._causes, **dict(self._last)}
        shown = []
        for number in sorted(kept):
            if number > 1 and number - 1 not in kept:
                shown.append("...")
            shown.append(kept[number])
        return shown

    def _end_traceback(self) -> None:
        while self._frames:
            self._last.extend(self._frames.popleft())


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
        names = folders + files if os.name == "nt" else folders
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
