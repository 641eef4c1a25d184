"""Opening each wheel and putting it to the rules."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tensorflow_plugins_loader.support.errors import InputError

from ..extra import require_extra
from ..progress import Progress, silent
from ..wheels.archive import ArchiveError, open_archive
from ..wheels.names import wheel_paths
from .contents import Scan
from .options import VerifyOptions
from .report import Finding, Verification

if TYPE_CHECKING:
    from .siblings import Outline

StrPath = str | os.PathLike[str]


def verify(
    wheels: StrPath | Iterable[StrPath],
    options: VerifyOptions | None = None,
    *,
    progress: Progress = silent,
) -> Verification:
    """Check wheels, or folders of them, each alone and then as a set. Nothing is written or run.

    Whatever is wrong with a wheel is a finding. `InputError` is for having no file to open.
    """
    require_extra("isal", "readme_renderer", "trove_classifiers", "xxhash")
    options = options or VerifyOptions()
    paths = wheel_paths(wheels)
    if not paths:
        raise InputError("No wheels were given, so nothing was checked.")
    findings: list[Finding] = []
    outlines = []
    for place, path in enumerate(paths):
        found, outline = _check_alone(path, options, partial(_report, progress, place, len(paths)))
        findings += found
        outlines += [outline] if outline else []
    findings += _check_together(outlines, options)
    _report(progress, len(paths), len(paths), 0, 1)
    places = {path: place for place, path in enumerate(paths)}
    findings.sort(key=lambda finding: (places[finding.wheel], finding.severity != "error"))
    return Verification(tuple(paths), tuple(findings))


def _report(progress: Progress, wheels_done: int, wheels: int, read: int, size: int) -> None:
    """One task for the whole run, with a hundred units to a wheel."""
    progress("Checking wheels", 100 * wheels_done + 100 * read // size, 100 * wheels)


def _check_alone(
    path: Path, options: VerifyOptions, report: Callable[[int, int], None]
) -> tuple[list[Finding], Outline | None]:
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(open_archive(path))
            scan = stack.enter_context(Scan(archive, report))
        except ArchiveError as error:
            from .rules.archive import unreadable_archive

            return list(unreadable_archive.findings(path, error)), None

        # Imported while the scan runs: the metadata parsers alone take as long as 50 MB of it.
        from .rules import WHEEL_RULES, chosen
        from .siblings import Outline
        from .wheel import Wheel

        wheel = Wheel(path, archive, scan, options)
        found = [f for rule in chosen(WHEEL_RULES, options) for f in rule.findings(path, wheel)]
        return found, Outline.of(wheel)


def _check_together(outlines: list[Outline], options: VerifyOptions) -> list[Finding]:
    from .rules import SET_RULES, chosen
    from .siblings import each_among_the_rest

    return [
        finding
        for among in each_among_the_rest(outlines)
        for rule in chosen(SET_RULES, options)
        for finding in rule.findings(among.wheel.path, among)
    ]
