"""Reading a requirement's marker for all environments at once, where `packaging` judges one."""

from __future__ import annotations

import re

from packaging.requirements import Requirement

from tensorflow_plugins_loader.support.names import normalize

# `packaging` prints every marker in this one spelling.
_EXTRA = r'extra == "([^"]*)"'


def extras_in(requirement: Requirement) -> frozenset[str]:
    """The extras of its own project that bring this requirement in."""
    found = re.findall(_EXTRA, str(requirement.marker or ""))
    return frozenset(normalize(extra) for extra in found if extra)


def depends_on_environment(requirement: Requirement) -> bool:
    return '"' in re.sub(_EXTRA, "", str(requirement.marker or ""))
