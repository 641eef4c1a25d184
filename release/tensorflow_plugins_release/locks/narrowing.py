"""Taking out of a marker what a lock's target already settles."""

from __future__ import annotations

import ast
from functools import cache

from ..platforms import Platform
from .environments import USUAL_PLATFORMS, evaluate
from .targets import LAST_PATCH, Target, all_of


@cache
def narrow(marker: str, target: Target) -> str | None:
    """What is left of one of uv's markers on a target: "" if it always holds, None if never.

    uv writes only comparisons that are Python expressions too, so `ast` gives the structure, which
    packaging keeps to itself.
    """
    if not marker:
        return ""
    tree = ast.parse(marker, mode="eval").body
    if not target.platforms:
        return _simplify(tree, target, None)
    remains = {platform.marker: _simplify(tree, target, platform) for platform in target.platforms}
    if len(outcomes := set(remains.values())) == 1:
        return outcomes.pop()
    return _any_of([all_of(here, rest) for here, rest in remains.items() if rest is not None])


def _simplify(node: ast.expr, target: Target, platform: Platform | None) -> str | None:
    if not isinstance(node, ast.BoolOp):
        return _settle(ast.unparse(node), target, platform)
    parts = dict.fromkeys(_simplify(value, target, platform) for value in node.values)
    possible = [part for part in parts if part is not None]
    if isinstance(node.op, ast.And):
        return None if None in parts else all_of(*possible)
    return "" if "" in parts else _any_of(possible)


@cache
def _settle(comparison: str, target: Target, platform: Platform | None) -> str | None:
    if comparison.startswith(("python_full_version", "python_version")):
        verdicts = {
            evaluate(comparison, it, USUAL_PLATFORMS[0]) for it in _telling(comparison, target)
        }
    elif platform and any(name in comparison.split() for name in platform.values):
        verdicts = {evaluate(comparison, target.oldest(target.minors[0]), platform)}
    else:
        return comparison
    return comparison if len(verdicts) > 1 else "" if True in verdicts else None


def _telling(comparison: str, target: Target) -> list[str]:
    """The target's Pythons at which a comparison could change: the ends, and near its operand."""
    ends = (target.minors[0], target.minors[-1])
    minors = (minor for minor in target.minors if minor in ends or f"3.{minor}" in comparison)
    releases = (f"3.{minor}.{patch}" for minor in minors for patch in range(LAST_PATCH + 1))
    return list(target.specifier.filter(releases))


def _any_of(markers: list[str]) -> str | None:
    return " or ".join(f"({it})" if " and " in it and markers[1:] else it for it in markers) or None
