"""The messages for plugins that failed: the cause, and what to do."""

from __future__ import annotations

import os
import signal
from collections.abc import Mapping

from ..plugin import Plugin
from ..runtime.link_errors import parse_link_error
from ..support.process_trees import describe_exit, is_crash
from ..support.text import printable, shortened
from ..trial.verdicts import LoadFault, PluginConflict

_REINSTALL = "Reinstall or remove it."
_LINK_ADVICE = {
    "symbol version": "Update that library, or install a build of the plugin for this system.",
    "library": "Install the driver or package that has it, or add its folder to the library path.",
    "architecture": "Install the build for this one.",
    "damaged": _REINSTALL,
}
_MAX_QUOTE = 300


def explain(plugin: Plugin, fault: LoadFault, tensorflow: str) -> str:
    file = os.path.basename(fault.library)
    if fault.stage == "read":
        return _unreadable(fault)
    if fault.stage == "start":
        return (
            f"the process that tries libraries first did not start{_quote(fault)}. "
            "Set TF_PLUGINS_AUTOLOAD=0 to leave plugins to TensorFlow."
        )
    if fault.timeout:
        return (
            f"{file} was still loading after {fault.timeout:g} s. If it needs longer, raise "
            f"TF_PLUGINS_TRIAL_TIMEOUT; else set TF_PLUGINS_DISABLE={plugin.name}."
        )
    if fault.stage == "link" and fault.exit_status is None:
        return _link_error(plugin, fault, tensorflow)
    if fault.stage == "link" and fault.exit_status == -getattr(signal, "SIGBUS", 0) != 0:
        return f"{fault.library} is truncated: reading it gave a bus error. {_REINSTALL}"
    return f"{file} {_ending(fault.exit_status)}{_quote(fault)}. {report_or_disable(plugin)}"


def explain_conflict(
    plugin: Plugin, conflict: PluginConflict, plugins: Mapping[str, Plugin], tensorflow: str
) -> str:
    rival = plugins[conflict.rival]
    cause = (
        f"{rival} has already registered {conflict.shared}"
        if conflict.shared
        else f"TensorFlow {tensorflow} cannot run it together with {rival}{_quote(conflict)}"
    )
    return f"{cause}. Uninstall one, or set TF_PLUGINS_DISABLE={rival.name} to use {plugin.name}."


def explain_exception(plugin: Plugin, error: BaseException) -> str:
    how = f"raised {type(error).__name__}"
    if isinstance(error, SystemExit):
        how = "tried to exit Python"
    message = _one_line(str(error))
    details = f" ({message})" if message else ""
    return f"its initializer {plugin.initializer} {how}{details}. {report_or_disable(plugin)}"


def report_or_disable(plugin: Plugin) -> str:
    return f"Tell its maintainers, and set TF_PLUGINS_DISABLE={plugin.name} to skip it."


def _unreadable(fault: LoadFault) -> str:
    if os.path.exists(fault.library):
        return f"{fault.library} cannot be read{_quote(fault)}. Fix its permissions, or remove it."
    if os.path.islink(fault.library):
        target = os.readlink(fault.library)
        return f"{fault.library} is a link to {target}, which is missing. Remove the link."
    return f"its library {fault.library} is missing. Reinstall or rebuild it."


def _link_error(plugin: Plugin, fault: LoadFault, tensorflow: str) -> str:
    failure = parse_link_error(fault.message, fault.library)
    if failure is None:
        return f"{fault.library} cannot be linked{_quote(fault)}. {_REINSTALL}"
    advice = f'Run "tfplug compat {plugin.name}" to see which versions fit.'
    if not failure.blames_tensorflow:
        advice = _LINK_ADVICE.get(failure.kind, advice)
    return f"{failure.cause(fault.library, tensorflow)}. {advice}"


def _ending(status: int | None) -> str:
    if status is None:
        return "failed to initialise"
    if status == -signal.SIGABRT:
        return "aborts the process while loading"
    how = "crashes" if is_crash(status) else "ends the process"
    return f"{how} while loading, with {describe_exit(status)}"


def _quote(source: LoadFault | PluginConflict) -> str:
    return f" ({_one_line(source.message)})" if source.message else ""


def _one_line(text: str) -> str:
    return shortened(printable(" ".join(text.split())), _MAX_QUOTE)
