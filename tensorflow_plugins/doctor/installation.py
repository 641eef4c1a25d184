"""What is wrong with an environment, as far as can be told without importing TensorFlow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from tensorflow_plugins_loader import is_installed, is_turned_off
from tensorflow_plugins_loader.runtime.flavours import TensorFlow, are_mixed

Hook = Literal["active", "turned off", "not started"]

HOOK_NOT_STARTED = (
    "Python did not run the start-up file tensorflow_plugins.pth, so a plain import of tensorflow "
    "is not protected. Install tensorflow-plugins into site-packages; or call "
    "tensorflow_plugins.load() before the import, and set TF_PLUGINS_AUTOLOAD=0 to say so."
)


def hook_state() -> Hook:
    if is_turned_off():
        return "turned off"
    return "active" if is_installed() else "not started"


def overwritten(installed: Sequence[TensorFlow]) -> Iterator[str]:
    """A problem for each folder that several flavours were installed into."""
    for folder in dict.fromkeys(one.folder for one in installed):
        sharing = [one for one in installed if one.folder == folder]
        if are_mixed([(one.flavour, one.version) for one in sharing]):
            yield (
                f"{' and '.join(f'{one.flavour} {one.version}' for one in sharing)} are installed "
                f"over each other in {folder}, which now mixes their files. "
                f'Run "pip uninstall {" ".join(sorted({one.flavour for one in sharing}))}", '
                "then install just one."
            )
