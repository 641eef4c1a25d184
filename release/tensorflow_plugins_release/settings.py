# MOVED: use .project (Project.read(folder).settings(name, known), Section, find_project)
from collections.abc import Collection
from pathlib import Path

from .project import Project, Section, find_project

__all__ = ["Section", "find_project", "read_section"]


def read_section(project: Path | None, name: str, known: Collection[str]) -> Section:
    return Project.read(project).settings(name, known)
