"""Joining wheels that were each built for one TensorFlow into one wheel with all the builds.

A wheel says what it was built for in the `[[builds]]` of its plugin.toml, and nowhere else.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.planning.builds import fitting_builds
from tensorflow_plugins_loader.plugin import PluginBuild
from tensorflow_plugins_loader.support.errors import Error

from ....platforms import platforms_of_tag
from ....wheels.names import FileName
from ....wheels.wheel import Wheel, open_wheel
from .build_libraries import gather_builds
from .other_files import gather_other_files
from .wheel_builds import (
    Additions,
    builds_of,
    manifests_of,
)
from .writing import manifest_with, write_wheel


def record_build(wheel: Path, built_with: str, folder: Path) -> Path:
    """A wheel that says that it was built with a TensorFlow, such as "tensorflow-cpu==2.18.1".

    Plain `libraries` become one build, in a copy in `folder`. A wheel with builds is only checked.
    """
    version = Version(built_with.partition("==")[2])
    exact = version if version.is_devrelease else f"{version.major}.{version.minor}.*"
    with open_wheel(wheel) as opened:
        manifests = {name: it for name, it in manifests_of(opened).items() if it.all_libraries}
        if not manifests:
            raise Error(
                f"{wheel.name} has no plugin.toml that lists libraries, so it cannot hold a build "
                'for each TensorFlow. Add one, with an entry point in "tensorflow_plugins".'
            )
        contents = {}
        for name, manifest in manifests.items():
            if not manifest.builds:
                build = PluginBuild(f"=={exact}", manifest.libraries, built_with)
                contents[name] = manifest_with(opened, name, [build], without="libraries")
            elif not fitting_builds(manifest.builds, str(version)):
                raise Error(
                    f"{wheel.name} was built with {built_with}, but its {name} has no build for "
                    "that version. Have the build use the TensorFlow of the Python that runs it."
                )
        return write_wheel(opened, contents, {}, folder / wheel.name) if contents else wheel


def claimed_tensorflows(wheel: Path) -> list[str]:
    """For each build, the TensorFlow that it was built with if it says, or else its range."""
    with open_wheel(wheel) as opened:
        return [*dict.fromkeys(build.built_with or build.tensorflow for build in builds_of(opened))]


def join_builds(wheels: Sequence[Path], folder: Path) -> list[Path]:
    """Join, into `folder`, the wheels with builds that share a project, version and platform.

    The other wheels are returned as they are. The order of `wheels` does not affect any file.
    """
    groups: dict[object, list[Path]] = {}
    for path in wheels:
        name = FileName.parse(path)
        systems = frozenset(p.family for tag in name.platform_tags for p in platforms_of_tag(tag))
        kind = name.project, name.parsed_version, name.build, name.tags.rpartition("-")[0], systems
        groups.setdefault(kind if claimed_tensorflows(path) else path, []).append(path)
    return [_join(paths, folder) if len({*paths}) > 1 else paths[0] for paths in groups.values()]


def _join(paths: Sequence[Path], folder: Path) -> Path:
    with ExitStack() as stack:
        # The newest build keeps its file names, for programs that open a library by its name.
        wheels = sorted(map(stack.enter_context, map(open_wheel, paths)), key=_age, reverse=True)
        base, added = wheels[0], Additions()
        gather_other_files(wheels, added)
        contents = {
            name: manifest_with(base, name, gather_builds(wheels, name, added))
            for name, manifest in manifests_of(base).items()
            if manifest.builds
        }
        strictest = max(wheels, key=_oldest_system)
        contents[base.info("WHEEL")] = strictest.read_info("WHEEL")
        return write_wheel(base, contents, added, folder / Path(strictest.archive.origin).name)


def _age(wheel: Wheel) -> tuple[list[list[int]], str, bytes]:
    """A sort key: the versions that the wheel is built for, then whatever else tells two apart."""
    texts = sorted(build.built_with or build.tensorflow for build in builds_of(wheel))
    numbers = ([*map(int, re.findall(r"\d+", text.rpartition("=")[2]))] for text in texts)
    return sorted(numbers, reverse=True), " ".join(texts), wheel.read_info("RECORD")


def _oldest_system(wheel: Wheel) -> tuple[float, ...]:
    """The oldest C library or macOS that the wheel's tag allows. An unrepaired one allows none."""
    tags = FileName.parse(wheel.archive.origin).platform_tags
    releases = (p.release or (math.inf,) for tag in tags for p in platforms_of_tag(tag))
    return min(releases, default=())
