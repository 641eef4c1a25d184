"""What a platform tag promises of the machine code in a wheel."""

from __future__ import annotations

from typing import NamedTuple

from tensorflow_plugins_loader.runtime.library_names import is_library_name

from ..binaries.identity import Identity
from ..platforms import SYSTEM_OF_FORMAT, platforms_of_tag


class Machine(NamedTuple):
    """A platform as far as the header of a binary can tell it."""

    format: str
    architecture: str

    def runs(self, binary: Identity) -> bool:
        return binary.format == self.format and self.architecture in binary.architectures

    def would_load(self, path: str) -> bool:
        """Whether its system takes a file of this name for a shared library."""
        return is_library_name(path, SYSTEM_OF_FORMAT[self.format])

    def __str__(self) -> str:
        return f"{self.format} {self.architecture}"


def machines(platform_tag: str) -> list[Machine]:
    """The machines that a wheel with this tag installs on; none for `any` or an unknown tag."""
    return [
        # An ELF header does not tell the two 32-bit ARM machines apart.
        Machine(platform.binary_format, platform.machine.replace("armv6l", "armv7l"))
        for platform in platforms_of_tag(platform_tag)
    ]


def is_for_a_cpu(binary: Identity) -> bool:
    """False for the code of a GPU or a virtual machine, of which a tag says nothing."""
    return any(platforms_of_tag(f"linux_{name}") for name in binary.architectures)
