"""The repair step: making a Linux wheel portable with auditwheel."""

from __future__ import annotations

import os
import sys
import sysconfig

from tensorflow_plugins_loader.runtime.libraries import HOST_SYSTEM, TENSORFLOW_LIBRARY_GLOBS
from tensorflow_plugins_loader.support.errors import Error

from .joining import claimed_tensorflows
from .package_files import PackageFile
from .settings import ReleaseSettings
from .workspace import Workspace, advising

_KEEP_TAG = "repair = false keeps the linux tag, which PyPI refuses."


def needs_repair(wheel: PackageFile, settings: ReleaseSettings) -> bool:
    return settings.repair and any(
        tag.startswith("linux_") for tag in wheel.file_name.platform_tags
    )


def repaired(
    workspace: Workspace, wheel: PackageFile, settings: ReleaseSettings, epoch: int
) -> PackageFile:
    """The portable wheel, which may be the one given."""
    if not needs_repair(wheel, settings):
        return wheel
    with workspace.step("repair", f"Repairing {wheel.path.name}"):
        if HOST_SYSTEM != "linux":
            raise Error(f"{wheel.path.name} can be repaired only on Linux. {_KEEP_TAG}")
        output = workspace.new_folder()
        auditwheel = [sys.executable, "-m", "auditwheel", "repair", *_options(wheel, settings)]
        # It runs the patchelf of the [release] extra, whose environment may not be activated.
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
        builds = "".join(f", built for {claim}" for claim in claimed_tensorflows(wheel.path))
        advice = f"In [tool.tfplug.release], repair-exclude leaves a library out, and {_KEEP_TAG}"
        with advising(advice):
            workspace.run(
                f"auditwheel could not repair {wheel.path.name}{builds}",
                [*auditwheel, "-w", str(output), str(wheel.path)],
                {**os.environ, "PATH": path, "SOURCE_DATE_EPOCH": str(epoch)},
            )
        (result,) = output.iterdir()
        return PackageFile.at(result)


def _options(wheel: PackageFile, settings: ReleaseSettings) -> list[str]:
    # A plugin with its own copy of TensorFlow would register itself with that copy.
    excluded = (*TENSORFLOW_LIBRARY_GLOBS, *settings.repair_exclude)
    options = [f"--exclude={name}" for name in excluded]
    if settings.manylinux:
        machine = min(wheel.file_name.platform_tags).removeprefix("linux_")
        options.append(f"--plat={settings.manylinux.removesuffix(f'_{machine}')}_{machine}")
    return options
