"""Editing the requirements in a project's build files, while every other byte stays."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from ..requirements import PROJECT_NAME, split_requirement
from .configs import lookup
from .project_files import BUILD_FILES, BuildFiles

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


def requirement_files(build: BuildFiles) -> list[Path]:
    """The build files, and the files from which setuptools is told to read requirements."""
    dynamic = lookup(build.pyproject, "tool.setuptools.dynamic")
    extras = lookup(dynamic, "optional-dependencies")
    tables = [
        lookup(dynamic, "dependencies"),
        *(extras.values() if isinstance(extras, dict) else ()),
    ]
    named = [lookup(table, "file") for table in tables]
    names = [name for each in named for name in (each if isinstance(each, list) else [each])]
    names += re.findall(r"""["']([\w./-]*requirements[\w./-]*\.(?:txt|in))["']""", build.build_text)
    paths = (build.project / name for name in (*BUILD_FILES, *names) if isinstance(name, str))
    return [path for path in dict.fromkeys(paths) if path.is_file()]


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
        short = re.fullmatch(r"([~^]?)[ \t]*((\d+)(?:\.(\d+))?[\w.+]*)", constraint)
        if short is None:
            specifier = "" if constraint == "*" else constraint
        elif not short[1]:
            specifier = f"=={short[2]}"
        else:
            by_minor = short[4] and (short[1] == "~" or short[3] == "0")
            specifier = f">={short[2]},=={short[3]}{f'.{short[4]}' if by_minor else ''}.*"
        new = split_requirement(edit(f"{name} {specifier}"))
        if new is None:
            return match[0]
        if short is None:
            return start.replace(name, new.name, 1) + (new.specifier + new.rest or constraint)
        bounds = re.findall(r"=([\w.+!]+)(?![\w.+!*])", new.specifier)
        moved = next((bound for bound in bounds if bound != short[2]), short[2])
        return start.replace(name, new.name, 1) + constraint.replace(short[2], moved)

    def table(match: re.Match[str]) -> str:
        return re.sub(_POETRY_PIN, pin, match[0])

    return re.sub(_POETRY_TABLE, table, data.decode("latin-1")).encode("latin-1")
