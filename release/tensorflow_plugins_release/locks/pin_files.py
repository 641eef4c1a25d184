"""The files of pins, and which of them a target could install."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from packaging.tags import compatible_tags, cpython_tags
from packaging.version import Version

from tensorflow_plugins_loader.support.names import normalize

from ..index import IndexClient, IndexFile
from ..platforms import Platform
from ..progress import Progress
from .formats.pins import Pin
from .inputs.reading import Inputs
from .inputs.wanted import url_filename
from .targets import LAST_PATCH, Target

_DOWNLOADS = 4


class PinFiles:
    """Looks up the files and hashes of pins on the indexes."""

    def __init__(self, client: IndexClient, inputs: Inputs, progress: Progress) -> None:
        self.client = client
        self._progress = progress
        self._formats = _formats(inputs)
        self._read: dict[IndexFile, str] = {}
        self._files: dict[str, list[IndexFile]] = {}

    def files(self, pin: Pin) -> list[IndexFile]:
        """Every file of a pin, from every location."""
        if pin.version is None:
            url, _, digest = pin.url.partition("#sha256=")
            return [IndexFile(url_filename(url), Version("0"), url, url, digest or None)]
        if (key := str(pin)) not in self._files:
            self._files[key] = self.client.files(pin.name, pin.version)
        return self._files[key]

    def files_for(self, pin: Pin, target: Target) -> list[IndexFile]:
        """The files to hash. A newer release of a named platform may prefer a newer wheel."""
        platforms = [platform.family for platform in target.platforms]
        named = target.names_python
        pythons = _python_tags(target.minors[0], target.free_threaded) if named else None
        return [file for file in self.files(pin) if _fits(file, pythons, platforms)]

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
        files = list(files)
        if unread := [it for it in dict.fromkeys(files) if not it.sha256 and it not in self._read]:
            pool = ThreadPoolExecutor(_DOWNLOADS)
            try:
                digests = pool.map(lambda file: self.client.sha256(file, self._progress), unread)
                self._read.update(zip(unread, digests, strict=True))
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
        return {file: f"sha256:{file.sha256 or self._read[file]}" for file in files}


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
