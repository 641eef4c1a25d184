"""The settings that steer a resolution: cooldown, overrides, exclusions and strategy.

Each is kept as its flag and value, which is also how a lock's header records it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ...index_old.cooldown import OFF, Cooldown, cutoff
from ...index_old.project_settings import cooldown_in, split_assignment, tool_table, uv_settings
from ...requirements import PROJECT_NAME, required_name
from ...settings import Section
from ..options import RESOLUTIONS, LockOptions
from .lines import Line
from .wanted import parse_line

Pair = tuple[str, str]

_SINGLE = ("--exclude-newer", "--resolution")
_FOR_A_PACKAGE = ("--exclude-newer-package", "--override", "--exclude")
_DEFAULTS = {("--exclude-newer", OFF), ("--resolution", RESOLUTIONS[0])}


class Controls(NamedTuple):
    pairs: tuple[Pair, ...] = ()

    @classmethod
    def of(cls, pairs: Iterable[Pair]) -> Controls:
        """Checked, in one spelling and in order. Pairs with no value are dropped."""
        return cls(tuple(sorted({(flag, _checked(flag, it)) for flag, it in pairs if it})))

    @classmethod
    def in_command(cls, words: Sequence[str]) -> Controls:
        return cls.of(pair for pair in pairwise(words) if pair[0] in (*_SINGLE, *_FOR_A_PACKAGE))

    def __str__(self) -> str:
        import shlex

        return shlex.join(self.words) or "no controls"

    @property
    def words(self) -> list[str]:
        return [word for pair in self.pairs for word in pair]

    def values(self, flag: str) -> list[str]:
        return [value for own, value in self.pairs if own == flag]

    @property
    def resolution(self) -> str:
        return "".join(self.values("--resolution")) or RESOLUTIONS[0]

    @property
    def cooldown(self) -> Cooldown:
        packages = map(split_assignment, self.values("--exclude-newer-package"))
        return Cooldown("".join(self.values("--exclude-newer")), tuple(packages))

    def over(self, base: Controls) -> Controls:
        """These, and those of `base` that these say nothing about."""
        return Controls.of(self.pairs + self.dropped_from(base).pairs)

    def dropped_from(self, earlier: Controls) -> Controls:
        """Those of `earlier` that these say nothing about."""
        taken = set(map(_topic, self.pairs))
        return Controls.of(pair for pair in earlier.pairs if _topic(pair) not in taken)

    def without(self, pairs: Iterable[Pair] = _DEFAULTS) -> Controls:
        """These, less some. By default, less those that change nothing."""
        return Controls.of(set(self.pairs).difference(pairs))


def given_controls(options: LockOptions) -> Controls:
    """Those of one run, from its flags."""
    if any("://" in text for text in options.overrides):
        raise InputError(
            "An override is written into the lock, so --override takes no URL. "
            "Put it in the overrides setting."
        )
    cooldown = Cooldown(options.exclude_newer or "", tuple(options.exclude_newer_packages.items()))
    return _controls(cooldown, options.overrides, options.excludes, options.resolution)


def project_controls(options: LockOptions) -> Controls:
    """Those in the project's settings. Ours win over uv's."""
    theirs = _read(uv_settings(options.root), "override-dependencies", "exclude-dependencies")
    return _read(tool_table(options.root, "tfplug", "lock"), "overrides", "excludes").over(theirs)


def machine_controls(options: LockOptions, cooldown: Cooldown) -> Controls:
    """What the cooldown of this machine's uv or pip adds to the project's settings."""
    ours = _controls(cooldown_in(tool_table(options.root, "tfplug", "lock")))
    try:
        return ours.over(_controls(cooldown)).without(project_controls(options).pairs)
    except InputError as error:
        raise InputError(f"UV_EXCLUDE_NEWER, uv.toml or pip's uploaded-prior-to: {error}") from None


def _read(section: Section, overrides: str, excludes: str) -> Controls:
    lists = section.strings(overrides), section.strings(excludes)
    resolution = section.value("resolution", str)
    try:
        return _controls(cooldown_in(section), *lists, resolution)
    except InputError as error:
        raise InputError(f"{section.file}, [{section.name}]: {error}") from None


def _controls(
    cooldown: Cooldown,
    overrides: Iterable[str] = (),
    excludes: Iterable[str] = (),
    resolution: str | None = None,
) -> Controls:
    def pairs() -> Iterator[Pair]:
        yield from (("--exclude-newer", cooldown.limit), ("--resolution", resolution or ""))
        yield from (("--exclude-newer-package", "=".join(pair)) for pair in cooldown.packages)
        yield from (("--override", text) for text in overrides)
        yield from (("--exclude", name) for name in excludes)

    return Controls.of(pairs())


def _checked(flag: str, value: str) -> str:
    value = value.strip()
    if flag == "--resolution" and value not in RESOLUTIONS:
        raise InputError(
            f'There is no resolution "{value}". Choose from: {", ".join(RESOLUTIONS)}.'
        )
    if flag == "--exclude":
        if not re.fullmatch(PROJECT_NAME, value):
            raise InputError("Only a package's name can be excluded, with no version or marker.")
        return normalize(value)
    if flag == "--exclude-newer-package":
        name, limit = split_assignment(value)
        return f"{name}={_checked('--exclude-newer', limit)}"
    if flag == "--exclude-newer" and value != OFF:
        cutoff(value)
    if flag == "--override":
        return str(parse_line(value, Line("The overrides", value, [])))
    return value


def _topic(pair: Pair) -> Pair:
    flag, value = pair
    return flag, "" if flag in _SINGLE else required_name(value)
