"""Uploading with twine the files that a repository does not have yet."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from urllib.parse import quote, urlsplit

from tensorflow_plugins_loader.support.errors import Error, InputError

from ...index import IndexClient, IndexOptions, UnavailableError, host_of, redact, secrets_in
from ...progress import Progress
from ..package_files import PackageFile
from ..workspace import Workspace


@dataclass(frozen=True)
class Repository:
    url: str = field(repr=False)
    index_url: str = field(repr=False)
    """Where its files are listed."""
    is_pypi: bool
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)
    cert: str | None
    client_cert: str | None

    @classmethod
    def find(cls, name_or_url: str, index_url: str | None) -> Repository:
        """Look it up as twine does: in its variables, .pypirc and the keyring. Nothing is sent."""
        from twine import auth, exceptions, utils

        url = name_or_url if "://" in name_or_url else None
        try:
            config = utils.get_repository_from_config(utils.DEFAULT_CONFIG_FILE, name_or_url, url)
            address = str(config["repository"])
        except (exceptions.TwineException, KeyError, ValueError) as error:
            shown = host_of(name_or_url)
            cause = redact(str(error).replace(name_or_url, shown), secrets_in(url or ""))
            raise InputError(
                f"{shown} is neither an upload URL nor a repository in ~/.pypirc: "
                f"{cause.splitlines()[0]} "
                "For a new channel, write its folder with a slash, as in ./channel."
            ) from None
        given = auth.CredentialInput(*(_variable(name) for name in ("USERNAME", "PASSWORD")))
        resolver = auth.Private(config, given)
        username = given.username or config["username"]
        password = given.password or config["password"]
        # PyPI lists its files to anyone, and twine would ask it for a token to complete these.
        if not resolver.is_pypi():
            with suppress(exceptions.NonInteractive):
                username = resolver.username
                password = resolver.password
        certs = _variable("CERT") or config.get("ca_cert"), config.get("client_cert")
        cert, client_cert = (path and os.path.abspath(os.path.expanduser(path)) for path in certs)
        listing = index_url or listing_url(address)
        return cls(address, listing, resolver.is_pypi(), username, password, cert, client_cert)

    @property
    def host(self) -> str:
        """All that is shown of the URL, whose other parts may hold a token."""
        return host_of(self.url)

    def missing(
        self, files: Sequence[PackageFile], indexes: IndexOptions, progress: Progress
    ) -> list[PackageFile]:
        """The files that are yet to be sent. Refuses if it holds one of them with other bytes."""
        options = replace(
            indexes,
            index_url=self._listing_with_login(),
            extra_index_urls=(),
            find_links=(),
            no_index=False,
            own_projects_only=True,
            cooldown=IndexOptions().cooldown,
            cert=self.cert or indexes.cert,
            client_cert=self.client_cert,
        )
        try:
            with IndexClient(options, progress) as index:
                there = {
                    file: index.sha256(listed)
                    for file in files
                    for listed in index.files(file.name, file.version)
                    if listed.filename == file.path.name
                }
        except UnavailableError as error:
            raise Error(
                f"Nothing was uploaded, because what the repository holds is unknown: {error} "
                "If its simple index is elsewhere, give that as --check-url."
            ) from error
        if clashing := [file.path.name for file, digest in there.items() if digest != file.sha256]:
            raise Error(
                f"{self.host} already has {', '.join(clashing)} with other bytes, so "
                "nothing was uploaded. Release a new version, or finish the earlier upload with "
                "--from and the files of that run."
            )
        return [file for file in files if file not in there]

    def upload(self, workspace: Workspace, files: Sequence[PackageFile]) -> None:
        variables = {k: v for k, v in os.environ.items() if not k.startswith("TWINE_")}
        variables |= {"TWINE_REPOSITORY_URL": self.url, "NO_COLOR": "1", "COLUMNS": "500"}
        # An empty value keeps twine from asking, where a repository wants no login.
        absent = None if self.is_pypi else ""
        settings = {"USERNAME": self.username or absent, "PASSWORD": self.password or absent}
        variables |= {f"TWINE_{k}": v for k, v in settings.items() if v is not None}
        certs = {"--cert": self.cert, "--client-cert": self.client_cert}
        options = [f"{name}={path}" for name, path in certs.items() if path]
        twine = [sys.executable, "-m", "twine", "upload", "--non-interactive", "--verbose"]
        workspace.run(
            "twine could not upload every file. Run the same command again to send the rest",
            [*twine, "--disable-progress-bar", *options, *(file.path for file in files)],
            variables,
            secrets=self._secrets,
        )

    @property
    def _secrets(self) -> list[str]:
        """Some servers take a token as the user name, or in the URL's path."""
        user = "" if self.username == "__token__" else self.username
        return [user or "", self.password or "", *secrets_in(self.url)]

    def _listing_with_login(self) -> str:
        """The upload's credentials go to the upload's server and to no other."""
        listing = urlsplit(self.index_url)
        if self.is_pypi or not self.username or listing[:2] != urlsplit(self.url)[:2]:
            return self.index_url
        login = f"{quote(self.username, safe='')}:{quote(self.password or '', safe='')}"
        return listing._replace(netloc=f"{login}@{listing.netloc}").geturl()


def listing_url(upload_url: str) -> str:
    """Where servers usually keep the simple index that goes with an upload URL."""
    from twine.repository import WAREHOUSE, WAREHOUSE_WEB

    base = WAREHOUSE_WEB if upload_url.startswith(WAREHOUSE) else upload_url
    return re.sub(r"(?<!/)/(legacy|upload|simple)$", "", base.rstrip("/")) + "/simple/"


def _variable(name: str) -> str | None:
    return os.environ.get(f"TWINE_{name}") or None
