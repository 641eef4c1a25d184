"""Where pip looks for packages and how it connects, and the flags that change that.

uv reads none of this, so it is read here, from the places that pip documents. `pip config list`
gives the same answer, but takes longer to start than uv takes to resolve.
"""

from __future__ import annotations

import configparser
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tensorflow_plugins_loader.support.errors import InputError

from .credentials import host_of, split_credentials

_CONFIG_NAME = "pip.ini" if sys.platform == "win32" else "pip.conf"
_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}
_TRUE = ("1", "y", "yes", "t", "true", "on")


@dataclass(frozen=True, repr=False)
class IndexOptions:
    """pip's options of the same names. A location is a URL, with any credentials, or a path."""

    index_url: str | None = None
    """None stands for the installers' default index."""
    extra_index_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    trusted_hosts: tuple[str, ...] = ()
    cert: str | None = None
    client_cert: str | None = None
    proxy: str | None = None
    no_proxy_env: bool = False
    timeout: float | None = None
    keyring_provider: str = "auto"
    uploaded_prior_to: str = ""
    sources: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The one location of a project, by its normalised name. No other is asked for it."""

    def __post_init__(self) -> None:
        for location in self.locations:
            _require_valid(location)

    def __repr__(self) -> str:
        return f"IndexOptions({', '.join(map(host_of, self.locations))})"

    @property
    def locations(self) -> tuple[str, ...]:
        """Every index and find-links location that is named."""
        first = (self.index_url,) if self.index_url else ()
        return (*first, *self.extra_index_urls, *self.find_links, *self.sources.values())

    @property
    def authorities(self) -> list[str]:
        """The files and folders of certificates that pip would trust besides the system's."""
        bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        system = os.path.realpath(os.environ.get("SSL_CERT_FILE", ""))
        paths = dict.fromkeys(os.path.realpath(path) for path in (self.cert, bundle) if path)
        return [path for path in paths if path != system or os.path.isdir(path)]


@dataclass(frozen=True, repr=False)
class IndexChoice:
    """The index flags of one run. They win over pip's configuration and uv's default index."""

    index_url: str | None = None
    extra_index_urls: Sequence[str] = ()
    find_links: Sequence[str | Path] = ()
    no_index: bool = False
    sources: Mapping[str, str | Path] = field(default_factory=dict)
    """The one index or folder of a package, by its name. These add to the `sources` setting."""

    @property
    def flags(self) -> list[str]:
        """The flags that were given, without their values."""
        values = {
            "--index-url": self.index_url,
            "--extra-index-url": self.extra_index_urls,
            "--find-links": self.find_links,
            "--no-index": self.no_index,
            "--source": self.sources,
        }
        return [flag for flag, value in values.items() if value]


def pip_options() -> IndexOptions:
    """The index options that `pip install` would use, less the folders that do not exist."""
    values = _pip_values()
    try:
        timeout = float(values["timeout"]) if "timeout" in values else None
    except ValueError:
        raise InputError("The timeout in pip's configuration must be a number.") from None

    def existing(key: str) -> tuple[str, ...]:
        locations = dict.fromkeys(values.get(key, "").split())
        return tuple(location for location in locations if not is_absent(location))

    return IndexOptions(
        index_url=values.get("index-url"),
        extra_index_urls=existing("extra-index-url"),
        find_links=existing("find-links"),
        no_index=values.get("no-index", "").lower() in _TRUE,
        trusted_hosts=tuple(values.get("trusted-host", "").split()),
        cert=os.path.expanduser(values.get("cert", "")) or None,
        client_cert=os.path.expanduser(values.get("client-cert", "")) or None,
        proxy=values.get("proxy"),
        no_proxy_env=values.get("no-proxy-env", "").lower() in _TRUE,
        timeout=timeout,
        keyring_provider=values.get("keyring-provider", "auto"),
        uploaded_prior_to=_with_time_zone(values.get("uploaded-prior-to", "")),
    )


def local_path(location: str) -> Path | None:
    """The file or folder that a location names, or None if it is on a server."""
    if not location.lower().startswith("file:"):
        return None if "://" in location else Path(os.path.expanduser(location))
    parts = urlsplit(location)
    path = unquote(parts.path)
    if parts.netloc not in ("", "localhost"):
        # A network share, which only Windows can open by this name.
        return Path(f"//{parts.netloc}{path}")
    has_drive = sys.platform == "win32" and re.match(r"/[A-Za-z]:", path)
    return Path(path[1:] if has_drive else path)


def as_url(location: str) -> str:
    path = local_path(location)
    return location if path is None else Path(os.path.abspath(path)).as_uri()


def address_of(location: str) -> str:
    """A location as a URL with no credentials and no final slash, for comparing two."""
    return split_credentials(as_url(location))[0].rstrip("/")


def url_filename(url: str) -> str:
    return unquote(re.split(r"[#?]", url)[0].rpartition("/")[2])


def is_absent(location: str) -> bool:
    """Whether a location is a path at which there is nothing."""
    path = local_path(location)
    return path is not None and not os.path.exists(path) and not _lacks_scheme(location)


def require_present(locations: Iterable[str]) -> None:
    for location in filter(is_absent, locations):
        raise InputError(f"{host_of(location)}: there is no such folder or file.")


def _lacks_scheme(location: str) -> bool:
    """Whether a location is no file, and looks like a URL that was written without its scheme."""
    pattern = r"[^/\\]*@|[\w-]{2,}(\.[\w-]+)+[:/]|[\w.-]{2,}:(?!//)"
    is_file = location.lower().startswith("file:") or os.path.exists(location.split("/")[0])
    return "://" not in location and not is_file and re.match(pattern, location) is not None


def _require_valid(location: str) -> None:
    if _lacks_scheme(location):
        raise InputError(f"{host_of(location)} is no folder. Is https:// missing?")
    if local_path(location):
        return
    try:
        parts = urlsplit(location)
        # Reading the port is what validates it.
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or len(location.split()) > 1:
        raise InputError(
            f"{host_of(''.join(location.split()))} is in no valid http, https or file URL. "
            "Percent-encode any special character of a password."
        )


def _with_time_zone(limit: str) -> str:
    """To pip, a date is the start of that day, and a time with no zone is local."""
    try:
        return datetime.fromisoformat(limit).astimezone().isoformat()
    except ValueError:
        return limit


def _pip_values() -> dict[str, str]:
    parser = configparser.RawConfigParser()
    parser.optionxform = _option_name  # type: ignore[method-assign, assignment]
    for file in _pip_files():
        try:
            parser.read(file)
        except (configparser.Error, UnicodeError):
            # The parser's own message quotes the line, which may hold a password.
            raise InputError(f'{file} is not valid. Run "pip config list" to see why.') from None
    items = []
    for section in filter(parser.has_section, ("global", "install")):
        items += parser.items(section)
    for name, value in os.environ.items():
        if name.startswith("PIP_"):
            items.append((_option_name(name.removeprefix("PIP_")), value))
    return {_ALIASES.get(key, key): value for key, value in items if value}


def _option_name(name: str) -> str:
    return name.lower().replace("_", "-").removeprefix("--")


def _pip_files() -> list[Path]:
    """The configuration files, each overriding those before it."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    machine, user = _pip_folders()
    if named and os.path.exists(named):
        user = []
    files = [Path(folder, _CONFIG_NAME).expanduser() for folder in (*machine, *user, sys.prefix)]
    return [*files, Path(named)] if named else files


def _pip_folders() -> tuple[list[str], list[str]]:
    """The folders of the machine's configuration, and of the user's."""
    from platformdirs import PlatformDirs  # Late: the offline check has no use for it.

    folders = PlatformDirs("pip", appauthor=False, roaming=True, multipath=True)
    if sys.platform == "win32":
        return [folders.site_config_dir], ["~/pip", folders.user_config_dir]
    if sys.platform == "darwin":
        user = folders.user_data_dir if os.path.isdir(folders.user_data_dir) else "~/.config/pip"
        return folders.site_data_dir.split(os.pathsep), ["~/.pip", user]
    return [*folders.site_config_dir.split(os.pathsep), "/etc"], ["~/.pip", folders.user_config_dir]
