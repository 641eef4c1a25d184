"""Changing many files of a folder in a set order, so that a kill at any moment loses nothing.

New contents are written to a work folder first. Then a journal, which lists the renames and the
removals, appears by one rename. A kill before that leaves the folder as it was; after it, the next
transaction begins by finishing the journal.

A finished journal with removals is kept until a prune has reported them, since whoever mirrors the
folder to a bucket deletes only what a prune reports.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tensorflow_plugins_loader.support.errors import Error, InputError

from ..progress import Progress

WORK_FOLDER = ".tfplug-channel"
JOURNAL = f"{WORK_FOLDER}/journal.json"

MAX_FLUSHED_FILES = 200
"""A larger change is flushed by one call, where the system has one: a wait for each file would be
most of its time."""

_STAGING = f"{WORK_FOLDER}/new"
_RELATIVE_PATH = re.compile(r"(\w[\w-]*/)*\.?\w[\w.!+-]*", re.ASCII)
_SECONDS_FOR_READERS = 30


class Transaction:
    """Files appear in the order in which they were given, and then the removals follow."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._staging = str(folder / _STAGING)
        self._targets: list[str] = []
        self._removals: list[str] = []

    def create(self, target: str) -> BinaryIO:
        """An empty file, open for writing and reading, that will become `target`."""
        if not self._targets:
            os.mkdir(self._staging)
        self._targets.append(target)
        return open(self._staged(len(self._targets) - 1), "w+b")

    def write(self, target: str, data: bytes) -> None:
        with self.create(target) as file:
            file.write(data)

    def update(self, target: str, text: str) -> None:
        """Like `write`, but a file that has this text already is left alone."""
        data = text.encode()
        with suppress(FileNotFoundError):
            if (self.folder / target).read_bytes() == data:
                return
        self.write(target, data)

    def remove(self, target: str) -> None:
        self._removals.append(target)

    def commit(self) -> None:
        """Make the changes that are waiting."""
        if not self._targets and not self._removals:
            return
        steps = json.dumps({"write": self._targets, "remove": self._removals})
        self.write(JOURNAL, steps.encode())
        staged = list(map(self._staged, range(len(self._targets))))
        _flush(staged)
        os.replace(staged[-1], self.folder / JOURNAL)
        _finish(self.folder)
        self._targets, self._removals = [], []

    def take_removals(self) -> list[str]:
        """Every path that was removed since the last call, also by a run that was cut short."""
        journals = sorted((self.folder / WORK_FOLDER).glob("finished-*.json"))
        removals = [path for journal in journals for path in _read_journal(journal)[1]]
        for journal in journals:
            journal.unlink()
        return list(dict.fromkeys(removals))

    def _staged(self, number: int) -> str:
        return f"{self._staging}{os.sep}{number}"


@contextmanager
def transaction(folder: Path, progress: Progress) -> Iterator[Transaction]:
    """Wait for other writers, and make the block's changes if it ends without an exception."""
    from ..file_lock import exclusive  # Slow to import, and reading a channel takes no lock.

    waiting = f"Waiting for another change to {folder}"
    try:
        with exclusive(folder / WORK_FOLDER / "lock", waiting, progress):
            _finish(folder)
            changes = Transaction(folder)
            try:
                yield changes
                changes.commit()
            finally:
                if not (folder / JOURNAL).exists():
                    shutil.rmtree(folder / _STAGING, ignore_errors=True)
    except OSError as error:
        place = error.filename2 or error.filename
        cause = f"{error.strerror} ({place})" if place else error.strerror
        raise Error(
            f"{folder} could not be changed: {cause}. "
            "Nothing is lost: mend that, and run the command again."
        ) from error


def _flush(paths: Sequence[str]) -> None:
    """Have these files on the disk before the journal names them, in case the power fails."""
    if len(paths) > MAX_FLUSHED_FILES and _flush_file_system(paths[0]):
        return
    for path in paths:
        with open(path, "r+b") as file:
            os.fsync(file.fileno())


def _flush_file_system(path: str) -> bool:
    """Linux's syncfs; False if that fails. `os.sync` would wait for every other disk too."""
    if sys.platform != "linux":
        return False
    import ctypes  # Slow to import, and only a large change needs it.

    with open(path, "rb") as file:
        return bool(ctypes.CDLL(None).syncfs(file.fileno()) == 0)


def _finish(folder: Path) -> None:
    """Take the steps of the journal that are still to take, and empty the work folder."""
    journal, staging = folder / JOURNAL, folder / _STAGING
    if journal.exists():
        targets, removals = _read_journal(journal)
        for parent in {target.rpartition("/")[0] for target in targets}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for number, target in enumerate(targets):
            _step(os.replace, f"{staging}{os.sep}{number}", os.path.join(folder, target))
        for target in removals:
            _step(os.unlink, folder / target)
        if removals:
            journal.replace(journal.with_name(f"finished-{time.time_ns()}.json"))
        else:
            journal.unlink()
    if staging.exists():
        shutil.rmtree(staging)


def _step(action: Callable[..., None], *paths: str | Path) -> None:
    """Windows neither replaces nor removes a file while a web server is sending it."""
    deadline = time.monotonic() + (_SECONDS_FOR_READERS if sys.platform == "win32" else 0)
    while True:
        try:
            return action(*paths)
        except FileNotFoundError:
            # Either the step was taken before a kill, or the target's path is too long.
            if os.path.lexists(paths[0]):
                raise
            return None
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.02)


def _read_journal(journal: Path) -> tuple[list[str], list[str]]:
    try:
        steps = json.loads(journal.read_bytes())
        targets, removals = list(steps["write"]), list(steps["remove"])
        if not all(map(_RELATIVE_PATH.fullmatch, (*targets, *removals))):
            raise ValueError("it names a file outside the channel")
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"{journal} is damaged: {error}. Delete it, and repeat the command that was cut short."
        ) from error
    return targets, removals
