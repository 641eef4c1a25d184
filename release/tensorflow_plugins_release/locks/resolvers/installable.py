"""From inputs to pins that each target can install."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError

from ...extra import require_extra
from ..formats.pins import Pin
from ..inputs.controls import Controls
from ..inputs.reading import Inputs
from ..options import RESOLVERS
from ..pin_files import PinFiles, url_file
from ..samples import overlap, where
from ..targets import Target
from .gaps import Gap, find_gaps, later_gaps, limit_for
from .task import ConflictError, Limit, Resolver, ResolveTask


class _NoFileError(Error):
    """No version that the input allows can be installed on a named target."""


def resolver_named(name: str, controls: Controls) -> Resolver:
    if name == "uv":
        from .uv import resolve
    elif name == "pip-tools":
        require_extra("piptools")
        if beyond := [flag for flag, _ in controls.pairs if "--exclude-newer" not in flag]:
            raise InputError(
                f"pip-tools has nothing like {beyond[0]}, which a flag or a setting in "
                "[tool.tfplug.lock] or [tool.uv] asks for. Use --resolver uv."
            )
        from .pip_tools import resolve
    else:
        raise InputError(f'There is no resolver "{name}". Choose from: {", ".join(RESOLVERS)}.')
    return resolve


def resolve_installable(
    tasks: Sequence[ResolveTask], inputs: Inputs, resolver: Resolver, pin_files: PinFiles
) -> list[list[Pin]]:
    """Resolve, and where a pin has no file for its target, rule such versions out and go again.

    A resolver that works for many platforms at once does not look at the tags of wheels.
    """
    # Reading these first gives our own error for a server that stalls or wants a sign-in.
    pin_files.hashes(
        url_file(it.name, it.url)
        for it in inputs.requirements
        if it.url and any(where(it.marker, task.target) for task in tasks)
    )
    results = []
    for task, pins in _settle(tasks, inputs, resolver, pin_files):
        # A gap on a later Python is closed if it can be: the input may ask for that very version.
        tried: set[Gap] = set()
        while untried := [
            gap for gap in later_gaps(pins, task.target, pin_files) if gap not in tried
        ]:
            gap = untried[0]
            tried.add(gap)
            if (limit := limit_for(gap, pin_files)) and limit not in task.limits:
                kept = [*task.preferred, *(pin for pin in pins if pin.version)]
                narrower = task._replace(preferred=kept, limits=[*task.limits, limit])
                with suppress(ConflictError, _NoFileError):
                    ((task, pins),) = _settle([narrower], inputs, resolver, pin_files)
        results.append(explained(pins, task.target, inputs))
    return results


def _settle(
    tasks: Sequence[ResolveTask], inputs: Inputs, resolver: Resolver, pin_files: PinFiles
) -> list[tuple[ResolveTask, list[Pin]]]:
    """Pins that install on the oldest Python that each is for, with the task that gave them."""
    tasks = list(tasks)
    resolved: dict[int, tuple[ResolveTask, list[Pin]]] = {}
    gaps: list[Gap] = []
    pending = list(range(len(tasks)))
    while pending:
        try:
            results = resolver([tasks[number] for number in pending], inputs, pin_files.gateway)
        except ConflictError as conflict:
            if not gaps:
                raise
            if not any(_is_named(gap.target) for gap in gaps):
                break
            raise _refusal(gaps, f"No other version will do.\n{conflict.explanation}") from None
        asked, pending, gaps = pending, [], []
        for number, pins in zip(asked, results, strict=True):
            task = tasks[number]
            resolved[number] = task, pins
            found = list(find_gaps(pins, task.target, task.target.platforms, pin_files))
            if limits := list(_limits(found, task, pin_files)):
                tasks[number] = task._replace(limits=[*task.limits, *limits])
                pending.append(number)
                gaps += found
    return list(resolved.values())


def explained(pins: Sequence[Pin], target: Target, inputs: Inputs) -> list[Pin]:
    """The pins in order and without repeats, with `via` naming the inputs and what is pinned."""
    names = {pin.name for pin in pins}
    asking = defaultdict(list)
    for wanted in inputs.bounds:
        asking[wanted.name].append(wanted)
    merged: dict[tuple[str, Version, str, str], Pin] = {}
    for pin in pins:
        direct = {it.via for it in asking[pin.name] if overlap(it.marker, pin.marker, target)}
        twin = merged.get(key := (pin.name, pin.version or Version("0"), pin.url, pin.marker))
        via = direct | (pin.parents & names) - {pin.name}
        merged[key] = pin._replace(
            via=frozenset(via.union(twin.via if twin else ())),
            extras=pin.extras.union(twin.extras if twin else ()),
        )
    return [merged[key] for key in sorted(merged)]


def _limits(gaps: list[Gap], task: ResolveTask, pin_files: PinFiles) -> Iterator[Limit]:
    for gap in gaps:
        limit = limit_for(gap, pin_files)
        if limit and limit not in task.limits:
            yield limit
        elif _is_named(gap.target):
            raise _refusal(
                [gap], "Nor has any other version. Give it a marker, or drop the target."
            )


def _is_named(target: Target) -> bool:
    return target.names_python or bool(target.platforms)


def _refusal(gaps: list[Gap], advice: str) -> Error:
    return _NoFileError("\n".join([*dict.fromkeys(map(str, gaps)), advice]))
