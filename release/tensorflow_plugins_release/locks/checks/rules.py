"""The offline checks, which need only a lock and its inputs. Each yields discrepancies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ..formats.lockfile import Lockfile
from ..formats.pins import Pin
from ..inputs.reading import Inputs
from ..inputs.wanted import Wanted
from ..results import Discrepancy
from ..samples import MarkerSample, overlap, where
from ..targets import Target


class CheckedLock:
    """A lock and its inputs, with the pins and the requirements grouped by name."""

    def __init__(self, lockfile: Lockfile, inputs: Inputs, target: Target) -> None:
        self.lockfile = lockfile
        self.inputs = inputs
        self.target = target
        self.is_annotated = any(pin.via for pin in lockfile.pins)
        self.pins: dict[str, list[Pin]] = defaultdict(list)
        self.wanted: dict[str, list[Wanted]] = defaultdict(list)
        for pin in lockfile.pins:
            self.pins[pin.name].append(pin)
        for wanted in inputs.requirements:
            self.wanted[wanted.name].append(wanted)

    def where(self, *items: Pin | Wanted) -> frozenset[MarkerSample]:
        """The environments in which any of these applies."""
        return frozenset().union(*(where(item.marker, self.target) for item in items))

    def asks_for(self, pin: Pin) -> bool:
        return any(
            overlap(wanted.marker, pin.marker, self.target) for wanted in self.wanted[pin.name]
        )


def added(lock: CheckedLock) -> Iterator[Discrepancy]:
    for wanted in lock.inputs.requirements:
        if not (needed := lock.where(wanted)) or wanted.name in lock.lockfile.loose:
            continue
        pins = [pin for pin in lock.pins[wanted.name] if lock.where(pin) & needed]
        if not pins:
            yield "added", wanted.name, f"{_cite(wanted)} is not in the lock."
        elif missing := needed - lock.where(*pins):
            yield "added", wanted.name, f"{_cite(wanted)} has no pin for {min(missing)}."
        elif all(pin.via and not pin.is_direct for pin in pins):
            yield "added", wanted.name, f"{_cite(wanted)} was added since the lock was written."
        elif lock.lockfile.keeps_extras:
            for extra in sorted(wanted.extras):
                if needed - lock.where(*(pin for pin in pins if extra in pin.extras)):
                    yield "added", wanted.name, f"{_cite(wanted)} is locked without [{extra}]."


def tightened(lock: CheckedLock) -> Iterator[Discrepancy]:
    for wanted in lock.inputs.bounds:
        for pin in lock.pins[wanted.name]:
            if overlap(wanted.marker, pin.marker, lock.target) and not pin.satisfies(wanted):
                yield "tightened", pin.name, f"{_cite(wanted)} does not allow the pin {pin}."


def removed(lock: CheckedLock) -> Iterator[Discrepancy]:
    for pin in lock.lockfile.pins:
        wanted = lock.wanted[pin.name]
        if not pin.is_direct:
            continue
        # uv gives one list of sources to a pin and to its twin with extras.
        if not any(lock.asks_for(twin) for twin in lock.pins[pin.name]):
            yield "removed", pin.name, f"{pin.name} was removed from the requirements."
        elif pin.parents:
            continue
        elif surplus := lock.where(pin) - lock.where(*wanted):
            yield "removed", pin.name, f"{pin.name} is no longer required for {min(surplus)}."
        elif extras := pin.extras.difference(*(it.extras for it in wanted)):
            yield "removed", pin.name, f"{pin.name}[{min(extras)}] is no longer required."


def unexplained(lock: CheckedLock) -> Iterator[Discrepancy]:
    if not lock.is_annotated:
        return
    children = defaultdict(list)
    for pin in lock.lockfile.pins:
        for parent in pin.parents:
            children[parent].append(pin.name)
    reached = set()
    pending = [pin.name for pin in lock.lockfile.pins if lock.asks_for(pin)]
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += children[name]
    for pin in lock.lockfile.pins:
        if pin.name not in reached and not pin.is_direct:
            yield "unneeded", pin.name, f"{pin} is pinned, but nothing requires it."


def unhashed(lock: CheckedLock) -> Iterator[Discrepancy]:
    for name in lock.lockfile.loose:
        yield "unpinned", name, f"{name} is not pinned to one version."
    for pin in lock.lockfile.pins:
        if not pin.hashes:
            yield "unhashed", pin.name, f"{pin} has no hash."


def controlled(lock: CheckedLock) -> Iterator[Discrepancy]:
    if (recorded := lock.lockfile.controls) not in (None, lock.inputs.controls):
        asked = lock.inputs.controls
        yield "controls", "", f"The lock was resolved with {recorded}, and should be with {asked}."


def doubled(lock: CheckedLock) -> Iterator[Discrepancy]:
    for name, pins in lock.pins.items():
        chosen: dict[MarkerSample, Pin] = {}
        for pin in pins if pins[1:] else ():
            rivals = {str(chosen.setdefault(place, pin)) for place in lock.where(pin)}
            if rivals := rivals - {str(pin)}:
                yield "doubled", name, f"{min(rivals)} and {pin} are both pinned."
                break


RULES: Iterable[Callable[[CheckedLock], Iterator[Discrepancy]]] = (
    controlled,
    added,
    tightened,
    removed,
    unexplained,
    unhashed,
    doubled,
)


def _cite(wanted: Wanted) -> str:
    return f"{wanted} ({wanted.line.place})"
