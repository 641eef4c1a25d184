"""The loader's messages. Each gives the cause of a failure, and what to do about it.

Most are reasons that follow "NAME was not loaded: ". Text from a plugin is shortened, and made
printable.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..discovery.sites import owner_of
from ..planning.builds import built_for, install_line
from ..plugin import Plugin
from ..runtime.dynamic_linker import linkers_message
from ..runtime.flavours import TensorFlow, flavours_sharing
from ..runtime.internals import LOADING_MODULE
from ..runtime.link_errors import parse_link_error
from ..support.processes import describe_exit
from ..support.text import printable, shortened
from ..trial.verdicts import LoadFault, PluginConflict

TOO_LATE = (
    "TensorFlow's runtime had already started, so its device would be listed but never used. "
    "Call tensorflow_plugins.load() before the first tensor is made."
)

_REINSTALL = "Reinstall or remove it."
_MAX_QUOTE = 300


def explain(plugin: Plugin, fault: LoadFault) -> str:
    """The reason for any fault but a link error."""
    file = os.path.basename(fault.library)
    if fault.stage == "read":
        return _unreadable(fault)
    if fault.timeout:
        return (
            f"{file} was still loading after {fault.timeout:g} s. If it needs longer, raise "
            f"TF_PLUGINS_TRIAL_TIMEOUT; else set TF_PLUGINS_DISABLE={plugin.name}."
        )
    is_bus_error = hasattr(signal, "SIGBUS") and fault.exit_status == -signal.SIGBUS
    if fault.stage == "link" and is_bus_error:
        return f"{fault.library} is truncated: reading it gave a bus error. {_REINSTALL}"
    return f"{file} {_ending(fault)}{_quote(fault.message)}. {report_or_disable(plugin)}"


def explain_unlinked(plugin: Plugin, faults: Sequence[LoadFault], tensorflow: TensorFlow) -> str:
    """`faults` has the link error of each build that was tried."""
    failures = [(parse_link_error(fault.message, fault.library), fault) for fault in faults]
    # A build that suits TensorFlow and lacks only a driver is the one to tell about.
    failure, fault = min(failures, key=lambda pair: bool(pair[0] and pair[0].blames_tensorflow))
    if failure is None:
        return f"{fault.library} cannot be linked{_quote(fault.message)}. {_REINSTALL}"
    cause = failure.cause(fault.library, tensorflow.version)
    if failure.own_remedy:
        return f"{cause}. {failure.own_remedy}"
    line = install_line(plugin.builds, tensorflow.version, flavours_sharing(tensorflow))
    if failure.blames_tensorflow and line:
        versions = built_for(plugin.builds)
        return f"it was built for TensorFlow {versions}, but no build links: {cause}. Run: {line}"
    return f'{cause}. Run "tfplug compat {plugin.name}" to see which versions fit.'


def explain_conflict(
    plugin: Plugin, conflict: PluginConflict, plugins: Mapping[str, Plugin], tensorflow: str
) -> str:
    rival = plugins[conflict.rival]
    if conflict.shared:
        cause = f"{rival} has already registered {conflict.shared}"
    else:
        cause = f"TensorFlow {tensorflow} cannot run it together with {rival}"
        cause += _quote(conflict.message)
    return f"{cause}. Uninstall one, or set TF_PLUGINS_DISABLE={rival.name} to use {plugin.name}."


def explain_exception(plugin: Plugin, error: BaseException) -> str:
    how = f"raised {type(error).__name__}"
    if isinstance(error, SystemExit):
        how = "tried to exit Python"
    cause = f"its initializer {plugin.initializer} {how}{_quote(str(error))}"
    return f"{cause}. {report_or_disable(plugin)}"


def explain_no_trial(names: Iterable[str], fault: LoadFault) -> str:
    """The warning for plugins that are about to be loaded although no child could try them."""
    if fault.timeout:
        cause = "took too long to open TensorFlow"
    elif fault.ending != "error":
        cause = f"ended before it had opened TensorFlow{_with_status(fault)}"
    else:
        cause = "could not be started"
    return (
        "These plugins were not tried first, so a crash in one will end this process: "
        f"{', '.join(names)}. The child process that tries them {cause}{_quote(fault.message)}. "
        "Set TF_PLUGINS_TRUST=* to accept that without this warning."
    )


def explain_stock_scan(names: Iterable[str], tensorflow: str) -> str:
    """The warning for plugins that were loaded by a scan which could not be held back."""
    return (
        f"These plugins were not tried first, and no variable applies to them: {', '.join(names)}. "
        f"TensorFlow {tensorflow} lacks {LOADING_MODULE}, so its own scan has loaded them. "
        "Upgrade tensorflow-plugins."
    )


def op_library_note(library: str, message: str, tensorflow: TensorFlow) -> str | None:
    """The note for an error of `tf.load_op_library`. None unless it is a link error."""
    # A package may try several paths, of which some do not exist.
    if not os.path.isfile(library):
        return None
    failure = parse_link_error(linkers_message(library, message), library)
    if failure is None:
        return None
    installed = f"{tensorflow.flavour or 'TensorFlow'} {tensorflow.version}"
    cause = failure.cause(os.path.basename(library), tensorflow.version)
    name, version = owner_of(Path(library)) or (None, None)
    subject = " ".join(filter(None, (name, version))) or os.path.basename(library)
    if failure.blames_tensorflow or (name and not failure.own_remedy):
        if name:
            advice = f'Run "tfplug compat {name}" to see what to install.'
        else:
            advice = "Build it again, against this TensorFlow."
        return printable(f"{subject} does not fit {installed}: {cause}. {advice}")
    advice = ' Run "tfplug doctor" to check the whole environment.' if name else ""
    return printable(f"{subject} cannot be loaded into {installed}: {cause}.{advice}")


def report_or_disable(plugin: Plugin) -> str:
    return f"Tell its maintainers, and set TF_PLUGINS_DISABLE={plugin.name} to skip it."


def _unreadable(fault: LoadFault) -> str:
    if os.path.exists(fault.library):
        cause = f"{fault.library} cannot be read{_quote(fault.message)}"
        return f"{cause}. Fix its permissions, or remove it."
    if os.path.islink(fault.library):
        target = os.readlink(fault.library)
        return f"{fault.library} is a link to {target}, which is missing. Remove the link."
    return f"its library {fault.library} is missing. Reinstall or rebuild it."


def _ending(fault: LoadFault) -> str:
    if fault.ending == "error":
        return "failed to initialise"
    if fault.exit_status == -signal.SIGABRT:
        return "aborts the process while loading"
    how = "crashes" if fault.ending == "crash" else "ends the process"
    return f"{how} while loading{_with_status(fault)}"


def _with_status(fault: LoadFault) -> str:
    return "" if fault.exit_status is None else f", with {describe_exit(fault.exit_status)}"


def _quote(message: str) -> str:
    line = shortened(printable(" ".join(message.split())), _MAX_QUOTE)
    return f" ({line})" if line else ""
