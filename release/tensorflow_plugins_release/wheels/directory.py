"""MOVED."""

# MOVED: use .archive
from .archive import MAX_MEMBERS

__all__ = ["MAX_MEMBERS"]
