"""Hashed locks for every Python and platform, and checking them offline.

The names are imported on first use, so that a check never pays for the index client.
"""

from typing import TYPE_CHECKING

from tensorflow_plugins_loader.support.lazy import export

if TYPE_CHECKING:
    from .checking import check_locks, existing_locks
    from .locking import lock
    from .options import LockOptions
    from .resolvers.job import ConflictError
    from .results import LockCheck, Locked, LockProblem, PinChange
    from .sources import IndexChoice

__all__ = [
    "ConflictError",
    "IndexChoice",
    "LockCheck",
    "LockOptions",
    "LockProblem",
    "Locked",
    "PinChange",
    "check_locks",
    "existing_locks",
    "lock",
]

export(
    globals(),
    {
        ".checking": "check_locks existing_locks",
        ".locking": "lock",
        ".options": "LockOptions",
        ".resolvers.job": "ConflictError",
        ".results": "LockCheck LockProblem Locked PinChange",
        ".sources": "IndexChoice",
    },
)
