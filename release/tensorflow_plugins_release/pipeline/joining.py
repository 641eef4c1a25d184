"""The join step: wheels that were each built for one TensorFlow become one wheel with every build.

A wheel says what it was built for in the `[[builds]]` of its plugin.toml, and nowhere else.
`record_build` writes that after a build. `join_builds` takes the newest build's wheel as the base,
checks that the others differ from it only in their libraries, and copies those libraries in,
under a new name where theirs is taken.
"""

from __future__ import annotations

import math
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import tomlkit
from packaging.version import Version

from tensorflow_plugins_loader.manifest import PluginManifest, parse_manifest
from tensorflow_plugins_loader.planning.builds import fitting_builds
from tensorflow_plugins_loader.plugin import PluginBuild
from tensorflow_plugins_loader.runtime.libraries import (
    OWN_NAMESPACES,
    file_name,
    is_library_name,
    namespace_of,
)
from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.text import shortened

from ..binaries.reader import read_member
from ..wheels.metadata import header_values
from ..wheels.names import FileName
from ..wheels.plugins import sound_plugins
from ..wheels.record import SIGNATURE_FILES, Row, format_record, parse_record
from ..wheels.rewrite import Edits, Rewrite
from ..wheels.structure import survey
from ..wheels.wheel import Wheel, open_wheel

_Build = PluginBuild[str]
_Additions = dict[str, tuple[Wheel, str]]
"""For each new member's name, the wheel and the member to copy."""

# What a repair tool adds for the libraries that it found, which may differ from build to build.
_VENDORED = re.compile(r"[^/]+\.libs/|(.*/)?\.dylibs/")
_SBOM = re.compile(r"[^/]+\.dist-info/sboms/")


def record_build(path: Path, built_with: str, folder: Path) -> Path:
    """A wheel that says that it was built with a TensorFlow, such as "tensorflow-cpu==2.18.1".

    Plain `libraries` become one build, in a copy in `folder`. A wheel with builds is only checked.
    """
    version = Version(built_with.partition("==")[2])
    exact = version if version.is_devrelease else f"{version.major}.{version.minor}.*"
    with open_wheel(path) as wheel:
        manifests = {name: each for name, each in _manifests(wheel).items() if each.all_libraries}
        if not manifests:
            raise Error(
                f"{path.name} has no plugin.toml that lists libraries, so it cannot hold a build "
                'for each TensorFlow. Add one, with an entry point in "tensorflow_plugins".'
            )
        contents = {}
        for name, manifest in manifests.items():
            if not manifest.builds:
                build = PluginBuild(f"=={exact}", manifest.libraries, built_with)
                contents[name] = _manifest_with(wheel, name, [build], without="libraries")
            elif not fitting_builds(manifest.builds, str(version)):
                raise Error(
                    f"{path.name} was built with {built_with}, but its {name} has no build for "
                    "that version. Have the build use the TensorFlow of the Python that runs it."
                )
        return _write_wheel(wheel, contents, {}, folder / path.name) if contents else path


def claimed_tensorflows(path: Path) -> list[str]:
    """For each build, the TensorFlow that it was built with if it says, or else its range."""
    with open_wheel(path) as wheel:
        return list(dict.fromkeys(map(_claim, _builds(wheel))))


def join_builds(paths: Sequence[Path], folder: Path, sources: Collection[str] = ()) -> list[Path]:
    """Join, into `folder`, the wheels with builds that share a project, version and platform.

    The other wheels are returned as they are. The order of `paths` does not affect any file.
    `sources` has the SHA-256 of each source file, by which a library is known to be prebuilt.
    """
    groups: dict[object, list[Path]] = {}
    for path in paths:
        name = FileName.parse(path)
        systems = frozenset(platform.family for platform in name.platforms)
        kind = name.project, name.parsed_version, name.build, name.python_tags, systems
        groups.setdefault(kind if claimed_tensorflows(path) else path, []).append(path)
    return [
        _join(group, folder, sources) if len(set(group)) > 1 else group[0]
        for group in groups.values()
    ]


def _join(paths: Sequence[Path], folder: Path, sources: Collection[str]) -> Path:
    with ExitStack() as stack:
        wheels = [stack.enter_context(open_wheel(path)) for path in paths]
        # The newest build keeps its file names, for programs that open a library by its name.
        wheels.sort(key=_age, reverse=True)
        _check_compiled_for_each(wheels, sources)
        base, added = wheels[0], _other_files(wheels)
        contents = {}
        for name, manifest in _manifests(base).items():
            if manifest.builds:
                builds, added = _gather_builds(wheels, name, added)
                contents[name] = _manifest_with(base, name, builds)
        strictest = max(wheels, key=_oldest_system)
        contents[base.info("WHEEL")] = strictest.read_info("WHEEL")
        return _write_wheel(base, contents, added, folder / Path(strictest.archive.origin).name)


def _age(wheel: Wheel) -> tuple[list[list[int]], str, bytes]:
    """A sort key: the versions that the wheel is built for, then whatever else tells two apart."""
    claims = sorted(map(_claim, _builds(wheel)))
    numbers = [list(map(int, re.findall(r"\d+", claim.rpartition("=")[2]))) for claim in claims]
    return sorted(numbers, reverse=True), " ".join(claims), wheel.read_info("RECORD")


def _oldest_system(wheel: Wheel) -> tuple[float, ...]:
    """The oldest C library or macOS that the wheel's tag allows. An unrepaired one allows none."""
    platforms = FileName.parse(wheel.archive.origin).platforms
    return min((platform.release or (math.inf,) for platform in platforms), default=())


def _check_compiled_for_each(wheels: Sequence[Wheel], sources: Collection[str]) -> None:
    """Refuse one library as the build for two versions.

    A library that uses only the C API may well compile to the same bytes, and so is let through.
    """
    seen: dict[tuple[str, ...], _Build] = {}
    for wheel in wheels:
        for build, members in _builds_with_members(wheel):
            if not build.built_with or not all(member in wheel.files for member in members):
                continue
            digests = tuple(_digest(wheel, member) for member in members)
            other = seen.setdefault(digests, build)
            if other.tensorflow == build.tensorflow:
                continue
            for member, digest in zip(members, digests, strict=True):
                if digest in sources or _uses_cpp_api(wheel, member):
                    raise Error(
                        f"{member} is the same file in the builds for {build.built_with} and "
                        f"{other.built_with}, so it was not compiled for each. Have the back end, "
                        "or before-build in [tool.tfplug.release], compile it. If one library "
                        "serves every TensorFlow, release without --tensorflow."
                    )


def _uses_cpp_api(wheel: Wheel, member: str) -> bool:
    libraries = read_member(wheel.archive, wheel.files[member])
    symbols = (symbol.name for library in libraries for symbol in library.imports)
    return any(namespace_of(symbol) in OWN_NAMESPACES for symbol in symbols)


# The files that are no build's libraries.


def _other_files(wheels: Sequence[Wheel]) -> _Additions:
    """Check that the wheels agree on these, and return those that the first wheel lacks."""
    files = {wheel: dict(_shared_files(wheel)) for wheel in wheels}
    faults = "".join(f"\n  {fault}" for fault in _differences(files))
    if faults:
        raise Error(
            "The builds cannot be joined, because files that should be equal are not:"
            f"{shortened(faults, 4000)}\nBuild them all from the same sources, and list in "
            "plugin.toml each library that is compiled against TensorFlow."
        )
    added: _Additions = {}
    held = dict(files[wheels[0]])
    for wheel in wheels[1:]:
        for name, value in sorted(files[wheel].items()):
            if name not in held:
                added[name] = wheel, name
                held[name] = value
            elif value != held[name]:
                folder, file = posixpath.split(name)
                added[f"{folder}/{_labelled(file, _builds(wheel)[0])}"] = wheel, name
    return added


def _shared_files(wheel: Wheel) -> Iterator[tuple[str, object]]:
    """Each file that is not a build's library, with a value that is equal where the file is."""
    manifests = _manifests(wheel)
    skipped = {*_build_members(wheel), *map(wheel.info, ("RECORD", *SIGNATURE_FILES))}
    for name in wheel.files.keys() - skipped:
        if name in manifests:
            yield name, (replace(manifests[name], builds=()), bool(manifests[name].builds))
        elif name == wheel.info("WHEEL"):
            yield name, header_values(wheel.read_info("WHEEL"), "Root-Is-Purelib")
        else:
            yield name, _digest(wheel, name)


def _differences(files: Mapping[Wheel, Mapping[str, object]]) -> Iterator[str]:
    """Each file that differs or is missing. A bill of materials describes one build, so it may."""
    own_folders = {wheel: tuple(_own_folders(wheel, list(files))) for wheel in files}
    for name in sorted(name for name in set().union(*files.values()) if not _SBOM.match(name)):
        first, *others = (wheel for wheel in files if name in files[wheel])
        differing = [wheel for wheel in others if files[wheel][name] != files[first][name]]
        lacking = [wheel for wheel in files if name not in files[wheel]]
        if differing:
            yield f"{name} differs between {first.archive.origin} and {differing[0].archive.origin}"
        elif lacking and not _VENDORED.match(name) and not name.startswith(own_folders[first]):
            yield f"{name} is in {first.archive.origin}, but not in {lacking[0].archive.origin}"


def _own_folders(wheel: Wheel, wheels: Sequence[Wheel]) -> Iterator[str]:
    """The folders of this wheel's builds that another wheel lacks altogether."""
    for folder in {f"{posixpath.dirname(member)}/" for member in _build_members(wheel)}:
        if not all(any(name.startswith(folder) for name in other.files) for other in wheels):
            yield folder


# The libraries of each build.


def _gather_builds(
    wheels: Sequence[Wheel], manifest: str, added: _Additions
) -> tuple[list[_Build], _Additions]:
    """Every build of one plugin.toml, once, and `added` with the libraries that the base lacks."""
    joined: dict[object, _Build] = {}
    holders: dict[object, tuple[Wheel, list[str]]] = {}
    for wheel in wheels:
        for build in _manifests(wheel)[manifest].builds:
            key = build.tensorflow, build.built_with or build.libraries
            joined.setdefault(key, build)
            members = [_member_name(manifest, library) for library in build.libraries]
            if not all(member in wheel.files for member in members):
                continue  # A hand-written plugin.toml also lists the other wheels' builds.
            digests = [_digest(wheel, member) for member in members]
            first, first_digests = holders.setdefault(key, (wheel, digests))
            if digests != first_digests:
                raise Error(
                    f"{first.archive.origin} and {wheel.archive.origin} hold different builds for "
                    f"the same TensorFlow ({_claim(build)}). Give only one."
                )
            if first is wheel:
                paths = []
                for library in build.libraries:
                    path = _free_path(wheels[0], added, wheel, manifest, build, library)
                    if _member_name(manifest, path) not in wheels[0].files:
                        copied = wheel, _member_name(manifest, library)
                        added = {**added, _member_name(manifest, path): copied}
                    paths.append(path)
                joined[key] = replace(build, libraries=tuple(paths))
    return list(joined.values()), added


def _free_path(
    base: Wheel, added: _Additions, wheel: Wheel, manifest: str, build: _Build, library: str
) -> str:
    """The path of a build's library in the joined wheel: its own, unless another file has that."""
    member = _member_name(manifest, library)
    holder, held = added.get(member, (base, member))
    if held not in holder.files or _digest(holder, held) == _digest(wheel, member):
        return library
    _check_unlinked(wheel, member)
    # In the same folder, so that the search paths inside it stay right.
    old = file_name(library)
    renamed = library.removesuffix(old) + _labelled(old, build)
    if _member_name(manifest, renamed) in {*base.files, *added}:
        raise Error(f"Two builds would both be named {renamed}. Give each its own folder.")
    return renamed


def _check_unlinked(wheel: Wheel, member: str) -> None:
    """A library cannot be renamed if another links to it: that one would get the wrong build."""
    for name in filter(is_library_name, wheel.files):
        for library in read_member(wheel.archive, wheel.files[name]):
            if any(file_name(needed.name) == file_name(member) for needed in library.needed):
                raise Error(
                    f"The builds cannot be joined: each has its own {member}, which {name} links "
                    "to by name. Install each build's libraries into a folder of its own, as "
                    "tensorflow_plugins_install() does in CMake."
                )


def _labelled(name: str, build: _Build) -> str:
    """A file name for one build: `libacme.so` becomes `libacme.tensorflow-cpu-2.18.1.so`."""
    label = re.sub(r"[^\w.+]+", "-", build.built_with or f"tensorflow-{build.tensorflow}")
    stem, dot, suffixes = name.partition(".")
    return f"{stem}.{label.strip('-.')}{dot}{suffixes}"


# Reading and writing wheels.


def _manifests(wheel: Wheel) -> dict[str, PluginManifest]:
    """The wheel's plugin.toml files, by member name."""
    plugins = sound_plugins(wheel)
    return {str(plugin.declared_in): plugin.manifest for plugin in plugins if plugin.manifest}


def _builds_with_members(wheel: Wheel) -> Iterator[tuple[_Build, list[str]]]:
    for name, manifest in _manifests(wheel).items():
        for build in manifest.builds:
            yield build, [_member_name(name, library) for library in build.libraries]


def _builds(wheel: Wheel) -> list[_Build]:
    return [build for build, _ in _builds_with_members(wheel)]


def _build_members(wheel: Wheel) -> set[str]:
    return {member for _, members in _builds_with_members(wheel) for member in members}


def _claim(build: _Build) -> str:
    return build.built_with or build.tensorflow


def _member_name(manifest: str, library: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(manifest), library))


def _digest(wheel: Wheel, name: str) -> str:
    hashed = sha256()
    for chunk in wheel.archive.chunks(wheel.files[name]):
        hashed.update(chunk)
    return hashed.hexdigest()


def _manifest_with(
    wheel: Wheel, name: str, builds: Sequence[_Build], without: str = "builds"
) -> bytes:
    """A plugin.toml with these builds in place of one key. Its comments stay."""
    document = tomlkit.parse(wheel.archive.read(wheel.files[name]).decode("utf-8-sig"))
    for key in {without, "builds"} & document.keys():
        del document[key]
    tables = []
    for build in builds:
        table = {"tensorflow": build.tensorflow, "libraries": list(build.libraries)}
        if build.built_with:
            table["built-with"] = build.built_with
        tables.append(table)
    text = f"{document.as_string().rstrip()}\n\n{tomlkit.dumps({'builds': tables})}"
    data = text.lstrip().encode()
    parse_manifest(data, f"The joined {name}")
    return data


def _write_wheel(
    base: Wheel, contents: Mapping[str, bytes], added: _Additions, output: Path
) -> Path:
    """Write a copy of `base` in which `contents` replace members."""
    structure = survey(base.archive)
    record, signatures = base.info("RECORD"), set(map(base.info, SIGNATURE_FILES))
    # Recorded hashes are carried over, so that verify still finds a file that contradicts its own.
    rows = {name: row for name, row in _rows(base).items() if name not in signatures}
    rows |= {name: Row.of(name, data) for name, data in contents.items()}
    recorded = {wheel: _rows(wheel) for wheel in {wheel for wheel, _ in added.values()}}
    for name, (wheel, member) in added.items():
        if member in recorded[wheel]:
            rows[name] = recorded[wheel][member]._replace(path=name)
    copies = [(wheel.archive, wheel.files[member], name) for name, (wheel, member) in added.items()]
    edits = Edits({}, {**contents, record: format_record(rows.values())}, signatures, copies)
    Rewrite(base.archive, structure, edits).write(output, lambda done: None)
    return output


def _rows(wheel: Wheel) -> dict[str, Row]:
    try:
        return {row.path: row for row in parse_record(wheel.read_info("RECORD"))}
    except ValueError as error:
        raise InputError(f"RECORD in {wheel.archive.origin} {error}.") from error
