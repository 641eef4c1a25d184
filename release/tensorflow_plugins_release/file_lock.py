"""A file lock between processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .progress import Progress


@contextmanager
def exclusive(lock_file: Path, waiting: str, progress: Progress) -> Iterator[None]:
    """Hold a file lock, which a kill releases too. A wait is reported under the label `waiting`."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress(waiting, 0, 1)
        lock.acquire()
        progress(waiting, 1, 1)
    try:
        yield
    finally:
        lock.release()
