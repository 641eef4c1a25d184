"""Checking that locks still agree with their inputs, and with the index.

The offline check needs only a lock and its inputs: each rule is a small function that yields what
it finds. The online check resolves again with the pins as constraints, and the answer must be the
lock itself.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..index.options import IndexChoice
from ..parallel import in_parallel
from ..progress import Progress, silent
from .back_end import StaleMetadataError, ask_back_end, ask_records
from .controls import (
    NO_UV_SETTINGS,
    Controls,
    setting_controls,
    sources_digest,
    uv_settings_digest,
)
from .gaps import first_gaps, later_gaps, resolve_installable
from .inputs import Inputs, read_files, read_inputs
from .lockfile import Lockfile, Pin, header_options, read_lockfile
from .options import LockOptions, shown
from .pylock import pylock_differences
from .requirement_files import Wanted
from .targets import ConflictError, Sample, Target, overlap, target_of, where

if TYPE_CHECKING:
    from .resolving import Resolution, Resolver

Finding = tuple[str, str, str]
"""A problem's kind, name and message, before it is tied to a lock."""


class LockProblem(NamedTuple):
    lock: Path
    kind: str
    """A stable word for the kind of problem."""
    name: str
    """The package, or "" for a problem of the whole lock."""
    message: str

    def __str__(self) -> str:
        return f"{shown(self.lock)}: {self.message}"


class LockCheck(NamedTuple):
    locks: tuple[Path, ...]
    problems: tuple[LockProblem, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.problems


def existing_locks(options: LockOptions) -> list[Path]:
    """The locks that are there to check."""
    return list(options.existing_paths())


def options_to_use(options: LockOptions) -> list[LockOptions]:
    """The options, or if they say nothing, those in the header of each lock that is there."""
    if not options.is_bare:
        return [options]
    groups: dict[str, LockOptions] = {}
    for path, python in options.existing_paths().items():
        plain = options._replace(pythons=[python] if python else [])
        own = header_options(read_lockfile(path, only_header=True), plain)
        # Locks that differ only in their Python are handled together.
        key = repr(own._replace(pythons=["some"] if own.pythons else []))
        others = groups[key].pythons if key in groups else []
        groups[key] = own._replace(pythons=[*others, *own.pythons])
    return list(groups.values()) or [options]


def check_locks(
    options: LockOptions | None = None,
    *,
    online: bool = False,
    index: IndexChoice | None = None,
    progress: Progress = silent,
) -> LockCheck:
    """Compare the locks with their inputs, and with the index if `online`. Nothing is written."""
    choice = (index or IndexChoice()) if online else None
    options = options or LockOptions.here()
    checks = []
    for each in options_to_use(options):
        present = each.existing_paths()
        if options.is_bare:
            # A lock for another Python has a header of its own.
            present = {path: present[path] for path in each.lock_paths() if path in present}
        checks.append(_check(each, present, choice, progress))
    return LockCheck(
        locks=tuple(dict.fromkeys(path for check in checks for path in check.locks)),
        problems=tuple(dict.fromkeys(problem for check in checks for problem in check.problems)),
        notes=tuple(dict.fromkeys(note for check in checks for note in check.notes)),
    )


def _check(
    options: LockOptions,
    present: dict[Path, str | None],
    online: IndexChoice | None,
    progress: Progress,
) -> LockCheck:
    """Check the `present` locks, each given with its Python if its name has one."""
    expected = options.lock_paths() if options.pythons or not present else {}
    missing = [path for path in expected if path not in present]
    problems = [LockProblem(path, "missing", "", "There is no such lock.") for path in missing]
    notes: list[str] = []
    contents = read_files(options)
    if not present:
        with suppress(StaleMetadataError):  # A fault in the inputs is worth more than that.
            read_inputs(options, contents, Controls(), partial(ask_records, ()))
    digest = uv_settings_digest(options.root)

    with ExitStack() as stack:
        if online:
            from .resolving import Resolver, open_uv  # Late: the offline check needs no uv.

            uv = stack.enter_context(open_uv(options, contents.directives, online, progress))
            ask_online = cache(partial(ask_back_end, uv, progress))
        for path, python in present.items():
            lockfile = read_lockfile(path)
            controls = _controls_for(lockfile, options, digest)
            ask = ask_online if online else partial(ask_records, lockfile.records)
            try:
                inputs = read_inputs(options, contents, controls, ask)
            except StaleMetadataError as error:
                problems.append(LockProblem(path, "metadata", "", str(error)))
                continue
            lock = _CheckedLock(lockfile, inputs, target_of(python, options, inputs.python), digest)
            findings = list(_offline(lock, options))
            if online:
                progress(f"Checking {path.name} against the index", 0, 1)
                findings += _online(lock, Resolver(uv, inputs, options, refresh=True))
                progress(f"Checking {path.name} against the index", 1, 1)
            else:
                notes += _notes(lock)
            problems += [LockProblem(path, *finding) for finding in findings]
    return LockCheck(tuple(present), tuple(problems), tuple(notes))


def _controls_for(lockfile: Lockfile, options: LockOptions, digest: str) -> Controls:
    """The controls that a lock should have."""
    controls = lockfile.flags_with(options).over(setting_controls(options))
    if lockfile.controls and lockfile.lacks_digests and digest != NO_UV_SETTINGS:
        return controls.over(lockfile.controls)
    return controls


class _CheckedLock:
    """A lock and its inputs, with the pins and the requirements grouped by name."""

    def __init__(self, lockfile: Lockfile, inputs: Inputs, asked: Target, uv_settings: str) -> None:
        self.lockfile = lockfile
        self.inputs = inputs
        self.asked = asked
        self.target = lockfile.target or asked
        self.uv_settings = uv_settings
        self.is_annotated = any(pin.via for pin in lockfile.pins)
        self.pins: dict[str, list[Pin]] = defaultdict(list)
        self.wanted: dict[str, list[Wanted]] = defaultdict(list)
        for pin in lockfile.pins:
            self.pins[pin.name].append(pin)
        for wanted in inputs.requirements:
            self.wanted[wanted.name].append(wanted)

    def where(self, *items: Pin | Wanted) -> frozenset[Sample]:
        """The environments in which any of these applies."""
        return frozenset().union(*(where(item.marker, self.target) for item in items))

    def asks_for(self, pin: Pin) -> bool:
        return any(overlap(each.marker, pin.marker, self.target) for each in self.wanted[pin.name])


def _notes(lock: _CheckedLock) -> Iterator[str]:
    path = shown(lock.lockfile.path)
    if lock.lockfile.pins and not lock.is_annotated:
        yield f"{path} has no via comments, so only --online finds unneeded pins."
    if lock.lockfile.lacks_digests and lock.uv_settings != NO_UV_SETTINGS:
        yield f"{path} has no record of uv's settings, so only --online finds a change in them."
    for record in lock.inputs.records:
        yield f"The build files of {record.name} are unchanged. Only --online asks its back end."


# The offline rules.


def _offline(lock: _CheckedLock, options: LockOptions) -> Iterator[Finding]:
    yield from _header(lock, options)
    # What uv's settings made of a requirement cannot be told from the inputs.
    overridden = {name for name in lock.lockfile.overridden if lock.wanted[name]}
    for rule in (_added, _tightened, _removed, _unexplained):
        yield from (finding for finding in rule(lock) if finding[1] not in overridden)
    yield from _unhashed(lock)
    yield from _doubled(lock)
    if options.pylock:
        yield from (("pylock", *difference) for difference in pylock_differences(lock.lockfile))


def _header(lock: _CheckedLock, options: LockOptions) -> Iterator[Finding]:
    if not (_covers_pythons(lock.target, lock.asked) and _covers_platforms(lock, options)):
        yield "target", "", f"The lock is for {lock.target}, not for {lock.asked}."
    recorded, asked = lock.lockfile.controls, lock.inputs.controls.without_defaults()
    if recorded not in (None, asked):
        yield "controls", "", f"The lock was resolved with {recorded}, and should be with {asked}."
    if lock.lockfile.lacks_digests:
        return
    if lock.lockfile.uv_settings != lock.uv_settings:
        yield "controls", "", "The project's settings for uv have changed since it was locked."
    if lock.lockfile.sources != sources_digest(options.root, lock.inputs.directives):
        yield "controls", "", "The sources, or the options in the inputs, have changed."


def _covers_pythons(target: Target, asked: Target) -> bool:
    """With no Python asked for, a lock may be for one of its own."""
    if target.names_python or target.python == asked.python:
        return target.python == asked.python or not asked.names_python
    return all(map(target.specifier.contains, asked.releases(asked.minors)))


def _covers_platforms(lock: _CheckedLock, options: LockOptions) -> bool:
    """With none asked for, a lock may be for those that its command or its resolver chose."""
    families = {platform.family for platform in lock.target.platforms}
    if not families or lock.asked.platforms:
        return not families or all(each.family in families for each in lock.asked.platforms)
    command = lock.lockfile.command
    return not command or "--platform" in command or "pip-tools" in (*command, options.resolver)


def _added(lock: _CheckedLock) -> Iterator[Finding]:
    for wanted in lock.inputs.requirements:
        needed = lock.where(wanted)
        if not needed or wanted.name in lock.lockfile.loose:
            continue
        pins = [pin for pin in lock.pins[wanted.name] if lock.where(pin) & needed]
        missing = needed - lock.where(*pins)
        if not pins:
            yield "added", wanted.name, f"{_cite(wanted)} is not in the lock."
        elif missing:
            yield "added", wanted.name, f"{_cite(wanted)} has no pin for {min(missing)}."
        elif all(pin.via and not pin.is_direct for pin in pins):
            yield "added", wanted.name, f"{_cite(wanted)} was added since the lock was written."
        elif lock.lockfile.keeps_extras:
            for extra in sorted(wanted.extras):
                if needed - lock.where(*(pin for pin in pins if extra in pin.extras)):
                    yield "added", wanted.name, f"{_cite(wanted)} is locked without [{extra}]."


def _tightened(lock: _CheckedLock) -> Iterator[Finding]:
    for wanted in lock.inputs.bounds:
        for pin in lock.pins[wanted.name]:
            if not pin.satisfies(wanted) and overlap(wanted.marker, pin.marker, lock.target):
                yield "tightened", pin.name, f"{_cite(wanted)} does not allow the pin {pin}."


def _removed(lock: _CheckedLock) -> Iterator[Finding]:
    for pin in lock.lockfile.pins:
        if not pin.is_direct:
            continue
        wanted = lock.wanted[pin.name]
        surplus = lock.where(pin) - lock.where(*wanted)
        extras = pin.extras.difference(*(each.extras for each in wanted))
        # uv gives one list of sources to a pin and to its twin with extras.
        if not any(lock.asks_for(twin) for twin in lock.pins[pin.name]):
            yield "removed", pin.name, f"{pin.name} was removed from the requirements."
        elif surplus and not pin.parents:
            yield "removed", pin.name, f"{pin.name} is no longer required for {min(surplus)}."
        elif extras and not pin.parents:
            yield "removed", pin.name, f"{pin.name}[{min(extras)}] is no longer required."


def _unexplained(lock: _CheckedLock) -> Iterator[Finding]:
    if not lock.is_annotated:
        return
    children = defaultdict(list)
    for pin in lock.lockfile.pins:
        for parent in pin.parents:
            children[parent].append(pin.name)
    reached = set()
    pending = [pin.name for pin in lock.lockfile.pins if lock.asks_for(pin)]
    while pending:
        name = pending.pop()
        if name not in reached:
            reached.add(name)
            pending += children[name]
    for pin in lock.lockfile.pins:
        if pin.name not in reached and not pin.is_direct:
            yield "unneeded", pin.name, f"{pin} is pinned, but nothing requires it."


def _unhashed(lock: _CheckedLock) -> Iterator[Finding]:
    for name in lock.lockfile.loose:
        yield "unpinned", name, f"{name} is not pinned to one version."
    for pin in lock.lockfile.pins:
        if not pin.hashes:
            yield "unhashed", pin.name, f"{pin} has no hash."


def _doubled(lock: _CheckedLock) -> Iterator[Finding]:
    for name, pins in lock.pins.items():
        for one, other in combinations(pins, 2):
            if str(one) != str(other) and lock.where(one) & lock.where(other):
                yield "doubled", name, f"{one} and {other} are both pinned."
                break


def _cite(wanted: Wanted) -> str:
    return f"{wanted} ({wanted.line.place})"


# The rules that need the index. `lock` applies the first two to the lock that it replaces.


def departure(pin: Pin) -> Finding:
    advice = (
        "If it is on another index, name that one. "
        f"Otherwise move on from it with --upgrade-package {pin.name}."
    )
    return "gone", pin.name, f"{pin} is no longer on the index. {advice}"


def altered_files(pin: Pin, resolution: Resolution, resolver: Resolver) -> Iterator[Finding]:
    """Whether the index still has the very files that an existing pin has hashes of."""
    twins = [each for each in resolution.pins if str(each) == str(pin)]
    served = {file.lock_hash: file.filename for twin in twins for file in twin.files}
    locked = {digest for digest in pin.hashes if digest.startswith("sha256:")}
    fresh = {name for digest, name in served.items() if digest not in locked}
    lost = locked.difference(served, *(twin.hashes for twin in twins))
    displaced = set()
    if lost and pin.version:
        # The lock may have the hashes of other targets' files, which uv's answer leaves out.
        for file in resolver.uv.files(pin.name):
            if file.version != pin.version:
                continue
            digest = f"sha256:{resolver.uv.client.sha256(file)}"
            if digest in lost:
                lost.remove(digest)
                displaced.add(file.filename)
    # A new hash is suspect if an old one has vanished, or was that of a file of the same name.
    swapped = fresh if lost else fresh & displaced
    if swapped:
        cause = f"the hash of {', '.join(sorted(swapped))} is not the one that was locked"
    elif lost:
        cause = f"the file with the hash {min(lost)} is no longer on the index"
    else:
        return
    advice = f"If you trust the change, accept it with --accept-hashes {pin.name}."
    yield "changed", pin.name, f"{pin}: {cause}. {advice}"


def _online(lock: _CheckedLock, resolver: Resolver) -> list[Finding]:
    from ..index.guard import NamesakeError  # Late, like the next: the offline check needs neither.
    from .resolving import Task

    pins = [pin for pin in lock.lockfile.pins if pin.version]
    target = lock.target._replace(only_where="")
    try:
        resolution = resolver.resolve(Task(target, limits=[pin.requirement for pin in pins]))
    except NamesakeError as error:
        return [("namesake", error.project, str(error))]
    except ConflictError as conflict:
        return list(_why_unresolvable(pins, conflict.explanation, resolver))
    findings = [*_completeness(lock, resolution), *_files(lock, resolution, resolver)]

    # A gap on a later Python of a range counts only if locking again would close it.
    gaps = [] if findings else list(later_gaps(resolver, resolution))
    if gaps:
        again = resolve_installable(resolver, Task(target, pins))
        remaining = set(map(str, later_gaps(resolver, again)))
        for gap in gaps:
            if str(gap) not in remaining:
                findings.append(("uninstallable", gap.pin.name, str(gap)))
    return findings


def _why_unresolvable(pins: list[Pin], explanation: str, resolver: Resolver) -> Iterator[Finding]:
    words = set(re.findall(r"[\w.-]*\w", explanation))
    named = [pin for pin in pins if pin.name in words]
    gone = list(filter(resolver.is_gone, named))
    too_new = [pin for pin in named if f"`{pin.name}` was filtered by" in explanation]
    yield from map(departure, gone)
    for pin in too_new:
        yield "too-new", pin.name, f"{pin} is newer than the cooldown allows."
    if not gone and not too_new:
        yield "conflict", "", f"The pins do not fit together.\n{explanation}"


def _completeness(lock: _CheckedLock, resolution: Resolution) -> Iterator[Finding]:
    for pin in resolution.pins:
        missing = lock.where(pin) - lock.where(*lock.pins[pin.name])
        if missing:
            message = f"{pin.name} is needed for {min(missing)}, but has no pin."
            yield "incomplete", pin.name, message
    names = {pin.name for pin in resolution.pins}
    for pin in lock.lockfile.pins:
        if pin.name not in names:
            yield "unneeded", pin.name, f"{pin} is pinned, but nothing requires it."


def _files(lock: _CheckedLock, resolution: Resolution, resolver: Resolver) -> Iterator[Finding]:
    for gap in first_gaps(resolver, resolution, lock.target.platforms):
        yield "uninstallable", gap.pin.name, str(gap)
    files = sorted(
        {file for pin in resolution.pins for file in pin.files}, key=lambda f: f.filename
    )
    is_served = dict(zip(files, in_parallel(resolver.uv.client.is_served, files, 16), strict=True))
    for pin in lock.lockfile.pins:
        own = {file for each in resolution.pins if str(each) == str(pin) for file in each.files}
        absent = sorted(file.filename for file in own if not is_served[file])
        unlocked = sorted(file.filename for file in own if file.lock_hash not in pin.hashes)
        if absent:
            yield "gone", pin.name, f"{pin}: {absent[0]} is listed, but is not served."
        elif own and pin.hashes:
            altered = list(altered_files(pin, resolution, resolver))
            yield from altered
            if unlocked and not altered:
                yield "unhashed", pin.name, f"{pin} lacks the hash of {unlocked[0]}."
