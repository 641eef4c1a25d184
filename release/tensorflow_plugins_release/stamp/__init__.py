"""Giving built wheels a new version or name, without building or recompressing them."""

from .outcomes import MemberChange, Stamped
from .together import stamp

__all__ = ["MemberChange", "Stamped", "stamp"]
