"""Which indexes a lock is resolved from, and which of them it may name."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tensorflow_plugins_loader.support.errors import Error, InputError

from ..index import IndexClient, IndexFile, IndexOptions, pip_options, redact
from ..index.credentials import split_credentials
from ..index.options import local_path
from ..index.tools import default_index
from .inputs.directives import Directive
from .inputs.reading import Inputs
from .inputs.wanted import is_public
from .options import LockOptions

_LOCATIONS = ("--index-url", "--extra-index-url", "--find-links")
_SHORTEST_SECRET = 4


@dataclass(frozen=True)
class IndexChoice:
    """The index options of one run, which win over the inputs' and over pip's configuration."""

    index_url: str | None = field(default=None, repr=False)
    extra_index_urls: Sequence[str] = field(default=(), repr=False)
    find_links: Sequence[str | Path] = field(default=(), repr=False)
    no_index: bool = False


@contextmanager
def open_index(inputs: Inputs, choice: IndexChoice) -> Iterator[IndexClient]:
    """A client for the chosen indexes. An error that leaves the block holds no credential."""
    secrets = [
        value for directive in inputs.directives for value in directive.line.variables.values()
    ]
    try:
        options = _index_options(inputs, choice)
        logins = (split_credentials(url)[1] for url in options.locations if not local_path(url))
        secrets += [password or user for user, password in filter(None, logins)]
        with IndexClient(options) as client:
            yield client
    except Error as error:
        # Hiding a very short value wherever it occurs would only garble the message.
        hidden = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        error.args = (redact(str(error), hidden),)
        raise error from None


def nameable_locations(inputs: Inputs, choice: IndexChoice) -> set[str]:
    """The default index, and what was named for this lock outright, not by a variable or pip."""
    plain = (it for it in inputs.directives if it.option in _LOCATIONS and not _hides_server(it))
    flags = (choice.index_url or "", *choice.extra_index_urls, *map(str, choice.find_links))
    return {location.rstrip("/") for location in (default_index(), *map(_location, plain), *flags)}


def place_of(
    nameable: set[str], lock: Path, options: LockOptions, file: IndexFile
) -> dict[str, str] | None:
    """A file's `url` or `path` for a pylock file, or None if its place may not be written."""
    if file.source.rstrip("/") not in nameable:
        return None
    if path := local_path(file.url):
        relative = _relative_to_lock(path, lock, options)
        return {"path": relative} if relative else None
    return {"url": file.url} if is_public(file.url) else None


def written_options(inputs: Inputs, lock: Path, options: LockOptions) -> list[str]:
    """The inputs' options that pip needs to install the lock, if they are the same anywhere."""
    lines = []
    for directive in inputs.directives:
        if not directive.line.variables and (value := _portable(directive, lock, options)):
            lines.append(f"{directive.option} {shlex.quote(value)}")
    return list(dict.fromkeys(lines))


def _portable(directive: Directive, lock: Path, options: LockOptions) -> str | None:
    value = directive.value
    if directive.option in ("--no-binary", "--only-binary", "--trusted-host"):
        return value
    if directive.option in _LOCATIONS and is_public(value):
        return value
    if directive.option == "--find-links" and ":" not in value and not os.path.isabs(value):
        return _relative_to_lock(Path(_location(directive)), lock, options)
    return None


def _relative_to_lock(path: Path, lock: Path, options: LockOptions) -> str | None:
    """The way from a lock to a path, if both are in the project and so move together."""
    path = Path(os.path.abspath(path))
    for root in (options.root, options.folder):
        if path.is_relative_to(root) and lock.is_relative_to(root):
            return Path(os.path.relpath(path, lock.parent)).as_posix()
    return None


def _index_options(inputs: Inputs, choice: IndexChoice) -> IndexOptions:
    options = pip_options()
    for directive in inputs.directives:
        if not (directive.option == "--index-url" and choice.index_url):
            directive.line.require_variables()
            options = _apply(directive, options)
    for location in (links := tuple(map(str, choice.find_links))):
        if _is_absent(location):
            raise InputError(f"--find-links {location}: there is no such folder or file.")
    return replace(
        options,
        index_url=choice.index_url or options.index_url,
        extra_index_urls=(*options.extra_index_urls, *choice.extra_index_urls),
        find_links=(*options.find_links, *links),
        no_index=choice.no_index or options.no_index,
    )


def _apply(directive: Directive, options: IndexOptions) -> IndexOptions:
    location = _location(directive)
    if directive.option in _LOCATIONS and _is_absent(location):
        raise directive.line.error("There is no such folder or file.")
    match directive.option:
        case "--index-url":
            # As in pip, this drops the extra indexes that came before it.
            return replace(options, index_url=location, extra_index_urls=())
        case "--extra-index-url":
            return replace(options, extra_index_urls=(*options.extra_index_urls, location))
        case "--find-links":
            return replace(options, find_links=(*options.find_links, location))
        case "--trusted-host":
            return replace(options, trusted_hosts=(*options.trusted_hosts, directive.value))
        case "--no-index":
            return replace(options, no_index=True)
    return options


def _location(directive: Directive) -> str:
    """As in pip, a relative path is looked for beside its file first."""
    beside = os.path.join(directive.folder, directive.value)
    return beside if os.path.exists(beside) else directive.value


def _is_absent(location: str) -> bool:
    path = local_path(location)
    return path is not None and not os.path.exists(path)


def _hides_server(directive: Directive) -> bool:
    """Whether a variable stands for more of a location than its user part."""
    return "${" in directive.line.text.rpartition("@")[2]
