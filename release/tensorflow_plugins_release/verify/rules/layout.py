"""Rules for a wheel's dist-info and .data folders, its WHEEL file and its tags.

Most say that two places which state the same thing must agree.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

from packaging.tags import Tag
from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError

from ...source_versions import declared_version, version_files
from ...versions import public_version, try_version
from ...wheels.names import escaped, installed_path
from ..findings import Violation, Violations, error, listed, warning
from ..inspected import InspectedWheel
from .any_file import RESTAMP, names_release
from .machine_code import machines

_RETAG = 'Set the tags with "wheel tags", which changes the file name and WHEEL together.'
_DATA_SCHEMES = ("data", "headers", "platlib", "purelib", "scripts")
_LINUX = "x86_64|i686|aarch64|armv7l|ppc64le|s390x"
_PLATFORM_TAGS = (
    r"win32|win_(arm64|amd64|ia64)|linux_armv[67]l"
    rf"|manylinux(1|2010)_(x86_64|i686)|manylinux2014_({_LINUX}|ppc64)"
    rf"|manylinux_\d+_\d+_({_LINUX}|riscv64|ppc64)|musllinux_\d+_\d+_({_LINUX}|riscv64)"
    r"|macosx_(10_\d+|(1[1-5]|26)_0)_(ppc|ppc64|i386|x86_64|arm64|intel|fat|fat3|fat64|universal2?)"
    r"|ios_\d+_\d+_(arm64|x86_64)_iphone(os|simulator)"
    r"|android_\d+_(armeabi_v7a|arm64_v8a|x86|x86_64)|pyemscripten_\d+_\d+_wasm32"
)


@error(RESTAMP)
def dist_info_folder(wheel: InspectedWheel) -> Violations:
    """Installers need exactly one dist-info folder, and PyPI looks for it by the file name."""
    if not wheel.dist_infos:
        yield Violation("has no dist-info folder")
    elif len(wheel.dist_infos) > 1:
        yield Violation(f"has several dist-info folders: {listed(wheel.dist_infos)}")
    elif wheel.file_name and not names_release(wheel.dist_info, wheel.file_name):
        cause = f"disagrees with the file name, which calls for {wheel.named_dist_info}"
        yield Violation(cause, wheel.dist_info)


@error("Build it again.")
def dist_info_file(wheel: InspectedWheel) -> Violations:
    """No wheel installs without its METADATA, WHEEL and RECORD."""
    if not wheel.dist_infos:
        return
    for file, limit in wheel.info_limits.items():
        member = wheel.files.get(wheel.info(file))
        if member is None:
            if file != "entry_points.txt":
                yield Violation("is missing", wheel.info(file))
        elif member.size > limit:
            yield Violation(f"has {member.size:,} bytes, over the limit of {limit:,}", member.name)
        elif file not in wheel.info_files:
            yield Violation("cannot be read, so nothing in it was checked", member.name)


@error("Name it like the dist-info folder, with only " + ", ".join(_DATA_SCHEMES) + " in it.")
def data_folder(wheel: InspectedWheel) -> Violations:
    """uv leaves any other .data folder in site-packages, and installers refuse unknown parts."""
    if not wheel.data_folders:
        return
    expected = wheel.dist_info.removesuffix(".dist-info") + ".data"
    for folder in wheel.data_folders:
        if folder != expected:
            yield Violation(f"should be {expected}", folder)
    for name in wheel.files:
        top, *parts = name.split("/")
        if top in wheel.data_folders and parts:
            if len(parts) < 2 or parts[0] not in _DATA_SCHEMES:
                yield Violation("is in no folder that installers know", name)
            elif parts[0] == "scripts" and len(parts) > 2:
                yield Violation("is in a folder below scripts, which uv refuses", name)


@error('Set one version everywhere with "tfplug version set", and build it again.')
def module_version(wheel: InspectedWheel) -> Violations:
    """Users and their bug reports go by __version__."""
    if wheel.core.version is None:
        return
    candidates = version_files(wheel.files, wheel.core.project)
    # Beside the package that the project is named after, the others may be bundled ones.
    own = [name for name in candidates if _top_level(name) == escaped(wheel.core.project)]
    for name in own or candidates:
        declared = _declared_version(wheel.read(name) or b"")
        if declared and not _is_build_of(wheel.core.version, declared):
            yield Violation(f"says version {declared}, but the wheel is {wheel.core.version}", name)


@error('WHEEL needs "Wheel-Version: 1.0", Root-Is-Purelib and Tag lines. Build it again.')
def wheel_file(wheel: InspectedWheel) -> Violations:
    """Installers refuse a wheel whose format they do not know."""
    if "WHEEL" not in wheel.info_files:
        return
    member = wheel.info("WHEEL")
    if wheel.info_files["WHEEL"].startswith(b"\xef\xbb\xbf"):
        yield Violation("starts with a byte order mark", member)
    version = next(iter(wheel.wheel_headers("Wheel-Version")), "")
    if not (version.startswith("1.") and version[2:].isdecimal()):
        yield Violation(
            f"has Wheel-Version {version}" if version else "has no Wheel-Version", member
        )
    if not wheel.stated_tags:
        yield Violation("has no valid Tag", member)


@error(_RETAG)
def tag_mismatch(wheel: InspectedWheel) -> Violations:
    """The file name offers the wheel to a Python or platform that it was not built for."""
    if _unfounded_tags(wheel):
        yield _tag_violation(wheel)


@warning(_RETAG)
def tag_drift(wheel: InspectedWheel) -> Violations:
    """The wheel installs, but "pip check" and repair tools go by the tags in WHEEL."""
    if not wheel.file_name or not wheel.stated_tags:
        return
    if wheel.stated_tags != wheel.tags and not _unfounded_tags(wheel):
        yield _tag_violation(wheel)
    builds, build = wheel.wheel_headers("Build"), wheel.file_name.build
    if builds != ([build] if build else []):
        cause = f"has the build tag {listed(builds)}, but the file name {build or 'none'}"
        yield Violation(cause, wheel.info("WHEEL"))


@error(
    'On Linux, run "auditwheel repair"; elsewhere set the tag with "wheel tags".', pypi_only=True
)
def platform_tag(wheel: InspectedWheel) -> Violations:
    """PyPI takes only platform tags that promise a known system, which linux_x86_64 does not."""
    for platform in sorted({tag.platform for tag in wheel.tags}):
        if platform != "any" and not re.fullmatch(_PLATFORM_TAGS, platform):
            yield Violation(f"has the platform tag {platform}")


def _declared_version(source: bytes) -> Version | None:
    with suppress(InputError):  # A module too large to examine is no fault.
        return try_version(declared_version(source) or "")
    return None


def _top_level(name: str) -> str:
    return (installed_path(name) or "").partition("/")[0].removesuffix(".py").strip("_").lower()


def _is_build_of(version: Version, declared: Version) -> bool:
    """Whether a version is the declared one, but for a local label or a post-release."""
    public, stated = public_version(version), public_version(declared)
    return public == stated or Version(version.public.partition(".post")[0]) == stated


def _unfounded_tags(wheel: InspectedWheel) -> bool:
    """Whether WHEEL backs none of the file name's tags. It backs manylinux with linux, say."""
    if not wheel.stated_tags or not wheel.tags:
        return False
    offered = {(tag.interpreter, tag.abi, "any") for tag in wheel.tags} | _targets(wheel.tags)
    return offered.isdisjoint(_targets(wheel.stated_tags))


def _targets(tags: Iterable[Tag]) -> set[tuple[str, str, str]]:
    return {
        (tag.interpreter, tag.abi, machine)
        for tag in tags
        for machine in list(map(str, machines(tag.platform))) or [tag.platform]
    }


def _tag_violation(wheel: InspectedWheel) -> Violation:
    cause = f"has the tags {listed(wheel.stated_tags)}, but the file name {listed(wheel.tags)}"
    return Violation(cause, wheel.info("WHEEL"))
