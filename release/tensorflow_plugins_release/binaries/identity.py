"""What the first bytes of a file say: its format, architectures and role."""

from __future__ import annotations

import struct
from typing import Literal, NamedTuple

Format = Literal["ELF", "Mach-O", "PE"]
Role = Literal["library", "executable", "object"]

HEAD_BYTES = 4096

MACHO_MAGIC = {
    b"\xce\xfa\xed\xfe": "<",
    b"\xcf\xfa\xed\xfe": "<",
    b"\xfe\xed\xfa\xce": ">",
    b"\xfe\xed\xfa\xcf": ">",
}
_FAT_ENTRIES = {b"\xca\xfe\xba\xbe": ">I4xI8x", b"\xca\xfe\xba\xbf": ">I4xQ16x"}
_FIRST_BYTES = frozenset(magic[:2] for magic in (b"\x7fELF", b"MZ", *MACHO_MAGIC, *_FAT_ENTRIES))
# A Java class starts like a fat Mach-O file, with a version of 45 or more in place of the count.
_MAX_SLICES = 30

_ELF_MACHINES = {
    (3, 32): "i686",
    (21, 64): "ppc64",
    (22, 64): "s390x",
    (40, 32): "armv7l",
    (62, 64): "x86_64",
    (183, 64): "aarch64",
    (243, 64): "riscv64",
    (258, 64): "loongarch64",
}
_MACHO_MACHINES = {
    7: "i686",
    18: "ppc",
    0x1000007: "x86_64",
    0x100000C: "aarch64",
    0x1000012: "ppc64",
}
_PE_MACHINES = {0x14C: "i686", 0x1C4: "armv7l", 0x8664: "x86_64", 0xAA64: "aarch64"}

_ELF_ROLES: dict[int, Role] = {2: "executable", 3: "library"}
_MACHO_ROLES: dict[int, Role] = {2: "executable", 6: "library", 8: "library"}
_PE_DLL = 0x2000
_PE_MANAGED_DIRECTORY = 14


class Identity(NamedTuple):
    format: Format
    architectures: tuple[str, ...]
    """Spelled as Linux does, whatever the format. Empty for .NET code that runs anywhere."""
    role: Role
    """A position-independent ELF executable and a fat Mach-O file both pass for a library."""


def identify(head: bytes) -> Identity | None:
    """The identity of a file from its first `HEAD_BYTES`, or None if it is not machine code."""
    if head[:2] not in _FIRST_BYTES:
        return None
    try:
        if head.startswith(b"\x7fELF"):
            return _elf(head)
        if head.startswith(b"MZ"):
            return _pe(head)
        if head[:4] in MACHO_MAGIC:
            order = MACHO_MAGIC[head[:4]]
            machine, kind = struct.unpack_from(f"{order}I4xI", head, 4)
            role = _MACHO_ROLES.get(kind, "object")
            return Identity("Mach-O", (_macho_machine(machine),), role)
        slices = fat_slices(head)
        if slices:
            return Identity("Mach-O", tuple(name for name, _ in slices), "library")
    except struct.error:
        pass
    return None


def fat_slices(head: bytes) -> list[tuple[str, int]]:
    """The architecture and offset of each part of a fat Mach-O file; none for any other file."""
    layout = _FAT_ENTRIES.get(head[:4])
    count = int.from_bytes(head[4:8], "big")
    if layout is None or count > _MAX_SLICES:
        return []
    size = struct.calcsize(layout)
    entries = (struct.unpack_from(layout, head, 8 + size * index) for index in range(count))
    return [(_macho_machine(machine), offset) for machine, offset in entries]


def _macho_machine(number: int) -> str:
    return _MACHO_MACHINES.get(number, f"machine {number:#x}")


def _elf(head: bytes) -> Identity | None:
    width, order = struct.unpack_from("BB", head, 4)
    if width not in (1, 2) or order not in (1, 2):
        return None
    kind, machine = struct.unpack_from("<HH" if order == 1 else ">HH", head, 16)
    name = _ELF_MACHINES.get((machine, 32 * width), f"machine {machine:#x}")
    if name == "ppc64" and order == 1:
        name = "ppc64le"
    return Identity("ELF", (name,), _ELF_ROLES.get(kind, "object"))


def _pe(head: bytes) -> Identity | None:
    (start,) = struct.unpack_from("<I", head, 0x3C)
    mark, machine, flags = struct.unpack_from("<4sH16xH", head, start)
    if mark != b"PE\0\0":
        return None
    role: Role = "library" if flags & _PE_DLL else "executable"
    name = _PE_MACHINES.get(machine, f"machine {machine:#x}")
    managed = start + 24 + 96 + 8 * _PE_MANAGED_DIRECTORY
    if name == "i686" and any(head[managed : managed + 8]):
        return Identity("PE", (), role)
    return Identity("PE", (name,), role)
