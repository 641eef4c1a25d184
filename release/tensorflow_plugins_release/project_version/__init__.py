# MOVED: use ..project.version
from ..project.version import (
    BUMPS,
    NoVersionError,
    Place,
    ProjectVersion,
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
