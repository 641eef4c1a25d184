# MOVED: use ..project (find_monorepo, Project.listed_members)
from pathlib import Path

from ..project import Project, find_monorepo

__all__ = ["find_monorepo", "listed_projects"]


def listed_projects(root: Path) -> list[Path]:
    return list(Project.read(root).listed_members)
