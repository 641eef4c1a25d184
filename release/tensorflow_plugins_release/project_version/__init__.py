"""The version that a project declares in its sources: showing, checking and changing it."""

from ..source_versions.declared import NoVersionError, ProjectVersion
from ..source_versions.places import Place
from .operations import (
    BUMPS,
    VersionChange,
    bump_version,
    bumped,
    change_versions,
    read_version,
    set_version,
)

__all__ = [
    "BUMPS",
    "NoVersionError",
    "Place",
    "ProjectVersion",
    "VersionChange",
    "bump_version",
    "bumped",
    "change_versions",
    "read_version",
    "set_version",
]
