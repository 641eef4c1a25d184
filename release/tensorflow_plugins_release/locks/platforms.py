"""Platforms, under the names that people, wheel tags and uv give them."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError

_SYSTEM = r"(?P<linux>linux)|(?P<macos>macos|darwin|osx)|(?P<windows>(?<![a-z])win)"
_MACHINE = (
    r"(?P<x86_64>x86[_-]64|amd64|intel)|(?P<aarch64>aarch64|arm64)|(?P<i686>i[36]86|win32|x86)"
    r"|(?P<universal>universal)|(?P<other>ppc64le|ppc64|s390x|armv7l|riscv64|loongarch64)"
)
_LEGACY_GLIBC = {"manylinux2014": (2, 17), "manylinux2010": (2, 12), "manylinux1": (2, 5)}
_USUAL_MACHINE = {"linux": "x86_64", "macos": "aarch64", "windows": "x86_64"}
_SYSTEM_VALUES = {
    "linux": {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"},
    "macos": {"sys_platform": "darwin", "platform_system": "Darwin", "os_name": "posix"},
    "windows": {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt"},
}
_MACHINE_VALUES = {
    ("macos", "aarch64"): "arm64",
    ("windows", "x86_64"): "AMD64",
    ("windows", "aarch64"): "ARM64",
    ("windows", "i686"): "x86",
}


class Platform(NamedTuple):
    system: str
    machine: str
    musl: bool = False
    release: tuple[int, ...] = ()
    """The version of the C library or of macOS. With none, any wheel's is new enough."""

    def __str__(self) -> str:
        if not self.release:
            return f"{'musllinux' if self.musl else self.system}-{self.machine}"
        family = "macosx" if self.system == "macos" else "musllinux" if self.musl else "manylinux"
        return f"{family}_{self.release[0]}_{self.release[1]}_{self.machine}"

    @property
    def values(self) -> dict[str, str]:
        """The values that markers see here."""
        machine = _MACHINE_VALUES.get((self.system, self.machine), self.machine)
        return {**_SYSTEM_VALUES[self.system], "platform_machine": machine}

    @property
    def marker(self) -> str:
        names = ("platform_machine", "sys_platform")
        return " and ".join(f"{name} == '{self.values[name]}'" for name in names)

    @property
    def family(self) -> Platform:
        """This platform at any release."""
        return self._replace(release=())

    def runs(self, tag: str) -> bool:
        """Whether a wheel with this platform tag installs here."""
        if tag == "any":
            return True
        wheel = _recognize(tag)
        return (
            wheel is not None
            and wheel.system == self.system
            and wheel.machine in (self.machine, "universal")
            and (wheel.musl == self.musl or tag.startswith("linux_"))
            and (not self.release or wheel.release <= self.release)
        )


def parse_platform(text: str) -> Platform:
    name = text.lower()
    if name in _USUAL_MACHINE:
        return Platform(name, _USUAL_MACHINE[name])
    platform = _recognize(name)
    if platform is None or platform.machine == "universal":
        raise InputError(
            f'"{text}" is not a platform to lock for. Name linux, macos or windows, with a machine '
            "as in linux-aarch64, or give a wheel's tag such as manylinux_2_28_x86_64."
        )
    return platform


def running_platform() -> Platform:
    import platform

    musl = "musl" if platform.system() == "Linux" and platform.libc_ver()[0] != "glibc" else ""
    return parse_platform(f"{musl}{platform.system()}-{platform.machine()}")


@cache
def _recognize(name: str) -> Platform | None:
    system, machine = re.search(_SYSTEM, name), re.search(_MACHINE, name)
    if not (system and system.lastgroup and machine and machine.lastgroup) or "android" in name:
        return None
    numbers = re.search(r"(?:linux|macosx?)_(\d{1,3})_(\d{1,3})", name)
    legacy = (glibc for alias, glibc in _LEGACY_GLIBC.items() if alias in name)
    return Platform(
        system.lastgroup,
        machine["other"] or machine.lastgroup,
        musl="musl" in name,
        release=tuple(map(int, numbers.groups())) if numbers else next(legacy, ()),
    )
