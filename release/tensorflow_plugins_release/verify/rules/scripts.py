"""Rules for entry points, and the commands that installers make from them."""

from __future__ import annotations

import re

from ...wheels.entry_points import parse_entry_points
from ..findings import Violation, Violations, error, warning
from ..inspected import InspectedWheel

_FILE = "entry_points.txt"
_INTERPRETER = (
    r"(?i)(pythonw?|python3(\.\d+)?|pythonw?3\.\d+t|graalpy|pypy[23]?(\.\d+)?)(\.py|\.exe)?"
)


@error('Write each script as "name = module:function", with letters, digits and "_.-" in the name.')
def entry_point_syntax(wheel: InspectedWheel) -> Violations:
    """PyPI and installers refuse an entry_points.txt or a script that they cannot read."""
    if _FILE in wheel.info_files and not wheel.entry_points:
        try:
            parse_entry_points(wheel.info_files[_FILE])
        except ValueError as failure:
            yield Violation(str(failure), wheel.info(_FILE))
    for entry in wheel.scripts:
        if not re.fullmatch(r"[\w.-]+", entry.name) or entry.name in (".", ".."):
            yield Violation(f"has the script {entry}, whose name is not allowed", wheel.info(_FILE))
        if not (entry.target and entry.target[1]):
            yield Violation(f"has the script {entry}, which names no function", wheel.info(_FILE))


@error("Give the script another name.")
def reserved_script(wheel: InspectedWheel) -> Violations:
    """uv refuses a script that would replace the environment's interpreter."""
    for entry in wheel.scripts:
        if re.fullmatch(_INTERPRETER, entry.name):
            yield Violation(f'has a script named "{entry.name}"', wheel.info(_FILE))
    if wheel.data_folders:
        for name, path in zip(wheel.files, wheel.destinations, strict=True):
            if path.startswith("<scripts>/") and re.fullmatch(_INTERPRETER, path.partition("/")[2]):
                yield Violation("is named like the interpreter", name)


@error("Correct the entry point, or have the build include the module.")
def script_target(wheel: InspectedWheel) -> Violations:
    """The command would be installed, and fail as it starts."""
    return _dangling_scripts(wheel, own=True)


@warning("Correct the entry point, or require the project that has the module.")
def foreign_script(wheel: InspectedWheel) -> Violations:
    """The command fails unless some other project supplies its module."""
    return _dangling_scripts(wheel, own=False)


def _dangling_scripts(wheel: InspectedWheel, *, own: bool) -> Violations:
    for entry in wheel.scripts:
        if entry.target and wheel.importable.is_own(entry.target[0]) == own:
            gap = wheel.importable.dangling(*entry.target)
            if gap:
                yield Violation(f"has the script {entry}, but {gap}", wheel.info(_FILE))
