"""The one reader of a checkout: its settings, members, dependencies and version."""

from .reader import (
    PROJECT_FILES,
    Project,
    find_monorepo,
    find_project,
    find_workspace,
    nearest_project,
)
from .settings import Section, lookup

__all__ = [
    "PROJECT_FILES",
    "Project",
    "Section",
    "find_monorepo",
    "find_project",
    "find_workspace",
    "lookup",
    "nearest_project",
]
