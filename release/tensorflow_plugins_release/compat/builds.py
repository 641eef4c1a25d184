"""What a TensorFlow wheel offers to plugins."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.runtime.library_names import file_name, is_library_name
from tensorflow_plugins_loader.support.errors import InputError

from ..binaries.reader import read_member
from ..progress import Progress
from ..wheels.archive import Archive, Member, open_archive
from ..wheels.names import installed_path
from . import cache
from .distribution import Distribution, read_distribution
from .images import Image

_RUNTIME = re.compile(r"tensorflow/python/_pywrap_tensorflow_internal\.(so|pyd)")
# Where this module is shipped, TensorFlow opens its runtime with RTLD_GLOBAL.
_GLOBAL_FLAGS = "tensorflow/python/pywrap_dlopen_global_flags.py"
_ROLE = "tensorflow"


@dataclass(frozen=True)
class Build:
    distribution: Distribution
    images: tuple[Image, ...]
    """What `import tensorflow` has loaded before any plugin. A stub wheel has none."""
    global_symbols: bool
    """Whether an ELF plugin sees those libraries without naming them."""


def read_build(wheel: Path, progress: Progress, sha256: str | None = None) -> Build:
    return _build(cache.read_once(_ROLE, wheel, lambda: _read(wheel, progress), sha256))


def known_build(sha256: str) -> Build | None:
    """The build in a wheel that was downloaded before."""
    entry = cache.recall(_ROLE, sha256)
    return _build(entry) if entry else None


def _build(entry: cache.Entry) -> Build:
    name, version, requires, global_symbols = entry.facts
    return Build(Distribution(name, version, tuple(requires)), entry.images, global_symbols)


def _read(wheel: Path, progress: Progress) -> cache.Entry:
    with open_archive(wheel) as archive:
        distribution = read_distribution(archive)
        label = f"Reading {distribution.name} {distribution.version}"
        members = {installed_path(member.name) or "": member for member in archive.members}
        images = tuple(_runtime(archive, members, partial(progress, label)))
    if not images and not (distribution.name in FLAVOURS and distribution.requires):
        raise InputError(
            f"{wheel.name} is not a build of TensorFlow: "
            "it has no library tensorflow/python/_pywrap_tensorflow_internal."
        )
    return cache.Entry(images, [*distribution, _GLOBAL_FLAGS in members])


def _runtime(
    archive: Archive, members: dict[str, Member], progress: Callable[[int, int], None]
) -> Iterator[Image]:
    """TensorFlow's main extension module, and the libraries of the wheel that it brings."""
    by_name = {
        file_name(path).lower(): path
        for path in members
        if path.startswith("tensorflow/") and is_library_name(path)
    }
    paths = [path for path in members if _RUNTIME.fullmatch(path)]
    for done, path in enumerate(paths):  # It grows as libraries name others.
        progress(done, len(paths))
        for library in read_member(archive, members[path]):
            yield Image(path, replace(library, imports=()))
            for needed in library.needed:
                found = by_name.get(file_name(needed.name).lower())
                if found and found not in paths:
                    paths.append(found)
    progress(len(paths), len(paths))
