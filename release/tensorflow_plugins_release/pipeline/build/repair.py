"""Making a Linux wheel portable with auditwheel."""

from __future__ import annotations

import os
import sys
import sysconfig

from tensorflow_plugins_loader.runtime.library_names import TENSORFLOW_LIBRARY_GLOBS

from ...extra import require_extra
from ..checks.checked_release import CheckedRelease
from ..package_files import PackageFile


def needs_repair(wheel: PackageFile) -> bool:
    return any(tag.rpartition("-")[2].startswith("linux_") for tag in wheel.tags)


def repair(job: CheckedRelease, wheel: PackageFile) -> PackageFile:
    require_extra("auditwheel")
    workspace, settings = job.workspace, job.settings
    output = workspace.folder("repaired", wheel.path.stem)
    # A plugin with its own copy of TensorFlow would register itself with that copy.
    excluded = (*TENSORFLOW_LIBRARY_GLOBS, *settings.repair_exclude)
    options = [f"--exclude={name}" for name in excluded]
    if settings.manylinux:
        architecture = min(wheel.tags).rpartition("-linux_")[2]
        options.append(
            f"--plat={settings.manylinux.removesuffix(f'_{architecture}')}_{architecture}"
        )
    # auditwheel runs the patchelf of the [release] extra, whose environment may not be activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    workspace.run(
        f"auditwheel could not repair {wheel.path.name}",
        [sys.executable, "-m", "auditwheel", "repair", *options, "-w", output, wheel.path],
        {**os.environ, "PATH": path, "SOURCE_DATE_EPOCH": str(job.epoch)},
    )
    (repaired,) = output.iterdir()
    return PackageFile.at(repaired)
