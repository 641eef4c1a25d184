"""Every rule. One that is defined in any of these modules is in force."""

from __future__ import annotations

from collections.abc import Iterable
from types import ModuleType
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion

from ..options import VerifyOptions
from ..rule import Rule, Subject
from ..siblings import Among
from ..wheel import Wheel
from . import archive, metadata, names, native, plugins, pypi, record, scripts, sets
from .archive import unreadable_archive


def _rules_in(*modules: ModuleType) -> list[Rule[Any]]:
    found = (value for module in modules for value in vars(module).values())
    return [rule for rule in found if isinstance(rule, Rule) and rule is not unreadable_archive]


# Those that wait for the members' bytes come last, so that the others run meanwhile.
WHEEL_RULES: list[Rule[Wheel]] = _rules_in(
    archive, names, metadata, scripts, pypi, record, native, plugins
)
SET_RULES: list[Rule[Among]] = _rules_in(sets)
RULES: list[Rule[Any]] = [unreadable_archive, *WHEEL_RULES, *SET_RULES]


def chosen(rules: Iterable[Rule[Subject]], options: VerifyOptions) -> list[Rule[Subject]]:
    return [
        rule
        for rule in rules
        if rule.name not in options.ignore and (options.target == "pypi" or not rule.pypi_only)
    ]


def check_ignorable(ignored: Iterable[str]) -> None:
    known = [rule.name for rule in RULES]
    for name in ignored:
        if name not in known:
            raise InputError(f'There is no rule "{name}" to ignore. {suggestion(name, known)}')
        if name == unreadable_archive.name:
            raise InputError(f'"{name}" cannot be ignored: such a wheel would pass unchecked.')
