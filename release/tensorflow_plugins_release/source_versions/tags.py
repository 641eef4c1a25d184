# MOVED: use ..project.tags
from ..project.tags import NoTagError, release_tags

__all__ = ["NoTagError", "release_tags"]
