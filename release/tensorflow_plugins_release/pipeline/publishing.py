"""The publish step: sending the files that a repository or a channel does not have yet.

A repository gets them through twine, once its listing shows that no name is taken by other bytes:
some servers overwrite in silence. A channel is a folder, to which they are added.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, urlsplit

from tensorflow_plugins_loader.support.errors import Error, InputError

from ..channel import (
    Pruned,
    Retention,
    add_to_channel,
    check_channel,
    is_channel,
    prune_channel,
)
from ..diff import Diff, DiffOptions, diff
from ..index import (
    IndexClient,
    IndexFile,
    UnavailableError,
    host_of,
    pip_options,
    redact,
    secrets_in,
)
from ..progress import Progress
from ..versions import nightly_time
from .output import later_nightly_advice
from .package_files import PackageFile
from .workspace import Workspace

# With a slash and no scheme, but not starting as a host does: "./site", "site/", "C:\site".
_PATH = re.compile(r"(\.{1,2}|[A-Za-z]:|[^/\\.:@]*|\.[^/\\:@]*)[/\\](?!/).*|\.{1,2}")


def find_destination(
    publish: str | Path, check_url: str | None, project: Path
) -> Repository | ChannelTarget:
    """A repository's name wins over a folder of the same name. `project` has the settings."""
    if isinstance(publish, str) and not _PATH.fullmatch(publish):
        try:
            return Repository.find(publish, check_url)
        except InputError:
            if not os.path.isdir(publish):
                raise
    if check_url:
        raise InputError("--check-url goes with a repository, but --publish names a folder.")
    folder = Path(publish).expanduser().resolve()
    check_channel(folder)
    return ChannelTarget(folder, Retention.of_project(project), DiffOptions.of_project(project))


@dataclass(frozen=True)
class ChannelTarget:
    folder: Path
    retention: Retention | None
    diff_options: DiffOptions

    def compare(self, files: Sequence[PackageFile]) -> Diff | None:
        """The changes since the channel's last version. A gate refuses breaking ones."""
        if not is_channel(self.folder):
            return None
        wheels = [file.path for file in files if file.is_wheel]
        changes = diff(self.folder, wheels, self.diff_options)
        if self.diff_options.gate and not changes.ok:
            lines = ["The wheels break what the channel's last version offers:", *changes.lines()]
            advice = "If that is meant, list it in accept under [tool.tfplug.diff]."
            raise Error("\n".join([*lines, advice]))
        return changes

    def add(self, files: Sequence[PackageFile], force: bool, progress: Progress) -> tuple[str, ...]:
        """Return the names of the files that were new to the channel."""
        paths = [file.path for file in files]
        return add_to_channel(self.folder, paths, force=force, progress=progress).added

    def prune(self, files: Sequence[PackageFile]) -> Pruned | None:
        """Prune the projects of these files, if the settings ask for it."""
        if self.retention is None:
            return None
        return prune_channel(
            self.folder, self.retention, projects={file.project_name for file in files}
        )


@dataclass(frozen=True)
class Repository:
    url: str = field(repr=False)
    index_urls: tuple[str, ...] = field(repr=False)
    """Where its files may be listed."""
    is_pypi: bool
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)
    cert: str | None
    client_cert: str | None

    @classmethod
    def find(cls, name_or_url: str, index_url: str | None) -> Repository:
        """Look it up as twine does: in its variables, .pypirc and the keyring. Nothing is sent."""
        from twine import auth, exceptions, utils  # Slow to import, and only for uploads.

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
        given = auth.CredentialInput(_variable("USERNAME"), _variable("PASSWORD"))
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
        index_urls = (index_url,) if index_url else usual_index_urls(address)
        return cls(address, index_urls, resolver.is_pypi(), username, password, cert, client_cert)

    @property
    def host(self) -> str:
        """All that is shown of the URL, whose other parts may hold a token."""
        return host_of(self.url)

    def missing(self, files: Sequence[PackageFile], progress: Progress) -> list[PackageFile]:
        """The files that are yet to be sent. Refuses if it holds one of them with other bytes."""
        options = pip_options()
        options = replace(options, cert=self.cert or options.cert, client_cert=self.client_cert)
        try:
            with IndexClient(options, progress) as client:
                listed = self._listed_files(client, {file.project_name for file in files})
                present = [file for file in files if file.path.name in listed]
                clashing = [f for f in present if client.sha256(listed[f.path.name]) != f.sha256]
        except UnavailableError as error:
            raise Error(
                f"Nothing was uploaded, because what the repository holds is unknown: {error} "
                "If its simple index is elsewhere, give that as --check-url."
            ) from error
        if clashing:
            is_nightly = nightly_time(clashing[0].version)
            advice = later_nightly_advice(clashing[0]) if is_nightly else "Release a new version."
            raise Error(
                f"{self.host} already has {', '.join(file.path.name for file in clashing)} with "
                f"other bytes, so nothing was uploaded. {advice} To finish an earlier upload, give "
                "the files of that run to --from."
            )
        return [file for file in files if file not in present]

    def _listed_files(self, client: IndexClient, projects: set[str]) -> dict[str, IndexFile]:
        """By file name. A 404 means "no files" only from an index that is known to exist."""
        for url in map(self._with_login, self.index_urls):
            pages = [client.listing(url, project, stay=True) for project in sorted(projects)]
            has_a_page = any(page is not None for page in pages)
            if has_a_page or self.is_pypi or client.exists(url):
                return {file.filename: file for page in pages for file in page or ()}
        raise UnavailableError(
            f"{host_of(self.index_urls[0])} has no page for {min(projects)}, and no list of "
            "projects either. If it never serves such a list, upload the first files with twine."
        )

    def upload(self, workspace: Workspace, files: Sequence[PackageFile]) -> None:
        variables = {name: os.environ[name] for name in os.environ if not name.startswith("TWINE_")}
        variables |= {"TWINE_REPOSITORY_URL": self.url, "NO_COLOR": "1", "COLUMNS": "500"}
        for name, value in {"USERNAME": self.username, "PASSWORD": self.password}.items():
            # An empty value keeps twine from asking, where a repository wants no login.
            if value or not self.is_pypi:
                variables[f"TWINE_{name}"] = value or ""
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

    def _with_login(self, index_url: str) -> str:
        """The upload's credentials go to the upload's server and to no other."""
        index, upload = urlsplit(index_url), urlsplit(self.url)
        is_same_server = (index.scheme, index.netloc) == (upload.scheme, upload.netloc)
        if self.is_pypi or not self.username or not is_same_server:
            return index_url
        login = f"{quote(self.username, safe='')}:{quote(self.password or '', safe='')}"
        return index._replace(netloc=f"{login}@{index.netloc}").geturl()


def usual_index_urls(upload_url: str) -> tuple[str, ...]:
    """Where servers keep the simple index that goes with an upload URL. The second is devpi's."""
    from twine.repository import WAREHOUSE, WAREHOUSE_WEB  # Slow to import, and only for uploads.

    base = WAREHOUSE_WEB if upload_url.startswith(WAREHOUSE) else upload_url
    base = re.sub(r"(?<!/)/(legacy|upload|simple)$", "", base.rstrip("/"))
    return f"{base}/simple/", f"{base}/+simple/"


def _variable(name: str) -> str | None:
    return os.environ.get(f"TWINE_{name}") or None
