"""The wheels and sdists of a release, as their file names describe them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import file_digest

from ..wheels.names import SDIST_ENDING, WHEEL_ENDING, FileName
from .pythons import Python
from .release_manifest import CHECKSUMS, MANIFEST_ENDING

ENDINGS = (WHEEL_ENDING, SDIST_ENDING)


@dataclass(frozen=True)
class PackageFile:
    path: Path
    name: str
    version: Version
    tags: frozenset[str]
    """Empty for an sdist."""

    @classmethod
    def at(cls, path: Path) -> PackageFile:
        name = FileName.parse(path)
        return cls(path, name.project, name.parsed_version, name.tag_set)

    @property
    def is_wheel(self) -> bool:
        return bool(self.tags)

    @cached_property
    def sha256(self) -> str:
        return file_digest(self.path)


def wheels_for(python: Python, files: Iterable[PackageFile]) -> list[PackageFile]:
    """Of each project, the wheel that an installer would choose for that Python, if any."""
    rank = {tag: position for position, tag in enumerate(python.tags)}
    fitting = [file for file in files if not file.tags.isdisjoint(rank)]
    fitting.sort(key=lambda file: min(rank[tag] for tag in file.tags if tag in rank), reverse=True)
    return list({file.name: file for file in fitting}.values())


def gather(arguments: Sequence[Path]) -> list[PackageFile]:
    """The files that were built elsewhere, each once. Folders are searched to any depth."""
    files: dict[str, PackageFile] = {}
    for file in map(PackageFile.at, (path for given in arguments for path in _paths(given))):
        # Back ends spell an sdist's name in several ways, but a release has only one.
        key = file.path.name if file.is_wheel else f"{file.name}-{file.version}"
        first = files.setdefault(key, file)
        if first is not file and first.sha256 != file.sha256:
            raise InputError(f"{first.path} and {file.path} differ. Give only the one to release.")
    if len(versions := sorted({file.version for file in files.values()})) > 1:
        raise InputError(
            f"The files are of several versions: {', '.join(map(str, versions))}. "
            "Name those of one version."
        )
    if not any(file.is_wheel for file in files.values()):
        raise InputError(f"There is no wheel in {', '.join(map(str, arguments))}.")
    return list(files.values())


def _paths(given: Path) -> list[Path]:
    if given.is_dir():
        return sorted(path for path in given.rglob("*") if path.name.endswith(ENDINGS))
    if not given.is_file():
        raise InputError(f"{given} does not exist.")
    # A shell's dist/* also names what a release leaves beside its files.
    if given.name.endswith((MANIFEST_ENDING, CHECKSUMS)):
        return []
    if not given.name.endswith(ENDINGS):
        raise InputError(f"{given} is neither a wheel (.whl) nor an sdist (.tar.gz).")
    return [given]
