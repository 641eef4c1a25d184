"""Which TensorFlow builds a plugin links against."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.support.names import normalize

from ..binaries.linker import LinkProblem, link, load_groups
from ..binaries.search import LibraryFile
from ..platforms import Platform, parse_platform, running_platform
from ..progress import Progress, silent
from ..wheels.names import wheel_paths
from . import advice
from .compatibility import Compatibility, Verdict
from .demangling import with_demangled_names
from .locator import Locator, is_path, requirement_argument
from .packages import Package
from .tensorflow_builds import TensorFlowBuild
from .wheel_tags import wheel_platforms, wheel_python
from .workers import Workers

if TYPE_CHECKING:
    from ..index import IndexFile, IndexOptions


def compat(
    plugin: str | Path,
    tensorflow: str | Path | Iterable[str | Path] = (),
    *,
    flavour: str | None = None,
    platform: str | None = None,
    index: IndexOptions | None = None,
    progress: Progress = silent,
) -> Compatibility:
    """Check a wheel, a library, an installed plugin or a requirement. Nothing is installed or run.

    `tensorflow` names wheels, folders of wheels, requirements or versions. With none, the newest
    patch of each supported release of `flavour` is taken from `index`, by default pip's.
    """
    builds = [tensorflow] if isinstance(tensorflow, str | os.PathLike) else list(tensorflow)
    files = {build: wheel_paths(build) for build in builds if _names_files(build)}
    wanted = parse_platform(platform) if platform else _platform_of(files.values())
    python = f"3.{sys.version_info.minor}"
    workers = Workers(progress)

    with Locator(index, workers.progress) as locator:
        package = locator.package(plugin, wanted, python, exact=platform is not None)
        checked = {p: used for p in package.platforms if (used := _examined(package.on(p)))}
        target = next((p for p in checked if p.label == wanted.label), next(iter(checked), wanted))
        downloads = wanted if platform or target.label == wanted.label else target
        python = wheel_python(package.wheel or "") or python
        flavour = normalize(flavour) if flavour else advice.default_flavour(package, downloads)

        wheels: list[Path | IndexFile] = []
        for build in builds:
            if build in files:
                wheels += files[build]
            else:
                requirement = requirement_argument(_as_requirement(str(build), flavour))
                wheels.append(locator.index.find(requirement, downloads, python))
        if checked and not builds:
            wheels += locator.index.newest_patches(
                flavour, downloads, python, lambda v: not advice.exclusion(package, v, downloads)
            )
        verdicts = workers.map(
            lambda wheel: _verdict(package, checked, locator.build(wheel, downloads, python)),
            list(dict.fromkeys(wheels)),
        )

    fits = [verdict.fits for verdict in verdicts]
    chosen = advice.best(verdicts, python)
    used = checked.get(target, [])
    return Compatibility(
        plugin=package.title,
        platform=target.label,
        libraries=tuple(file.path for file in used),
        verdicts=with_demangled_names(verdicts),
        requirement=f"{chosen.flavour}=={chosen.version}" if chosen else None,
        warnings=(
            *advice.plugin_warnings(package, used),
            *advice.install_warnings(chosen, python, advice.installed_flavours(target)),
        ),
        ok=all(fits) or (any(fits) and not builds),
    )


def _examined(files: Sequence[LibraryFile]) -> list[LibraryFile]:
    return list(dict.fromkeys(file for group in load_groups(files) for file in group))


def _verdict(
    package: Package, checked: dict[Platform, list[LibraryFile]], build: TensorFlowBuild
) -> Verdict:
    offered = list(dict.fromkeys(file.platform for file in build.files))
    platform = next((platform for platform in offered if platform in checked), offered[0])
    if checked and platform not in checked:
        needed, files = next(iter(checked.items()))
        problems: tuple[LinkProblem, ...] = (
            LinkProblem("platform", needed.label, files[0].path, found_in=platform.label),
        )
    else:
        loaded = [file for file in build.files if file.platform == platform]
        problems = link(package.on(platform), loaded, build.global_symbols)
    excluded_by = advice.exclusion(package, build.version, platform)
    return Verdict(build.flavour, build.version, build.wheel, problems, excluded_by)


def _names_files(build: str | Path) -> bool:
    """A bare "tensorflow" is the project, even beside a checkout of that name."""
    return is_path(build) and not (isinstance(build, str) and normalize(build) in FLAVOURS)


def _platform_of(wheels: Iterable[Sequence[Path]]) -> Platform:
    named = [p for paths in wheels for path in paths for p in wheel_platforms(path.name)]
    host = running_platform()
    return named[0] if named and host not in named else host


def _as_requirement(text: str, flavour: str) -> str:
    """A bare "2.18" is the newest patch of that release, and "2.18.0" is that version."""
    if re.fullmatch(r"\d+\.\d+", text):
        return f"{flavour}=={text}.*"
    return f"{flavour}=={text}" if re.match(r"\d+\.", text) else text
