"""Hashed locks for every Python and platform, and checking them offline.

The names are imported on first use, so that a check never pays for the index client.
"""

from typing import TYPE_CHECKING

from tensorflow_plugins_loader.support.lazy import export

if TYPE_CHECKING:
    from .checks.checking import check_locks, existing_locks
    from .formats.any_lock import pinned_versions
    from .index_choice import IndexChoice
    from .locking import lock
    from .options import LockOptions
    from .resolvers.task import ConflictError
    from .results import LockCheck, Locked, LockProblem, PinChange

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
    "pinned_versions",
]

export(
    globals(),
    {
        ".checks.checking": "check_locks existing_locks",
        ".formats.any_lock": "pinned_versions",
        ".locking": "lock",
        ".options": "LockOptions",
        ".resolvers.task": "ConflictError",
        ".results": "LockCheck LockProblem Locked PinChange",
        ".index_choice": "IndexChoice",
    },
)
