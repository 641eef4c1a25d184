"""The edits that make a package's version files state a new version."""

from __future__ import annotations

import re
from collections.abc import Mapping

from packaging.version import Version

from .computed import derived_version_edits, numeric_read_edits
from .literals import Restated, restate, states
from .python_text import PYTHON_SUFFIXES, Edit, reading
from .version_files import is_version_name

_ALONE_OR_NAMED = r"""\A\W*v?(\d[\w.!+-]*)\s*\Z|\b(\w+)["']?[:= \t]+["']?v?(\d[\w.!+-]*)"""


def version_edits(
    files: Mapping[str, bytes], old: Version, new: Version, project: str
) -> dict[str, list[Edit]]:
    """The edits for each file, by its name. A file that is not Python is treated as text."""
    edits: dict[str, list[Edit]] = {name: [] for name in files}
    restated: dict[str, Restated] = {}
    for name, data in files.items() if str(new) != str(old) else ():
        if not name.endswith(PYTHON_SUFFIXES):
            edits[name] = _text_edits(data, old, new, project)
        elif b"version" in data.lower():
            with reading(name):
                restated[name] = restate(data, old, new, project)

    # One module may compute with what another states.
    strings = set[str]().union(*(found.strings for found in restated.values()))
    numbers = set[str]().union(*(found.numbers for found in restated.values()))
    values = {name: value for found in restated.values() for name, value in found.values.items()}
    for name, found in restated.items():
        with reading(name):
            edits[name] += found.edits
            edits[name] += derived_version_edits(files[name], strings, numbers, values, old, new)
            edits[name] += numeric_read_edits(files[name], strings, old, new)
    return edits


def _text_edits(data: bytes, old: Version, new: Version, project: str) -> list[Edit]:
    """For a file that holds only the version, or lines such as `#define ACME_VERSION "1.0"`."""
    edits = []
    for match in re.finditer(_ALONE_OR_NAMED, data.decode("latin-1"), re.ASCII):
        group = 1 if match[1] else 3
        if (match[1] or is_version_name(match[2], project)) and states(match[group], old):
            edits.append(Edit(*match.span(group), str(new)))
    return edits
