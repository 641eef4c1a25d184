"""The files of pins, and which of them a target could install."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from urllib.parse import parse_qsl

from packaging.tags import compatible_tags, cpython_tags
from packaging.version import Version

from tensorflow_plugins_loader.support.names import normalize

from ..index_old import IndexFile, IndexGateway
from ..index_old.files import filename_pattern, version_in
from ..index_old.listings import NamesakeError
from ..index_old.pages import OTHER_HASHES
from ..platforms import Platform
from .formats.pins import Pin
from .inputs.reading import Inputs
from .inputs.wanted import url_filename
from .targets import LAST_PATCH, Target


class PinFiles:
    """Looks up the files and hashes of pins on the indexes."""

    def __init__(self, gateway: IndexGateway, inputs: Inputs) -> None:
        self.gateway = gateway
        self.client = gateway.client
        self._formats = _formats(inputs)
        self._files: dict[str, list[IndexFile]] = {}

    def files(self, pin: Pin) -> list[IndexFile]:
        """Every file of a pin, from every location."""
        if pin.version is None:
            return [url_file(pin.name, pin.url)]
        if (key := str(pin)) not in self._files:
            self._files[key] = self.client.files(pin.name, pin.version)
        return self._files[key]

    def all_versions(self, name: str) -> list[IndexFile]:
        """The files of every version of a project that the cooldown admits."""
        if name not in self._files:
            self._files[name] = self.aged(self.client.files(name))
        return self._files[name]

    def files_for(self, pin: Pin, target: Target) -> list[IndexFile]:
        """The files to hash. A newer release of a named platform may prefer a newer wheel."""
        platforms = [platform.family for platform in target.platforms]
        named = target.names_python
        pythons = _python_tags(target.minors[0], target.free_threaded) if named else None
        return [file for file in self.aged(self.files(pin)) if _fits(file, pythons, platforms)]

    def aged(self, files: list[IndexFile]) -> list[IndexFile]:
        """Those files of a project that the cooldown admits. It has no say over a URL."""
        if not files or files[0].url == files[0].source:
            return files
        too_new = self.client.listing(files[0].project).too_new
        return [file for file in files if file.filename not in too_new]

    def namesake(self, pin: Pin, target: Target) -> str:
        """Why a pin may be of a stranger's package, or "" if it cannot be."""
        if not pin.version:
            return ""
        try:
            for file in self.files_for(pin, target) or self.files(pin):
                self.client.require_trusted(file)
        except NamesakeError as error:
            return str(error)
        return ""

    def can_install(
        self, name: str, file: IndexFile, target: Target, minor: int, platform: Platform | None
    ) -> bool:
        """Whether a file installs on one of a target's Pythons, on that platform or on any."""
        allowed = self._formats.get(name, self._formats[":all:"])
        return (
            allowed in (None, "wheel" if file.is_wheel else "sdist")
            and file.supports(f"3.{minor}.{LAST_PATCH}")
            and _fits(
                file, _python_tags(minor, target.free_threaded), [platform] if platform else []
            )
        )

    def hashes(self, files: Iterable[IndexFile]) -> dict[IndexFile, str]:
        """Each file's hash as a lock spells it, reading those that the index gives none for."""
        return {file: f"sha256:{digest}" for file, digest in self.client.hashes(files).items()}


def url_file(name: str, url: str) -> IndexFile:
    """The file of a requirement by URL, whose fragment may give a hash."""
    url, _, fragment = url.partition("#")
    hashes = {kind: digest.lower() for kind, digest in parse_qsl(fragment)}
    others = tuple((kind, hashes[kind]) for kind in OTHER_HASHES if kind in hashes)
    filename = url_filename(url)
    version = version_in(filename, filename_pattern(name)) or Version("0")
    return IndexFile(name, filename, version, url, url, hashes.get("sha256"), other_hashes=others)


def _fits(
    file: IndexFile, pythons: frozenset[tuple[str, str]] | None, platforms: list[Platform]
) -> bool:
    return not file.is_wheel or any(
        (pythons is None or (tag.interpreter, tag.abi) in pythons)
        and (not platforms or any(platform.runs(tag.platform) for platform in platforms))
        for tag in file.tags
    )


@cache
def _python_tags(minor: int, free_threaded: bool) -> frozenset[tuple[str, str]]:
    """The pairs of interpreter and ABI that a CPython accepts."""
    abi = f"cp3{minor}{'t' if free_threaded else 'm' if minor < 8 else ''}"
    tags = (
        *cpython_tags((3, minor), [abi], ["any"]),
        *compatible_tags((3, minor), f"cp3{minor}", ["any"]),
    )
    return frozenset((tag.interpreter, tag.abi) for tag in tags)


def _formats(inputs: Inputs) -> dict[str, str | None]:
    """The one format that the inputs allow for a name, or for ":all:"."""
    formats: dict[str, str | None] = {":all:": None}
    for directive in inputs.directives:
        if kind := {"--only-binary": "wheel", "--no-binary": "sdist"}.get(directive.option):
            for name in directive.value.split(","):
                if name == ":all:":
                    formats = {name: kind}
                elif name == ":none:":
                    formats = {key: None if it == kind else it for key, it in formats.items()}
                else:
                    formats[normalize(name)] = kind
    return formats
