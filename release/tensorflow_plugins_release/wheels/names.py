"""A wheel's file name, and the folders inside it that repeat that name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

# `packaging.utils` knows this too, but it imports the tag machinery, which takes longer than
# stamping a small wheel does, and it does not keep the tags as they were written.
_FILE_NAME = re.compile(r"([\w.]+)-([\w.!+]+)(?:-(\d[\w.]*))?-([\w.]+-[\w.]+-[\w.]+)\.whl", re.A)


class WheelName(NamedTuple):
    """The parts of a wheel's file name, each as it is written there."""

    distribution: str
    version: str
    build: str | None
    tags: str

    @classmethod
    def parse(cls, path: str | os.PathLike[str]) -> WheelName:
        if match := _FILE_NAME.fullmatch(os.path.basename(path)):
            return cls(*match.groups())
        raise InputError(
            f"{path} is not named as a wheel must be: NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl."
        )

    def __str__(self) -> str:
        return f"{'-'.join(filter(None, self))}.whl"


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


def wheel_paths(arguments: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The wheels that these files and folders stand for, each once, in the order given."""
    wheels: dict[str, Path] = {}
    for path in map(Path, [arguments] if isinstance(arguments, str | os.PathLike) else arguments):
        if path.is_dir():
            found = sorted(file for file in path.iterdir() if file.suffix == ".whl")
            if not found:
                raise InputError(f"{path} holds no wheels.")
        elif path.name.endswith(".tar.gz"):
            raise InputError(
                f"{path} is an sdist. Name only wheels, or their folder; "
                '"tfplug release --from" takes sdists too.'
            )
        elif path.is_file():
            found = [path]
        else:
            raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
        for wheel in found:
            wheels.setdefault(os.path.join(os.path.realpath(wheel.parent), wheel.name), wheel)
    return list(wheels.values())
