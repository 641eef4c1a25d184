"""Rules that compare a wheel's machine code with its tags.

Good wheels carry code for other machines too: launchers, test data, one library for each platform.
So these rules fault only code that would be loaded and has no counterpart that fits.
"""

from __future__ import annotations

import re
from collections import defaultdict

from tensorflow_plugins_loader.runtime.library_names import file_name, is_library_name

from ...binaries.identity import Identity
from ..inspected_wheel import InspectedWheel
from ..machines import Machine, is_for_a_cpu, machines
from ..rule import Violation, Violations, error, listed

_SAMPLES = r"(^|/)(_*tests?|testing|test_?(data|files)|fixtures|examples?|samples?)/"
_PLATFORM_WORDS = (
    r"(?<![a-z])(x86|x64|i[36]86|amd64|arm(64|v\d\w*|hf)?|aarch64|ppc\w*|s390x|riscv\d*|android"
    r"|linux|darwin|mac(os)?|osx|win(dows)?)(?![a-z])|(?<!\d)(32|64)(?!\d)"
)
_EXTENSION = r"((?:\w+/)*\w+)\.(?:abi3t?|(?:cpython-|cp)(\d+[a-z]*)-[\w-]+)\.(?:so|pyd)"


@error('Have the build tag it for its platform, or retag it with "wheel tags".')
def native_in_pure_wheel(wheel: InspectedWheel) -> Violations:
    """A wheel tagged "any" installs everywhere, but its machine code runs on one platform."""
    if not any(tag.platform == "any" for tag in wheel.tags):
        return
    code = {name: binary for name, binary in _code(wheel).items() if not _is_launcher(binary)}
    stems = set(map(_stem, code))
    builds = (binary for name, binary in wheel.scanned.binaries.items() if _stem(name) in stems)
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
    return bool(re.search(_SAMPLES, name)) or (binary is not None and not is_for_a_cpu(binary))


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
    counterparts = set(map(_stem, fitting))
    return [
        name
        for name, binary in code.items()
        if machine.would_load(name)
        and _stem(name) not in counterparts
        and not re.search(_PLATFORM_WORDS, _without_suffixes(name).lower())
        # In a universal wheel, a helper library may serve one half of a fat extension module.
        and not (name.endswith(".dylib") and any(other.runs(binary) for other in promised))
    ]


def _without_suffixes(name: str) -> str:
    folder, _, file = name.rpartition("/")
    return f"{folder}/{file.partition('.')[0]}"


def _stem(name: str) -> str:
    return file_name(name).partition(".")[0].removeprefix("lib")


def _describe(binary: Identity) -> str:
    return f"{binary.format} {' and '.join(binary.architectures)}"
