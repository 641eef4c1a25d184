"""Every rule, grouped by what it is given. One that is defined in these modules is in force.

To add a rule, write a function in the fitting module. The tests then ask for a file that breaks it,
in tests/verify/breaking.py, and for its name in docs/reference/verify.md.
"""

from __future__ import annotations

from collections.abc import Iterable
from types import ModuleType
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion

from ..findings import Rule
from ..inspected import CoreMetadata, InspectedSdist, InspectedWheel
from . import (
    any_file,
    integrity,
    layout,
    machine_code,
    metadata,
    scripts,
    sdist,
    sets,
    tensorflow,
    zip_file,
)
from .zip_file import unreadable_archive


def _rules_in(*modules: ModuleType) -> list[Rule[Any]]:
    found = (value for module in modules for value in vars(module).values())
    return [rule for rule in found if isinstance(rule, Rule) and rule is not unreadable_archive]


LAYOUT_RULES: list[Rule[InspectedWheel]] = _rules_in(zip_file, layout, scripts)
SDIST_RULES: list[Rule[InspectedSdist]] = _rules_in(sdist)
FILE_RULES: list[Rule[any_file.Inspected]] = _rules_in(any_file)
METADATA_RULES: list[Rule[CoreMetadata]] = _rules_in(metadata)
CONTENT_RULES: list[Rule[InspectedWheel]] = _rules_in(integrity, machine_code, tensorflow)
"""These wait for the scan of the members' bytes, so the others run first."""
SET_RULES: list[Rule[sets.FileInSet]] = _rules_in(sets)
RULES: list[Rule[Any]] = [
    unreadable_archive,
    *LAYOUT_RULES,
    *SDIST_RULES,
    *FILE_RULES,
    *METADATA_RULES,
    *CONTENT_RULES,
    *SET_RULES,
]


def check_ignorable(ignored: Iterable[str]) -> None:
    known = [rule.name for rule in RULES]
    for name in ignored:
        if name not in known:
            raise InputError(f'There is no rule "{name}" to ignore. {suggestion(name, known)}')
        if name == unreadable_archive.name:
            raise InputError(f'"{name}" cannot be ignored: such a file would pass unchecked.')
