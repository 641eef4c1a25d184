"""Opening each wheel or sdist and applying the rules to it.

The rules are imported late, once the first wheel's scan runs in its threads: the metadata parsers
alone take as long to import as 50 MB take to scan.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tensorflow_plugins_loader.support.errors import InputError

from ..extra import require_extra
from ..progress import Progress, silent
from ..wheels.archive import ArchiveError, open_archive
from ..wheels.names import SDIST_ENDING, PathArguments, distribution_paths
from .options import VerifyOptions
from .report import Finding, Verification
from .rule import Checked, Rule, Violation
from .scan import Scan

if TYPE_CHECKING:
    from .parsed_metadata import CoreMetadata


class _CheckedFile(NamedTuple):
    findings: list[Finding]
    core: CoreMetadata | None = None
    destinations: Sequence[str] = ()


def verify(
    wheels: PathArguments, options: VerifyOptions | None = None, *, progress: Progress = silent
) -> Verification:
    """Check wheels, sdists or folders of them, each alone and then as a set.

    Nothing is written or run. Whatever is wrong with a file is a finding; `InputError` is for
    having no file to open.
    """
    require_extra("isal", "readme_renderer", "trove_classifiers", "xxhash")
    options = options or VerifyOptions()
    paths = distribution_paths(wheels)
    if not paths:
        raise InputError("No wheels or sdists were given, so nothing was checked.")
    sdists = dict.fromkeys(path for path in paths if path.name.endswith(SDIST_ENDING))
    checked = {}
    for done, path in enumerate(paths):
        report = partial(_report, progress, done, len(paths))
        checked[path] = (
            _check_sdist(path, options) if path in sdists else _check_wheel(path, options, report)
        )
        report(1, 1)
    for finding in _check_together(checked, options):
        checked[finding.wheel].findings.append(finding)
    findings = (
        finding
        for file in checked.values()
        for finding in sorted(file.findings, key=lambda finding: finding.severity != "error")
    )
    others = (path for path in paths if path not in sdists)
    return Verification(tuple(others), tuple(findings), tuple(sdists))


def _report(progress: Progress, files_done: int, files: int, read: int, size: int) -> None:
    """Report one task for the whole run, with a hundred units to a file."""
    progress("Checking wheels", 100 * files_done + 100 * read // size, 100 * files)


def _check_wheel(
    path: Path, options: VerifyOptions, report: Callable[[int, int], None]
) -> _CheckedFile:
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(open_archive(path))
            scan = stack.enter_context(Scan(archive, report))
        except ArchiveError as error:
            return _unreadable(path, Violation(error.cause, error.member))

        from .inspected_wheel import InspectedWheel
        from .rules import CONTENT_RULES, FILE_RULES, LAYOUT_RULES, METADATA_RULES

        wheel = InspectedWheel(archive, scan, options.effective_size_limit)
        found = [
            *_apply(LAYOUT_RULES, path, wheel, options),
            *_apply(FILE_RULES, path, wheel, options),
            *_apply(METADATA_RULES, path, wheel.core, options),
            *_apply(CONTENT_RULES, path, wheel, options),
        ]
        return _CheckedFile(found, wheel.core, wheel.all_destinations)


def _check_sdist(path: Path, options: VerifyOptions) -> _CheckedFile:
    from ..sdists import SdistError
    from .inspected_sdist import InspectedSdist
    from .rules import FILE_RULES, METADATA_RULES, SDIST_RULES

    try:
        sdist = InspectedSdist(path, options.effective_size_limit)
    except SdistError as error:
        return _unreadable(path, Violation(error.cause))
    found = [
        *_apply(SDIST_RULES, path, sdist, options),
        *_apply(FILE_RULES, path, sdist, options),
        *_apply(METADATA_RULES, path, sdist.core, options),
    ]
    return _CheckedFile(found, sdist.core)


def _unreadable(path: Path, violation: Violation) -> _CheckedFile:
    from .rules.zip_file import unreadable_archive

    return _CheckedFile(list(unreadable_archive.findings(path, violation)))


def _check_together(checked: dict[Path, _CheckedFile], options: VerifyOptions) -> Iterator[Finding]:
    from .rules import SET_RULES
    from .siblings import Sibling, each_in_set

    siblings = [
        Sibling(path, core, core.version, destinations)
        for path, (_, core, destinations) in checked.items()
        if core and core.project and core.version
    ]
    for among in each_in_set(siblings, options.one_release):
        yield from _apply(SET_RULES, among.file.path, among, options)


def _apply(
    rules: Iterable[Rule[Checked]], path: Path, checked: Checked, options: VerifyOptions
) -> Iterator[Finding]:
    for rule in filter(options.applies, rules):
        yield from rule.findings(path, checked)
