"""Hashed locks for every Python and platform, and checking them offline.

`locking.lock` reads the `inputs`, has `resolving` pin them for each of the `targets`, and writes
a `lockfile`. `checking.check_locks` compares such a file with the inputs as they are now.

| Step | Modules |
|---|---|
| What is asked for | `options`, `controls`, `targets` |
| What the project requires | `inputs`, over `requirement_files` and `back_end` |
| Pins that install | `gaps`, which repeats `resolving` with narrower constraints |
| The files | `lockfile`, `pylock` |

Only `resolving` imports uv, and it is imported late, so that the offline check starts quickly.
"""

from ..index.options import IndexChoice
from .checking import LockCheck, LockProblem, check_locks, existing_locks
from .lockfile import pinned_versions, read_requirements
from .locking import Locked, PinChange, lock
from .options import LockOptions
from .targets import ConflictError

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
    "read_requirements",
]
