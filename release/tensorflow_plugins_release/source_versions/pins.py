"""Editing the requirements in a project's build files, while every other byte stays."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from ..requirements import PROJECT_NAME
from .configs import lookup
from .project_files import BUILD_FILES, BuildFiles

_CLAUSE = r"[ \t]*(?:[=!~<>]=|===|[<>])[ \t]*\d[\w.*+!]*"
# A name with versions or extras, at the start of a string, a line or a value. A bare name could
# as well be that of a folder. Comments are matched only to be stepped over.
_REQUIREMENT = (
    rf"""(?m)(?:^|[ \t])#.*|(?P<start>["']|^[ \t]*|^\w+[ \t]*=[ \t]*)(?P<text>(?=[A-Za-z]){PROJECT_NAME}"""
    rf"""(?:(?:\[[\w, .-]*\])?[ \t]*\(?{_CLAUSE}(?:[ \t]*,{_CLAUSE}){{0,9}}\)?|\[[\w, .-]*\](?=["'])))"""
    r"""(?=[ \t]*(?:["';#\r\n]|\Z))"""
)
_POETRY_TABLE = r"(?ms)^\[tool\.poetry\.[\w.-]*dependencies\].*?(?=^\[|\Z)"
_POETRY_PIN = rf"""(?m)^(["']?({PROJECT_NAME})["']?[ \t]*=[ \t]*(?:\{{.*?\bversion[ \t]*=[ \t]*)?["'])([^"'\n]+)"""


def requirement_files(build: BuildFiles) -> list[Path]:
    """The build files, and the files from which setuptools is told to read requirements."""
    dynamic = lookup(build.pyproject, "tool.setuptools.dynamic")
    extras = lookup(dynamic, "optional-dependencies")
    tables = [lookup(dynamic, "dependencies"), *(extras.values() if isinstance(extras, dict) else ())]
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
    if file.name == "pyproject.toml":
        text = re.sub(_POETRY_TABLE, lambda table: _edit_poetry(table[0], edit), text)
    return text.encode("latin-1")


def _edit_poetry(table: str, edit: Callable[[str], str]) -> str:
    """Poetry writes `core = "1.2"` for `core==1.2`, and has `^` and `~` for ranges."""

    def pin(match: re.Match[str]) -> str:
        start, name, constraint = match.groups()
        short = re.fullmatch(r"([~^]?)[ \t]*((\d+)(?:\.(\d+))?[\w.+]*)", constraint)
        if short is None:
            specifier = constraint
        elif not short[1]:
            specifier = f"=={short[2]}"
        else:
            by_minor = short[4] and (short[1] == "~" or short[3] == "0")
            specifier = f">={short[2]},=={short[3]}{f'.{short[4]}' if by_minor else ''}.*"
        new = re.sub(rf"^{PROJECT_NAME}", "", edit(name + specifier))
        if new == specifier:
            return match[0]
        if short is None:
            return start + new
        moved = [bound for bound in re.findall(r"=([\w.+!*]+)", new) if bound != short[2]]
        return start + short[1] + moved[0]

    return re.sub(_POETRY_PIN, pin, table)
