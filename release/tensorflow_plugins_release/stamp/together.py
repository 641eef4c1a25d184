"""Stamping wheels together: all of them, or none."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal

from tensorflow_plugins_loader.support.errors import Error

from ..progress import Progress, silent
from ..versions import Scheme
from ..wheels.names import FileName, wheel_paths
from ..wheels.rewrite import Rewrite
from ..wheels.structure import survey
from ..wheels.wheel import open_wheel
from .moves import Move, make_plan, release_of
from .outcomes import Stamped
from .outputs import check_outputs, writing_outputs
from .wheel_edits import decide, repairs

MAX_THREADS = 4


def stamp(
    wheels: str | Path | Iterable[str | Path],
    scheme: Scheme,
    *,
    name: str | None = None,
    rename_dependencies: Mapping[str, str] | None = None,
    version_files: Iterable[str] = (),
    output: str | Path | None = None,
    project: str | Path | None = None,
    force: bool = False,
    dry_run: bool = False,
    progress: Progress = silent,
) -> list[Stamped]:
    """Write a copy of each wheel, or of each in a folder, with a new version and perhaps name.

    The copies go into the folder `output`, or else beside the inputs. In `name`, "{name}" stands
    for each project's own. `project` is the folder whose pyproject.toml has the settings. If one
    wheel cannot be stamped, none is written.
    """
    sources = wheel_paths(wheels)
    releases = {source: release_of(source) for source in sources}
    plan = make_plan(
        releases.values(),
        scheme,
        name=name,
        rename_dependencies=rename_dependencies,
        version_files=version_files,
        project=None if project is None else Path(project),
    )
    moves = {source: plan.moves[release] for source, release in releases.items()}
    outputs = {source: _output(source, move, output) for source, move in moves.items()}
    check_outputs(outputs)

    def stamp_one(source: Path) -> Stamped:
        move, target = moves[source], outputs[source]
        status: Literal["written", "unchanged", "planned"] = "unchanged"
        with open_wheel(source) as wheel:
            archive = wheel.archive
            structure = survey(archive)
            notes = repairs(archive.origin, structure.faults)
            decision = decide(wheel, move, plan)
            rewrite = Rewrite(archive, structure, decision.edits)
            if not rewrite.equals(target):
                pending.check_free(target)
                status = "planned" if dry_run else "written"
            if status == "written":
                label = f"Writing {target.name}"
                try:
                    rewrite.write(pending.add(target), lambda n: progress(label, n, rewrite.size))
                except OSError as error:
                    raise Error(f"{target} could not be written: {error.strerror}.") from error
        details = tuple(decision.changes), (*decision.notes, *notes)
        return Stamped(source, target, decision.name, str(move.new_version), status, *details)

    with writing_outputs(sources, force) as pending:
        return _in_parallel(stamp_one, sources, progress)


def _output(source: Path, move: Move, folder: str | Path | None) -> Path:
    name = move.file_name(FileName.parse(source))
    return Path(source.parent if folder is None else folder, str(name))


def _in_parallel(
    work: Callable[[Path], Stamped], sources: list[Path], progress: Progress
) -> list[Stamped]:
    if len(sources) < 2:
        return list(map(work, sources))
    from concurrent.futures import ThreadPoolExecutor

    results = []
    with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as pool:
        for result in pool.map(work, sources):
            results.append(result)
            progress(f"Stamping {len(sources)} wheels", len(results), len(sources))
    return results
