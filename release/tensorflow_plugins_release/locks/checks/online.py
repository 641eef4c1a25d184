"""The checks that need the index: that a lock is complete, and that its files are served."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...index_old.background import in_parallel
from ...index_old.transport import CONNECTIONS
from ...progress import Progress
from ..back_end import back_end
from ..formats.pins import Pin
from ..index_choice import IndexChoice, open_index
from ..inputs.built import AskBackEnd
from ..inputs.controls import Controls
from ..options import LockOptions
from ..pin_files import PinFiles
from ..resolvers.gaps import find_gaps, later_gaps
from ..resolvers.installable import resolve_installable, resolver_named
from ..resolvers.task import ConflictError, Limit, Resolver, ResolveTask
from ..results import Discrepancy
from .continuity import altered_files, departure, namesakes
from .rules import CheckedLock


class OnlineChecker:
    def __init__(self, options: LockOptions, index: IndexChoice | None, progress: Progress) -> None:
        self._options = options
        self._index = index or IndexChoice()
        self._progress = progress

    def back_end(self, controls: Controls) -> AskBackEnd:
        return back_end(self._options, controls, self._index, self._progress)

    def check(self, locks: Sequence[CheckedLock]) -> Iterator[tuple[Path, Discrepancy]]:
        """The locks that have the same controls share one view of the indexes."""
        for controls, inputs in {lock.inputs.controls: lock.inputs for lock in locks}.items():
            group = [lock for lock in locks if lock.inputs.controls == controls]
            resolver = resolver_named(self._options.resolver, controls)
            with open_index(inputs, self._options, self._index, self._progress) as gateway:
                pins = (pin for lock in group for pin in lock.lockfile.pins)
                gateway.client.prefetch(pin.name for pin in pins if pin.version)
                pin_files = PinFiles(gateway, inputs)
                for done, lock in enumerate(group):
                    self._progress("Checking against the index", done, len(group))
                    found = _discrepancies(lock, resolver, pin_files)
                    yield from ((lock.lockfile.path, finding) for finding in found)
                self._progress("Checking against the index", len(group), len(group))


def _discrepancies(lock: CheckedLock, resolver: Resolver, pin_files: PinFiles) -> list[Discrepancy]:
    """Each stage makes sense only once those before it have found nothing."""
    return (
        list(namesakes(lock.lockfile.pins, lock.target, pin_files))
        or [*_files(lock, pin_files), *_completeness(lock, resolver, pin_files)]
        or list(_avoidable_gaps(lock, resolver, pin_files))
    )


def _files(lock: CheckedLock, pin_files: PinFiles) -> Iterator[Discrepancy]:
    listed = []
    for pin in lock.lockfile.pins:
        if not pin_files.files(pin):
            yield departure(pin)
        elif not pin_files.aged(pin_files.files(pin)):
            limit = lock.inputs.controls.cooldown.limit_for(pin.name)
            yield "too-new", pin.name, f"{pin} is newer than {limit}."
        else:
            listed.append(pin)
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
            altered = list(altered_files(pin, lock.target, pin_files))
            yield from altered or _unlocked(pin, lock, pin_files)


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
    if not all(pin_files.aged(pin_files.files(pin)) for pin in pins):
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
            message = f"{pin.name} is needed for {min(missing)}, but has no pin."
            yield "incomplete", pin.name, message
    names = {pin.name for pin in needed}
    for pin in pins:
        if pin.name not in names:
            yield "unneeded", pin.name, f"{pin} is pinned, but nothing requires it."
