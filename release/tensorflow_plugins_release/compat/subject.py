"""The plugin under examination: its libraries, and what it says of TensorFlow."""

from __future__ import annotations

import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tensorflow_plugins_loader.runtime.library_names import is_library_name, is_tensorflow_library
from tensorflow_plugins_loader.runtime.names import ENTRY_POINT_GROUP, MANIFEST_FILE
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..binaries.reader import read_file, read_member
from ..progress import Progress
from ..wheels.archive import Archive, Member, open_archive
from ..wheels.names import installed_path
from . import cache
from .distribution import dist_info_file, on_tensorflow, read_distribution
from .images import Image
from .platforms import Platform
from .suppliers import is_runtime_library

_WORTH_CACHING_BYTES = 32 << 20


@dataclass(frozen=True)
class Subject:
    title: str
    images: tuple[Image, ...]
    copies: tuple[str, ...] = ()
    """The libraries of TensorFlow's own that it ships. They are never read, nor linked against."""
    ranges: tuple[str, ...] = ()
    """The versions of TensorFlow that its manifests ask for."""
    requires: tuple[str, ...] = ()
    wheel: str | None = None

    @property
    def platforms(self) -> list[Platform]:
        return list(dict.fromkeys(image.platform for image in self.images))

    def on(self, platform: Platform) -> list[Image]:
        return [image for image in self.images if image.platform == platform]


def from_wheel(path: Path, progress: Progress) -> Subject:
    with open_archive(path) as archive:
        distribution = read_distribution(archive)
        title = f"{distribution.name} {distribution.version}"
        members = {installed_path(m.name) or m.name: m for m in archive.members}
        own, copies = _libraries_among(members)

        def read() -> cache.Entry:
            images: list[Image] = []
            for done, name in enumerate(own, 1):
                images += (Image(name, found) for found in read_member(archive, members[name]))
                progress(f"Reading {title}", done, len(own))
            return cache.Entry(tuple(images))

        large = sum(members[name].size for name in own) > _WORTH_CACHING_BYTES
        entry = cache.read_once("plugin", path, read) if large else read()
        ranges = tuple(_manifest_ranges(archive, members))
    return Subject(title, entry.images, copies, ranges, distribution.requires, path.name)


def from_library(path: Path) -> Subject:
    """Its folder stands for `tensorflow-plugins`, one level below site-packages."""
    path = Path(os.path.abspath(path))
    images = _from_disk(path.parent.parent, [path])
    if not images:
        raise InputError(f"{path} is neither a wheel nor an ELF, Mach-O or PE shared library.")
    return Subject(path.name, images)


def from_installed(name: str) -> Subject | None:
    """The installed plugin, or distribution of plugins, that has this name."""
    from tensorflow_plugins_loader.discovery import discover

    plugins, name = discover(), normalize(name)
    named = [p for p in plugins if p.name == name] or [p for p in plugins if p.distribution == name]
    if not named:
        return None
    plugin = named[0]
    if plugin.problem:
        raise InputError(f"The installed plugin {plugin.name} cannot be examined: {plugin.problem}")
    title = f"{plugin} (installed)"
    ranges = (plugin.tensorflow,) if plugin.tensorflow else ()
    if plugin.distribution is None:
        images = _from_disk(plugin.libraries[0].parent.parent, plugin.libraries)
        return Subject(title, images, ranges=ranges)

    from importlib.metadata import distributions

    site = plugin.location
    owners = list(distributions(name=plugin.distribution, path=[str(site)]))
    own, copies = _libraries_among(str(file) for owner in owners for file in owner.files or ())
    requires = on_tensorflow(line for owner in owners for line in owner.requires or ())
    images = _from_disk(site, [*plugin.libraries, *(site / file for file in own)])
    return Subject(title, images, copies, ranges, requires)


def _libraries_among(paths: Iterable[str]) -> tuple[list[str], tuple[str, ...]]:
    """The plugin's own, and copies of TensorFlow's."""
    libraries = [path for path in paths if is_library_name(path)]
    own = [path for path in libraries if not is_tensorflow_library(path)]
    return own, tuple(filter(is_tensorflow_library, libraries))


def _from_disk(site: Path, files: Iterable[Path]) -> tuple[Image, ...]:
    """These libraries, and those that their search paths lead to."""
    pending = [Path(os.path.relpath(file, site)).as_posix() for file in files]
    images: list[Image] = []
    seen: set[str] = set()
    for path in pending:
        if (real := os.path.realpath(site / path)) not in seen:
            seen.add(real)
            for library in read_file(site / path):
                images.append(Image(path, library))
                pending += _brought(site, images[-1])
    return tuple(images)


def _brought(site: Path, image: Image) -> Iterator[str]:
    for needed in image.library.needed:
        if not is_tensorflow_library(needed.name) and not is_runtime_library(needed.name):
            places = (place for place in image.places(needed.name) if os.path.isfile(site / place))
            if place := next(places, None):
                yield place


def _manifest_ranges(archive: Archive, members: dict[str, Member]) -> Iterator[str]:
    data = dist_info_file(archive, "entry_points.txt").removeprefix(BOM_UTF8)
    if ENTRY_POINT_GROUP.encode() not in data:
        return
    from tensorflow_plugins_loader.manifest import parse_manifest

    from ..wheels.entry_points import parse_entry_points

    try:
        entry_points = parse_entry_points(b"\n".join(data.splitlines()))
    except ValueError as error:
        raise InputError(f"entry_points.txt in {archive.origin} {error}.") from error
    for package in (entry.value for entry in entry_points if entry.group == ENTRY_POINT_GROUP):
        if member := members.get(f"{package.replace('.', '/')}/{MANIFEST_FILE}"):
            manifest = parse_manifest(archive.read(member), f"{member.name} in {archive.origin}")
            if manifest.tensorflow:
                yield manifest.tensorflow
