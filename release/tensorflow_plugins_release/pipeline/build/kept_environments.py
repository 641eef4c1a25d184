"""Keeping a locked build environment for the next release.

Only a hashed lock says exactly what an environment holds. Without one, the same requirements may
mean newer packages tomorrow, so those environments are always made afresh.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tensorflow_plugins_loader.support.files import read_small

from ..pythons import Python
from ..workspace import long_path, remove_tree

_INCLUDES_A_FILE = re.compile(rb"(?m)^\s*(-[rce]|--(requirement|constraint|editable))")


class KeptEnvironments:
    """An environment is moved out of the store while in use, so a killed run leaves none behind.

    Its name there is a digest of its lock, its Python and its files as they were installed. One
    that anything has changed since, be it a build, no longer has the right name and is dropped.
    """

    def __init__(self, store: Path) -> None:
        self._store = store
        self._in_use: dict[Path, str] = {}

    def restore(self, folder: Path, python: Python, lock: Path) -> bool:
        """Put the environment of the last release at `folder`, if that is what the lock gives."""
        for kept in self._store.glob(f"{folder.name}-*"):
            if kept.name == (name := _name(folder, kept, python, lock)):
                with suppress(OSError):
                    remove_tree(folder)
                    kept.rename(folder)
                    self._in_use[folder] = name
                    return True
        return False

    def register(self, folder: Path, python: Python, lock: Path) -> None:
        """Note an environment that was just filled from a lock, before any build has run in it."""
        if not _INCLUDES_A_FILE.search(read_small(lock)):
            self._in_use[folder] = _name(folder, folder, python, lock)

    def keep(self) -> None:
        """Store the environments of this release, in place of all earlier ones."""
        if self._in_use:
            remove_tree(self._store)
            for folder, name in self._in_use.items():
                with suppress(OSError):
                    self._store.mkdir(exist_ok=True)
                    folder.rename(self._store / name)


def _name(home: Path, folder: Path, python: Python, lock: Path) -> str:
    """`home` is where the environment was made, which its scripts record."""
    interpreter = (python.executable, os.path.realpath(python.executable), python.version)
    facts = (home, interpreter, read_small(lock), sorted(_files(long_path(folder), "")))
    return f"{home.name}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}"


def _files(folder: str | Path, prefix: str) -> Iterator[tuple[str, int, int]]:
    """The path, size and time of each file. Bytecode is left out: Python checks that itself."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                status = entry.stat(follow_symlinks=False)
                yield prefix + entry.name, status.st_size, status.st_mtime_ns
            elif entry.name != "__pycache__":
                yield from _files(entry.path, f"{prefix}{entry.name}/")
