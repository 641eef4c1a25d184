"""Finding the plugins that kill a full import, by leaving them out."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .full_import import Died, Survived

Importer = Callable[[Sequence[str]], Survived | Died]
"""Imports TensorFlow without the named plugins."""


def find_culprits(
    names: Sequence[str], attempt: Importer
) -> tuple[Survived | Died, dict[str, Died]]:
    """Return the result of an import without the culprits, and the crash that each one caused.

    The result is `Died` only if TensorFlow fails with no plugin at all.
    """
    culprits: dict[str, Died] = {}
    while isinstance(result := attempt([*culprits]), Died):
        suspects = [name for name in names if name not in culprits]
        if result.plugin in suspects:
            culprits[result.plugin] = result
        elif not suspects:
            break
        elif isinstance(alone := attempt(names), Died):
            return alone, culprits
        else:
            name, death = _bisect(suspects, result, lambda rest: attempt([*culprits, *rest]))
            culprits[name] = death
    return result, culprits


def _bisect(suspects: Sequence[str], death: Died, attempt: Importer) -> tuple[str, Died]:
    """The first plugin that, with those before it, kills the process after it has loaded."""
    harmless, deadly = 0, len(suspects)
    while deadly - harmless > 1:
        middle = (harmless + deadly) // 2
        result = attempt(suspects[middle:])
        if isinstance(result, Died):
            deadly, death = middle, result
        else:
            harmless = middle
    return suspects[deadly - 1], death
