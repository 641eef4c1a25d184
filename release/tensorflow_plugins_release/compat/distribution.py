"""The little of a wheel's metadata that bears on linking."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..requirements import PROJECT_NAME
from ..wheels.archive import Archive
from ..wheels.metadata import header_values
from ..wheels.names import top_folders
from .platforms import Platform

if TYPE_CHECKING:
    from packaging.requirements import Requirement


class Distribution(NamedTuple):
    name: str
    version: str
    requires: tuple[str, ...]
    """Its requirements on flavours of TensorFlow, as written."""


def read_distribution(archive: Archive) -> Distribution:
    from packaging.version import InvalidVersion, Version

    metadata = dist_info_file(archive, "METADATA")
    names, versions = header_values(metadata, "Name"), header_values(metadata, "Version")
    if not names or not versions or not re.fullmatch(PROJECT_NAME, names[0]):
        raise InputError(
            f"{archive.origin} is not a wheel: no METADATA gives its name and version."
        )
    try:
        version = str(Version(versions[0]))
    except InvalidVersion as error:
        raise InputError(f"{archive.origin} has the invalid version {versions[0]!r}.") from error
    requires = on_tensorflow(header_values(metadata, "Requires-Dist"))
    return Distribution(normalize(names[0]), version, requires)


def dist_info_file(archive: Archive, name: str) -> bytes:
    """Empty where the wheel has no such file."""
    for folder in top_folders(archive.by_name, ".dist-info"):
        if member := archive.by_name.get(f"{folder}/{name}"):
            return archive.read(member)
    return b""


def on_tensorflow(requirements: Iterable[str]) -> tuple[str, ...]:
    matches = (re.match(PROJECT_NAME, requirement) for requirement in requirements)
    return tuple(match.string for match in matches if match and normalize(match[0]) in FLAVOURS)


def applicable(requirements: Iterable[str], platform: Platform) -> list[Requirement]:
    """Those that a plain install on that platform follows."""
    found = []
    for text in requirements:
        from packaging.requirements import Requirement

        try:
            requirement = Requirement(text)
            if not requirement.marker or requirement.marker.evaluate(platform.markers()):
                found.append(requirement)
        except ValueError as error:
            raise InputError(f"The requirement {text!r} in the metadata is not valid.") from error
    return found
