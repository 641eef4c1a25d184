"""Comparing new pins with old ones: what changed, and which changes need the user's consent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..formats.pins import Pin
from ..inputs.reading import Inputs
from ..pin_files import PinFiles
from ..results import Discrepancy, PinChange
from ..samples import overlap
from ..targets import Target


def changes(old: Sequence[Pin], new: Sequence[Pin]) -> Iterator[PinChange]:
    before, after = _by_name(old), _by_name(new)
    for name in sorted({*before, *after}):
        was, now = _versions(before[name]), _versions(after[name])
        if set(was) != set(now):
            yield PinChange(
                name, "moved" if was and now else "added" if now else "removed", was, now
            )
        elif _hashes(before[name]) != _hashes(after[name]):
            yield PinChange(name, "rehashed", was, now)


def departures(
    kept: Sequence[Pin], new: Sequence[Pin], target: Target, inputs: Inputs, pin_files: PinFiles
) -> Iterator[Discrepancy]:
    """The pins that moved only because they left the index, as nightlies do."""
    needed = {pin.name for pin in new}
    for pin in kept:
        if pin.name not in needed or pin_files.files(pin):
            continue
        asking = (it for it in inputs.bounds if it.name == pin.name)
        if all(
            pin.satisfies(wanted) for wanted in asking if overlap(wanted.marker, pin.marker, target)
        ):
            yield departure(pin)


def namesakes(pins: Sequence[Pin], target: Target, pin_files: PinFiles) -> Iterator[Discrepancy]:
    """The pins that may be of a stranger's package."""
    return (("namesake", pin.name, why) for pin in pins if (why := pin_files.namesake(pin, target)))


def departure(pin: Pin) -> Discrepancy:
    advice = f"Move on from it with --upgrade-package {pin.name}."
    return "gone", pin.name, f"{pin} is no longer on the index. {advice}"


def altered_files(pin: Pin, target: Target, pin_files: PinFiles) -> Iterator[Discrepancy]:
    """Whether the index still has the very files that an existing pin has hashes of."""
    locked = {digest for digest in pin.hashes if digest.startswith("sha256:")}
    served = pin_files.hashes(pin_files.files_for(pin, target))
    fresh = sorted({file.filename for file, digest in served.items() if digest not in locked})
    trusted = {file.filename for file, digest in served.items() if digest in locked}
    # The lock may be another tool's, which has the hashes of other targets' files too.
    lost = locked - set(served.values())
    if lost:
        lost -= set(pin_files.hashes(pin_files.files(pin)).values())
    if lost and not fresh:
        cause = f"the file with the hash {min(lost)} is no longer on the index"
    elif swapped := fresh if lost else sorted(trusted.intersection(fresh)):
        cause = f"the hash of {', '.join(swapped)} is not the one that was locked"
    else:
        return
    advice = f"If you trust the change, accept it with --accept-hashes {pin.name}."
    yield "changed", pin.name, f"{pin}: {cause}. {advice}"


def _by_name(pins: Iterable[Pin]) -> dict[str, list[Pin]]:
    grouped = defaultdict(list)
    for pin in pins:
        grouped[pin.name].append(pin)
    return grouped


def _versions(pins: Iterable[Pin]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(pin.url or str(pin.version) for pin in pins))


def _hashes(pins: Iterable[Pin]) -> set[str]:
    return {digest for pin in pins for digest in pin.hashes}
