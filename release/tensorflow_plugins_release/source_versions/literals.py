# MOVED: use ..source_versions
from . import declared_version

__all__ = ["declared_version"]
