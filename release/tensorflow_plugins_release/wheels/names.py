"""The file names of wheels and sdists, and the folders in a wheel that repeat its name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

WHEEL_ENDING, SDIST_ENDING = ".whl", ".tar.gz"
MANIFEST_ENDING, CHECKSUMS = ".manifest.json", "SHA256SUMS"
"""The files that `release` writes beside the wheels."""

PathArguments = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# `packaging.utils` knows these too, but it imports the tag machinery, which takes longer than
# stamping a small wheel does, and it does not keep the tags as they were written.
_WHEEL_NAME = r"([\w.]+)-([\w.!+]+)(?:-(\d[\w.]*))?-([\w.]+-[\w.]+-[\w.]+)\.whl"
_SDIST_NAME = r"([\w.-]+)-([\w.!+]+)\.tar\.gz"

cached_version = lru_cache(maxsize=256)(Version)
"""Parses a version. A wheel states its own several times, and shares it with its siblings."""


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
            pattern, form = _SDIST_NAME, f"an sdist must be: NAME-VERSION{SDIST_ENDING}"
        else:
            pattern = _WHEEL_NAME
            form = "a wheel must be: NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl"
        if match := re.fullmatch(pattern, name, re.ASCII):
            return cls(*match.groups())
        raise InputError(f"{path} is not named as {form}.")

    @classmethod
    def if_valid(cls, path: str | os.PathLike[str]) -> FileName | None:
        """Like `parse`, but None for a name that is malformed or has an invalid version."""
        with suppress(InputError):
            name = cls.parse(path)
            return name if name.parsed_version else None
        return None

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
        except ValueError as error:
            raise InputError(f"{self} has the invalid version {self.version!r}.") from error

    @property
    def tag_set(self) -> frozenset[str]:
        """Each tag that the name stands for, such as "py2-none-any" and "py3-none-any"."""
        choices = (part.split(".") for part in self.tags.lower().split("-"))
        return frozenset(map("-".join, product(*choices)) if self.is_wheel else ())

    @property
    def platform_tags(self) -> list[str]:
        return self.tags.lower().rpartition("-")[2].split(".") if self.is_wheel else []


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


def distribution_paths(
    arguments: PathArguments, endings: tuple[str, ...] = (WHEEL_ENDING, SDIST_ENDING)
) -> list[Path]:
    """These files, and the wheels and sdists in these folders: each once, in the order given."""
    files: dict[tuple[Path, str], Path] = {}
    real_folder = cache(Path.resolve)
    for path in map(Path, [arguments] if isinstance(arguments, str | os.PathLike) else arguments):
        if path.is_dir():
            found = sorted(file for file in path.iterdir() if file.name.endswith(endings))
            if not found:
                raise InputError(
                    f"{path} holds no wheels{' or sdists' * (SDIST_ENDING in endings)}."
                )
        elif path.is_file():
            # A shell's dist/* also names what a release leaves beside its files.
            found = [] if path.name.endswith((MANIFEST_ENDING, CHECKSUMS)) else [path]
        else:
            raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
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
