"""`verify` and its options: opening each wheel or sdist, and applying the rules to it.

A wheel's scan starts in threads as soon as it is open. The rules that need only names and metadata
run meanwhile, and those that need the scan come last. Then the files are compared as a set.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion

from ..progress import Progress, silent
from ..project import Project
from ..sdists import SdistError
from ..wheels.archive import ArchiveError, open_archive
from ..wheels.names import SDIST_ENDING, PathArguments, distribution_paths
from .findings import Checked, Finding, Rule, Verification, Violation
from .inspected import CoreMetadata, InspectedSdist, InspectedWheel
from .rules import (
    CONTENT_RULES,
    FILE_RULES,
    LAYOUT_RULES,
    METADATA_RULES,
    SDIST_RULES,
    SET_RULES,
    check_ignorable,
)
from .rules.sets import Sibling, each_in_set
from .rules.zip_file import unreadable_archive
from .scan import Scan

TARGETS = ("pypi", "private")
PYPI_SIZE_LIMIT = 100


@dataclass(frozen=True)
class VerifyOptions:
    target: str = "pypi"
    """Where the wheels are going. "private" drops the rules that only PyPI has."""
    ignore: tuple[str, ...] = ()
    """The names of the rules to leave out."""
    size_limit: int | None = None
    """In MiB. Without it, PyPI's default holds for PyPI and no limit for a private index."""
    one_release: bool = False
    """Whether all the files are released together. Else `broken-pin` goes by their metadata."""

    def __post_init__(self) -> None:
        if self.target not in TARGETS:
            raise InputError(f'"{self.target}" is no target. {suggestion(self.target, TARGETS)}')
        if self.size_limit is not None and self.size_limit < 1:
            raise InputError(f"The size limit must be 1 MiB or more, not {self.size_limit}.")
        check_ignorable(self.ignore)

    @property
    def effective_size_limit(self) -> int | None:
        return self.size_limit or (PYPI_SIZE_LIMIT if self.target == "pypi" else None)

    def applies(self, rule: Rule[Any]) -> bool:
        return rule.name not in self.ignore and (self.target == "pypi" or not rule.pypi_only)

    @classmethod
    def of_project(cls, project: str | Path | None, root: Path | None = None) -> VerifyOptions:
        """A project's `[tool.tfplug.verify]`, or if it has none, that of a monorepo's `root`."""
        keys = ("ignore", "size-limit", "target")
        section = Project.read(project).settings("verify", keys)
        if not section.values:
            section = Project.read(root).settings("verify", keys)
        target = section.value("target", str)
        ignore, size_limit = section.strings("ignore"), section.value("size-limit", int)
        try:
            return cls(cls.target if target is None else target, ignore, size_limit)
        except InputError as error:
            raise InputError(f"{section.file}: [{section.name}]: {error}") from error


class CheckedFile(NamedTuple):
    """What was found in one file alone, and what it takes to compare it with others."""

    path: Path
    options: VerifyOptions
    findings: Sequence[Finding]
    core: CoreMetadata | None = None
    destinations: Sequence[str] = ()


def verify(
    wheels: PathArguments, options: VerifyOptions | None = None, *, progress: Progress = silent
) -> Verification:
    """Check wheels, sdists or folders of them, each alone and then as a set.

    Nothing is written or run. Whatever is wrong with a file is a finding; `InputError` is for
    having no file to open.
    """
    options = options or VerifyOptions()
    paths = distribution_paths(wheels)
    if not paths:
        raise InputError("No wheels or sdists were given, so nothing was checked.")
    checked = []
    for done, path in enumerate(paths):
        report = partial(_report, progress, done, len(paths))
        checked.append(check_alone(path, options, report))
        report(1, 1)
    return check_together(checked, options.one_release)


def check_alone(
    path: Path, options: VerifyOptions, report: Callable[[int, int], None] = lambda *_: None
) -> CheckedFile:
    """Apply the rules for a single file. `report` hears the bytes read so far, and their total."""
    if path.name.endswith(SDIST_ENDING):
        return _check_sdist(path, options)
    return _check_wheel(path, options, report)


def check_together(files: Sequence[CheckedFile], one_release: bool) -> Verification:
    """Add the findings of the set rules. Each compares the files whose options leave it on."""
    found = {file.path: list(file.findings) for file in files}
    for rule in SET_RULES:
        siblings = [
            Sibling(path, core, core.version, destinations)
            for path, options, _, core, destinations in files
            if options.applies(rule) and core and core.project and core.version
        ]
        for among in each_in_set(siblings, one_release):
            found[among.file.path] += rule.findings(among.file.path, among)
    findings = (
        finding
        for own in found.values()
        for finding in sorted(own, key=lambda finding: finding.severity != "error")
    )
    sdists = tuple(path for path in found if path.name.endswith(SDIST_ENDING))
    return Verification(
        tuple(path for path in found if path not in sdists), tuple(findings), sdists
    )


def _report(progress: Progress, files_done: int, files: int, read: int, size: int) -> None:
    """Report one task for the whole run, with a hundred units to a file."""
    progress("Checking wheels", 100 * files_done + 100 * read // size, 100 * files)


def _check_wheel(
    path: Path, options: VerifyOptions, report: Callable[[int, int], None]
) -> CheckedFile:
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(open_archive(path))
            scan = stack.enter_context(Scan(archive, report))
        except ArchiveError as error:
            return _unreadable(path, options, Violation(error.cause, error.member))

        wheel = InspectedWheel(archive, scan, options.effective_size_limit)
        found = [
            *_apply(LAYOUT_RULES, path, wheel, options),
            *_apply(FILE_RULES, path, wheel, options),
            *_apply(METADATA_RULES, path, wheel.core, options),
            *_apply(CONTENT_RULES, path, wheel, options),
        ]
        return CheckedFile(path, options, found, wheel.core, wheel.all_destinations)


def _check_sdist(path: Path, options: VerifyOptions) -> CheckedFile:
    try:
        sdist = InspectedSdist(path, options.effective_size_limit)
    except SdistError as error:
        return _unreadable(path, options, Violation(error.cause))
    found = [
        *_apply(SDIST_RULES, path, sdist, options),
        *_apply(FILE_RULES, path, sdist, options),
        *_apply(METADATA_RULES, path, sdist.core, options),
    ]
    return CheckedFile(path, options, found, sdist.core)


def _unreadable(path: Path, options: VerifyOptions, violation: Violation) -> CheckedFile:
    return CheckedFile(path, options, list(unreadable_archive.findings(path, violation)))


def _apply(
    rules: Iterable[Rule[Checked]], path: Path, checked: Checked, options: VerifyOptions
) -> Iterator[Finding]:
    for rule in filter(options.applies, rules):
        yield from rule.findings(path, checked)
