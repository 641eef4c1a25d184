"""From attempts to a verdict on each plugin. One attempt is enough when all are good."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from .verdicts import Attempt, LoadFault, Pass, PluginConflict, TrialPlugin, TrialVerdict

Try = Callable[[Sequence[TrialPlugin], Collection[str]], Attempt]
"""Loads candidates in a fresh process; those named may define an op that exists."""


@dataclass(frozen=True)
class _Suspect:
    """A candidate that passes alone, and failed after the `company`."""

    candidate: TrialPlugin
    company: list[TrialPlugin]
    fault: LoadFault
    alone: Pass


def judge(candidates: Sequence[TrialPlugin], attempt: Try) -> dict[str, TrialVerdict]:
    """A verdict for each candidate, except those that must follow one that failed."""
    faults: dict[str, LoadFault] = {}
    suspects = []
    tolerant: set[str] = set()
    while True:
        remaining = [c for c in candidates if faults.keys().isdisjoint((c.name, *c.after))]
        result = attempt(remaining, tolerant) if remaining else Attempt()
        faults |= result.unlinked
        if result.culprit is None:
            break
        name, fault = result.culprit
        if fault.stage == "start":
            return {**{candidate.name: fault for candidate in remaining}, **faults}
        suspect = _try_alone(remaining, result, attempt)
        if suspect and name not in tolerant and _redefines_stock_op(suspect, result.passed):
            tolerant.add(name)
            continue
        faults[name] = fault
        if suspect:
            suspects.append(suspect)

    conflicts = {s.candidate.name: _conflict(s, result.passed, attempt, tolerant) for s in suspects}
    return {**result.passed, **faults, **conflicts}


def _try_alone(remaining: Sequence[TrialPlugin], result: Attempt, attempt: Try) -> _Suspect | None:
    assert result.culprit
    name, fault = result.culprit
    position = [candidate.name for candidate in remaining].index(name)
    candidate = remaining[position]
    company = [other for other in remaining[:position] if other.name in result.passed]
    if not company or fault.timeout:  # Nobody should wait for a hang twice.
        return None
    needed = [other for other in company if other.name in candidate.after]
    alone = attempt([*needed, candidate], {other.name for other in (*needed, candidate)})
    return _Suspect(candidate, company, fault, alone.passed[name]) if name in alone.passed else None


def _redefines_stock_op(suspect: _Suspect, passed: Mapping[str, Pass]) -> bool:
    """Whether it may have died for an op of TensorFlow's own, which a real load forgives."""
    taken = {op for result in passed.values() for op in result.registered.ops}
    died_opening = suspect.fault.stage == "link"
    return died_opening and bool(taken) and taken.isdisjoint(suspect.alone.registered.ops)


def _conflict(
    suspect: _Suspect, passed: Mapping[str, Pass], attempt: Try, tolerant: Collection[str]
) -> PluginConflict:
    company = suspect.company
    for other in company:
        theirs = passed.get(other.name, Pass()).registered
        if shared := suspect.alone.registered.shared_with(theirs):
            return PluginConflict(other.name, shared)

    def fails_after(last: int) -> bool:
        return attempt([*company[: last + 1], suspect.candidate], tolerant).culprit is not None

    rival = company[bisect_left(range(len(company) - 1), True, key=fails_after)]
    return PluginConflict(rival.name, message=suspect.fault.message)
