"""Finding each old wheel's counterpart, and the Pythons and systems that no new wheel serves.

Wheels pair by project and local label, and then by the tags that are most alike. To compare tags,
they are expanded into the targets that they install on.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ..platforms import Platform, platforms_of_tag
from ..wheels.names import FileName, accepted_tags
from .inputs import InputWheel, Series, without_nightly

_RELEASES = ((2, 7), *((3, minor) for minor in range(5, 31)))
_FIRST_FREE_THREADED = (3, 13)
_FIRST_MACOS_ON_ARM = (11, 0)


class Interpreter(NamedTuple):
    kind: str
    """"cp", "cpt" for free-threaded CPython, or another implementation's tag."""
    release: tuple[int, int]

    def __str__(self) -> str:
        name = {"cp": "Python", "cpt": "Python", "pp": "PyPy"}.get(self.kind, self.kind)
        return f"{name} {self.version}"

    @property
    def version(self) -> str:
        """Such as "3.11" or "3.13t"."""
        major, minor = self.release
        return f"{major}.{minor}t" if self.kind == "cpt" else f"{major}.{minor}"

    def takes(self, python_tag: str) -> bool:
        """Whether it installs a wheel whose tag starts like "cp311-abi3"."""
        if self.kind in ("cp", "cpt") or python_tag.startswith("py"):
            return python_tag in accepted_tags(self.version)
        major, minor = self.release
        return python_tag.startswith((f"{self.kind}{major}{minor}-", f"{self.kind}{major}-"))


class InstallTarget(NamedTuple):
    """An interpreter on the oldest system that a tag allows. An unknown platform is its tag."""

    interpreter: Interpreter
    platform: Platform | str

    def __str__(self) -> str:
        where = "every platform" if self.platform == "any" else self.platform
        return f"{self.interpreter} on {where}"

    def takes(self, name: FileName) -> bool:
        """Whether a wheel of that name installs here."""
        if self.interpreter not in interpreters(name):
            return False
        if isinstance(self.platform, Platform):
            return name.runs_on(self.platform)
        return self.platform in name.platform_tags or "any" in name.platform_tags


class Pairing(NamedTuple):
    old: InputWheel
    new: InputWheel | None
    alternatives: list[InputWheel]
    """All new wheels of its project and label, any of which its users could install."""


def pair_wheels(olds: Sequence[InputWheel], news: Sequence[InputWheel]) -> list[Pairing]:
    """A wheel may be the counterpart of several, as when one abi3 wheel replaces four."""
    renamed = _renamed({old.name.project for old in olds}, {new.name.project for new in news})
    by_series: dict[Series, list[InputWheel]] = {}
    for new in news:
        by_series.setdefault(new.series, []).append(new)
    pairings = []
    for old in olds:
        project, label = old.series
        alternatives = by_series.get((renamed.get(project, project), label), [])
        fitting = [new for new in alternatives if _overlap(old.name, new.name)]
        best = max(fitting, key=lambda new: _likeness(old, new), default=None)
        pairings.append(Pairing(old, best, alternatives))
    return pairings


def install_targets(name: FileName) -> list[InstallTarget]:
    """Where a wheel installs, in the order of the interpreters."""
    systems = [system for tag in name.platform_tags for system in _oldest_systems(tag)]
    return [
        InstallTarget(interpreter, system)
        for interpreter in sorted(interpreters(name))
        for system in dict.fromkeys(systems)
    ]


@lru_cache(maxsize=256)
def interpreters(name: FileName) -> frozenset[Interpreter]:
    """Those that install a wheel, on the right platform."""
    tags = name.python_tags
    named = {re.split(r"[\d-]", tag)[0] for tag in tags}
    kinds = {"cp", "pp", *named} - {"py"}
    known = [Interpreter(kind, release) for kind in kinds for release in _RELEASES]
    known += [Interpreter("cpt", each) for each in _RELEASES if each >= _FIRST_FREE_THREADED]
    return frozenset(each for each in known if any(map(each.takes, tags)))


def _oldest_systems(tag: str) -> list[Platform | str]:
    systems: list[Platform | str] = []
    for platform in platforms_of_tag(tag):
        if (platform.system, platform.machine) == ("macos", "aarch64"):
            # A universal2 tag may name an older release, which only its x86 half can run on.
            systems.append(platform._replace(release=max(platform.release, _FIRST_MACOS_ON_ARM)))
        else:
            systems.append(platform)
    return systems or [tag]


def _overlap(old: FileName, new: FileName) -> int:
    """On how many interpreters both install, given a new enough system."""
    if old.tag_set == new.tag_set:
        return len(interpreters(old)) or 1
    old_systems, new_systems = _systems(old), _systems(new)
    if old_systems.isdisjoint(new_systems) and "any" not in old_systems | new_systems:
        return 0
    return len(interpreters(old) & interpreters(new))


def _systems(name: FileName) -> set[Platform | str]:
    return {*name.platform_tags, *(platform.family for platform in name.platforms)}


def _renamed(olds: set[str], news: set[str]) -> dict[str, str]:
    """Stamping may rename a project. The only project on each side is taken for the same one."""
    if len(olds) == len(news) == 1:
        return dict(zip(olds, news, strict=True))
    gained = {without_nightly(name): name for name in news - olds}
    lost = {name: without_nightly(name) for name in olds - news}
    return {name: gained[plain] for name, plain in lost.items() if plain in gained}


def _likeness(old: InputWheel, new: InputWheel) -> tuple[object, ...]:
    """A sort key: the best counterpart is the greatest."""
    first, second = old.name, new.name
    return (
        first.tag_set == second.tag_set,
        first.build == second.build,
        not set(first.platform_tags).isdisjoint(second.platform_tags),
        ("musl" in first.tags) == ("musl" in second.tags) and second.platform_tags != ["any"],
        _overlap(first, second),
    )
