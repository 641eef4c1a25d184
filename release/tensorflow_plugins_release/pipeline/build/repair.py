"""Making a Linux wheel portable with auditwheel."""

from __future__ import annotations

import os
import sys
import sysconfig

from tensorflow_plugins_loader.runtime.library_names import HOST_SYSTEM, TENSORFLOW_LIBRARY_GLOBS
from tensorflow_plugins_loader.support.errors import Error

from ...extra import require_extra
from ..package_files import PackageFile
from ..release_settings import ReleaseSettings
from ..workspace import Workspace, advising
from .joining import claimed_tensorflows

_KEEP_TAG = "repair = false keeps the linux tag, which PyPI refuses."


def needs_repair(wheel: PackageFile) -> bool:
    return any(tag.rpartition("-")[2].startswith("linux_") for tag in wheel.tags)


def repair(
    workspace: Workspace, wheel: PackageFile, settings: ReleaseSettings, epoch: int
) -> PackageFile:
    if HOST_SYSTEM != "linux":
        raise Error(f"{wheel.path.name} can be repaired only on Linux. {_KEEP_TAG}")
    require_extra("auditwheel")
    output = workspace.new_folder()
    builds = "".join(f", built for {claim}" for claim in claimed_tensorflows(wheel.path))
    # A plugin with its own copy of TensorFlow would register itself with that copy.
    excluded = (*TENSORFLOW_LIBRARY_GLOBS, *settings.repair_exclude)
    options = [f"--exclude={name}" for name in excluded]
    if settings.manylinux:
        machine = min(wheel.tags).rpartition("-linux_")[2]
        options.append(f"--plat={settings.manylinux.removesuffix(f'_{machine}')}_{machine}")
    # auditwheel runs the patchelf of the [release] extra, whose environment may not be activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    with advising(
        f"In [tool.tfplug.release], repair-exclude leaves a library out, and {_KEEP_TAG}"
    ):
        workspace.run(
            f"auditwheel could not repair {wheel.path.name}{builds}",
            [sys.executable, "-m", "auditwheel", "repair", *options, "-w", output, wheel.path],
            {**os.environ, "PATH": path, "SOURCE_DATE_EPOCH": str(epoch)},
        )
    (repaired,) = output.iterdir()
    return PackageFile.at(repaired)
