"""Step 2 of an import: deciding, from the declarations alone, which plugins to try.

`make_plan` is a pure function. It settles the plugins that the user disabled, that are out of
range, that repeat another or that wait for a failed one, and puts the rest in load order.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..plugin import Outcome, Plugin, in_load_order, prerequisites
from ..runtime.flavours import TensorFlow, flavours_sharing, in_range
from .builds import fitting_builds, no_build_reason
from .settings import LoaderSettings


@dataclass(frozen=True)
class LoadPlan:
    load: tuple[Plugin, ...]
    """Names are unique here, and each plugin follows those in its `after`."""
    settled: tuple[Outcome, ...]
    """The plugins that are skipped, or that fail, without being tried."""


def make_plan(
    plugins: Sequence[Plugin],
    settings: LoaderSettings,
    tensorflow: TensorFlow,
    identity: Mapping[Path, Hashable],
    resident: Collection[Plugin] = (),
) -> LoadPlan:
    """Plan an import. `identity` is equal for equal libraries; `resident` plugins are loaded."""
    settled = []
    chosen: list[Plugin] = []
    unfit: list[Outcome] = []
    # What cannot be unloaded wins every conflict.
    for plugin in sorted(plugins, key=lambda plugin: plugin not in resident):
        exclusion = None if plugin in resident else settings.exclusion(plugin)
        if exclusion:
            settled.append(Outcome(plugin, "skipped", exclusion))
            continue
        fault = plugin.problem or _range_fault(plugin, tensorflow)
        if fault:
            unfit.append(Outcome(plugin, "failed", fault))
            continue
        displaced = _displaced(plugin, chosen, identity)
        if displaced:
            settled.append(displaced)
        else:
            chosen.append(_without_libraries_of(plugin, chosen, identity))
    # A stable build that does not fit is no fault where its nightly does, nor the other way round.
    settled += [_displaced(outcome.plugin, chosen, identity) or outcome for outcome in unfit]

    before = prerequisites(chosen)
    failed = {outcome.name for outcome in settled if outcome.status == "failed"} - before.keys()
    load = []
    for plugin in in_load_order(chosen):
        reason = _cycle(plugin, before) or after_fault(plugin, failed)
        if reason:
            settled.append(Outcome(plugin, "failed", reason))
            failed.add(plugin.name)
        else:
            load.append(plugin)
    return LoadPlan(tuple(load), tuple(settled))


def _range_fault(plugin: Plugin, tensorflow: TensorFlow) -> str | None:
    if plugin.builds and not fitting_builds(plugin.builds, tensorflow.version):
        return no_build_reason(plugin.builds, tensorflow.version, flavours_sharing(tensorflow))
    if not plugin.tensorflow or in_range(tensorflow.version, plugin.tensorflow):
        return None
    return (
        f"it needs TensorFlow {plugin.tensorflow}, and this is {tensorflow.version}. "
        "Install a TensorFlow in that range, or a release of the plugin for this one."
    )


def after_fault(plugin: Plugin, failed: Collection[str]) -> str | None:
    """Why a plugin cannot load, if one in its `after` list has failed."""
    for name in plugin.after:
        if name in failed:
            return f"it must load after {name}, which failed. Fix {name} first."
    return None


def _cycle(plugin: Plugin, before: Mapping[str, frozenset[str]]) -> str | None:
    members = sorted(name for name in before[plugin.name] if plugin.name in before[name])
    if not members:
        return None
    return (
        f'the "after" lists of {" and ".join(members)} form a cycle. '
        "Tell their maintainers, and until then name one of them in TF_PLUGINS_DISABLE."
    )


def _displaced(
    plugin: Plugin, chosen: Sequence[Plugin], identity: Mapping[Path, Hashable]
) -> Outcome | None:
    """The outcome of a plugin that repeats a chosen one, or has its name. Otherwise None."""
    libraries = {identity[library] for library in plugin.libraries}
    for other in chosen:
        same_files = libraries and libraries <= {identity[library] for library in other.libraries}
        adds_more = plugin.builds or (plugin.initializer and not other.initializer)
        if _are_twins(plugin, other) or (same_files and not adds_more):
            return Outcome(plugin, "skipped", f"it is the same plugin as {_origin(other)}.")
        if plugin.name == other.name:
            reason = plugin.problem or (
                f"{_origin(other)} has its name and comes first. "
                f"Remove that one, or this one ({plugin.distribution or plugin.libraries[0]})."
            )
            return Outcome(plugin, "failed", reason)
    return None


def _without_libraries_of(
    plugin: Plugin, chosen: Sequence[Plugin], identity: Mapping[Path, Hashable]
) -> Plugin:
    """A library that two plugins ship is loaded by the first."""
    taken = {identity[library] for other in chosen for library in other.libraries}
    own = tuple(library for library in plugin.libraries if identity[library] not in taken)
    return replace(plugin, libraries=own)


def _are_twins(one: Plugin, other: Plugin) -> bool:
    """Whether they are one plugin of one project: installed twice, or as stable and nightly."""
    if not one.distribution or not other.distribution:
        return False
    same_project = _stable(one.distribution) == _stable(other.distribution)
    return same_project and _stable(one.name) == _stable(other.name)


def _stable(name: str) -> str:
    return re.sub(r"-nightly\b", "", name)


def _origin(plugin: Plugin) -> str:
    if plugin.distribution:
        return f"{plugin} (the distribution {plugin.distribution} in {plugin.location})"
    return f"{plugin} ({plugin.libraries[0]})"
