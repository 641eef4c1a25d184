"""From attempts to a verdict on each plugin. One attempt is enough when all are good."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from .verdicts import Attempt, LoadFault, Pass, PluginConflict, TrialPlugin, TrialVerdict, Unlinked

Try = Callable[[Sequence[TrialPlugin], Collection[str]], Attempt]
"""Loads plugins in a fresh process; those named may define an op that exists."""


@dataclass(frozen=True)
class _Suspect:
    """A plugin that passes alone, and failed after the `company`."""

    plugin: TrialPlugin
    company: list[TrialPlugin]
    fault: LoadFault
    alone: Pass


def judge(plugins: Sequence[TrialPlugin], attempt: Try) -> dict[str, TrialVerdict]:
    """A verdict for each plugin, except those that must follow one that failed."""
    failed: dict[str, TrialVerdict] = {}
    link_faults: dict[str, tuple[LoadFault, ...]] = {plugin.name: () for plugin in plugins}
    suspects = []
    tolerant: set[str] = set()
    while True:
        remaining = [
            replace(plugin, builds=plugin.builds[len(link_faults[plugin.name]) :])
            for plugin in plugins
            if failed.keys().isdisjoint((plugin.name, *plugin.after))
        ]
        result = attempt(remaining, tolerant) if remaining else Attempt()
        for name, link_fault in result.unlinked.items():
            link_faults[name] += (link_fault,)
        failed |= {
            plugin.name: Unlinked(link_faults[plugin.name])
            for plugin in plugins
            if len(link_faults[plugin.name]) == len(plugin.builds)
        }
        if result.culprit is None:
            # Go on if a plugin has another build to try, or kept the child from the rest.
            if any(name not in failed or not result.is_complete for name in result.unlinked):
                continue
            break
        name, fault = result.culprit
        if fault.stage == "start":
            return {plugin.name: fault for plugin in remaining} | failed
        suspect = _try_alone(remaining, result, attempt)
        if suspect and name not in tolerant and _redefines_stock_op(suspect, result.passed):
            tolerant.add(name)
            continue
        failed[name] = fault
        if suspect:
            suspects.append(suspect)

    failed |= {s.plugin.name: _conflict(s, result.passed, attempt, tolerant) for s in suspects}
    passed = result.passed.items()
    return {name: replace(found, build=len(link_faults[name])) for name, found in passed} | failed


def _try_alone(remaining: Sequence[TrialPlugin], result: Attempt, attempt: Try) -> _Suspect | None:
    assert result.culprit
    name, fault = result.culprit
    position = [plugin.name for plugin in remaining].index(name)
    plugin = remaining[position]
    company = [other for other in remaining[:position] if other.name in result.passed]
    if not company or fault.timeout:  # Nobody should wait for a hang twice.
        return None
    needed = [other for other in company if other.name in plugin.after]
    alone = attempt([*needed, plugin], {other.name for other in (*needed, plugin)})
    return _Suspect(plugin, company, fault, alone.passed[name]) if name in alone.passed else None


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
        return attempt([*company[: last + 1], suspect.plugin], tolerant).culprit is not None

    rival = company[bisect_left(range(len(company) - 1), True, key=fails_after)]
    return PluginConflict(rival.name, message=suspect.fault.message)
