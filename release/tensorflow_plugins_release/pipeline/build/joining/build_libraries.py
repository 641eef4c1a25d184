"""Finding a place in the joined wheel for the libraries of each build."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tensorflow_plugins_loader.runtime.library_names import file_name, is_library_name
from tensorflow_plugins_loader.support.errors import Error

from ....binaries.reader import read_member
from ....wheels.wheel import Wheel
from .wheel_builds import Additions, Build, labelled, manifests_of, member_digest, member_name


def gather_builds(wheels: Sequence[Wheel], manifest: str, added: Additions) -> list[Build]:
    """Every build of one plugin.toml, once. Libraries that the first wheel lacks go to `added`."""
    base = wheels[0]
    joined: dict[object, Build] = {}
    sources: dict[object, tuple[Wheel, list[str]]] = {}
    for wheel in wheels:
        for build in manifests_of(wheel)[manifest].builds:
            key = build.tensorflow, build.built_with or build.libraries
            joined.setdefault(key, build)
            members = [member_name(manifest, library) for library in build.libraries]
            if not all(member in wheel.files for member in members):
                continue  # A hand-written plugin.toml also lists the other wheels' builds.
            first, theirs = sources.setdefault(key, (wheel, members))
            if first is wheel:
                paths = [_place(base, wheel, manifest, build, p, added) for p in build.libraries]
                joined[key] = replace(build, libraries=tuple(paths))
            elif [member_digest(first, m) for m in theirs] != [
                member_digest(wheel, m) for m in members
            ]:
                raise Error(
                    f"{first.archive.origin} and {wheel.archive.origin} hold different builds for "
                    f"the same TensorFlow ({build.built_with or build.tensorflow}). Give only one."
                )
    return list(joined.values())


def _place(
    base: Wheel, wheel: Wheel, manifest: str, build: Build, library: str, added: Additions
) -> str:
    """Add one library of a build, and return its path. It is renamed if another has that path."""
    member = member_name(manifest, library)
    holder, held = added.get(member, (base, member))
    if held not in holder.files:
        added[member] = wheel, member
    elif member_digest(holder, held) != member_digest(wheel, member):
        _check_unlinked(wheel, member)
        # In the same folder, so that the search paths inside it stay right.
        old = file_name(library)
        library = library.removesuffix(old) + labelled(old, build)
        if member_name(manifest, library) in {*base.files, *added}:
            raise Error(f"Two builds would both be named {library}. Give each its own folder.")
        added[member_name(manifest, library)] = wheel, member
    return library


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
