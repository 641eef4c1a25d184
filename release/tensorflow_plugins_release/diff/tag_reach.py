"""Where a wheel installs, by its tags, and whether other wheels install in all those places."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from ..platforms import Platform, platforms_of_tag
from ..wheels.names import FileName

_RELEASES = ((2, 7), *((3, minor) for minor in range(5, 31)))
_FIRST_MACOS_ON_ARM = (11, 0)


class Interpreter(NamedTuple):
    release: tuple[int, int]
    kind: str
    """"cp", "cpt" for free-threaded CPython, or another implementation's tag."""

    def __str__(self) -> str:
        name = {"cp": "Python", "cpt": "Python", "pp": "PyPy"}.get(self.kind, self.kind)
        return f"{name} {self.release[0]}.{self.release[1]}{'t' * (self.kind == 'cpt')}"


class InstallTarget(NamedTuple):
    """An interpreter on the oldest system that a tag allows. An unknown platform is its tag."""

    interpreter: Interpreter
    platform: Platform | str

    def takes(self, name: FileName) -> bool:
        """Whether a wheel of that name installs here."""
        return self.interpreter in interpreters(name.tags) and any(
            tag in ("any", self.platform)
            or (isinstance(self.platform, Platform) and self.platform.runs(tag))
            for tag in name.platform_tags
        )


def install_targets(name: FileName) -> list[InstallTarget]:
    found = (
        InstallTarget(interpreter, platform)
        for tag in name.platform_tags
        for platform in _oldest_systems(tag)
        for interpreter in sorted(interpreters(name.tags))
    )
    return list(dict.fromkeys(found))


def overlap(old: FileName, new: FileName) -> int:
    """On how many interpreters both install, given a new enough system."""
    common = len(interpreters(old.tags) & interpreters(new.tags))
    families = _families(old), _families(new)
    return common if families[0] & families[1] or "any" in families[0] | families[1] else 0


def describe(lost: Iterable[InstallTarget]) -> str:
    """The first of some targets, such as "Python 3.10 on manylinux_2_17_x86_64"."""
    first, *others = sorted(lost, key=lambda it: (it.interpreter.kind, it.interpreter.release))
    where = "every platform" if first.platform == "any" else first.platform
    return f"{first.interpreter} on {where}{', among others' * bool(others)}"


@cache
def interpreters(tags: str) -> frozenset[Interpreter]:
    """Those that take a wheel with these tags, such as "cp39-abi3-win_amd64"."""
    pythons, abis, _ = (part.split(".") for part in tags.lower().split("-"))
    return frozenset(it for python in pythons for abi in abis for it in _taking(python, abi))


def _taking(python: str, abi: str) -> list[Interpreter]:
    match = re.fullmatch(r"([a-z_]+?)(\d)_?(\d{0,3})", python)
    if match is None:
        return [Interpreter((3, 0), python)]
    kind, first = match[1], (int(match[2]), int(match[3] or 0))
    later = [release for release in _RELEASES if release[0] == first[0] and release >= first]
    if kind == "py":
        kinds = ["cp", "pp", "cpt"]
    elif kind == "cp" and abi == "none":
        kinds = ["cp", "cpt"]
    else:
        kinds = [kind + "t" * (kind == "cp" and abi.endswith("t"))]
    releases = later if kind == "py" or abi.startswith("abi3") or not match[3] else [first]
    return [Interpreter(r, k) for r in releases for k in kinds if k != "cpt" or r >= (3, 13)]


def _oldest_systems(tag: str) -> Sequence[Platform | str]:
    systems = [
        it._replace(release=max(it.release, _FIRST_MACOS_ON_ARM))
        if (it.system, it.machine) == ("macos", "aarch64")
        else it
        for it in platforms_of_tag(tag)
    ]
    return systems or (tag,)


def _families(name: FileName) -> set[Platform | str]:
    tags = name.platform_tags
    return {*tags, *(platform.family for tag in tags for platform in platforms_of_tag(tag))}
