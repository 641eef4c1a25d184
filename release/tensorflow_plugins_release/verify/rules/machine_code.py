"""Rules that compare a wheel's machine code with its tags.

Good wheels carry code for other machines too: launchers, test data, one library for each platform.
So these rules fault only code that would be loaded and has no counterpart that fits. These pass:
Windows launchers; anything under a folder such as tests; files that are neither named as libraries
nor executable; GPU code; and, beside code that fits, a library whose path names its platform.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tensorflow_plugins_loader.runtime.libraries import file_name, is_library_name

from ...binaries.elf import SystemNeeds
from ...binaries.identity import Identity
from ...binaries.library import Needed
from ...binaries.usage import library_stem
from ...platforms import SYSTEM_OF_FORMAT, Platform, platforms_of_tag
from .. import manylinux
from ..findings import Violation, Violations, error, listed, warning
from ..inspected import InspectedWheel

_SAMPLES = r"(^|/)(_*tests?|testing|test_?(data|files)|fixtures|examples?|samples?)/"
_PLATFORM_WORDS = (
    r"(?<![a-z])(x86|x64|i[36]86|amd64|arm(64|v\d\w*|hf)?|aarch64|ppc\w*|s390x|riscv\d*|android"
    r"|linux|darwin|mac(os)?|osx|win(dows)?)(?![a-z])|(?<!\d)(32|64)(?!\d)"
)
_EXTENSION = r"((?:\w+/)*\w+)\.(?:abi3t?|(?:cpython-|cp)(\d+[a-z]*)-[\w-]+)\.(?:so|pyd)"


class Machine(NamedTuple):
    """A platform as far as the header of a binary can tell it."""

    format: str
    architecture: str

    @classmethod
    def of(cls, platform: Platform) -> Machine:
        # An ELF header does not tell the two 32-bit ARM machines apart.
        return cls(platform.binary_format, platform.machine.replace("armv6l", "armv7l"))

    def runs(self, binary: Identity) -> bool:
        return binary.format == self.format and self.architecture in binary.architectures

    def would_load(self, path: str) -> bool:
        """Whether its system takes a file of this name for a shared library."""
        return is_library_name(path, SYSTEM_OF_FORMAT[self.format])

    def __str__(self) -> str:
        return f"{self.format} {self.architecture}"


def machines(platform_tag: str) -> list[Machine]:
    """The machines that a wheel with this tag installs on; none for `any` or an unknown tag."""
    return [Machine.of(platform) for platform in platforms_of_tag(platform_tag)]


@error('Have the build tag it for its platform, or retag it with "wheel tags".')
def native_in_pure_wheel(wheel: InspectedWheel) -> Violations:
    """A wheel tagged "any" installs everywhere, but its machine code runs on one platform."""
    if not any(tag.platform == "any" for tag in wheel.tags):
        return
    code = {name: binary for name, binary in _code(wheel).items() if not _is_launcher(binary)}
    stems = set(map(library_stem, code))
    builds = (
        binary for name, binary in wheel.scanned.binaries.items() if library_stem(name) in stems
    )
    if len({(binary.format, binary.architectures) for binary in builds}) == 1:
        for name, binary in code.items():
            yield Violation(f'is {_describe(binary)} code under the platform tag "any"', name)
    elif not code:
        for name in wheel.files:
            if name.endswith(".so") and wheel.files[name].size and not _is_sample(wheel, name):
                yield Violation('is a shared library under the platform tag "any"', name)


@error("Build it for the platform in the tag, or correct the tag.")
def wrong_architecture(wheel: InspectedWheel) -> Violations:
    """The wheel would install on a machine that cannot run its code."""
    promised = sorted({machine for tag in wheel.tags for machine in machines(tag.platform)})
    code = _code(wheel) if promised else {}
    for machine in promised:
        for name in _misfits(code, machine, promised):
            yield Violation(
                f"is {_describe(code[name])} code, but the tag promises {machine}", name
            )


@error("Build it with the Python in the tag, in a clean folder; for abi3, with the limited API.")
def wrong_python(wheel: InspectedWheel) -> Violations:
    """Python does not import an extension module that is named for another version."""
    abis = {tag.abi for tag in wheel.tags}
    if not abis or not all(abi.startswith(("cp", "abi3")) for abi in abis):
        return
    builds = defaultdict(list)
    for path, member in wheel.installed.items():
        match = path.endswith((".so", ".pyd")) and re.fullmatch(_EXTENSION, path)
        if match and not re.search(_SAMPLES, path) and f"{match[1]}.py" not in wheel.installed:
            builds[match[1]].append((match[2], member.name))
    for found in builds.values():
        if not any(abi is None or f"cp{abi}" in abis or f"cp{abi}m" in abis for abi, _ in found):
            abi, name = found[0]
            yield Violation(f"is for cp{abi} alone, but the wheel is tagged {listed(abis)}", name)


@error('Build it on an older system, such as a manylinux image, or run "auditwheel repair".')
def manylinux_symbols(wheel: InspectedWheel) -> Violations:
    """The wheel would install on systems whose C or C++ library is too old to load it."""
    for platform, name, needed in _system_versions(wheel):
        too_new = manylinux.unpromised_versions(platform, needed)
        if too_new:
            yield Violation(f"needs {listed(too_new)}, which {platform} does not promise", name)


@warning('Run "pip install auditwheel", which works on any system, and check again.')
def manylinux_unchecked(wheel: InspectedWheel) -> Violations:
    """Without auditwheel's policy, only the versions of glibc can be held against the tag."""
    for platform, _, needed in _system_versions(wheel):
        if manylinux.needs_absent_policy(needed):
            yield Violation(f"was not fully checked against {platform}: auditwheel is missing")


@error('Link it with -Wl,-z,noexecstack, or run "patchelf --clear-execstack" on it.')
def executable_stack(wheel: InspectedWheel) -> Violations:
    """From glibc 2.41, a library that asks for an executable stack cannot be loaded."""
    for platform in _glibc_platforms(wheel):
        for name, needs in _elf_code(wheel, platform):
            if needs.executable_stack and not needs.is_program and is_library_name(name):
                yield Violation("asks for an executable stack", name)


def _glibc_platforms(wheel: InspectedWheel) -> list[Platform]:
    platforms = wheel.file_name.platforms if wheel.file_name else []
    return sorted(each for each in platforms if each.system == "linux" and not each.musl)


def _elf_code(wheel: InspectedWheel, platform: Platform) -> Iterator[tuple[str, SystemNeeds]]:
    """The libraries and programs that would run on a Linux platform, with their needs."""
    for name, binary in _code(wheel).items():
        if name in wheel.scanned.needs and Machine.of(platform).runs(binary):
            yield name, wheel.scanned.needs[name]


def _system_versions(wheel: InspectedWheel) -> Iterator[tuple[Platform, str, list[Needed]]]:
    """For the oldest manylinux tag of each machine, what each member needs of the system."""
    oldest: dict[str, Platform] = {}
    for platform in _glibc_platforms(wheel):
        if platform.release:
            oldest.setdefault(platform.machine, platform)
    shipped = {file_name(name) for name in wheel.scanned.needs}
    for platform in oldest.values():
        for name, needs in _elf_code(wheel, platform):
            yield platform, name, [each for each in needs.needed if each.name not in shipped]


def _code(wheel: InspectedWheel) -> dict[str, Identity]:
    """The libraries and programs that the wheel means to have run."""
    return {
        name: binary
        for name, binary in sorted(wheel.scanned.binaries.items())
        if name in wheel.files and not _is_sample(wheel, name) and _is_run(wheel, name, binary)
    }


def _is_run(wheel: InspectedWheel, name: str, binary: Identity) -> bool:
    executable = wheel.files[name].mode & 0o111 or ".data/scripts/" in name or name.endswith(".exe")
    return binary.role != "object" and bool(is_library_name(name) or executable)


def _is_sample(wheel: InspectedWheel, name: str) -> bool:
    """Whether a member is test data, or code for a GPU or a virtual machine."""
    binary = wheel.scanned.binaries.get(name)
    return bool(re.search(_SAMPLES, name)) or (binary is not None and not _is_for_a_cpu(binary))


def _is_for_a_cpu(binary: Identity) -> bool:
    """False for the code of a GPU or a virtual machine, of which a tag says nothing."""
    return any(platforms_of_tag(f"linux_{name}") for name in binary.architectures)


def _is_launcher(binary: Identity) -> bool:
    return binary.format == "PE" and binary.role == "executable"


def _misfits(code: dict[str, Identity], machine: Machine, promised: list[Machine]) -> list[str]:
    fitting = [name for name, binary in code.items() if machine.runs(binary)]
    if not fitting:
        # Windows runs x86 programs on each of its machines, and elsewhere launchers are data.
        return [
            name
            for name, binary in code.items()
            if not _is_launcher(binary)
            or (machine.format == "PE" and "i686" not in binary.architectures)
        ]
    counterparts = set(map(library_stem, fitting))
    return [
        name
        for name, binary in code.items()
        if machine.would_load(name)
        and library_stem(name) not in counterparts
        and not re.search(_PLATFORM_WORDS, _without_suffixes(name).lower())
        # In a universal wheel, a helper library may serve one half of a fat extension module.
        and not (name.endswith(".dylib") and any(other.runs(binary) for other in promised))
    ]


def _without_suffixes(name: str) -> str:
    folder, _, file = name.rpartition("/")
    return f"{folder}/{file.partition('.')[0]}"


def _describe(binary: Identity) -> str:
    return f"{binary.format} {' and '.join(binary.architectures)}"
