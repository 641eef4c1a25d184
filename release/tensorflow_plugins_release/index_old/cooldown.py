"""Leaving out the files that were uploaded after a date, or within a span of time."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from tensorflow_plugins_loader.support.errors import InputError

if TYPE_CHECKING:
    from datetime import datetime

OFF = "false"

_SECONDS = {"w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}
_AMOUNT = r"(\d{1,6}) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?)?)"
# In ISO 8601, "M" before the "T" stands for months, which have no fixed length.
_SPAN = rf"({_AMOUNT},? ?)+|p(?=.*\d)(\d{{1,6}}[wd])*(t(\d{{1,6}}[hms])+)?"


class Cooldown(NamedTuple):
    """How new a file may be. Each limit is a date, a time, a span such as "7d", or "false"."""

    limit: str = ""
    packages: tuple[tuple[str, str], ...] = ()
    """Normalised names, each with a limit of its own."""

    def limit_for(self, project: str) -> str:
        """The limit as it was written, or "" if there is none."""
        limit = dict(self.packages).get(project, self.limit)
        return "" if limit == OFF else limit


@cache
def cutoff(limit: str) -> datetime:
    """The first moment that is too new. A date stands for the end of that day in UTC."""
    from datetime import datetime, timedelta, timezone

    try:
        if re.fullmatch(_SPAN, limit.lower()):
            amounts = re.findall(_AMOUNT, limit.lower())
            seconds = sum(int(count) * _SECONDS[unit[0]] for count, unit in amounts)
            return datetime.now(timezone.utc) - timedelta(seconds=seconds)
        return parse_time(limit) + timedelta(days=0 if ":" in limit else 1)
    except (ValueError, OverflowError):
        raise InputError(
            f'"{limit}" is not a limit for --exclude-newer. Give a date such as 2026-12-31, '
            "a time such as 2026-12-31T18:00:00Z, or a span such as 7d."
        ) from None


def parse_time(text: str) -> datetime:
    """An ISO 8601 date or time, in UTC unless it says otherwise. Raises `ValueError`."""
    from datetime import datetime, timezone

    # Python 3.10 reads neither "Z" nor every length of a fraction.
    moment = datetime.fromisoformat(re.sub(r"\.\d+", "", text).upper().replace("Z", "+00:00"))
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
