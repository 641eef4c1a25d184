"""One requirement of the input, and whether it can be hashed."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import unquote

from packaging.specifiers import SpecifierSet

from ...requirements import format_requirement, parse_requirement
from .lines import Line

ARCHIVE_SUFFIXES = (".whl", ".tar.gz", ".zip", ".tar.bz2", ".tgz", ".tar.xz")
UNHASHABLE = (
    "cannot be locked, since it has no file to hash. Require the URL of an archive of that "
    "commit, as NAME @ URL; or build a wheel, require that by name, and give its folder to "
    "--find-links."
)
_UNNAMED = r"[./~\\]|[\w+.-]+:|[\w.-]+[/\\]"
_WHEEL_URL = r"https?://\S*/([\w.]+)-[^/\s]+\.whl(#\S*)?(?=\s|$)"


class Wanted(NamedTuple):
    """A requirement or a constraint, and where it comes from."""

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


def parse_wanted(text: str, line: Line, via: str) -> Wanted:
    """A requirement of the input, which must be one that can be hashed."""
    if "/" in text and (wheel := re.match(_WHEEL_URL, text)):
        text = f"{wheel[1]} @ {text}"
    if re.match(_UNNAMED, text) or ("@" not in text and text.endswith(ARCHIVE_SUFFIXES)):
        raise line.error(f"A repository, a bare URL or a constraint's path {UNHASHABLE}")
    wanted = parse_line(text, line)
    if wanted.url:
        _check_url(wanted.url, line)
    return wanted._replace(via=via)


def parse_line(text: str, line: Line) -> Wanted:
    """Parse any requirement, with an error that shows its line."""
    try:
        return Wanted(*parse_requirement(text), line)
    except ValueError as error:
        line.require_variables()
        raise line.error(f"This is not a valid requirement. {error}.") from None


def url_filename(url: str) -> str:
    return unquote(url.partition("#")[0].rpartition("/")[2])


def is_public(url: str) -> bool:
    """Whether a URL is a server's, with no place for a credential: no user part and no query."""
    return re.fullmatch(r"https?://[^@?\s]+", url) is not None


def _check_url(url: str, line: Line) -> None:
    if not url.startswith(("http://", "https://")):
        raise line.error(f"A repository {UNHASHABLE}")
    if line.variables or not is_public(url):
        raise line.error(
            "The URL would be written into the lock, so it may hold no user, query or variable. "
            "Put the credentials in .netrc."
        )
    if not url_filename(url).endswith(ARCHIVE_SUFFIXES):
        raise line.error(f"A URL that is not a wheel or an sdist {UNHASHABLE}")
