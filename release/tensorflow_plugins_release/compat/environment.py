"""The environment that an install line is meant for."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tensorflow_plugins_loader.discovery.sites import Site
from tensorflow_plugins_loader.runtime.flavours import (
    FLAVOURS,
    is_indirect,
    released_flavour,
    tensorflow_folder,
    tensorflow_in,
)

from ..binaries.op_packages import InstalledDistribution, installed_distributions
from ..platforms import Platform, running_platform

if TYPE_CHECKING:
    from ..index import IndexFile

THIS_PYTHON = f"3.{sys.version_info.minor}"


@dataclass(frozen=True)
class PipEnvironment:
    """The running environment, or an empty one where the platform is another."""

    platform: Platform
    python: str = THIS_PYTHON
    elsewhere: Path | None = None
    """The `tensorflow` package of another environment, to take that one instead."""

    @cached_property
    def is_this_machine(self) -> bool:
        return self.platform.label == running_platform().label

    @property
    def is_running(self) -> bool:
        return self.is_this_machine and self.python == THIS_PYTHON and not self.elsewhere

    @cached_property
    def tensorflow(self) -> Path | None:
        """The folder of the TensorFlow that it has."""
        return self.elsewhere or (tensorflow_folder() if self.is_this_machine else None)

    @cached_property
    def flavours(self) -> dict[str, InstalledDistribution]:
        return flavours_beside(self.tensorflow) if self.tensorflow else {}

    @cached_property
    def distributions(self) -> dict[str, InstalledDistribution]:
        """What it has installed, but for TensorFlow."""
        if self.elsewhere:
            found = _beside(self.elsewhere)
        else:
            found = installed_distributions() if self.is_running else []
        return {it.name: it for it in found if it.name not in FLAVOURS}

    def installed_from(self, file: IndexFile) -> Path | None:
        """Its TensorFlow's folder, if that was installed from this wheel of the index."""
        found = next(iter(self.flavours.values()), None) if self.is_running else None
        if not found or (found.name, found.version) != (file.project, str(file.version)):
            return None
        is_the_wheel = found.origin == "index" and found.text("INSTALLER").strip() in ("pip", "uv")
        return self.tensorflow if is_the_wheel else None

    def default_flavour(self, required: list[str]) -> str:
        """The flavour that has the releases of the installed one, or else of a `required` one."""
        released = map(released_flavour, self.flavours or required)
        return next(
            (name for name in released if name in FLAVOURS and not is_indirect(name)), "tensorflow"
        )


def flavours_beside(folder: Path) -> dict[str, InstalledDistribution]:
    """The distributions installed into a `tensorflow` package. The one it counts as is first."""
    last = tensorflow_in(folder)
    present = _beside(folder)
    found = [it for it in present if it.name in FLAVOURS] or [
        it for it in present if it.is_tensorflow
    ]
    found.sort(key=lambda it: (is_indirect(it.name), last and it.name != last.flavour))
    return {it.name: it for it in found}


def _beside(folder: Path) -> list[InstalledDistribution]:
    return installed_distributions([Site(str(folder.parent), os.listdir(folder.parent))])
