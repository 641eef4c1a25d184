"""Editing the requirements in a project's build files, while every other byte stays.

Requirements are found by their form, not by parsing each kind of file, so one pattern serves
pyproject.toml, setup.cfg, setup.py and requirements files. Poetry's tables have a second.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from ..requirements import PROJECT_NAME, split_requirement
from .reader import PROJECT_FILES, Project
from .settings import lookup, strings_in

_CLAUSE = r"[ \t]*(?:[=!~<>]=|===|[<>])[ \t]*\d[\w.*+!]*"
_EXTRAS = r"\[[\w, .-]*\]"
# A name with versions or extras, at the start of a string, a line or a value. A bare name could
# as well be that of a folder. Comments are matched only to be stepped over.
_REQUIREMENT = rf"""(?mx)
    (?:^|[ \t]) \#.*
  | (?P<start> ["'] | ^[ \t]* | ^\w+[ \t]*=[ \t]* )
    (?P<text> (?=[A-Za-z]) {PROJECT_NAME}
      (?: (?:{_EXTRAS})? [ \t]* \(? {_CLAUSE} (?:[ \t]*,{_CLAUSE}){{0,9}} \)? | {_EXTRAS}(?=["']) )
    ) (?= [ \t]* (?:["';\#\r\n]|\Z) )
"""
_POETRY_TABLE = r"(?ms)^\[tool\.poetry\.[\w.-]*dependencies\].*?(?=^\[|\Z)"
_POETRY_PIN = rf"""(?mx)
    ^( ["']?({PROJECT_NAME})["']? [ \t]*=[ \t]* (?:\{{.*?\bversion[ \t]*=[ \t]*)? ["'] ) ([^"'\n]+)
"""
_POETRY_SHORT_FORM = r"(?P<operator>[~^]?)[ \t]*(?P<version>(?P<major>\d+)(?P<minor>\.\d+)?[\w.+]*)"
_REQUIREMENTS_FILE = r"""["']([\w./-]*requirements[\w./-]*\.(?:txt|in))["']"""


def requirement_files(project: Project) -> list[Path]:
    """The build files, and the files from which setuptools is told to read requirements."""
    extras = project.table("tool.setuptools.dynamic.optional-dependencies").values
    directives = [project.get("tool.setuptools.dynamic.dependencies"), *extras.values()]
    names = [name for directive in directives for name in strings_in(lookup(directive, "file"))]
    names += re.findall(_REQUIREMENTS_FILE, project.build_text)
    paths = dict.fromkeys(project.root / name for name in (*PROJECT_FILES, *names))
    return list(filter(Path.is_file, paths))


def edit_requirements(file: Path, data: bytes, edit: Callable[[str], str]) -> bytes:
    """Pass each requirement that has versions or extras through `edit`, without its marker."""

    def requirement(match: re.Match[str]) -> str:
        # In Python, only a string is a requirement: `core == 2` is code.
        if not match["text"] or (file.suffix == ".py" and match["start"] not in ("'", '"')):
            return match[0]
        return match["start"] + edit(match["text"])

    if b"--hash=" in data:
        return data  # A lock: its hashes would no longer fit.
    text = re.sub(_REQUIREMENT, requirement, data.decode("latin-1"))
    return edit_poetry_requirements(text.encode("latin-1"), edit)


def edit_poetry_requirements(data: bytes, edit: Callable[[str], str]) -> bytes:
    """Pass the requirements in Poetry's tables through `edit`, in the standard spelling.

    There `core = "1.2"` is `core==1.2`, and `^` and `~` are ranges.
    """

    def pin(match: re.Match[str]) -> str:
        start, name, constraint = match.groups()
        short = re.fullmatch(_POETRY_SHORT_FORM, constraint)
        specifier = _standard_specifier(short) if short else constraint
        new = split_requirement(edit(f"{name} {'' if specifier == '*' else specifier}"))
        if new is None:
            return match[0]
        if short:
            # The short form stays, with the bound that moved in place of its version.
            bounds = re.findall(r"=([\w.+!]+)(?![\w.+!*])", new.specifier)
            moved = next((bound for bound in bounds if bound != short["version"]), None)
            constraint = constraint.replace(short["version"], moved or short["version"])
        else:
            constraint = new.specifier + new.rest or constraint
        return start.replace(name, new.name, 1) + constraint

    def table(match: re.Match[str]) -> str:
        return re.sub(_POETRY_PIN, pin, match[0])

    return re.sub(_POETRY_TABLE, table, data.decode("latin-1")).encode("latin-1")


def _standard_specifier(short: re.Match[str]) -> str:
    if not short["operator"]:
        return f"=={short['version']}"
    fixes_minor = short["minor"] and (short["operator"] == "~" or short["major"] == "0")
    return f">={short['version']},=={short['major']}{short['minor'] if fixes_minor else ''}.*"
