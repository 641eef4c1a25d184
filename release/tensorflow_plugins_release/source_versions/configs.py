# MOVED: use ..project
from ..project import lookup

__all__ = ["lookup"]
