"""The builds that a wheel declares, and their members."""

from __future__ import annotations

import posixpath
import re
from hashlib import sha256

from tensorflow_plugins_loader.manifest import PluginManifest
from tensorflow_plugins_loader.plugin import PluginBuild

from ....wheels.plugins import sound_plugins
from ....wheels.wheel import Wheel

Build = PluginBuild[str]
Additions = dict[str, tuple[Wheel, str]]
"""For each new member's name, the wheel and the member to copy."""


def manifests_of(wheel: Wheel) -> dict[str, PluginManifest]:
    """The wheel's plugin.toml files, by member name."""
    return {str(it.declared_in): it.manifest for it in sound_plugins(wheel) if it.manifest}


def builds_of(wheel: Wheel) -> list[Build]:
    return [build for manifest in manifests_of(wheel).values() for build in manifest.builds]


def build_members(wheel: Wheel) -> set[str]:
    return {
        member_name(name, library)
        for name, manifest in manifests_of(wheel).items()
        for build in manifest.builds
        for library in build.libraries
    }


def member_name(manifest: str, library: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(manifest), library))


def labelled(name: str, build: Build) -> str:
    """A file name for one build: `libacme.so` becomes `libacme.tensorflow-cpu-2.18.1.so`."""
    label = re.sub(r"[^\w.+]+", "-", build.built_with or f"tensorflow-{build.tensorflow}")
    stem, dot, suffixes = name.partition(".")
    return f"{stem}.{label.strip('-.')}{dot}{suffixes}"


def member_digest(wheel: Wheel, name: str) -> bytes:
    hashed = sha256()
    for chunk in wheel.archive.chunks(wheel.files[name]):
        hashed.update(chunk)
    return hashed.digest()
