"""Whether one version specifier shuts out a release that another admits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ..versions import try_version


def bounds_of(specifiers: Iterable[SpecifierSet]) -> list[Version]:
    """The versions that these specifiers name. 1.0 and 1.0.0 both stay: wildcards part them."""
    texts = (clause.version.removesuffix(".*") for each in specifiers for clause in each)
    return sorted(filter(None, map(try_version, set(texts))))


def shut_out(
    old: Sequence[SpecifierSet], new: Sequence[SpecifierSet], also: Iterable[Version] = ()
) -> list[Version]:
    """Versions that one of `old` admits and none of `new` does. Dev versions do not count.

    Specifiers change their answer only at certain edges, so it is enough to try each edge and a
    version just above it. `also` holds further edges.
    """
    edges = {Version("0"), *also, *(e for it in bounds_of([*old, *new]) for e in _edges(it))}
    padding = ".0" * max(len(edge.release) for edge in edges)
    above = (Version(f"{edge.base_version}{padding}.1") for edge in edges)
    tried = sorted(it for it in {*edges, *above} if not it.is_devrelease)
    return [it for it in tried if admitted(it, old) and not admitted(it, new)]


def admitted(version: Version, specifiers: Iterable[SpecifierSet]) -> bool:
    return any(specifier.contains(version, prereleases=True) for specifier in specifiers)


def _edges(bound: Version) -> Iterator[Version]:
    """A bound, and where a wildcard or `~=` with that bound may start and end."""
    yield from (bound, Version(bound.base_version))
    for length, number in enumerate(bound.release):
        yield Version(f"{bound.epoch}!{'.'.join(map(str, (*bound.release[:length], number + 1)))}")
