"""Index options as the variables of uv and pip. A command line would show a password to `ps`."""

import os
import re
from functools import cache

from .options import IndexOptions, as_url

# The other variables of uv and pip could change what is resolved, so they are not passed on.
_HARMLESS = re.compile(
    r"UV_(CACHE_DIR|NO_CACHE|LINK_MODE|HTTP_\w+|CONCURRENT_\w+|NATIVE_TLS|SYSTEM_CERTS|TLS_\w+)"
    r"|PIP_(CACHE_DIR|NO_CACHE_DIR|RETRIES|TOOLS_CACHE_DIR)"
)


def uv_environment(options: IndexOptions) -> dict[str, str]:
    """The whole environment for a uv that looks where pip would, and downloads no Python.

    uv has no variable for `no_index`: add `--no-index` to its command where that is set.
    """
    *indexes, last = _fullest_first(options)
    return _environment(
        UV_NO_CONFIG="1",
        UV_PYTHON_DOWNLOADS="never",
        UV_INDEX_STRATEGY="unsafe-best-match",
        UV_DEFAULT_INDEX=last,
        UV_INDEX=" ".join(indexes),
        UV_FIND_LINKS=",".join(as_url(place).replace(",", "%2C") for place in options.find_links),
        UV_INSECURE_HOST=" ".join(options.trusted_hosts),
        UV_HTTP_TIMEOUT=os.environ.get("UV_HTTP_TIMEOUT", str(max(1, round(options.timeout)))),
        SSL_CERT_FILE=options.cert,
        SSL_CLIENT_CERT=options.client_cert,
        HTTP_PROXY=options.proxy,
        HTTPS_PROXY=options.proxy,
    )


def pip_environment(options: IndexOptions) -> dict[str, str]:
    """The whole environment for a pip that has these options and no other configuration."""
    return _environment(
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
        PIP_PROXY=options.proxy,
    )


def index_urls(options: IndexOptions) -> tuple[str, ...]:
    """The main index, then the extra ones."""
    return tuple(dict.fromkeys((options.index_url or default_index(), *options.extra_index_urls)))


@cache
def default_index() -> str:
    """The index that pip and uv use when none is named. Of our dependencies, twine names it."""
    from twine.utils import DEFAULT_REPOSITORY

    return DEFAULT_REPOSITORY.replace("//upload.", "//").replace("/legacy/", "/simple")


def _fullest_first(options: IndexOptions) -> list[str]:
    """The indexes in the order for uv, in which "" stands for its default.

    pip pools a version's files from all indexes, but uv judges it by the first that has it. A
    folder with one wheel of a release would make that release seem unfit for every other Python.
    """
    if not options.extra_index_urls:
        return [as_url(options.index_url) if options.index_url else ""]
    public = default_index()
    urls = map(as_url, index_urls(options))
    return sorted(urls, key=lambda url: (url.rstrip("/") != public, url.startswith("file:")))


def _environment(**variables: str | None) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("UV_", "PIP_")) or _HARMLESS.fullmatch(name)
    }
    return inherited | {name: value for name, value in variables.items() if value}
