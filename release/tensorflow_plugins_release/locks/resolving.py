"""From inputs to pins that each target can install."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError

from ..extra import require_extra
from .catalog import Catalog
from .gaps import Gap, find_gaps, later_gaps, limit_for
from .inputs import Inputs
from .options import RESOLVERS
from .pins import Pin
from .resolvers.job import ConflictError, Job, Limit, Resolver
from .rules import applies_to
from .targets import Target


class _NoFileError(Error):
    """No version that the input allows can be installed on a named target."""


def resolver_named(name: str) -> Resolver:
    if name == "uv":
        from .resolvers.uv import resolve
    elif name == "pip-tools":
        require_extra("piptools")
        from .resolvers.pip_tools import resolve
    else:
        raise InputError(f'There is no resolver "{name}". Choose from: {", ".join(RESOLVERS)}.')
    return resolve


def resolve_installable(
    jobs: Sequence[Job], inputs: Inputs, resolver: Resolver, catalog: Catalog
) -> list[list[Pin]]:
    """Resolve, and where a pin has no file for its target, rule such versions out and go again.

    A resolver that works for many platforms at once does not look at the tags of wheels.
    """
    results = []
    for job, pins in _settle(jobs, inputs, resolver, catalog):
        # A gap on a later Python is closed if it can be: the input may ask for that very version.
        tried: set[Gap] = set()
        while untried := [gap for gap in later_gaps(pins, job.target, catalog) if gap not in tried]:
            gap = untried[0]
            tried.add(gap)
            if (limit := limit_for(gap, catalog)) and limit not in job.limits:
                narrower = job._replace(limits=[*job.limits, limit])
                with suppress(ConflictError, _NoFileError):
                    ((job, pins),) = _settle([narrower], inputs, resolver, catalog)
        results.append(explained(pins, job.target, inputs))
    return results


def _settle(
    jobs: Sequence[Job], inputs: Inputs, resolver: Resolver, catalog: Catalog
) -> list[tuple[Job, list[Pin]]]:
    """Pins that install on the oldest Python that each is for, with the job that gave them."""
    jobs = list(jobs)
    resolved: dict[int, tuple[Job, list[Pin]]] = {}
    gaps: list[Gap] = []
    pending = list(range(len(jobs)))
    while pending:
        try:
            results = resolver([jobs[number] for number in pending], inputs, catalog.client)
        except ConflictError as conflict:
            if not gaps:
                _require_access(inputs, catalog)
                raise
            if not any(_is_named(gap.target) for gap in gaps):
                break
            raise _refusal(gaps, f"No other version will do.\n{conflict.explanation}") from None
        catalog.client.prefetch(pin.name for pins in results for pin in pins if pin.version)
        asked, pending, gaps = pending, [], []
        for number, pins in zip(asked, results, strict=True):
            job = jobs[number]
            resolved[number] = job, pins
            found = list(find_gaps(pins, job.target, job.target.platforms, catalog))
            if limits := list(_limits(found, job, catalog)):
                jobs[number] = job._replace(limits=[*job.limits, *limits])
                pending.append(number)
                gaps += found
    return list(resolved.values())


def explained(pins: Sequence[Pin], target: Target, inputs: Inputs) -> list[Pin]:
    """The pins in order and without repeats, with `via` naming the inputs and what is pinned."""
    names = {pin.name for pin in pins}
    asking = defaultdict(list)
    for wanted in (*inputs.requirements, *inputs.constraints):
        asking[wanted.name].append(wanted)
    merged: dict[tuple[str, Version, str, str], Pin] = {}
    for pin in pins:
        direct = {it.via for it in asking[pin.name] if applies_to(it, pin, target)}
        twin = merged.get(key := (pin.name, pin.version or Version("0"), pin.url, pin.marker))
        via = direct | (pin.parents & names) - {pin.name}
        merged[key] = pin._replace(
            via=frozenset(via.union(twin.via if twin else ())),
            extras=pin.extras.union(twin.extras if twin else ()),
        )
    return [merged[key] for key in sorted(merged)]


def _limits(gaps: list[Gap], job: Job, catalog: Catalog) -> Iterator[Limit]:
    for gap in gaps:
        limit = limit_for(gap, catalog)
        if limit and limit not in job.limits:
            yield limit
        elif _is_named(gap.target):
            raise _refusal(
                [gap], "Nor has any other version. Give it a marker, or drop the target."
            )


def _require_access(inputs: Inputs, catalog: Catalog) -> None:
    """Raise if an index refuses us, which resolvers report as a package that does not exist."""
    for wanted in inputs.requirements:
        if not wanted.url:
            catalog.client.versions(wanted.name)


def _is_named(target: Target) -> bool:
    return target.names_python or bool(target.platforms)


def _refusal(gaps: list[Gap], advice: str) -> Error:
    return _NoFileError("\n".join([*dict.fromkeys(map(str, gaps)), advice]))
