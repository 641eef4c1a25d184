"""Our flags and settings that steer a resolution: cooldown, overrides, exclusions, strategy.

Each is kept as its flag and value, which is also how a lock's header records it. uv's own settings
for the same things are left to uv. A lock holds only a digest of the project's part of them, and
another of its sources and its inputs' options, whose URLs may be private.
"""

from __future__ import annotations

import hashlib
import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from itertools import pairwise
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..index.sources import split_assignment, uv_settings, written_sources
from ..project import Project
from ..requirements import PROJECT_NAME, required_name
from .options import RESOLUTIONS, LockOptions
from .requirement_files import Directive, Line, parse_line

Pair = tuple[str, str]

OFF = "false"
"""As a limit of the cooldown: there is none."""
NO_UV_SETTINGS = "none"

_SINGLE = ("--exclude-newer", "--resolution")
_FOR_A_PACKAGE = ("--exclude-newer-package", "--override", "--exclude")
_DEFAULTS = {("--exclude-newer", OFF), ("--resolution", RESOLUTIONS[0])}
_SECONDS = {"w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}
_AMOUNT = r"(\d{1,6}) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?)?)"
# In ISO 8601, "M" before the "T" stands for months, which have no fixed length.
_SPAN = rf"({_AMOUNT},? ?)+|p(?=.*\d)(\d{{1,6}}[wd])*(t(\d{{1,6}}[hms])+)?"
_UV_KEYS_THAT_MOVE_NO_PIN = (
    *("build-backend", "cache-dir", "cache-keys", "compile-bytecode", "default-groups"),
    *("dev-dependencies", "link-mode", "managed", "package", "required-version", "workspace"),
)


@dataclass(frozen=True)
class Controls:
    pairs: tuple[Pair, ...] = ()

    @classmethod
    def of(cls, pairs: Iterable[Pair]) -> Controls:
        """Checked, in one spelling and in order. Pairs with no value are dropped."""
        return cls(tuple(sorted({(flag, _checked(flag, value)) for flag, value in pairs if value})))

    @classmethod
    def in_command(cls, words: Sequence[str]) -> Controls:
        return cls.of(pair for pair in pairwise(words) if pair[0] in (*_SINGLE, *_FOR_A_PACKAGE))

    def __str__(self) -> str:
        return shlex.join(self.words) or "no controls"

    @property
    def words(self) -> list[str]:
        return [word for pair in self.pairs for word in pair]

    def values(self, flag: str) -> list[str]:
        return [value for own, value in self.pairs if own == flag]

    def over(self, base: Controls) -> Controls:
        """Merge with `base`, package by package; `self` wins."""
        return Controls(tuple(sorted(self.pairs + self.dropped_from(base).pairs)))

    def dropped_from(self, earlier: Controls) -> Controls:
        """The controls of `earlier` for which there is no counterpart here."""
        taken = set(map(_topic, self.pairs))
        return Controls(tuple(pair for pair in earlier.pairs if _topic(pair) not in taken))

    def without_defaults(self) -> Controls:
        return Controls(tuple(pair for pair in self.pairs if pair not in _DEFAULTS))


def flag_controls(options: LockOptions) -> Controls:
    if any("://" in text for text in options.overrides):
        raise InputError(
            "An override is written into the lock, so --override takes no URL. "
            "Put it in the overrides setting."
        )
    cooldown = options.exclude_newer, options.exclude_newer_packages
    return _controls(*cooldown, options.overrides, options.excludes, options.resolution)


def setting_controls(options: LockOptions) -> Controls:
    """Those in `[tool.tfplug.lock]`."""
    section = Project.read(options.root).table("tool.tfplug.lock")
    limit = section.values.get("exclude-newer")
    packages = section.values.get("exclude-newer-package", {})
    if not isinstance(packages, dict):
        raise section.invalid("exclude-newer-package", "a table")
    if limit == "":
        raise section.invalid("exclude-newer", "a date, a span or false")
    lists = section.strings("overrides"), section.strings("excludes")
    resolution = section.value("resolution", str)
    try:
        return _controls(limit, packages, *lists, resolution)
    except InputError as error:
        raise InputError(f"{section.file}, [{section.name}]: {error}") from None


def uv_settings_digest(root: Path) -> str:
    """A digest of the settings for uv in a project and in the root of its workspace."""
    settings = [
        json.dumps([key, table[key]], sort_keys=True, default=str)
        for table in uv_settings(Project.read(root))
        for key in sorted(table)
        if key not in _UV_KEYS_THAT_MOVE_NO_PIN
    ]
    return _digest(settings) if settings else NO_UV_SETTINGS


def sources_digest(root: Path, directives: Iterable[Directive]) -> str:
    """A digest of a project's sources, ours and Poetry's, and of the options in its inputs.

    It is "" if there are none. The values of variables are left out, as logins are.
    """
    lines = written_sources(Project.read(root))
    for option, value, line, _ in directives:
        lines.append(line.text if line.variables else f"{option} {value}")
    return _digest(lines) if lines else ""


def cutoff(limit: str) -> datetime:
    """The first moment that is too new. A date stands for the end of that day in UTC.

    uv would read a date in the machine's time zone, and pip reads no span but days.
    """
    try:
        if re.fullmatch(_SPAN, limit.lower()):
            amounts = re.findall(_AMOUNT, limit.lower())
            seconds = sum(int(count) * _SECONDS[unit[0]] for count, unit in amounts)
            return datetime.now(timezone.utc) - timedelta(seconds=seconds)
        # Python 3.10 reads neither "Z" nor every length of a fraction.
        moment = datetime.fromisoformat(re.sub(r"\.\d+", "", limit).upper().replace("Z", "+00:00"))
        moment = moment.replace(tzinfo=moment.tzinfo or timezone.utc)
        return moment if ":" in limit else moment + timedelta(days=1)
    except (ValueError, OverflowError):
        raise InputError(
            f'"{limit}" is not a limit for --exclude-newer. Give a date such as 2026-12-31, '
            "a time such as 2026-12-31T18:00:00Z, or a span such as 7d."
        ) from None


def _digest(lines: Iterable[str]) -> str:
    """Without logins, which differ between machines, and could be guessed from a digest."""
    text = re.sub(r"(?<=://)\S*@", "", "\n".join(lines))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _controls(
    limit: object,
    limits: Mapping[str, object],
    overrides: Iterable[str],
    excludes: Iterable[str],
    resolution: str | None,
) -> Controls:
    def as_text(value: object) -> str:
        """TOML may give a date, a time or false without quotes."""
        return OFF if value is False else str(value or "")

    pairs = [("--exclude-newer", as_text(limit)), ("--resolution", resolution or "")]
    pairs += [("--exclude-newer-package", f"{name}={as_text(limits[name])}") for name in limits]
    pairs += [("--override", text) for text in overrides]
    pairs += [("--exclude", name) for name in excludes]
    return Controls.of(pairs)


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
