"""The user's pip configuration, read from the places that pip documents.

`pip config list` gives the same answer, but takes as long to start as uv takes to resolve.
"""

import configparser
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError

from ..settings import find_project
from .cooldown import Cooldown
from .credentials import host_of
from .options import IndexOptions, is_absent
from .project_settings import chosen_sources, expanded, uv_cooldown, written_indexes

_FILE_NAME = "pip.ini" if sys.platform == "win32" else "pip.conf"
_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}


def project_options(project: Path | None, sources: Iterable[str] = ()) -> IndexOptions:
    """pip's options, with a project's indexes and cooldown, and the sources given as NAME=URL.

    `project` may be any folder in the project.
    """
    project = project and (find_project(project) or project)
    options, cooldown = pip_options(), uv_cooldown(project)
    cooldown = cooldown._replace(limit=cooldown.limit or options.cooldown.limit)
    # Without these, a stranger's package would stand in for a private one that only they have.
    indexes, links = ([expanded(it, project) for it in own] for own in written_indexes(project))
    if absent := next(filter(is_absent, (*indexes, *links)), None):
        raise InputError(f"The settings in {project} name {host_of(absent)}, which does not exist.")
    return replace(
        options,
        extra_index_urls=(*options.extra_index_urls, *indexes),
        find_links=(*options.find_links, *links),
        sources=chosen_sources(project, sources),
        cooldown=cooldown,
    )


def pip_options() -> IndexOptions:
    """The index options that `pip install` would use, less the folders that do not exist."""
    values = _values()
    try:
        timeout = float(values.get("timeout", IndexOptions.timeout))
    except ValueError:
        raise InputError("The timeout in pip's configuration must be a number.") from None
    return IndexOptions(
        index_url=values.get("index-url"),
        extra_index_urls=_existing(values.get("extra-index-url", "")),
        find_links=_existing(values.get("find-links", "")),
        no_index=values.get("no-index", "").lower() in ("1", "y", "yes", "t", "true", "on"),
        trusted_hosts=tuple(values.get("trusted-host", "").split()),
        cert=os.path.expanduser(values.get("cert", "")) or None,
        client_cert=os.path.expanduser(values.get("client-cert", "")) or None,
        proxy=values.get("proxy"),
        timeout=timeout,
        cooldown=Cooldown(_limit(values.get("uploaded-prior-to", ""))),
    )


def _limit(text: str) -> str:
    """To pip, a date is the start of that day, and a time with no zone is local."""
    with suppress(ValueError):
        if not (moment := datetime.fromisoformat(text)).tzinfo:
            return moment.astimezone().isoformat()
    return text


def _existing(locations: str) -> tuple[str, ...]:
    return tuple(it for it in dict.fromkeys(locations.split()) if not is_absent(it))


def _values() -> dict[str, str]:
    parser = configparser.RawConfigParser()
    parser.optionxform = _key  # type: ignore[method-assign, assignment]
    for file in _files():
        try:
            parser.read(file)
        except (configparser.Error, UnicodeError):
            # The parser's own message quotes the line, which may hold a password.
            raise InputError(f'{file} is not valid. Run "pip config list" to see why.') from None
    items = [
        item for name in ("global", "install") if name in parser for item in parser.items(name)
    ]
    items += [(_key(name[4:]), value) for name, value in os.environ.items() if name[:4] == "PIP_"]
    return {_ALIASES.get(key, key): value for key, value in items if value}


def _key(name: str) -> str:
    return name.lower().replace("_", "-").removeprefix("--")


def _files() -> Iterator[Path]:
    """The configuration files, each overriding those before it."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return
    machine, user = _folders()
    if named and os.path.exists(named):
        user = []
    yield from (Path(folder, _FILE_NAME).expanduser() for folder in (*machine, *user, sys.prefix))
    if named:
        yield Path(named)


def _folders() -> tuple[list[str], list[str]]:
    """The folders of the machine's configuration, and of the user's."""
    from platformdirs import PlatformDirs

    folders = PlatformDirs("pip", appauthor=False, roaming=True, multipath=True)
    if sys.platform == "win32":
        return [folders.site_config_dir], ["~/pip", folders.user_config_dir]
    if sys.platform == "darwin":
        user = folders.user_data_dir if os.path.isdir(folders.user_data_dir) else "~/.config/pip"
        return folders.site_data_dir.split(os.pathsep), ["~/.pip", user]
    return [*folders.site_config_dir.split(os.pathsep), "/etc"], ["~/.pip", folders.user_config_dir]
