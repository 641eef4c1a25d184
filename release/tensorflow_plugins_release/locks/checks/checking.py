"""Checking that locks still agree with their inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...extra import require_extra
from ...progress import Progress, silent
from ..formats.lockfile import Lockfile, read_lockfile
from ..inputs.built import AskBackEnd, StaleMetadataError, from_records
from ..inputs.controls import Controls, given_controls, project_controls
from ..inputs.reading import Inputs, read_inputs
from ..options import LockOptions, shown
from ..results import Discrepancy, LockCheck, LockProblem
from ..targets import Target, target_of
from .rules import RULES, CheckedLock

if TYPE_CHECKING:
    from ..index_choice import IndexChoice


def existing_locks(options: LockOptions) -> list[Path]:
    """The locks that are there to check."""
    return list(options.existing_paths())


def check_locks(
    options: LockOptions | None = None,
    *,
    online: bool = False,
    index: IndexChoice | None = None,
    progress: Progress = silent,
) -> LockCheck:
    """Compare the locks with their inputs, and with the index if `online`. Nothing is written."""
    options = options or LockOptions.here()
    present = options.existing_paths()
    expected = options.lock_paths() if options.pythons or not present else {}
    findings: dict[Path, list[Discrepancy]] = {
        path: [("missing", "", "There is no such lock.")]
        for path in expected
        if path not in present
    }
    flags, settings = given_controls(options), project_controls(options)
    checker = None
    if online:
        require_extra("requests", "uv")
        from .online import OnlineChecker

        checker = OnlineChecker(options, index, progress)
    inputs_for = _inputs_reader(options, checker.back_end if checker else None)
    if not present:
        with suppress(StaleMetadataError):
            read_inputs(options, flags.over(settings))
    locks = []
    for path, python in present.items():
        lockfile = read_lockfile(path)
        try:
            inputs = inputs_for(lockfile, flags.over(lockfile.given).over(settings).without())
        except StaleMetadataError as error:
            findings[path] = [("metadata", "", str(error))]
            continue
        asked = target_of(python, options, inputs.python)
        locks.append(lock := CheckedLock(lockfile, inputs, lockfile.target or asked))
        findings[path] = list(_offline(lock, asked, options))
    for path, finding in checker.check(locks) if checker else ():
        findings[path].append(finding)
    problems = (
        LockProblem(path, *finding) for path, found in findings.items() for finding in found
    )
    notes = () if online else (note for lock in locks for note in _notes(lock))
    return LockCheck(tuple(present), tuple(dict.fromkeys(problems)), tuple(dict.fromkeys(notes)))


def _inputs_reader(
    options: LockOptions, ask: Callable[[Controls], AskBackEnd] | None
) -> Callable[[Lockfile, Controls], Inputs]:
    """Reads the inputs once for all the locks that agree on their controls and records."""
    known: dict[object, Inputs] = {}

    def read(lockfile: Lockfile, controls: Controls) -> Inputs:
        if (key := (controls, None if ask else repr(lockfile.records))) not in known:
            answer = ask(controls) if ask else from_records(lockfile.records)
            known[key] = read_inputs(options, controls, answer)
        return known[key]

    return read


def _notes(lock: CheckedLock) -> Iterator[str]:
    if lock.lockfile.pins and not lock.is_annotated:
        path = shown(lock.lockfile.path)
        yield f"{path} has no via comments, so only --online finds unneeded pins."
    for record in lock.inputs.records:
        yield f"The build files of {record.name} are unchanged. Only --online asks its back end."


def _offline(lock: CheckedLock, asked: Target, options: LockOptions) -> Iterator[Discrepancy]:
    if not _covers(lock.target, asked):
        yield "target", "", f"The lock is for {lock.target}, not for {asked}."
    for rule in RULES:
        yield from rule(lock)
    if options.pylock:
        from ..formats.pylock import compare_pylock

        yield from compare_pylock(lock.lockfile)


def _covers(target: Target, asked: Target) -> bool:
    """Whether a lock serves what was asked. With no Python asked for, a lock may have its own."""
    if target.names_python:
        pythons = target.python == asked.python or not asked.names_python
    else:
        pythons = set(asked.minors) <= set(target.minors)
    families = {platform.family for platform in target.platforms}
    return pythons and (not families or all(it.family in families for it in asked.platforms))
