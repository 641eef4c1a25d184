"""Platforms, under the names that people, wheel tags, markers and uv give them.

Every spelling is parsed into one `Platform`, by the words for a system and a machine that it holds.
"""

from __future__ import annotations

import platform
import re
from functools import cache
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError

_SYSTEM = (
    r"(?P<android>android)|(?P<ios>^ios)|(?P<linux>linux(?!.android))"
    r"|(?P<macos>macos|darwin|osx)|(?P<windows>(?<![a-z])win)"
)
_MACHINE = (
    r"(?P<x86_64>x86[_-]64|amd64)|(?P<aarch64>aarch64|arm64)|(?P<i686>i[36]86|win32|x86)"
    r"|(?P<armv7l>armv7l|armeabi_v7a)|(?P<other>ppc64le|ppc64|s390x|armv6l|riscv64|loongarch64)"
    r"|(?P<several>universal|intel|fat)"
)
_LEGACY_GLIBC = {"manylinux2014": (2, 17), "manylinux2010": (2, 12), "manylinux1": (2, 5)}
_USUAL_MACHINES = {"linux": "x86_64", "macos": "aarch64", "windows": "x86_64"}
_MARKER_VALUES = {
    "linux": {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"},
    "macos": {"sys_platform": "darwin", "platform_system": "Darwin", "os_name": "posix"},
    "windows": {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt"},
}
_NATIVE_MACHINE_NAMES = {
    ("macos", "aarch64"): "arm64",
    ("windows", "x86_64"): "AMD64",
    ("windows", "aarch64"): "ARM64",
    ("windows", "i686"): "x86",
}
_TRIPLE_ENDINGS = {
    "linux": "unknown-linux-gnu",
    "macos": "apple-darwin",
    "windows": "pc-windows-msvc",
}
_ANY_MACOS = (99, 0)

SYSTEM_OF_FORMAT = {"ELF": "linux", "Mach-O": "macos", "PE": "windows"}
"""The desktop system that runs binaries of each format."""


class Platform(NamedTuple):
    """A system and a machine. `str` gives the spelling that locks store."""

    system: str
    machine: str
    """Spelled as Linux does, whatever the system."""
    musl: bool = False
    release: tuple[int, ...] = ()
    """The version of the C library or of macOS. With none, any wheel's is new enough."""

    def __str__(self) -> str:
        if not self.release:
            return f"{'musllinux' if self.musl else self.system}-{self.machine}"
        linux = "musllinux" if self.musl else "manylinux"
        family = "macosx" if self.system == "macos" else linux
        return f"{family}_{self.release[0]}_{self.release[1]}_{self.machine}"

    @property
    def label(self) -> str:
        """The system and machine as their users say them, such as "macos-arm64"."""
        return f"{self.system}-{self._native_machine.lower().replace('amd64', 'x86_64')}"

    @property
    def triple(self) -> str:
        """The system and machine as uv's `--python-platform` takes them."""
        ending = "unknown-linux-musl" if self.musl else _TRIPLE_ENDINGS[self.system]
        return f"{self.machine}-{ending}"

    @property
    def values(self) -> dict[str, str]:
        """The values that markers see on this platform."""
        return {**_MARKER_VALUES[self.system], "platform_machine": self._native_machine}

    @property
    def marker(self) -> str:
        """A marker that holds on this platform alone."""
        names = ("platform_machine", "sys_platform")
        return " and ".join(f"{name} == '{self.values[name]}'" for name in names)

    @property
    def family(self) -> Platform:
        """This platform at any release."""
        return self._replace(release=())

    @property
    def binary_format(self) -> str:
        """The format of its libraries: "ELF", "Mach-O" or "PE"."""
        return {"macos": "Mach-O", "ios": "Mach-O", "windows": "PE"}.get(self.system, "ELF")

    def runs(self, tag: str) -> bool:
        """Whether a wheel with this platform tag installs here."""
        if tag == "any":
            return True
        if self.system == "macos":
            return tag in _macos_tags(self.release or _ANY_MACOS, self._native_machine)
        return any(
            (wheel.system, wheel.machine) == (self.system, self.machine)
            and (wheel.musl == self.musl or tag.startswith("linux_"))
            and (not self.release or wheel.release <= self.release)
            for wheel in platforms_of_tag(tag)
        )

    @property
    def _native_machine(self) -> str:
        return _NATIVE_MACHINE_NAMES.get((self.system, self.machine), self.machine)


def parse_platform(text: str) -> Platform:
    """A platform as a user names it: "macos", "linux-arm64", a wheel's tag or a target triple."""
    name = text.lower()
    if name in _USUAL_MACHINES:
        return Platform(name, _USUAL_MACHINES[name])
    found = platforms_of_tag(name)
    if len(found) != 1 or found[0].system not in _USUAL_MACHINES:
        raise InputError(
            f'"{text}" is not a platform. Name linux, macos or windows, with a machine '
            "as in linux-aarch64, or give a wheel's tag such as manylinux_2_28_x86_64."
        )
    return found[0]


def running_platform() -> Platform:
    musl = "musl" if platform.system() == "Linux" and platform.libc_ver()[0] != "glibc" else ""
    return parse_platform(f"{musl}{platform.system()}-{platform.machine()}")


@cache
def platforms_of_tag(tag: str) -> tuple[Platform, ...]:
    """The platforms that a wheel's platform tag names; none for "any" or an unknown tag."""
    system, machine = re.search(_SYSTEM, tag), re.search(_MACHINE, tag)
    if not (system and system.lastgroup and machine and machine.lastgroup):
        return ()
    numbers = re.search(r"(?:linux|macosx?)_(\d{1,3})_(\d{1,3})", tag)
    legacy = (glibc for alias, glibc in _LEGACY_GLIBC.items() if alias in tag)
    release = tuple(map(int, numbers.groups())) if numbers else next(legacy, ())
    machines = [machine["other"] or machine.lastgroup]
    if machine["several"]:
        bundle = f"macosx_11_0_{tag[machine.start() :]}"
        machines = [name for name in ("aarch64", "x86_64") if Platform("macos", name).runs(bundle)]
    return tuple(Platform(system.lastgroup, name, "musl" in tag, release) for name in machines)


@cache
def _macos_tags(release: tuple[int, ...], machine: str) -> frozenset[str]:
    # Imported here: `stamp` never asks this, and would take 10 ms longer for the import.
    from packaging.tags import mac_platforms

    return frozenset(mac_platforms((release[0], release[1]), machine))
