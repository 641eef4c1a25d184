"""Choosing among the builds of a plugin, and saying what to install when none will do."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ..plugin import LibraryPath, PluginBuild
from ..runtime.flavours import INDIRECT_FLAVOURS, in_range, released_flavour
from ..support.names import normalize


def fitting_builds(
    builds: Sequence[PluginBuild[LibraryPath]], tensorflow: str
) -> list[PluginBuild[LibraryPath]]:
    """The builds whose range holds that version, in the order in which the loader tries them."""
    return [build for build in builds if in_range(tensorflow, build.tensorflow)]


def built_for(builds: Sequence[PluginBuild[Any]]) -> str:
    """The versions that the builds cover, in words: "2.18, 2.20 and >=2.22"."""
    *others, last = dict.fromkeys(_in_words(build.tensorflow) for build in builds)
    return f"{', '.join(others)} and {last}" if others else last


def no_build_reason(
    builds: Sequence[PluginBuild[Any]], tensorflow: str, flavour: str | None = None
) -> str:
    """Why a plugin cannot load when no build's range holds, with the line that mends it."""
    line = install_line(builds, tensorflow, flavour)
    return f"it was built for TensorFlow {built_for(builds)}, and this is {tensorflow}. Run: {line}"


def install_line(
    builds: Sequence[PluginBuild[Any]], tensorflow: str, flavour: str | None
) -> str | None:
    """The pip commands for a TensorFlow that a build suits, given that this one suits none.

    None if the builds name no other TensorFlow than this one.
    """
    installed = "tensorflow" if flavour is None or flavour in INDIRECT_FLAVOURS else flavour
    fitting = fitting_builds(builds, tensorflow)
    # A build whose range holds did not link, so it needs exactly what it was built with.
    choices = [_pin(build.built_with) for build in fitting if build.built_with]
    for build in sorted(builds, key=_newest_first):
        if build.built_with and ".dev" in build.tensorflow:
            choices.append(_pin(build.built_with))
        elif build not in fitting:
            choices.append((released_flavour(installed), build.tensorflow.replace(" ", "")))
    for name, specifier in choices:
        if (name, specifier) != (installed, f"=={tensorflow}"):
            # Two flavours overwrite each other's files.
            removal = f"pip uninstall -y {flavour} && " if flavour and name != installed else ""
            return f'{removal}pip install "{name}{specifier}"'
    return None


def _pin(built_with: str) -> tuple[str, str]:
    name, _, version = built_with.partition("==")
    return normalize(name), f"=={version}"


def _in_words(specifier: str) -> str:
    exact = re.fullmatch(r"\s*==\s*([^,*]+?)(\.\*)?\s*", specifier)
    return exact[1] if exact else specifier.strip()


def _newest_first(build: PluginBuild[Any]) -> tuple[object, ...]:
    """A sort key, by the first version in the range. Releases come before nightlies."""
    numbers = re.findall(r"\d+", build.tensorflow)[:2]
    return ".dev" in build.tensorflow, [-int(number) for number in numbers]
