"""Checking that locks still agree with their inputs."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ...progress import Progress, silent
from ..formats.lockfile import read_lockfile
from ..inputs.reading import read_inputs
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
    inputs = read_inputs(options)
    present = options.existing_paths()
    expected = options.lock_paths() if options.pythons or not present else {}
    findings: dict[Path, list[Discrepancy]] = {
        path: [("missing", "", "There is no such lock.")]
        for path in expected
        if path not in present
    }
    locks = []
    for path, python in present.items():
        lockfile = read_lockfile(path)
        asked = target_of(python, options)
        locks.append(lock := CheckedLock(lockfile, inputs, lockfile.target or asked))
        findings[path] = list(_offline(lock, asked, options))
    if online and locks:
        from .online import check_online

        for path, finding in check_online(locks, inputs, options, index, progress):
            findings[path].append(finding)
    problems = (
        LockProblem(path, *finding) for path, found in findings.items() for finding in found
    )
    notes = (
        f"{shown(lock.lockfile.path)} has no via comments, so only --online finds unneeded pins."
        for lock in locks
        if lock.lockfile.pins and not lock.is_annotated and not online
    )
    return LockCheck(tuple(present), tuple(dict.fromkeys(problems)), tuple(notes))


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
