"""Restamping METADATA or PKG-INFO: the name, the version and the requirements that follow them."""

from __future__ import annotations

from tensorflow_plugins_loader.support.names import normalize

from .. import bounds
from ..requirements import split_requirement
from ..versions import satisfies
from ..wheels.metadata import edit_headers
from .moves import Move, StampPlan


def restamp_metadata(data: bytes, move: Move, plan: StampPlan) -> bytes:
    data = edit_headers(data, "Name", lambda name: move.new_name or name)
    data = edit_headers(data, "Version", lambda _: str(move.new_version))
    return edit_headers(data, "Requires-Dist", lambda text: restamp_requirement(text, move, plan))


def restamp_requirement(text: str, own: Move, plan: StampPlan) -> str:
    """Restamp one requirement of the project `own`. Its extras, marker and spacing stay."""
    parts = split_requirement(text)
    if parts is None or parts.rest.startswith("@"):
        # A URL names one file, whose own metadata keeps the old name.
        return text
    name, extras, specifier, rest = parts
    old_name = normalize(name)
    new_name = plan.renamed_dependencies.get(old_name)
    moves = [move for move in plan.moves.values() if move.old_name == old_name]
    if not moves and new_name is None:
        return text

    move, specifier = _followed(specifier, [own] if own in moves else moves)
    if move is not None:
        new_name = move.new_name or new_name
    elif new_name is not None:
        specifier = _renamed_bounds(specifier, old_name, normalize(new_name), own)
    return f"{new_name or name}{extras}{specifier}{rest}"


def _followed(specifier: str, moves: list[Move]) -> tuple[Move | None, str]:
    """The newest of these releases that the specifier admits, and the specifier once it moves."""
    for move in sorted(moves, key=lambda move: move.old_version, reverse=True):
        if not specifier.strip():
            return move, specifier
        if satisfies(move.old_version, specifier):
            return move, bounds.following(specifier, move.old_version, move.new_version)
    return None, specifier


def _renamed_bounds(specifier: str, old_name: str, new_name: str, own: Move) -> str:
    if "nightly" in old_name and "nightly" not in new_name:
        return bounds.for_releases(specifier)
    if "nightly" in new_name or own.new_version.is_devrelease:
        return bounds.for_nightlies(specifier)
    return specifier
