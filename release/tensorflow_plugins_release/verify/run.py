"""Opening each wheel and applying the rules to it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tensorflow_plugins_loader.support.errors import InputError

from ..extra import require_extra
from ..progress import Progress, silent
from ..wheels.archive import ArchiveError, open_archive
from ..wheels.entry_points import SCRIPT_GROUPS
from ..wheels.names import wheel_paths
from .options import VerifyOptions
from .report import Finding, Verification
from .rule import Checked, Rule
from .scan import Scan

if TYPE_CHECKING:
    from .siblings import Sibling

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
    siblings = []
    for place, path in enumerate(paths):
        found, sibling = _check_alone(path, options, partial(_report, progress, place, len(paths)))
        findings += found
        siblings += [sibling] if sibling else []
    findings += _check_together(siblings, options)
    _report(progress, len(paths), len(paths), 0, 1)
    places = {path: place for place, path in enumerate(paths)}
    findings.sort(key=lambda finding: (places[finding.wheel], finding.severity != "error"))
    return Verification(tuple(paths), tuple(findings))


def _report(progress: Progress, wheels_done: int, wheels: int, read: int, size: int) -> None:
    """One task for the whole run, with a hundred units to a wheel."""
    progress("Checking wheels", 100 * wheels_done + 100 * read // size, 100 * wheels)


def _check_alone(
    path: Path, options: VerifyOptions, report: Callable[[int, int], None]
) -> tuple[list[Finding], Sibling | None]:
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(open_archive(path))
            scan = stack.enter_context(Scan(archive, report))
        except ArchiveError as error:
            from .rules.zip_file import unreadable_archive

            return list(unreadable_archive.findings(path, error)), None

        # Imported while the scan runs: the metadata parsers alone take as long as 50 MB of it.
        from .inspected_wheel import InspectedWheel
        from .rules import CONTENT_RULES, LAYOUT_RULES, METADATA_RULES
        from .siblings import Sibling

        wheel = InspectedWheel(archive, scan, options.effective_size_limit)
        found = [
            *_apply(LAYOUT_RULES, path, wheel, options),
            *_apply(METADATA_RULES, path, wheel.core, options),
            *_apply(CONTENT_RULES, path, wheel, options),
        ]
        scripts = (f"<scripts>/{e.name}" for e in wheel.entry_points if e.group in SCRIPT_GROUPS)
        sibling = Sibling(path, wheel.core, (*wheel.destinations, *scripts))
        return found, sibling if wheel.core.project and wheel.core.version else None


def _check_together(siblings: list[Sibling], options: VerifyOptions) -> Iterator[Finding]:
    from .rules import SET_RULES
    from .siblings import each_in_set

    for among in each_in_set(siblings):
        yield from _apply(SET_RULES, among.wheel.path, among, options)


def _apply(
    rules: Iterable[Rule[Checked]], path: Path, checked: Checked, options: VerifyOptions
) -> Iterator[Finding]:
    for rule in filter(options.applies, rules):
        yield from rule.findings(path, checked)
