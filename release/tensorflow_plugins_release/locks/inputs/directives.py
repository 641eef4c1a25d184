"""The options that pip allows in a requirements file."""

from __future__ import annotations

import argparse
import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from .lines import Line

LOCATION_OPTIONS = ("--index-url", "--extra-index-url", "--find-links")

_WITH_VALUE = (
    "--requirement -r",
    "--constraint -c",
    "--editable -e",
    "--index-url -i --pypi-url",
    "--extra-index-url",
    "--find-links -f",
    "--trusted-host",
    "--no-binary",
    "--only-binary",
    "--all-releases",
    "--only-final",
    "--use-feature",
    "--hash",
    "--config-settings -C",
)
_SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--require-hashes", "--no-require-hashes")


class Directive(NamedTuple):
    """An option under its long name."""

    option: str
    value: str
    line: Line
    folder: Path
    """What a relative path is relative to."""

    @property
    def location(self) -> str:
        """The value as a URL or a path. As in pip, a path is looked for beside its file first."""
        beside = os.path.join(self.folder, self.value)
        return beside if os.path.exists(beside) else self.value


def parse_directives(text: str, line: Line, folder: Path) -> list[Directive]:
    import shlex

    if os.name == "nt":
        # A backslash parts a path's folders there, and escapes nothing.
        text = text.replace("\\", "\\\\")
    try:
        found = _parser().parse_args(shlex.split(text), argparse.Namespace(found=[])).found
    except ValueError:
        # The parser's message would quote the line with its variables expanded.
        raise line.error("pip has no such option, or its value is missing or misquoted.") from None
    return [Directive(option, value, line, folder) for option, value in found]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


class _Collect(argparse.Action):
    """Keeps the options in order, which matters to pip."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        namespace.found.append((self.option_strings[0], values or ""))


@cache
def _parser() -> _Parser:
    parser = _Parser(add_help=False)
    for spellings in _WITH_VALUE:
        parser.add_argument(*spellings.split(), action=_Collect)
    for switch in _SWITCHES:
        parser.add_argument(switch, action=_Collect, nargs=0)
    return parser
