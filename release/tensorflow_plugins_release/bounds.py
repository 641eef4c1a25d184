"""Moving the clauses of a version specifier, such as ">=1.2", so that a new version fits.

The text is edited clause by clause, so that its order and spacing stay as the author wrote them.
"""

from __future__ import annotations

import re

from packaging.version import Version

from .versions import satisfies, try_version

_CLAUSE = re.compile(r"(===|==|~=|!=|<=|>=|<|>)\s*([^\s,]+)")


def following(specifier: str, old: Version, new: Version) -> str:
    """A specifier that admits `old`, changed as little as it takes to admit `new`."""

    def follow(clause: re.Match[str]) -> str:
        operator, bound = clause.groups()
        if operator in ("==", "===") and not bound.endswith("*"):
            # A pin without a label is for every variant, and stays so.
            return _with_bound(clause, new.public if old.local and "+" not in bound else str(new))
        if satisfies(new, clause[0]):
            return clause[0]
        if operator in ("<", "<="):
            return f"<={new.public}"
        if operator in (">", ">="):
            return f">={new.public}"
        if operator == "~=":
            return _compatible(new, len(Version(bound).release))
        return f"=={new}"

    return specifier if old == new else _CLAUSE.sub(follow, specifier)


def for_nightlies(specifier: str) -> str:
    """Admit the nightlies of each release that it admits. They sort below that release."""

    def lower(clause: re.Match[str]) -> str:
        version = try_version(clause[2])
        if version is None or version.is_devrelease or clause[1] not in ("==", "===", "~=", ">="):
            return clause[0]
        first = f"{version.base_version}.dev0"
        if clause[1] in ("==", "==="):
            return f">={first},<={version.base_version}"
        return _with_bound(clause, first)

    return _CLAUSE.sub(lower, specifier)


def for_releases(specifier: str) -> str:
    """Name releases where it names nightlies, which the released project does not have."""

    def lift(clause: re.Match[str]) -> str:
        version = try_version(clause[2])
        if version is None or not version.is_devrelease or clause[1] in ("!=", ">", "<"):
            return clause[0]
        return _with_bound(clause, version.base_version)

    return _CLAUSE.sub(lift, specifier)


def _with_bound(clause: re.Match[str], bound: str) -> str:
    return clause[0].removesuffix(clause[2]) + bound


def _compatible(version: Version, length: int) -> str:
    """`~=version`, with as many leading numbers fixed as a bound of that length fixes."""
    if len(version.release) == length:
        return f"~={version.public}"
    prefix = ".".join(map(str, (*version.release, *[0] * length)[: length - 1]))
    epoch = f"{version.epoch}!" if version.epoch else ""
    return f">={version.public},=={epoch}{prefix}.*"
