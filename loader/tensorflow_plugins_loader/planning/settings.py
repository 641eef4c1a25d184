"""The `TF_PLUGINS_*` environment variables, and the loader's logger.

A bad value never stops `import tensorflow`: it is logged, and the default is used.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ..plugin import Plugin
from ..support.names import normalize

DEFAULT_TRIAL_TIMEOUT = 30.0

log = logging.getLogger("tensorflow_plugins")


@dataclass(frozen=True)
class LoaderSettings:
    disable: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    trust: tuple[str, ...] = ()
    strict: bool = False
    trial_timeout: float = DEFAULT_TRIAL_TIMEOUT

    @classmethod
    def read(cls, variables: Mapping[str, str]) -> LoaderSettings:
        strict = variables.get("TF_PLUGINS_STRICT", "").strip().lower()
        return cls(
            disable=_patterns(variables.get("TF_PLUGINS_DISABLE", "")),
            only=_patterns(variables.get("TF_PLUGINS_ONLY", "")),
            trust=_patterns(variables.get("TF_PLUGINS_TRUST", "")),
            strict=strict not in ("", "0", "false", "no", "off"),
            trial_timeout=_timeout(variables.get("TF_PLUGINS_TRIAL_TIMEOUT", "")),
        )

    def trusts(self, plugin: Plugin) -> bool:
        """Whether a plugin is to be loaded without a trial."""
        return _matches(plugin, self.trust)

    def exclusion(self, plugin: Plugin) -> str | None:
        """Why the user's selection leaves a plugin out, if it does."""
        if _matches(plugin, self.disable):
            return "TF_PLUGINS_DISABLE names it."
        if self.only and not _matches(plugin, self.only):
            return "TF_PLUGINS_ONLY does not name it."
        return None


def _patterns(value: str) -> tuple[str, ...]:
    return tuple(normalize(part.strip()) for part in value.split(",") if part.strip())


def _matches(plugin: Plugin, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(plugin.name, pattern) for pattern in patterns)


def _timeout(value: str) -> float:
    try:
        seconds = float(value.strip() or DEFAULT_TRIAL_TIMEOUT)
    except ValueError:
        seconds = math.nan
    if seconds > 0:
        return seconds
    log.warning(
        "TF_PLUGINS_TRIAL_TIMEOUT must be a number of seconds above 0, not %r. Using %g.",
        value,
        DEFAULT_TRIAL_TIMEOUT,
    )
    return DEFAULT_TRIAL_TIMEOUT
