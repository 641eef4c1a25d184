"""What we add to uv's own settings, as variables and as the options of an input file.

uv ranks an input's options below its settings. So pip's main index gives way to a default that uv
names, and uv's further indexes are asked before any of ours.
"""

from __future__ import annotations

import hashlib
import os
import re
import ssl
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import cache_folder, read_small, write_all

from ..git import GIT_LOCATION_VARIABLES
from ..wheels.names import ARCHIVE_ENDINGS
from .client import IndexClient
from .credentials import split_credentials
from .guard import LOOPBACK, Guard, Places
from .options import IndexOptions, as_url, local_path

Variables = dict[str, str]

_UPLOAD_PREFIXES = ("TWINE_", "ACTIONS_ID_TOKEN_", "UV_PUBLISH_")
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
# The guard may have to read a large file before it answers. Its own limits end a stall.
_GUARD_TIMEOUT_SECONDS = "900"


@dataclass(frozen=True, repr=False)
class UvPlaces:
    """The places that uv's settings name, as uv prints them."""

    default: str | None = None
    indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False

    @property
    def locations(self) -> list[str]:
        return [*filter(None, [self.default]), *self.indexes, *self.find_links]


def connection_variables(options: IndexOptions) -> Variables:
    """The user's environment, with pip's way of connecting put in uv's terms. uv's own win.

    A dependency's build inherits it, so it has no credentials for an upload, and none of the
    variables that would point its git at our repository.
    """
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_UPLOAD_PREFIXES) and name not in GIT_LOCATION_VARIABLES
    }
    defaults = {
        "UV_TLS_CA_STORE": "system,bundled",
        "SSL_CLIENT_CERT": options.client_cert,
        "UV_HTTP_TIMEOUT": options.timeout and max(1, round(options.timeout)),
    }
    variables = {name: str(value) for name, value in defaults.items() if value} | inherited
    variables |= {"UV_PYTHON_DOWNLOADS": "never", "UV_NO_WRAP": "1"}
    variables |= _certificate_variables(options)
    if options.trusted_hosts:
        hosts = [*variables.get("UV_INSECURE_HOST", "").split(), *options.trusted_hosts]
        variables["UV_INSECURE_HOST"] = " ".join(hosts)

    # By default pip asks a keyring too. uv can do that only for a URL that names its user.
    logins = (split_credentials(url)[1] for url in options.locations if not local_path(url))
    if options.keyring_provider != "disabled" and any(login and not login[1] for login in logins):
        variables.setdefault("UV_KEYRING_PROVIDER", "subprocess")
        folders = [variables.get("PATH", os.defpath), sysconfig.get_path("scripts")]
        variables["PATH"] = os.pathsep.join(folders)

    # uv does not apply "*" to an IP address.
    if options.no_proxy_env or options.proxy or _proxy_exceptions(variables) == "*":
        variables = {
            key: variables[key] for key in variables if key.upper() not in _PROXY_VARIABLES
        }
    if options.proxy:
        variables |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), options.proxy)
    return variables


def unordered_places(client: IndexClient, own: UvPlaces) -> Places:
    """Our places, with those of uv's that have no order among them: its default and find-links."""
    options = client.options
    links = [*options.find_links, *own.find_links]
    if options.no_index or own.no_index:
        places = Places(client, own.default, (), links, options.sources)
    else:
        main = own.default or options.index_url
        places = Places(client, main, options.extra_index_urls, links, options.sources)
    for name, source in places.sources.items():
        others = [link for link in own.find_links if as_url(link).rstrip("/") != source.address]
        if any(client.links(link, name) for link in others):
            raise InputError(
                f"{name} has a source, but is also in the find-links of uv's settings, "
                "which uv would still take it from. Remove it from one of the two."
            )
    return places


def needs_guard(places: Places, own: UvPlaces) -> bool:
    """Whether uv, if it were simply given the places, could take a package from a wrong one."""
    # uv cannot read a find-links location that is a single wheel.
    if places.sources or any(place.given.endswith(ARCHIVE_ENDINGS) for place in places.common):
        return True
    # With no main index and no guard, uv gets --no-index, which would switch off its own too.
    return len(places.common) > 1 if places.main else bool(own.indexes)


def for_uv(
    variables: Variables, places: Places, own: UvPlaces, guard: Guard | None
) -> tuple[Variables, list[str]]:
    """The environment for uv, and the options that each of its inputs must start with."""
    options = []
    if places.main and not own.default:
        options.append(("--index-url", as_url(places.main.given)))
    if guard is None:
        options += [("--find-links", as_url(link)) for link in places.client.options.find_links]
    else:
        options.append(("--extra-index-url" if places.main else "--index-url", guard.url("pooled")))
        variables = _reaching_the_guard(variables)
        variables["UV_HTTP_TIMEOUT"] = os.environ.get("UV_HTTP_TIMEOUT", _GUARD_TIMEOUT_SECONDS)
        if places.sources or own.no_index:
            # These must win over uv's own indexes, which only the first index's answer can do.
            first = guard.url("all" if own.no_index else "sources")
            variables["UV_INDEX"] = f"{first} {variables.get('UV_INDEX', '')}".strip()
            variables["UV_INDEX_STRATEGY"] = "first-index"

    # In a file or on a command line, a password would be there for others to see.
    urls = {f"UV_TFPLUG_PLACE_{number}": url for number, (_, url) in enumerate(options)}
    lines = [f"{option} ${{{name}}}" for (option, _), name in zip(options, urls, strict=True)]
    return variables | urls, lines if guard or places.main else ["--no-index", *lines]


def for_pip(places: Places, guard: Guard | None) -> Variables:
    """The environment for a pip, which reads its own configuration, to look where we do."""
    options = places.client.options
    variables = connection_variables(options)
    index = as_url(places.main.given) if places.main else ""
    links = [as_url(place.given) for place in places.common if not place.is_index]
    if guard:
        index, links = guard.url("all"), []
        variables = _reaching_the_guard(variables)
        # The usual variables have pip's proxy by now, and exempt the guard from it.
        variables |= {"PIP_PROXY": "", "PIP_NO_PROXY_ENV": "0"}
        variables |= {"PIP_TIMEOUT": _GUARD_TIMEOUT_SECONDS, "PIP_DEFAULT_TIMEOUT": ""}
    # To pip, an empty variable is not set, and a space is an empty list.
    return variables | {
        "PIP_INDEX_URL": index,
        "PIP_NO_INDEX": "0" if index else "1",
        "PIP_EXTRA_INDEX_URL": " ",
        "PIP_FIND_LINKS": " ".join(links) or " ",
        "PIP_TRUSTED_HOST": " ".join(options.trusted_hosts),
        # The machine's constraints would make a lock depend on it.
        "PIP_CONSTRAINT": " ",
        # With no input, pip asks a keyring only if it is told how.
        "PIP_NO_INPUT": "1",
        "PIP_KEYRING_PROVIDER": variables.get("UV_KEYRING_PROVIDER", options.keyring_provider),
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }


def without_logins(variables: Mapping[str, str]) -> Variables:
    """An environment without upload credentials, or the index logins of uv, pip and Poetry.

    An index's URL loses its user part and its query. The rest stays, so that a pip which a build
    runs does not fall back on the public index. A token in its path looks like any other path.
    """
    kept = {}
    for name, value in variables.items():
        if name.startswith(_UPLOAD_PREFIXES):
            continue
        if name.startswith(("UV_", "PIP_")) and not name.endswith("PROXY"):
            value = re.sub(r"(https?://)[^\s/]*@", r"\1", value)
            value = re.sub(r"(https?://[^\s?]*)\?[^\s,]*", r"\1", value)
        if not re.fullmatch(r"(UV|POETRY)_\w*(USERNAME|PASSWORD|TOKEN)\w*", name):
            kept[name] = value
    return kept


def _proxy_exceptions(variables: Variables) -> str:
    return variables.get("no_proxy") or variables.get("NO_PROXY", "")


def _reaching_the_guard(variables: Variables) -> Variables:
    """No proxy can reach the loopback interface."""
    exceptions = f"{LOOPBACK},{_proxy_exceptions(variables)}".rstrip(",")
    others = {name: value for name, value in variables.items() if name != "no_proxy"}
    return others | {"NO_PROXY": exceptions}


def _certificate_variables(options: IndexOptions) -> Variables:
    """uv reads one file and any folders, and these replace the authorities that it knows."""
    if not options.authorities:
        return {}
    import certifi  # Late: slow to import, and seldom needed.

    system = ssl.get_default_verify_paths()
    named = [*options.authorities, system.cafile, system.capath, certifi.where()]
    paths = [path for path in named if path]
    joined = b"\n".join(read_small(Path(path)) for path in paths if not os.path.isdir(path))
    bundle = cache_folder() / "certificates" / f"{hashlib.sha256(joined).hexdigest()[:32]}.pem"
    if not bundle.exists():
        bundle.parent.mkdir(parents=True, exist_ok=True)
        write_all({bundle: joined})
    folders = os.pathsep.join(filter(os.path.isdir, paths))
    return {"SSL_CERT_FILE": str(bundle), **({"SSL_CERT_DIR": folders} if folders else {})}
