"""pip's requirements files: their lines, options and includes, read as pip reads them.

Both a lock's inputs and the lock itself are in this format. Each error shows its line as written,
with the variables unexpanded and without credentials.
"""

from __future__ import annotations

import codecs
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small
from tensorflow_plugins_loader.support.text import printable

from ..index.credentials import redact
from ..index.options import local_path
from ..index.sources import VARIABLE
from ..requirements import PROJECT_NAME, format_requirement, parse_requirement
from ..wheels.names import ARCHIVE_ENDINGS
from .options import shown

MAX_LINE_CHARACTERS = 100_000
MAX_NESTING = 100
LOCATION_OPTIONS = ("--index-url", "--extra-index-url", "--find-links")

_WITH_VALUE = (
    *LOCATION_OPTIONS,
    *("--requirement", "--constraint", "--editable", "--trusted-host", "--use-feature", "--hash"),
    *("--no-binary", "--only-binary", "--all-releases", "--only-final", "--config-settings"),
)
_SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--require-hashes", "--no-require-hashes")
_ALIASES = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-i": "--index-url",
    "-f": "--find-links",
    "-C": "--config-settings",
    "--pypi-url": "--index-url",
}
_COMMENT = re.compile(r"#(?<!\S#)")
_OPTION = re.compile(r"(?:^|\s)-")
_EXTRAS = r"(\[[^\[\]]*\])?"
_PATH_LIKE = r"(?i)[./~\\]|file:|[a-z]:[/\\]|[\w.-]+[/\\]"
# How Hatch and PDM spell the project's own folder.
_PROJECT_ROOT = r"^(\{root:uri\}|file:///\$\{PROJECT_ROOT\})"
_WHEEL_URL = r"https?://\S*/([\w.]+)-[^/\s]+\.whl(#\S*)?(?=\s|$)"
_SHOWN_CHARACTERS = 200


class Line(NamedTuple):
    """A logical line of an input or a lock, or one requirement of a pyproject.toml."""

    place: str
    """The file and line, or the table of pyproject.toml."""
    text: str
    comments: list[str]
    """What follows each `#`, from this line up to the next that is not a comment."""

    @property
    def variables(self) -> list[str]:
        return VARIABLE.findall(self.text)

    def expanded(self) -> str:
        return VARIABLE.sub(lambda match: os.environ.get(match[1]) or match[0], self.text)

    def require_variables(self) -> None:
        for name in self.variables:
            if not os.environ.get(name):
                raise self.error(f"The variable {name} is not set.")

    def error(self, cause: str) -> InputError:
        text = printable(redact(self.text)[:_SHOWN_CHARACTERS].replace("\t", " "))
        return InputError(f"{self.place}: {text}\n{cause}")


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


class Entry(NamedTuple):
    """A requirement or a constraint, not yet parsed."""

    text: str
    line: Line
    file: Path
    is_constraint: bool
    is_editable: bool


class Wanted(NamedTuple):
    """A parsed requirement or constraint, and where it comes from."""

    name: str
    extras: frozenset[str]
    specifier: SpecifierSet
    url: str
    marker: str
    line: Line
    via: str = ""
    """How a lock's `# via` names its file."""

    @property
    def wants(self) -> str:
        """The versions, or the URL, in the form that follows a name."""
        return f" @ {self.url}" if self.url else str(self.specifier)

    def __str__(self) -> str:
        return format_requirement(self.name, self.extras, self.wants, self.marker)


class WantedPath(NamedTuple):
    """A requirement that names a project, a wheel or an sdist on disk."""

    path: Path
    extras: frozenset[str]
    marker: str


@dataclass
class Contents:
    """All that some requirements files hold, with the files that they include."""

    entries: list[Entry] = field(default_factory=list)
    directives: list[Directive] = field(default_factory=list)
    files: set[tuple[Path, bool]] = field(default_factory=set)
    """The real path of each file that was read, and whether as constraints."""

    def read(self, path: Path, as_constraints: bool = False, above: tuple[Path, ...] = ()) -> None:
        """Add a file. `above` are the files that include it."""
        real = Path(os.path.realpath(path))
        if real in above or len(above) > MAX_NESTING:
            raise InputError(f"{shown(path)} includes itself, or is over {MAX_NESTING} files deep.")
        if (real, as_constraints) in self.files:
            return
        self.files.add((real, as_constraints))
        for line in logical_lines(read_text(shown(path)), shown(path)):
            requirement, options = split_options(line.expanded())
            directives = list(_parse_options(options, line, path.parent))
            editables = [each.value for each in directives if each.option == "--editable"]
            for text in filter(None, (requirement, *editables)):
                self.entries.append(Entry(text, line, path, as_constraints, bool(editables)))
            if requirement or editables:
                continue  # pip ignores the general options on such a line.
            for directive in directives:
                if directive.option in ("--requirement", "--constraint"):
                    is_constraint = directive.option == "--constraint"
                    self.read(_included(directive), is_constraint, (*above, real))
                else:
                    self.directives.append(directive)


def read_text(path: Path) -> str:
    data = read_small(path)
    # PowerShell's ">" writes UTF-16. Requirements are ASCII, so odd bytes only hurt comments.
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not text in UTF-8, or in UTF-16 with a byte order mark.")
    return text


def logical_lines(text: str, origin: object) -> list[Line]:
    """The lines with their continuations joined and their comments set apart."""
    lines: list[Line] = []
    pending: list[str] = []
    # The blank line ends a continuation that the file leaves open.
    for number, physical in enumerate([*text.splitlines(), ""], 1):
        if physical.lstrip().startswith("#"):
            physical = f" {physical}"
        elif physical.endswith("\\"):
            pending.append(physical.strip("\\"))
            continue
        content, *comment = _COMMENT.split("".join([*pending, physical]), maxsplit=1)
        if len(content) > MAX_LINE_CHARACTERS:
            limit = f"{MAX_LINE_CHARACTERS:,} characters"
            raise InputError(f"{origin}:{number}: the line is over the limit of {limit}.")
        if content.strip():
            lines.append(Line(f"{origin}:{number - len(pending)}", content.strip(), []))
        if lines:
            lines[-1].comments.extend(comment)
        pending.clear()
    return lines


def split_options(text: str) -> tuple[str, str]:
    """A line's requirement, and the options after it. Either may be empty."""
    start = _OPTION.search(text)
    return (text[: start.start()].strip(), text[start.start() :]) if start else (text, "")


def parse_line(text: str, line: Line) -> Wanted:
    """Parse a requirement, or a wheel's bare URL, with an error that shows its line."""
    wheel = re.match(_WHEEL_URL, text)
    try:
        return Wanted(*parse_requirement(f"{wheel[1]} @ {text}" if wheel else text), line)
    except ValueError as error:
        line.require_variables()
        raise line.error(f"This is not a valid requirement. {error}.") from None


def parse_path(text: str, line: Line, is_editable: bool = False) -> WantedPath | None:
    """None if the requirement is not a path. The path is as it is written, and may not exist."""
    location, _, marker = (part.strip() for part in text.partition(";"))
    extras = ""
    named = re.fullmatch(rf"{PROJECT_NAME}\s*{_EXTRAS}\s*@\s*(.*)", location)
    if named:
        extras, location = named[1] or "", named[2]
    if location.endswith("]"):
        location, bracket, rest = location.rpartition("[")
        extras = extras or bracket + rest
    location = re.sub(_PROJECT_ROOT, ".", location.partition("#")[0])
    looks_local = re.match(_PATH_LIKE, location) or location.endswith(ARCHIVE_ENDINGS)
    path = local_path(location) if is_editable or looks_local else None
    if path is None:
        return None
    parsed = parse_line(f"x{extras} ; {marker}" if marker else f"x{extras}", line)
    return WantedPath(path, parsed.extras, parsed.marker)


def _parse_options(text: str, line: Line, folder: Path) -> Iterator[Directive]:
    # A parser's own message would quote the line with its variables expanded.
    invalid = "pip has no such option, or its value is missing or misquoted."
    try:
        # On Windows a backslash parts a path's folders, and escapes nothing.
        words = iter(shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text))
    except ValueError:
        raise line.error(invalid) from None
    for word in words:
        name, value = word.partition("=")[::2] if word.startswith("--") else (word[:2], word[2:])
        known = (*_WITH_VALUE, *_SWITCHES)
        # pip takes any abbreviation that fits one option.
        fitting = [option for option in known if option.startswith(name)]
        option = _ALIASES.get(name, fitting[0] if len(fitting) == 1 else name)
        if option in _WITH_VALUE:
            value = value or next(words, "")
        if option not in known or bool(value) != (option in _WITH_VALUE):
            raise line.error(invalid)
        yield Directive(option, value, line, folder)


def _included(directive: Directive) -> Path:
    directive.line.require_variables()
    if "://" in directive.value:
        raise directive.line.error(
            "A lock is checked offline, so it includes no URL. Keep a copy of the file."
        )
    path = directive.folder / directive.value
    if not os.path.isfile(path):
        raise directive.line.error("There is no such file.")
    return path
