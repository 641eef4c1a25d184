"""Finding each old wheel's counterpart, by project, local label and tags."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .sides import Series, SideWheel
from .tag_reach import overlap


class Pairing(NamedTuple):
    old: SideWheel
    new: SideWheel | None
    alternatives: list[SideWheel]
    """All new wheels of its project and label, any of which its users could install."""


def pair_wheels(olds: Sequence[SideWheel], news: Sequence[SideWheel]) -> list[Pairing]:
    """A wheel may be the counterpart of several, as when one abi3 wheel replaces four."""
    renamed = _renamed({it.name.project for it in olds}, {it.name.project for it in news})
    by_series: dict[Series, list[SideWheel]] = {}
    for new in news:
        by_series.setdefault(new.series, []).append(new)
    pairings = []
    for old in olds:
        project, label = old.series
        alternatives = by_series.get((renamed.get(project, project), label), [])
        fitting = [new for new in alternatives if overlap(old.name, new.name)]
        best = max(fitting, key=lambda new: _likeness(old, new), default=None)
        pairings.append(Pairing(old, best, alternatives))
    return pairings


def without_nightly(project: str) -> str:
    """A normalised name as it is in a release, if it has the usual mark of a nightly."""
    return "-".join(word for word in project.split("-") if word != "nightly")


def _renamed(olds: set[str], news: set[str]) -> dict[str, str]:
    """Stamping may rename a project. The only project on each side is taken for the same one."""
    if len(olds) == len(news) == 1:
        return dict(zip(olds, news, strict=True))
    gained = {without_nightly(name): name for name in news - olds}
    return {old: gained[it] for old in olds - news if (it := without_nightly(old)) in gained}


def _likeness(old: SideWheel, new: SideWheel) -> tuple[object, ...]:
    first, second = old.name, new.name
    return (
        first.tag_set == second.tag_set,
        first.build == second.build,
        not set(first.platform_tags).isdisjoint(second.platform_tags),
        ("musl" in first.tags) == ("musl" in second.tags) and second.platform_tags != ["any"],
        overlap(first, second),
    )
