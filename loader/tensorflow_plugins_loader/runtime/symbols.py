"""Moved."""

# MOVED: use tensorflow_plugins_loader.runtime.libraries
from tensorflow_plugins_loader.runtime.libraries import (
    BUNDLED_NAMESPACES,
    C_API_PREFIXES,
    OWN_NAMESPACES,
    is_tensorflow_symbol,
    library_defining,
    namespace_of,
)

__all__ = [
    "BUNDLED_NAMESPACES",
    "C_API_PREFIXES",
    "OWN_NAMESPACES",
    "is_tensorflow_symbol",
    "library_defining",
    "namespace_of",
]
