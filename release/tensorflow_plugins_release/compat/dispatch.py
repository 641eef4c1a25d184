"""`compat`: telling from its arguments what to examine, and against what."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tensorflow_plugins_loader.runtime.flavours import is_flavour
from tensorflow_plugins_loader.support.errors import Error, InputError

from ..platforms import Platform, parse_platform, running_platform
from ..progress import Progress, silent
from ..wheels.names import wheel_paths
from .arguments import PackageFinder, is_name, is_path
from .compatibility import Compatibility
from .environment import PipEnvironment
from .examination import Examination
from .examined_packages import Package
from .tensorflow_builds import TensorFlowBuild, package_folder, read_folder
from .wheel_reader import WheelReader
from .wheel_tags import wheel_platforms
from .workers import Workers

if TYPE_CHECKING:
    from ..index import IndexFile, IndexOptions

Arguments = str | Path | Iterable[str | Path]


def compat(
    plugin: Arguments = (),
    tensorflow: Arguments = (),
    *,
    flavour: str | None = None,
    platform: str | None = None,
    index: IndexOptions | None = None,
    sources: Sequence[str] = (),
    progress: Progress = silent,
) -> Compatibility:
    """Check wheels, libraries, installed packages or requirements. Nothing is installed or run.

    With no `plugin`, all installed packages that link to TensorFlow are checked. `tensorflow`
    names wheels, folders, requirements or versions. With none, names are checked against the
    installed TensorFlow, and a single file or requirement against each release on `index`.
    """
    arguments, named = _listed(plugin), _listed(tensorflow)
    files = {build: _files_of(build) for build in named if _names_files(build)}
    wanted = parse_platform(platform) if platform else _platform_of(files.values())
    is_about_here = len(arguments) != 1 or (is_name(arguments[0]) and not _is_file(arguments[0]))
    here = PipEnvironment(wanted)
    workers = Workers(progress)

    with WheelReader(index, sources, workers.progress) as wheels:
        finder = PackageFinder(wheels, wanted, exact=platform is not None)
        current = None
        if is_about_here and not (named or flavour or platform) and here.tensorflow:
            current = read_folder(here.tensorflow, wheels.progress)
        packages, errors = _packages(finder, arguments, current)
        run = Examination(packages, wanted, platform is not None, flavour, finder, wheels)
        if current:
            return run.beside_installed(current, errors)
        if named and packages:
            found: list[Path | IndexFile] = []
            for build in named:
                found += files[build] if build in files else [run.on_index(str(build))]
            builds = workers.map(run.read, list(dict.fromkeys(found)))
            return run.against_named(builds, offline=len(files) == len(set(named)))
        if is_about_here and not (flavour or platform) and packages and run.is_all_installed:
            return run.without_tensorflow()
        return run.survey(workers.map(run.read, run.releases()))


def _packages(
    finder: PackageFinder, arguments: Sequence[str | Path], current: TensorFlowBuild | None
) -> tuple[list[Package], list[str]]:
    """The packages, and the errors of an index that failed where others can still be examined."""
    if not arguments:
        return list(filter(None, map(finder.installed, finder.native_names))), []
    packages: dict[tuple[str, str | None, Path | None], Package] = {}
    errors = []
    for argument in arguments:
        try:
            found = finder.named(argument, current.version if current else None)
            packages |= {(it.name, it.version, it.source): it for it in found}
        except Error as error:
            if isinstance(error, InputError) or not (current and arguments[1:]):
                raise
            errors.append(str(error))
    return list(packages.values()), errors


def _listed(arguments: Arguments) -> list[str | Path]:
    return [arguments] if isinstance(arguments, str | os.PathLike) else list(arguments)


def _is_file(argument: str | Path) -> bool:
    """Whether a plain name is that of a file, or of a folder with wheels."""
    path = Path(argument)
    return any(path.glob("*.whl")) if path.is_dir() else is_path(argument)


def _names_files(build: str | Path) -> bool:
    """A bare "tensorflow" is the project, even beside a checkout of that name."""
    return is_path(build) and not (isinstance(build, str) and is_flavour(build))


def _files_of(build: str | Path) -> list[Path]:
    folder = package_folder(Path(build))
    return [folder] if folder else wheel_paths(build)


def _platform_of(wheels: Iterable[Sequence[Path]]) -> Platform:
    named = [p for paths in wheels for path in paths for p in wheel_platforms(path.name)]
    host = running_platform()
    return named[0] if named and host not in named else host
