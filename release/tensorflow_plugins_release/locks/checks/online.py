"""The checks that need the index: that a lock is complete, and that its files are served."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...extra import require_extra
from ...index.background import in_parallel
from ...index.transport import CONNECTIONS
from ...progress import Progress
from ..formats.pins import Pin
from ..index_choice import IndexChoice, open_index
from ..inputs.reading import Inputs
from ..options import LockOptions
from ..pin_files import PinFiles
from ..resolvers.gaps import find_gaps, later_gaps
from ..resolvers.installable import resolve_installable, resolver_named
from ..resolvers.task import ConflictError, Limit, Resolver, ResolveTask
from ..results import Discrepancy
from .continuity import altered_files, departure, namesakes
from .rules import CheckedLock


def check_online(
    locks: Sequence[CheckedLock],
    inputs: Inputs,
    options: LockOptions,
    index: IndexChoice | None,
    progress: Progress,
) -> list[tuple[Path, Discrepancy]]:
    require_extra("requests", "uv")
    resolver = resolver_named(options.resolver)
    findings = []
    with open_index(inputs, options, index or IndexChoice(), progress) as gateway:
        gateway.client.prefetch(pin.name for it in locks for pin in it.lockfile.pins if pin.version)
        pin_files = PinFiles(gateway, inputs)
        for done, lock in enumerate(locks):
            progress("Checking against the index", done, len(locks))
            found = list(namesakes(lock.lockfile.pins, lock.target, pin_files))
            found = found or [*_files(lock, pin_files), *_completeness(lock, resolver, pin_files)]
            found = found or list(_avoidable_gaps(lock, resolver, pin_files))
            findings += [(lock.lockfile.path, finding) for finding in found]
        progress("Checking against the index", len(locks), len(locks))
    return findings


def _files(lock: CheckedLock, pin_files: PinFiles) -> Iterator[Discrepancy]:
    listed = []
    for pin in lock.lockfile.pins:
        if pin_files.files(pin):
            listed.append(pin)
        else:
            yield departure(pin)
    for gap in find_gaps(listed, lock.target, lock.target.platforms, pin_files):
        yield "uninstallable", gap.pin.name, str(gap)
    owners = {file: pin for pin in listed for file in pin_files.files_for(pin, lock.target)}
    served = dict(
        zip(owners, in_parallel(pin_files.client.is_served, owners, CONNECTIONS), strict=True)
    )
    absent = {file: pin for file, pin in owners.items() if not served[file]}
    for file, pin in absent.items():
        yield "gone", pin.name, f"{pin}: {file.filename} is listed, but is not served."
    for pin in listed:
        if pin.hashes and pin not in absent.values():
            yield from list(altered_files(pin, lock.target, pin_files)) or _unlocked(
                pin, lock, pin_files
            )


def _avoidable_gaps(
    lock: CheckedLock, resolver: Resolver, pin_files: PinFiles
) -> Iterator[Discrepancy]:
    """The gaps on a range's later Pythons that locking again would close. Others get a note."""
    pins = [pin for pin in lock.lockfile.pins if pin.version]
    if gaps := list(later_gaps(pins, lock.target, pin_files)):
        task = ResolveTask(lock.target, pins)
        (again,) = resolve_installable([task], lock.inputs, resolver, pin_files)
        remaining = set(map(str, later_gaps(again, lock.target, pin_files)))
        yield from (
            ("uninstallable", it.pin.name, str(it)) for it in gaps if str(it) not in remaining
        )


def _unlocked(pin: Pin, lock: CheckedLock, pin_files: PinFiles) -> Iterator[Discrepancy]:
    files = pin_files.files_for(pin, lock.target)
    if missing := [
        file for file, digest in pin_files.hashes(files).items() if digest not in pin.hashes
    ]:
        yield "unhashed", pin.name, f"{pin} lacks the hash of {missing[0].filename}."


def _completeness(
    lock: CheckedLock, resolver: Resolver, pin_files: PinFiles
) -> Iterator[Discrepancy]:
    """Resolve with the pins as constraints. The answer must be the lock itself."""
    pins = lock.lockfile.pins
    if not all(map(pin_files.files, pins)):
        return
    limits = [Limit(pin.name, pin.wants, pin.marker) for pin in pins if pin.version]
    task = ResolveTask(lock.target, limits=limits)
    try:
        (needed,) = resolver([task], lock.inputs, pin_files.gateway)
    except ConflictError as conflict:
        yield "conflict", "", f"The pins do not fit together.\n{conflict.explanation}"
        return
    for pin in needed:
        if missing := lock.where(pin) - lock.where(*lock.pins[pin.name]):
            yield (
                "incomplete",
                pin.name,
                f"{pin.name} is needed for {min(missing)}, but has no pin.",
            )
    names = {pin.name for pin in needed}
    for pin in pins:
        if pin.name not in names:
            yield "unneeded", pin.name, f"{pin} is pinned, but nothing requires it."
