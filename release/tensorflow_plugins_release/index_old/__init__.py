"""Package indexes: which ones the user has chosen, what they hold, and their files.

The names are imported on first use, so that redacting a message never loads the HTTP client.
"""

from typing import TYPE_CHECKING

from tensorflow_plugins_loader.support.lazy import export

if TYPE_CHECKING:
    from .client import IndexClient
    from .credentials import host_of, redact, secrets_in
    from .files import IndexFile, UnavailableError
    from .gateway import IndexGateway
    from .options import IndexOptions
    from .pip_config import pip_options, project_options
    from .tools import pip_environment, uv_environment

__all__ = [
    "IndexClient",
    "IndexFile",
    "IndexGateway",
    "IndexOptions",
    "UnavailableError",
    "host_of",
    "pip_environment",
    "pip_options",
    "project_options",
    "redact",
    "secrets_in",
    "uv_environment",
]

export(
    globals(),
    {
        ".client": "IndexClient",
        ".credentials": "host_of redact secrets_in",
        ".files": "IndexFile UnavailableError",
        ".gateway": "IndexGateway",
        ".options": "IndexOptions",
        ".pip_config": "pip_options project_options",
        ".tools": "pip_environment uv_environment",
    },
)
