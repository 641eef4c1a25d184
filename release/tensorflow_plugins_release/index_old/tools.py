"""Index options as the variables of uv and pip. A command line would show a password to `ps`."""

import hashlib
import os
import re
from pathlib import Path

from tensorflow_plugins_loader.support.cache import cache_folder
from tensorflow_plugins_loader.support.files import read_small, write_all

from .locations import default_index
from .options import LOOPBACK, IndexOptions, as_url

# The other variables of uv and pip could change what is resolved, so they are not passed on.
_HARMLESS = re.compile(
    r"UV_(CACHE_DIR|NO_CACHE|LINK_MODE|HTTP_\w+|CONCURRENT_\w+|NATIVE_TLS|SYSTEM_CERTS|TLS_\w+)"
    r"|PIP_(CACHE_DIR|NO_CACHE_DIR|RETRIES|TOOLS_CACHE_DIR)"
)


def uv_environment(options: IndexOptions) -> dict[str, str]:
    """The whole environment for a uv that looks where pip would, and downloads no Python.

    Take the options from `IndexGateway.guarding` for a run that uses an index: uv itself knows
    nothing of `sources`, `cooldown` or `no_index`, and cannot tell a mirror from a stranger.
    """
    main = as_url(options.index_url) if options.index_url else ""
    extras = list(map(as_url, options.extra_index_urls))
    # uv tries its default index last.
    *indexes, last = [main or default_index(), *extras] if extras else [main]
    return _environment(
        options,
        UV_NO_CONFIG="1",
        UV_PYTHON_DOWNLOADS="never",
        UV_INDEX_STRATEGY="first-index",
        UV_DEFAULT_INDEX=last,
        UV_INDEX=" ".join(indexes),
        UV_FIND_LINKS=",".join(as_url(place).replace(",", "%2C") for place in options.find_links),
        UV_INSECURE_HOST=" ".join(options.trusted_hosts),
        UV_HTTP_TIMEOUT=os.environ.get("UV_HTTP_TIMEOUT", str(max(1, round(options.timeout)))),
        UV_TLS_CA_STORE=os.environ.get("UV_TLS_CA_STORE", "system,bundled"),
        SSL_CLIENT_CERT=options.client_cert,
        **_certificates(options),
    )


def pip_environment(options: IndexOptions) -> dict[str, str]:
    """The whole environment for a pip that has these options and no other configuration."""
    return _environment(
        options,
        PIP_CONFIG_FILE=os.devnull,
        PIP_NO_INPUT="1",
        PIP_DISABLE_PIP_VERSION_CHECK="1",
        PIP_INDEX_URL=options.index_url and as_url(options.index_url),
        PIP_EXTRA_INDEX_URL=" ".join(map(as_url, options.extra_index_urls)),
        PIP_FIND_LINKS=" ".join(map(as_url, options.find_links)),
        PIP_NO_INDEX="1" if options.no_index else None,
        PIP_TRUSTED_HOST=" ".join(options.trusted_hosts),
        PIP_TIMEOUT=str(options.timeout),
        PIP_CERT=options.cert,
        PIP_CLIENT_CERT=options.client_cert,
    )


def _certificates(options: IndexOptions) -> dict[str, str]:
    """uv reads one file and any folders, and these replace the authorities that it knows."""
    if not (named := options.authorities):
        return {}
    import ssl

    from requests.utils import DEFAULT_CA_BUNDLE_PATH

    system = ssl.get_default_verify_paths()
    paths = [
        path for path in (*named, system.cafile, system.capath, DEFAULT_CA_BUNDLE_PATH) if path
    ]
    joined = b"\n".join(read_small(Path(path)) for path in paths if not os.path.isdir(path))
    bundle = cache_folder() / "certificates" / f"{hashlib.sha256(joined).hexdigest()[:32]}.pem"
    if not bundle.exists():
        bundle.parent.mkdir(parents=True, exist_ok=True)
        write_all({bundle: joined})
    folders = os.pathsep.join(filter(os.path.isdir, paths))
    return {"SSL_CERT_FILE": str(bundle), "SSL_CERT_DIR": folders}


def _environment(options: IndexOptions, **variables: str | None) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("UV_", "PIP_")) or _HARMLESS.fullmatch(name)
    }
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    # No proxy can reach the gateway.
    direct = direct if direct == "*" else f"{LOOPBACK},{direct}".rstrip(",")
    proxies = {"HTTP_PROXY": options.proxy, "HTTPS_PROXY": options.proxy, "NO_PROXY": direct}
    variables |= proxies
    if os.name == "posix":
        variables |= {name.lower(): value for name, value in proxies.items()}
    return inherited | {name: value for name, value in variables.items() if value}
