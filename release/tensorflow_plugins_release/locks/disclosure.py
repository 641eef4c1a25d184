"""Which locations a lock or a pylock file may name: none that is secret, or one machine's alone."""

from __future__ import annotations

import os
import re
import shlex
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

from ..index_old import IndexFile, secrets_in
from ..index_old.credentials import has_private_path, split_credentials
from ..index_old.locations import default_index
from ..index_old.options import local_path
from ..index_old.project_settings import VARIABLE, written_indexes, written_sources
from .formats.pylock import pylock_path
from .index_choice import IndexChoice
from .inputs.directives import LOCATION_OPTIONS, Directive
from .inputs.lines import read_text
from .inputs.reading import Inputs
from .inputs.wanted import is_public
from .options import LockOptions


def written_options(inputs: Inputs, lock: Path, options: LockOptions) -> list[str]:
    """The inputs' options that pip needs to install the lock, if they are the same anywhere."""
    lines = []
    for directive in inputs.directives:
        if not directive.line.variables and (value := _portable(directive, lock, options)):
            lines.append(f"{directive.option} {shlex.quote(value)}")
    return list(dict.fromkeys(lines))


class PylockPlaces:
    """Says where a file is, for one lock's pylock file."""

    def __init__(self, lock: Path, inputs: Inputs, options: LockOptions, choice: IndexChoice):
        self._lock = lock
        self._options = options
        located = (it for it in inputs.directives if it.option in LOCATION_OPTIONS)
        lines = (it.location for it in located if "${" not in it.line.text.rpartition("@")[2])
        sources = chain(written_sources(options.root).values(), *written_indexes(options.root))
        settings = (re.sub(rf"(?<=://)[^/]*{VARIABLE}[^/]*@", "", url) for url in sources)
        flags = (choice.index_url, *choice.extra_index_urls, *choice.find_links)
        self._shown = set(map(_bare, (default_index(), *lines, *settings)))
        self._flagged = {_bare(str(it)) for it in (*flags, *choice.sources.values()) if it}
        self._earlier = read_text(path) if (path := pylock_path(lock)).is_file() else ""

    def __call__(self, file: IndexFile) -> dict[str, str] | None:
        """A file's `url` or `path` key, or None if its place may not be written."""
        if path := local_path(file.url):
            relative = _relative_to_lock(path, self._lock, self._options)
            return {"path": relative} if relative else None
        return {"url": file.url} if is_public(file.url) and self._may_name(file) else None

    def _may_name(self, file: IndexFile) -> bool:
        source = _bare(file.source)
        if source not in self._shown | self._flagged:
            return False
        # An index may repeat a token that it was sent in the links that it gives.
        login = set(secrets_in(file.source)) - set(secrets_in(source.partition("?")[0]))
        if any(secret in unquote(file.url).split("/")[3:-1] for secret in login):
            return False
        folder = file.url.rpartition("/")[0]
        is_known = source in self._shown or any(
            f'"{it}/' in self._earlier for it in (source, folder)
        )
        return is_known or not has_private_path(source)


def _bare(location: str) -> str:
    return (split_credentials(location)[0] if "://" in location else location).rstrip("/")


def _portable(directive: Directive, lock: Path, options: LockOptions) -> str | None:
    value = directive.value
    if directive.option in ("--no-binary", "--only-binary", "--trusted-host"):
        return value
    if directive.option in LOCATION_OPTIONS and is_public(value):
        return value
    if directive.option == "--find-links" and ":" not in value and not os.path.isabs(value):
        return _relative_to_lock(Path(directive.location), lock, options)
    return None


def _relative_to_lock(path: Path, lock: Path, options: LockOptions) -> str | None:
    """The way from a lock to a path, if both are in the project and so move together."""
    path = Path(os.path.abspath(path))
    for root in (options.root, options.folder):
        if path.is_relative_to(root) and lock.is_relative_to(root):
            return Path(os.path.relpath(path, lock.parent)).as_posix()
    return None
