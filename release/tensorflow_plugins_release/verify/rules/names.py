"""The file name, the folders, METADATA, WHEEL and the code must all tell one story."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from packaging.tags import Tag
from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ...source_versions.literals import declared_version
from ...source_versions.version_files import version_files
from ...wheels.names import escaped, installed_path
from ..platforms import machines
from ..rule import Fault, Faults, error, listed, warning
from ..wheel import Wheel, version_or_none

_RESTAMP = 'Do not rename a wheel by hand: build it again, or run "tfplug stamp" on the original.'
_RETAG = 'Set the tags with "wheel tags", which changes the file name and WHEEL together.'
_DATA_SCHEMES = ("data", "headers", "platlib", "purelib", "scripts")


@error("Give it the name that it was built with.")
def file_name(wheel: Wheel) -> Faults:
    """Installers take the project, version and tags from the file name."""
    if wheel.name is None:
        yield Fault(
            "is not named NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl, with a valid version"
        )


@error(_RESTAMP)
def dist_info_folder(wheel: Wheel) -> Faults:
    """Installers need exactly one dist-info folder, and PyPI looks for it by the file name."""
    if not wheel.dist_infos:
        yield Fault("has no dist-info folder")
    elif len(wheel.dist_infos) > 1:
        yield Fault(f"has several dist-info folders: {listed(wheel.dist_infos)}")
    elif wheel.name and not wheel.dist_info_agrees:
        cause = f"disagrees with the file name, which calls for {wheel.named_dist_info}"
        yield Fault(cause, wheel.dist_info)


@error("Build it again.")
def dist_info_file(wheel: Wheel) -> Faults:
    """No wheel installs without its METADATA, WHEEL and RECORD."""
    for file, limit in wheel.info_limits.items() if wheel.dist_infos else ():
        member = wheel.files.get(wheel.info(file))
        if member is None:
            if file != "entry_points.txt":
                yield Fault("is missing", wheel.info(file))
        elif member.size > limit:
            yield Fault(f"has {member.size:,} bytes, over the limit of {limit:,}", member.name)
        elif file not in wheel.info_files:
            yield Fault("cannot be read, so nothing in it was checked", member.name)


@error("Name it like the dist-info folder, with only " + ", ".join(_DATA_SCHEMES) + " in it.")
def data_folder(wheel: Wheel) -> Faults:
    """uv leaves any other .data folder in site-packages, and installers refuse unknown parts."""
    expected = wheel.dist_info.removesuffix(".dist-info") + ".data"
    for folder in wheel.data_folders:
        if folder != expected:
            yield Fault(f"should be {expected}", folder)
    for name in wheel.files if wheel.data_folders else ():
        top, *parts = name.split("/")
        if top in wheel.data_folders and parts:
            if len(parts) < 2 or parts[0] not in _DATA_SCHEMES:
                yield Fault("is in no folder that installers know", name)
            elif parts[0] == "scripts" and len(parts) > 2:
                yield Fault("is in a folder below scripts, which uv refuses", name)


@error(_RESTAMP)
def name_mismatch(wheel: Wheel) -> Faults:
    """PyPI, pip and uv refuse a wheel whose METADATA names another project."""
    if wheel.name and wheel.project and wheel.project != normalize(wheel.name.distribution):
        cause = f"names {wheel.metadata['name']}, but the file name says {wheel.name.distribution}"
        yield Fault(cause, wheel.info("METADATA"))


@error(_RESTAMP)
def version_mismatch(wheel: Wheel) -> Faults:
    """PyPI and uv refuse a wheel whose METADATA gives another version."""
    if wheel.name and wheel.version and wheel.version != Version(wheel.name.version):
        cause = f"gives version {wheel.version}, but the file name says {wheel.name.version}"
        yield Fault(cause, wheel.info("METADATA"))


@error('Set one version everywhere with "tfplug version set", and build it again.')
def module_version(wheel: Wheel) -> Faults:
    """Users and their bug reports go by __version__."""
    if wheel.version is None:
        return
    candidates = version_files(wheel.files, wheel.project)
    # Beside the package that the project is named after, the others may be bundled ones.
    own = [name for name in candidates if _top_level(name) == escaped(wheel.project)]
    for name in own or candidates:
        declared = _declared_version(wheel.read(name) or b"")
        if declared and not _is_build_of(wheel.version, declared):
            yield Fault(f"says version {declared}, but the wheel is {wheel.version}", name)


@error('WHEEL needs "Wheel-Version: 1.0", Root-Is-Purelib and Tag lines. Build it again.')
def wheel_file(wheel: Wheel) -> Faults:
    """Installers refuse a wheel whose format they do not know."""
    if "WHEEL" not in wheel.info_files:
        return
    member = wheel.info("WHEEL")
    if wheel.info_files["WHEEL"].startswith(b"\xef\xbb\xbf"):
        yield Fault("starts with a byte order mark", member)
    version = next(iter(wheel.wheel_headers("Wheel-Version")), "")
    if not (version.startswith("1.") and version[2:].isdecimal()):
        yield Fault(f"has Wheel-Version {version}" if version else "has no Wheel-Version", member)
    if not wheel.stated_tags:
        yield Fault("has no valid Tag", member)


@error(_RETAG)
def tag_mismatch(wheel: Wheel) -> Faults:
    """The file name offers the wheel to a Python or platform that it was not built for."""
    if _unfounded_tags(wheel):
        yield _tag_fault(wheel)


@warning(_RETAG)
def tag_drift(wheel: Wheel) -> Faults:
    """The wheel installs, but "pip check" and repair tools go by the tags in WHEEL."""
    stated = wheel.stated_tags
    if wheel.name and stated and stated != wheel.tags and not _unfounded_tags(wheel):
        yield _tag_fault(wheel)
    builds = wheel.wheel_headers("Build")
    if wheel.name and stated and builds != ([wheel.name.build] if wheel.name.build else []):
        cause = (
            f"has the build tag {listed(builds)}, but the file name {wheel.name.build or 'none'}"
        )
        yield Fault(cause, wheel.info("WHEEL"))


def _declared_version(source: bytes) -> Version | None:
    with suppress(InputError):  # A module too large to examine is no fault.
        return version_or_none(declared_version(source) or "")
    return None


def _top_level(name: str) -> str:
    return (installed_path(name) or "").partition("/")[0].removesuffix(".py").strip("_").lower()


def _is_build_of(version: Version, declared: Version) -> bool:
    """A local part or a post-release marks another build of the same code."""
    public, stated = Version(version.public), Version(declared.public)
    return public == stated or Version(version.public.partition(".post")[0]) == stated


def _unfounded_tags(wheel: Wheel) -> bool:
    """Many a good wheel is renamed for a narrower platform, such as manylinux for linux."""
    offered = {(tag.interpreter, tag.abi, "any") for tag in wheel.tags} | _targets(wheel.tags)
    return bool(wheel.stated_tags and wheel.tags) and offered.isdisjoint(
        _targets(wheel.stated_tags)
    )


def _targets(tags: Iterable[Tag]) -> set[tuple[str, str, str]]:
    return {
        (tag.interpreter, tag.abi, machine)
        for tag in tags
        for machine in list(map(str, machines(tag.platform))) or [tag.platform]
    }


def _tag_fault(wheel: Wheel) -> Fault:
    cause = f"has the tags {listed(wheel.stated_tags)}, but the file name {listed(wheel.tags)}"
    return Fault(cause, wheel.info("WHEEL"))
