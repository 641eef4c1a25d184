# MOVED: use ..project (Project.read(folder).name, .pyproject; nearest_project)
from pathlib import Path
from typing import Any

from ..project import Project, nearest_project

__all__ = ["BuildFiles", "declared_name", "nearest_project", "read_pyproject"]

BuildFiles = Project.read


def read_pyproject(project: Path) -> dict[str, Any]:
    return Project.read(project).pyproject


def declared_name(project: Path) -> str | None:
    return Project.read(project).name
