"""The note that is added to the error of a `tf.load_op_library` that fails to link."""

from __future__ import annotations

import os
from pathlib import Path

from ..discovery.sites import owner_of
from ..runtime.dynamic_linker import linkers_message
from ..runtime.flavours import TensorFlow
from ..runtime.link_errors import parse_link_error
from ..support.text import printable


def op_library_note(library: str, message: str, tensorflow: TensorFlow) -> str | None:
    """Name the package, this TensorFlow and the command to run. None if it is no link error."""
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
        advice = f'Run "tfplug compat {name}" to see what to install.'
        advice = advice if name else "Build it again, against this TensorFlow."
        return printable(f"{subject} does not fit {installed}: {cause}. {advice}")
    advice = ' Run "tfplug doctor" to check the whole environment.' if name else ""
    return printable(f"{subject} cannot be loaded into {installed}: {cause}.{advice}")
