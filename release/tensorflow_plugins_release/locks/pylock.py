"""Which places a lock may name, and the pylock file (PEP 751) that must name one for each file.

Nothing is written that may be secret, or that holds on one machine alone.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_toml

from ..index.credentials import has_private_path, secrets_in, split_credentials
from ..index.options import IndexChoice, local_path
from ..project import find_workspace
from ..requirements import all_of, any_of
from .inputs import Inputs, is_public
from .lockfile import Lockfile, Pin
from .options import LockOptions, shown
from .requirement_files import LOCATION_OPTIONS, read_text

if TYPE_CHECKING:
    from ..index.pages import IndexFile


def pip_options_for(lock: Path, inputs: Inputs, options: LockOptions) -> list[str]:
    """The inputs' options that pip needs to install the lock, if they are the same anywhere."""
    lines = []
    for directive in inputs.directives:
        option, value = directive.option, directive.value
        if option == "--find-links" and ":" not in value and not os.path.isabs(value):
            portable = _relative_to_lock(Path(directive.location), lock, options)
        elif option in LOCATION_OPTIONS:
            portable = value if is_public(value) else None
        elif option in ("--no-binary", "--only-binary", "--trusted-host"):
            portable = value
        else:
            continue
        if portable and not directive.line.variables:
            lines.append(f"{option} {shlex.quote(portable)}")
    return list(dict.fromkeys(lines))


def pylock_path(lock: Path) -> Path:
    """The pylock file beside a lock: pylock.toml, pylock.3_11.toml, or else pylock.STEM.toml."""
    name = re.sub(r"^requirements_lock_?", "", lock.stem).replace(".", "_")
    return lock.with_name(f"pylock.{name}.toml" if name else "pylock.toml")


class PylockWriter:
    """Renders the pylock file of one lock."""

    def __init__(
        self,
        lockfile: Lockfile,
        inputs: Inputs,
        options: LockOptions,
        choice: IndexChoice,
        locations: Iterable[str],
    ) -> None:
        """`locations` are all that were named for this run, in any way."""
        self._lockfile = lockfile
        self._options = options
        workspace = find_workspace(options.root)
        folders = [options.root, *([workspace.root] if workspace else [])]
        files = [folder / name for folder in folders for name in ("pyproject.toml", "uv.toml")]
        files += [*inputs.files, pylock_path(lockfile.path)]
        committed = "".join(
            read_text(file) for file in files if file.suffix != ".whl" and file.is_file()
        )
        flags = [choice.index_url, *choice.extra_index_urls, *choice.find_links]
        flagged = set(map(str, [*flags, *choice.sources.values()]))

        self._hidden_hosts = set()
        self._secrets = set()
        for location in locations:
            if local_path(location):
                continue
            bare = split_credentials(location)[0].partition("?")[0]
            # An index may repeat, in the links that it gives, a token that it was sent.
            self._secrets |= set(secrets_in(location)) - set(secrets_in(bare))
            address = bare.partition("://")[2].rstrip("/").removesuffix("/simple")
            if address not in committed and (location not in flagged or has_private_path(bare)):
                self._hidden_hosts.add(urlsplit(bare).netloc)
                self._secrets |= set(secrets_in(bare))

    def render(self) -> str:
        import tomlkit  # Late: the offline check has no use for it.

        target = self._lockfile.target
        assert target is not None
        document: dict[str, Any] = {"lock-version": "1.0", "created-by": "tfplug"}
        document["requires-python"] = str(target.specifier)
        markers = sorted({platform.marker for platform in target.platforms})
        if markers or target.only_where:
            document["environments"] = [all_of(each, target.only_where) for each in markers or [""]]
        # A package may have one entry in an environment, where a lock has a second pin for extras.
        twins = (list(group) for _, group in groupby(self._lockfile.pins, str))
        document["packages"] = list(map(self._package, twins))
        return tomlkit.dumps(document)

    def _package(self, twins: list[Pin]) -> dict[str, Any]:
        pin = twins[0]
        package: dict[str, Any] = {"name": pin.name}
        if pin.version:
            package["version"] = str(pin.version)
        if all(twin.marker for twin in twins):
            package["marker"] = any_of(*(twin.marker for twin in twins))
        by_name = {file.filename: file for twin in twins for file in twin.files}
        files = [by_name[name] for name in sorted(by_name)]
        if pin.url:
            archive = {"url": pin.url.partition("#")[0], "hashes": {"sha256": files[0].sha256}}
            return {**package, "archive": archive}
        sdists = [self._entry(file) for file in files if not file.is_wheel]
        wheels = [self._entry(file) for file in files if file.is_wheel]
        if sdists:
            package["sdist"] = sdists[0]
        if wheels:
            package["wheels"] = wheels
        return package

    def _entry(self, file: IndexFile) -> dict[str, Any]:
        path = local_path(file.url)
        if path:
            key, place = "path", _relative_to_lock(path, self._lockfile.path, self._options)
        else:
            key, place = "url", file.url if self._may_name(file.url) else None
        if place is None:
            raise InputError(
                f"A pylock file must say where each file is, but {file.filename} comes from a "
                "place that may not be written: one in the machine's settings or a variable, a "
                "flag's URL whose path could hold a token, a URL with a query, or a folder outside "
                "the project. Name its index with --index-url in the input file, or leave out "
                "--pylock."
            )
        return {"name": file.filename, key: place, "hashes": {"sha256": file.sha256}}

    def _may_name(self, url: str) -> bool:
        has_secret = not self._secrets.isdisjoint(unquote(url).split("/")[3:-1])
        return is_public(url) and not has_secret and urlsplit(url).netloc not in self._hidden_hosts


def pylock_differences(lockfile: Lockfile) -> Iterator[tuple[str, str]]:
    """Each package, with a message, on which the pylock file beside a lock disagrees with it."""
    from packaging.pylock import Pylock, PylockValidationError  # Late: few checks need it.

    path = pylock_path(lockfile.path)
    if not path.exists():
        yield "", f"{path.name} is missing."
        return
    try:
        packages = Pylock.from_dict(read_toml(shown(path))).packages
    except PylockValidationError as error:
        raise InputError(f"{shown(path)} is not a valid pylock file: {error}.") from None
    pinned: dict[tuple[str, object], set[str]] = {}
    for pin in lockfile.pins:
        pinned.setdefault((pin.name, pin.version), set()).update(pin.hashes)
    listed: dict[tuple[str, object], set[str]] = {}
    for package in packages:
        files = filter(None, (*(package.wheels or ()), package.sdist, package.archive))
        hashes = {f"sha256:{file.hashes.get('sha256')}" for file in files}
        listed[package.name, None if package.archive else package.version] = hashes
    differing = set(pinned).symmetric_difference(listed)
    differing.update(key for key in listed if not listed[key] <= pinned.get(key, set()))
    for name in sorted({name for name, _ in differing}):
        yield name, f"{path.name} disagrees about {name}."


def _relative_to_lock(path: Path, lock: Path, options: LockOptions) -> str | None:
    """The way from a lock to a path, if both are in the project and so move together."""
    path = Path(os.path.abspath(path))
    for root in (options.root, options.folder):
        if path.is_relative_to(root) and lock.is_relative_to(root):
            return Path(os.path.relpath(path, lock.parent)).as_posix()
    return None
