"""Package indexes, as far as uv cannot tell us about them. `..uv` is the way in for most uses.

- `options` and `sources` read what uv does not know: pip's configuration, Poetry's and our sources.
- `additions` hands those to uv, as variables and as the options of an input file.
- `client`, over `pages` and `transport`, lists a project's files and reads them.
- `guard` keeps a stranger's package of the same name away from uv and pip.
- `credentials` keeps secrets out of what is shown.
"""

from .client import IndexClient
from .credentials import host_of, redact, secrets_in
from .options import IndexChoice, IndexOptions, local_path, pip_options
from .pages import IndexFile, UnavailableError

__all__ = [
    "IndexChoice",
    "IndexClient",
    "IndexFile",
    "IndexOptions",
    "UnavailableError",
    "host_of",
    "local_path",
    "pip_options",
    "redact",
    "secrets_in",
]
