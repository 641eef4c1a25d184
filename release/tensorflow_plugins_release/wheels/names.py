"""The names of wheels and sdists: the one model of a file name and its tags.

`FileName` keeps each part as it is written, because the dist-info folder must repeat it letter for
letter and `stamp` must not change a tag. `packaging.utils` normalises them, so it cannot serve.
What the tags mean is asked of `packaging.tags` (for Pythons) and of `Platform` (for systems).
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from tensorflow_plugins_loader.runtime.libraries import is_library_name
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..platforms import Platform, platforms_of_tag

WHEEL_ENDING, SDIST_ENDING = ".whl", ".tar.gz"
ARCHIVE_ENDINGS = (WHEEL_ENDING, SDIST_ENDING, ".zip", ".tar.bz2", ".tgz", ".tar.xz", ".tar")
"""All that an index may list. Sdists from before PEP 625 have the other endings."""
MANIFEST_ENDING, CHECKSUMS = ".manifest.json", "SHA256SUMS"
"""The files that `release` writes beside the wheels."""

PathArguments = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_WHEEL_NAME = re.compile(
    r"([\w.]+)-([\w.!+]+)(?:-(\d[\w.]*))?-([\w.]+-[\w.]+-[\w.]+)\.whl", re.ASCII
)
_SDIST_NAME = re.compile(r"([\w.-]+)-([\w.!+]+)\.tar\.gz", re.ASCII)
_SOURCES = (".py", ".pyi", ".h", ".inc")

cached_version = lru_cache(maxsize=4096)(Version)
"""Parses a version. The many files of one release share theirs."""


class FileName(NamedTuple):
    """The parts of a wheel's or an sdist's file name, each as it is written there."""

    distribution: str
    version: str
    build: str | None = None
    tags: str = ""
    """Such as "py2.py3-none-any". Empty for an sdist."""

    @classmethod
    def parse(cls, path: str | os.PathLike[str]) -> FileName:
        """Raises `InputError`. The version is not checked until `parsed_version` is read."""
        name = os.path.basename(path)
        if name.endswith(SDIST_ENDING):
            match = _SDIST_NAME.fullmatch(name)
            form = "an sdist must be: NAME-VERSION.tar.gz"
        else:
            match = _WHEEL_NAME.fullmatch(name)
            form = "a wheel must be: NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl"
        if match is None:
            raise InputError(f"{path} is not named as {form}.")
        return cls(*match.groups())

    @classmethod
    def if_valid(cls, path: str | os.PathLike[str]) -> FileName | None:
        """Like `parse`, but None for a name that is malformed or has an invalid version."""
        try:
            name = cls.parse(path)
            cached_version(name.version)
        except (InputError, InvalidVersion):
            return None
        return name

    @classmethod
    def listed(cls, file_name: str, project: str) -> FileName | None:
        """A file on a project's index page, or None if it is not a wheel or sdist of that project.

        Knowing the project, this also reads old names: `my-project-1.0-1.zip`. `str` of the result
        does not give such a name back.
        """
        start = _project_prefix(project).match(file_name)
        if start is None or "/" in file_name or "\\" in file_name:
            return None
        ending = next((each for each in ARCHIVE_ENDINGS if file_name.endswith(each)), None)
        if ending is None:
            return None
        rest = file_name[start.end() : -len(ending)]
        parts = rest.split("-")
        if ending != WHEEL_ENDING:
            name = cls(start[1], rest)
        elif len(parts) in (4, 5):
            build = parts[1] if len(parts) == 5 else None
            name = cls(start[1], parts[0], build, "-".join(parts[-3:]))
        else:
            return None
        try:
            cached_version(name.version)
        except InvalidVersion:
            return None
        return name

    def __str__(self) -> str:
        return "-".join(filter(None, self)) + (WHEEL_ENDING if self.is_wheel else SDIST_ENDING)

    @property
    def is_wheel(self) -> bool:
        return bool(self.tags)

    @property
    def project(self) -> str:
        """The normalised name of the project."""
        return normalize(self.distribution)

    @property
    def parsed_version(self) -> Version:
        """Raises `InputError` if it is not a valid version."""
        try:
            return cached_version(self.version)
        except InvalidVersion as error:
            raise InputError(f"{self} has the invalid version {self.version!r}.") from error

    @property
    def tag_set(self) -> frozenset[str]:
        """Each tag that the name stands for, such as "py2-none-any" and "py3-none-any"."""
        return expand_tags(self.tags)

    @property
    def python_tags(self) -> frozenset[str]:
        """The tags without their platform, such as "cp311-abi3"."""
        return expand_tags(self.tags.rpartition("-")[0])

    @property
    def platform_tags(self) -> list[str]:
        """Such as ["manylinux_2_17_x86_64", "manylinux2014_x86_64"], or ["any"]."""
        return self.tags.lower().rpartition("-")[2].split(".") if self.is_wheel else []

    @property
    def platforms(self) -> list[Platform]:
        """The platforms that the tags name, each with its oldest release. None for a pure wheel."""
        named = (platform for tag in self.platform_tags for platform in platforms_of_tag(tag))
        return list(dict.fromkeys(named))

    @property
    def only_python(self) -> str | None:
        """The one CPython, such as "3.11", that the tags restrict the wheel to."""
        match = re.match(r"cp3(\d{1,3})-(?!abi3)", self.tags.lower())
        return f"3.{match[1]}" if match else None

    def runs_on(self, platform: Platform) -> bool:
        """Whether the file installs on that platform, given the right Python. An sdist does."""
        return not self.is_wheel or any(platform.runs(tag) for tag in self.platform_tags)

    def fits_python(self, python: str) -> bool:
        """Whether it installs on a CPython such as "3.11" or "3.13t", on the right platform."""
        return not self.is_wheel or not self.python_tags.isdisjoint(accepted_tags(python))


@lru_cache(maxsize=1024)
def expand_tags(compressed: str) -> frozenset[str]:
    """The tags that a compressed set such as "py2.py3-none-any" stands for, in lower case."""
    if not compressed:
        return frozenset()
    choices = [part.split(".") for part in compressed.lower().split("-")]
    return frozenset("-".join(choice) for choice in product(*choices))


@cache
def accepted_tags(python: str) -> frozenset[str]:
    """The tags, without their platform, that a CPython such as "3.11" or "3.13t" installs."""
    # Imported here: `stamp` never asks this, and would take 10 ms longer for the import.
    from packaging.tags import compatible_tags, cpython_tags

    major, minor = (int(number) for number in python.removesuffix("t").split(".")[:2])
    interpreter = f"cp{major}{minor}"
    if python.endswith("t"):
        abis = [f"{interpreter}t"]
    elif (major, minor) < (3, 8):
        abis = [f"{interpreter}m", f"{interpreter}mu"]
    else:
        abis = [interpreter]
    tags = [
        *cpython_tags((major, minor), abis, ["any"]),
        *compatible_tags((major, minor), interpreter, ["any"]),
    ]
    return frozenset(f"{tag.interpreter}-{tag.abi}" for tag in tags)


@lru_cache(maxsize=256)
def _project_prefix(project: str) -> re.Pattern[str]:
    """What the names of a project's files start with, however they spell it."""
    words = [re.escape(word) for word in normalize(project).split("-")]
    return re.compile(f"({'[-_.]+'.join(words)})-", re.IGNORECASE)


def escaped(name: str) -> str:
    """A project's name as it stands in file and folder names."""
    return normalize(name).replace("-", "_")


def top_folders(member_names: Iterable[str], suffix: str) -> list[str]:
    """The folders at a wheel's root that end in ".dist-info" or ".data"; never a vendored one."""
    marker = f"{suffix}/"
    tops = (name.partition("/")[0] for name in member_names if marker in name)
    return [top for top in dict.fromkeys(tops) if top.endswith(suffix)]


def installed_path(member_name: str) -> str | None:
    """Where a member lands under site-packages; None for scripts, headers and data."""
    top, _, rest = member_name.partition("/")
    if not top.endswith(".data") or not rest:
        return member_name
    scheme, _, path = rest.partition("/")
    return path if scheme in ("purelib", "platlib") else None


def libraries_among(paths: Iterable[str]) -> list[str]:
    """Those that are named as shared libraries. Sources, most of a wheel, are quick to rule out."""
    return [path for path in paths if not path.endswith(_SOURCES) and is_library_name(path)]


def distribution_paths(
    arguments: PathArguments, endings: tuple[str, ...] = (WHEEL_ENDING, SDIST_ENDING)
) -> list[Path]:
    """These files, and the wheels and sdists in these folders: each once, in the order given."""
    files: dict[tuple[Path, str], Path] = {}
    real_folder = cache(Path.resolve)
    if isinstance(arguments, str | os.PathLike):
        arguments = [arguments]
    for path in map(Path, arguments):
        if path.is_dir():
            found = sorted(file for file in path.iterdir() if file.name.endswith(endings))
            if not found:
                wanted = "wheels or sdists" if SDIST_ENDING in endings else "wheels"
                raise InputError(f"{path} holds no {wanted}.")
        elif path.is_file():
            # A shell's dist/* also names what a release leaves beside its files.
            found = [] if path.name.endswith((MANIFEST_ENDING, CHECKSUMS)) else [path]
        elif path.exists():
            raise InputError(f"{path} is not a file.")
        else:
            raise InputError(f"{path} does not exist.")
        for file in found:
            files.setdefault((real_folder(file.parent), file.name), file)
    return list(files.values())


def wheel_paths(arguments: PathArguments) -> list[Path]:
    """Like `distribution_paths`, for a job that takes no sdists."""
    paths = distribution_paths(arguments, (WHEEL_ENDING,))
    for path in paths:
        if path.name.endswith(SDIST_ENDING):
            raise InputError(f"{path} is an sdist. Name only wheels, or their folder.")
    return paths
