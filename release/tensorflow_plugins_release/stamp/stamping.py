"""`stamp()`: restamping wheels and sdists together, all of them or none.

The plan is made from the file names, so that each wheel is opened only once. Wheels go first,
since what changes in them shows what to change in their sdist.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import count
from pathlib import Path

from packaging.version import Version

from ..parallel import in_parallel
from ..progress import Progress, silent
from ..versions import Scheme
from ..wheels.names import SDIST_ENDING, FileName, distribution_paths
from .outputs import Stamped, check_outputs, writing_outputs
from .plan import NewName, Projects, Release, StampPlan, make_plan, release_of
from .wheel import RenamedWheelError, release_in_metadata, stamp_wheel

MAX_THREADS = 4

# Threads pay off only where copying, which releases the GIL, is most of the work.
_WORTH_A_THREAD_BYTES = 32 << 20


def stamp(
    wheels: str | Path | Iterable[str | Path],
    scheme: Scheme,
    *,
    name: NewName = None,
    rename_dependencies: Mapping[str, str] | None = None,
    version_files: Iterable[str] = (),
    output: str | Path | None = None,
    project: Projects = None,
    next_versions: Mapping[str, Version] | None = None,
    force: bool = False,
    dry_run: bool = False,
    progress: Progress = silent,
) -> list[Stamped]:
    """Write a copy of each wheel and sdist, or of each in a folder, with a new version or name.

    The copies go into the folder `output`, or else beside the inputs. In `name`, "{name}" stands
    for each project's own. `project` is the folder whose pyproject.toml has the settings, or
    several. If one file cannot be stamped, none is written.
    """
    sources = distribution_paths(wheels)
    plan_for = partial(
        make_plan,
        scheme=scheme,
        name=name,
        rename_dependencies=rename_dependencies,
        version_files=tuple(version_files),
        project=list(project) if isinstance(project, Iterator) else project,
        next_versions=next_versions,
    )
    may_repair = scheme.kind == "explicit"
    if not may_repair or all(map(FileName.if_valid, sources)):
        releases = {source: release_of(source) for source in sources}
        try:
            plan = plan_for(releases.values())
            return stamp_by_plan(releases, plan, output, force, dry_run, progress)
        except RenamedWheelError:
            if not may_repair:
                raise
    # A wheel was renamed by hand. The new version is given, and METADATA has the true old one.
    releases = {source: true_release(source, name is not None) for source in sources}
    return stamp_by_plan(releases, plan_for(releases.values()), output, force, dry_run, progress)


def true_release(source: Path, has_new_name: bool) -> Release:
    """A file's name and version. For a wheel, METADATA wins over the file name."""
    if source.name.endswith(SDIST_ENDING):
        return release_of(source)
    return release_in_metadata(source, any_name=has_new_name)


def stamp_by_plan(
    releases: Mapping[Path, Release],
    plan: StampPlan,
    folder: str | Path | None,
    force: bool = False,
    dry_run: bool = False,
    progress: Progress = silent,
) -> list[Stamped]:
    """Stamp files, each given with its name and version. The plan may cover others too."""
    moves = {source: plan.moves[release] for source, release in releases.items()}
    targets = {
        source: Path(source.parent if folder is None else folder, move.file_name(source))
        for source, move in moves.items()
    }
    check_outputs(targets)
    sdists = [source for source in releases if source.name.endswith(SDIST_ENDING)]
    wheels = [source for source in releases if source not in sdists]
    large = sum(wheel.stat().st_size > _WORTH_A_THREAD_BYTES for wheel in wheels)
    threads = min(MAX_THREADS, os.cpu_count() or 1) if large > 1 else 1
    finished = count(1)

    with writing_outputs(list(releases), force, dry_run) as pending:

        def stamp_one(source: Path) -> Stamped:
            result = stamp_wheel(source, targets[source], moves[source], plan, pending, progress)
            if len(wheels) > 1:
                progress(f"Stamping {len(wheels)} wheels", next(finished), len(wheels))
            return result

        stamped = in_parallel(stamp_one, wheels, threads)
        results = dict(zip(wheels, stamped, strict=True))
        for source in sdists:
            from .sdist import stamp_proven_sdist  # tarfile and the rest would slow every wheel.

            results[source] = stamp_proven_sdist(source, targets[source], plan, stamped, pending)
    return [results[source] for source in releases]
