"""Stamping wheels and sdists together: all of them, or none."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from packaging.version import Version

from ..progress import Progress, silent
from ..versions import Scheme
from ..wheels.names import SDIST_ENDING, FileName, distribution_paths
from ..wheels.rewrite import Rewrite
from ..wheels.structure import survey
from ..wheels.wheel import open_wheel
from .moves import Move, Projects, make_plan, release_of
from .outcomes import Stamped
from .outputs import check_outputs, writing_outputs
from .wheel_edits import decide, repairs

MAX_THREADS = 4

_WORTH_A_THREAD_BYTES = 32 << 20


def stamp(
    wheels: str | Path | Iterable[str | Path],
    scheme: Scheme,
    *,
    name: str | None = None,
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
    releases = {source: release_of(source) for source in distribution_paths(wheels)}
    plan = make_plan(
        releases.values(),
        scheme,
        name=name,
        rename_dependencies=rename_dependencies,
        version_files=version_files,
        project=project,
        next_versions=next_versions,
    )
    moves = {source: plan.moves[release] for source, release in releases.items()}
    outputs = {source: _output(source, move, output) for source, move in moves.items()}
    check_outputs(outputs)

    def stamp_wheel(source: Path) -> Stamped:
        move, target = moves[source], outputs[source]
        with open_wheel(source) as wheel:
            structure = survey(wheel.archive)
            notes = repairs(wheel.archive.origin, structure.faults)
            decision = decide(wheel, move, plan.for_project(move.old_name))
            rewrite = Rewrite(wheel.archive, structure, decision.edits)
            advance = partial(_advance, progress, f"Writing {target.name}", rewrite.size)
            status = pending.put(target, rewrite.equals, lambda path: rewrite.write(path, advance))
        details = tuple(decision.changes), (*decision.notes, *notes)
        return Stamped(source, target, decision.name, str(move.new_version), status, *details)

    sdists = [source for source in releases if source.name.endswith(SDIST_ENDING)]
    with writing_outputs(list(releases), force, dry_run) as pending:
        done = _in_parallel(stamp_wheel, [s for s in releases if s not in sdists], progress)
        if sdists:
            from .sdist import stamp_proven_sdist  # Late: tarfile and its like slow a small wheel.

            done += [stamp_proven_sdist(s, outputs[s], plan, done, pending) for s in sdists]
    by_source = {result.source: result for result in done}
    return [by_source[source] for source in releases]


def _advance(progress: Progress, label: str, total: int, done: int) -> None:
    progress(label, done, total)


def _output(source: Path, move: Move, folder: str | Path | None) -> Path:
    name = move.file_name(FileName.parse(source))
    return Path(source.parent if folder is None else folder, str(name))


def _in_parallel(
    work: Callable[[Path], Stamped], sources: list[Path], progress: Progress
) -> list[Stamped]:
    """Threads pay off only where copying, which releases the GIL, is most of the work."""
    with ExitStack() as stack:
        outcomes: Iterator[Stamped] = map(work, sources)
        if sum(source.stat().st_size > _WORTH_A_THREAD_BYTES for source in sources) > 1:
            from concurrent.futures import ThreadPoolExecutor

            pool = stack.enter_context(ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)))
            outcomes = pool.map(work, sources)
        results = []
        for result in outcomes:
            results.append(result)
            if len(sources) > 1:
                progress(f"Stamping {len(sources)} wheels", len(results), len(sources))
    return results
