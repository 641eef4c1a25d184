"""Making a plugin project from the templates.

A template is a working project called "my-plugin", kept as layers: folders that are laid over one
another, where files of the same path are joined. The suffix `.tmpl` hides a file from the tools
that work on this repository, and is dropped.
"""

from __future__ import annotations

import keyword
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tensorflow_plugins_loader.runtime.flavours import is_flavour
from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import suggestion

from .flags import CMAKE_FOLDER, LINUX_EXPORTS, MACOS_EXPORTS

__all__ = ["TEMPLATES", "Names", "new_project"]

_C_API = ("native", "common", "setuptools")

TEMPLATES = {
    "device": ("device", "kernels", *_C_API),
    "ops": ("cube", "ops", "kernels", *_C_API),
    "cpp-ops": ("cube", "cpp-ops", "common"),
    "filesystem": ("filesystem", *_C_API),
    "optimizer": ("optimizer", "protobuf", *_C_API),
    "profiler": ("profiler", "protobuf", *_C_API),
    "python": ("python", "common", "setuptools"),
}
"""The layers of each kind of project."""

MAX_NAME_LENGTH = 64

TEMPLATE_FOLDER = Path(__file__).with_name("templates")
_LOCK = "requirements_lock.txt"
_DIGITS = ("ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE")
# Beside the distributions in the lock: modules whose name is not their distribution's, and ours.
_TAKEN_PACKAGES = {"absl", "google", "grpc", "pasta", "pip", "py", "tensorflow_plugins", "tests"}
_TAKEN_PACKAGES |= {"tensorflow_plugins_loader", "tensorflow_plugins_release"}
_TAKEN_DEVICES = {"COMPOSITE", "CPU", "DEFAULT", "GPU", "TPU", "TPU_SYSTEM", "XLA_CPU", "XLA_GPU"}
_TAKEN_SCHEMES = {"file", "gs", "ram"}


@dataclass(frozen=True)
class Names:
    """A project's name, as each place needs it spelled."""

    distribution: str
    package: str
    device_type: str
    op_prefix: str
    scheme: str

    @classmethod
    def of(cls, name: str) -> Names:
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(f"The name is over the limit of {MAX_NAME_LENGTH} characters.")
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_.][A-Za-z0-9]+)*", name):
            raise InputError(
                f"{name!r} cannot name a project. Start with a letter, and use ASCII letters and "
                'digits, with one "-", "_" or "." between words, as in "acme-npu".'
            )
        words = re.split(r"[-_.]", name.lower())
        # TensorFlow aborts on a digit in a device type.
        spoken = re.findall(r"[A-Z]+|\d", " ".join(words).upper())
        return cls(
            distribution="-".join(words),
            package="_".join(words),
            device_type="_".join(_DIGITS[int(part)] if part.isdigit() else part for part in spoken),
            op_prefix="".join(map(str.capitalize, words)),
            scheme="".join(words),
        )


def new_project(name: str, kind: str, parent: str | Path = ".") -> Path:
    """Make the project `parent/name` and return its folder. It appears whole or not at all."""
    if kind not in TEMPLATES:
        raise InputError(f"There is no template {kind!r}. {suggestion(kind, TEMPLATES)}")
    names = Names.of(name)
    files = _read_layers(TEMPLATES[kind])
    clash = _clash(names, kind, files.get(_LOCK, ""))
    if clash:
        raise InputError(f'"{name}" cannot name this project: {clash}. Choose another name.')
    folder = Path(parent, name)
    _write(folder, _renamed(files, names))
    return folder


def _read_layers(layers: tuple[str, ...]) -> dict[str, str]:
    files: dict[str, str] = {}
    for layer in layers:
        for path, text in read_folder(TEMPLATE_FOLDER / layer):
            files[path] = files.get(path, "") + text
    if "CMakeLists.txt" in files:
        # No index has the toolkit, so an isolated build could not get the CMake package from it.
        files.update((f"cmake/{path}", text) for path, text in read_folder(CMAKE_FOLDER))
    if "native" in layers:
        for exports in (LINUX_EXPORTS, MACOS_EXPORTS):
            files[f"native/{exports.name}"] = exports.read_text("utf-8")
    return files


def read_folder(folder: Path) -> Iterator[tuple[str, str]]:
    """The path in a project, and the text, of each file below a folder of the templates."""
    for file in sorted(folder.rglob("*")):
        if file.is_file() and file.parent.name != "__pycache__":
            yield file.relative_to(folder).as_posix().removesuffix(".tmpl"), file.read_text("utf-8")


def _clash(names: Names, kind: str, lock: str) -> str | None:
    if keyword.iskeyword(names.package) or names.package in sys.stdlib_module_names:
        return f'"{names.package}" is part of Python'
    needed = is_flavour(names.distribution) or f"\n{names.distribution}==" in lock
    if needed or names.package in _TAKEN_PACKAGES:
        return f'"{names.package}" would hide a package that it needs'
    if kind == "device" and names.device_type in _TAKEN_DEVICES:
        return f"TensorFlow has the device type {names.device_type} already"
    if kind == "filesystem" and names.scheme in _TAKEN_SCHEMES:
        return f"TensorFlow has the scheme {names.scheme}:// already"
    return None


def _renamed(files: dict[str, str], names: Names) -> dict[str, str]:
    spellings = dict(zip(astuple(Names.of("my-plugin")), astuple(names), strict=True))
    pattern = re.compile("|".join(spellings))

    def rename(text: str) -> str:
        return pattern.sub(lambda match: spellings[match[0]], text)

    return {rename(path): rename(text) for path, text in files.items()}


def _write(folder: Path, files: dict[str, str]) -> None:
    if os.path.lexists(folder):
        raise InputError(f"{folder} exists already. Choose another name, or move it away.")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(".part", ".tfplug-", folder.parent) as scratch:
            temporary = Path(scratch, folder.name)
            for path, text in files.items():
                (temporary / path).parent.mkdir(parents=True, exist_ok=True)
                (temporary / path).write_bytes(text.encode())
            temporary.rename(folder)
    except OSError as error:
        raise Error(f"{folder} could not be written: {error.strerror or error}.") from error
