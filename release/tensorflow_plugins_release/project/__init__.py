"""The one reader of a checkout: its settings, members, dependencies and version.

`reader` and `settings` give the `Project` value, and `dependencies` what it requires. `version`
reads and changes its version, with `declared` to find the files, `places` to read each, `tags` for
a version that git holds, and `pins` for the requirements that follow it.
"""

from .reader import (
    PROJECT_FILES,
    SOURCE_ROOTS,
    Project,
    find_monorepo,
    find_project,
    find_workspace,
    nearest_project,
)
from .settings import Section, lookup

__all__ = [
    "PROJECT_FILES",
    "SOURCE_ROOTS",
    "Project",
    "Section",
    "find_monorepo",
    "find_project",
    "find_workspace",
    "lookup",
    "nearest_project",
]
