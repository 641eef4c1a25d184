"""Secrets in URLs: taking them out to be sent, and keeping them out of what is shown."""

import os
import re
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

_AFTER_SCHEME = r"(?<=://)\S+"
_USER_WITHOUT_SCHEME = r"(?<![^\s=])[^\s@/=]+(?=@[A-Za-z0-9][\w.-]*(:\d+)?/)"
_USUAL_PATH_WORDS = {"", "simple", "legacy", "pypi"}
# Hiding a shorter value wherever it occurs would only garble the text.
_SHORTEST_SECRET = 4
_SHORTEST_TOKEN = 12


def split_credentials(url: str) -> tuple[str, tuple[str, str] | None]:
    """The URL without its user part, and the user and password that it held."""
    parts = urlsplit(url)
    if parts.username is None:
        return url, None
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return bare, (unquote(parts.username), unquote(parts.password or ""))


def host_of(location: str) -> str:
    """How messages show a location: a URL by its scheme and host alone, and a local path whole.

    A relative path that does not exist may be a URL without its scheme, and is shown like one.
    """
    scheme, separator, rest = location.partition("://")
    if not separator:
        first = re.split(r"[/\\]", location)[0]
        if re.fullmatch(r"|\.\.?|~\w*|[A-Za-z]:", first) or os.path.exists(first):
            return location
        scheme, rest = "", location
    if scheme.lower() == "file":
        return redact(location)
    host = re.split(r"[/?#\\]", rest)[0].rpartition("@")[2]
    if "@" in rest and not re.fullmatch(r"[\w-]+(\.[\w-]+)+(:\d+)?", host):
        # People leave "/" and "@" in passwords unescaped.
        host = re.split(r"[/?#\\]", rest.rpartition("@")[2])[0]
    return f"{scheme}{separator}{host}"


def has_private_path(url: str) -> bool:
    """Whether a URL's path is more than the usual words, and so could hold a token."""
    return not _USUAL_PATH_WORDS.issuperset(urlsplit(url).path.split("/"))


def secrets_in(url: str) -> list[str]:
    """The parts of a server's URL that may be secret: its user, password, query and path."""
    parts = urlsplit(url)
    found = [parts.username or "", parts.password or "", parts.query]
    if has_private_path(url):
        segments = (it for it in parts.path.split("/") if len(it) >= _SHORTEST_TOKEN)
        found += [parts.path.strip("/"), *segments]
    return [it for it in {*found, *map(unquote, found)} if len(it) >= _SHORTEST_SECRET]


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Hide the user part and the query of each URL in `text`, and each of `secrets`."""
    text = re.sub(_USER_WITHOUT_SCHEME, "****", re.sub(_AFTER_SCHEME, _redact_url, text))
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "****")
    return text


def _redact_url(match: re.Match[str]) -> str:
    url = match[0]
    # The user part runs to the last "@", since people leave "@" and "/" in passwords unescaped.
    user, at, rest = url.rpartition("@")
    is_git_revision = re.match(r"[\w.-]+/[^@:]+$", user) and "/" not in rest
    if at and not is_git_revision:
        url = f"****@{rest}"
    return re.sub(r"\?[^`'\")]+", "?****", url)
