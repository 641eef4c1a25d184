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

from ..progress import Progress, silent
from ..wheels.names import wheel_paths
from . import advice
from .demangling import with_demangled_names
from .flavours import default_flavour, installed_flavours
from .images import Image
from .linking import examined, link
from .platforms import Platform, wheel_platforms, wheel_python
from .report import Compatibility, LinkProblem, Verdict
from .sources import Candidate, Sources, is_path, parse_requirement
from .subject import Subject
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
    wanted = Platform.parse(platform) if platform else _platform_of(files.values())
    python = f"3.{sys.version_info.minor}"
    workers = Workers(progress)

    with Sources(index, workers.progress) as sources:
        subject = sources.subject(plugin, wanted, python, exact=platform is not None)
        checked = {p: images for p in subject.platforms if (images := examined(subject.on(p)))}
        target = wanted if wanted in checked else next(iter(checked), wanted)
        downloads = wanted if platform else target
        python = wheel_python(subject.wheel or "") or python
        flavour = normalize(flavour) if flavour else default_flavour(subject, downloads)

        wheels: list[Path | IndexFile] = []
        for build in builds:
            if build in files:
                wheels += files[build]
            else:
                requirement = parse_requirement(_as_requirement(str(build), flavour))
                wheels.append(sources.catalogue.find(requirement, downloads, python))
        if checked and not builds:
            wheels += sources.catalogue.newest_patches(
                flavour, downloads, python, lambda v: not advice.exclusion(subject, v, downloads)
            )
        verdicts = workers.map(
            lambda wheel: _verdict(subject, checked, sources.candidate(wheel, downloads, python)),
            list(dict.fromkeys(wheels)),
        )

    chosen = advice.best(verdicts, python)
    images = checked.get(target, [])
    return Compatibility(
        plugin=subject.title,
        platform=str(target),
        libraries=tuple(image.path for image in images),
        verdicts=with_demangled_names(verdicts),
        requirement=f"{chosen.flavour}=={chosen.version}" if chosen else None,
        warnings=(
            *advice.plugin_warnings(subject, images),
            *advice.install_warnings(chosen, python, installed_flavours(target)),
        ),
    )


def _verdict(
    subject: Subject, checked: dict[Platform, list[Image]], candidate: Candidate
) -> Verdict:
    (name, version, _), wheel, build = candidate
    offered = list(dict.fromkeys(image.platform for image in build.images))
    platform = next((platform for platform in offered if platform in checked), offered[0])
    if checked and platform not in checked:
        needed, images = next(iter(checked.items()))
        problems: tuple[LinkProblem, ...] = (
            LinkProblem("platform", str(needed), images[0].path, found_in=str(platform)),
        )
    else:
        loaded = [image for image in build.images if image.platform == platform]
        problems = link(subject.on(platform), loaded, build.global_symbols)
    return Verdict(name, version, wheel, problems, advice.exclusion(subject, version, platform))


def _names_files(build: str | Path) -> bool:
    """A bare "tensorflow" is the project, even beside a checkout of that name."""
    return is_path(build) and not (isinstance(build, str) and normalize(build) in FLAVOURS)


def _platform_of(wheels: Iterable[Sequence[Path]]) -> Platform:
    named = [p for paths in wheels for path in paths for p in wheel_platforms(path.name)]
    host = Platform.host()
    return named[0] if named and host not in named else host


def _as_requirement(text: str, flavour: str) -> str:
    """A bare "2.18" is the newest patch of that release, and "2.18.0" is that version."""
    if re.fullmatch(r"\d+\.\d+", text):
        return f"{flavour}=={text}.*"
    return f"{flavour}=={text}" if re.match(r"\d+\.", text) else text
