"""Choosing among the builds of a plugin, and saying what to install when none fits.

A C++ plugin has a build for each TensorFlow (`[[builds]]` in its manifest). The loader, `compat`
and `release` all choose with `fitting_builds`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ..plugin import LibraryPath, PluginBuild
from ..runtime.flavours import in_range, is_indirect, pip_commands, released_flavour, to_uninstall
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
    builds: Sequence[PluginBuild[Any]], tensorflow: str, flavours: Sequence[str]
) -> str:
    """Why a plugin cannot load when no build's range holds, with the line that mends it."""
    line = install_line(builds, tensorflow, flavours)
    advice = f"Run: {line}" if line else "Use such a TensorFlow, or build it for this one."
    return f"it was built for TensorFlow {built_for(builds)}, and this is {tensorflow}. {advice}"


def install_line(
    builds: Sequence[PluginBuild[Any]], tensorflow: str, flavours: Sequence[str]
) -> str | None:
    """The pip commands that replace the installed `flavours` with a TensorFlow that a build suits.

    None if the builds name no other TensorFlow than this one. None too for an in-house build,
    which has no flavour, and whose files pip would overwrite.
    """
    if not flavours:
        return None
    installed = next((name for name in flavours if not is_indirect(name)), "tensorflow")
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
            return " && ".join(pip_commands([name + specifier], to_uninstall(flavours, [name])))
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
