# MOVED: use ..project
from ..project import SOURCE_ROOTS

__all__ = ["SOURCE_ROOTS"]
