"""The platforms that binaries and wheels are for."""

from __future__ import annotations

import re
import sys
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import suggestion

from ..binaries.library import Library

_SYSTEMS = {"ELF": "linux", "Mach-O": "macos", "PE": "windows"}
_TAG = re.compile(r"(?:(?:many)?linux(?:1|201\d|_\d+_\d+)?|(macosx)_\d+_\d+|(win))_(\D\w*)")
_ONE_PYTHON = re.compile(r"-cp3(\d{1,3})-(?!abi3)\w+-[\w.]+\.whl$")
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


class Platform(NamedTuple):
    system: str
    architecture: str

    @classmethod
    def of(cls, library: Library) -> Platform:
        return cls(_SYSTEMS[library.format], library.architecture)

    @classmethod
    def host(cls) -> Platform:
        from platform import machine

        system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, "linux")
        return cls(system, _ARCHITECTURES.get(machine().lower(), machine()))

    @classmethod
    def parse(cls, text: str) -> Platform:
        known = {str(platform): platform for platform in PLATFORMS}
        # A system alone stands for its usual machine, which is listed first.
        known |= {platform.system: platform for platform in reversed(PLATFORMS)}
        if text.lower() not in known:
            raise InputError(f'There is no platform "{text}". {suggestion(text, known)}')
        return known[text.lower()]

    def __str__(self) -> str:
        return f"{self.system}-{self._machine.lower().replace('amd64', 'x86_64')}"

    def markers(self) -> dict[str, str]:
        """The values for a requirement's marker."""
        system, platform, os_name = {
            "linux": ("Linux", "linux", "posix"),
            "macos": ("Darwin", "darwin", "posix"),
            "windows": ("Windows", "win32", "nt"),
        }[self.system]
        return {
            "platform_system": system,
            "sys_platform": platform,
            "os_name": os_name,
            "platform_machine": self._machine,
        }

    @property
    def _machine(self) -> str:
        """The architecture as this system spells it."""
        spellings = {
            ("macos", "aarch64"): "arm64",
            ("windows", "aarch64"): "ARM64",
            ("windows", "x86_64"): "AMD64",
        }
        return spellings.get(self, self.architecture)


PLATFORMS = (
    Platform("linux", "x86_64"),
    Platform("linux", "aarch64"),
    Platform("macos", "aarch64"),
    Platform("macos", "x86_64"),
    Platform("windows", "x86_64"),
)
"""Those that TensorFlow is published for."""


def wheel_platforms(file_name: str) -> list[Platform]:
    """What the tags in a wheel's name cover."""
    tags = file_name.removesuffix(".whl").rpartition("-")[2].split(".")
    return [platform for tag in tags for platform in _tag_platforms(tag)]


def wheel_python(file_name: str) -> str | None:
    """The one Python, such as "3.11", that a wheel's name restricts it to."""
    match = _ONE_PYTHON.search(file_name)
    return f"3.{match[1]}" if match else None


def _tag_platforms(tag: str) -> list[Platform]:
    if tag == "any":
        return list(PLATFORMS)
    if (match := _TAG.fullmatch(tag)) is None:
        return []
    system = "macos" if match[1] else "windows" if match[2] else "linux"
    machines = ("arm64", "x86_64") if match[3] == "universal2" else (match[3],)
    return [Platform(system, _ARCHITECTURES.get(machine, machine)) for machine in machines]
