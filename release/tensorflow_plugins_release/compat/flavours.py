"""Which of TensorFlow's distributions to speak of. Two in one environment overwrite each other."""

from __future__ import annotations

from tensorflow_plugins_loader.runtime.flavours import installed_tensorflows
from tensorflow_plugins_loader.support.names import normalize

from .distribution import applicable
from .platforms import Platform
from .subject import Subject

# These stand behind a stub, or end before the supported releases do.
_INDIRECT = {f"tensorflow-{end}" for end in ("aarch64", "cpu-aws", "gpu", "intel", "macos")}


def installed_flavours(platform: Platform) -> list[str]:
    """Those that share the folder that Python would import, if this machine is of that platform."""
    installed = installed_tensorflows() if platform == Platform.host() else []
    return [found.flavour for found in installed if found.folder == installed[0].folder]


def default_flavour(subject: Subject, platform: Platform) -> str:
    """The releases of the installed flavour, or else of the one that the plugin requires."""
    required = [normalize(found.name) for found in applicable(subject.requires, platform)]
    names = installed_flavours(platform) or required
    released = (name.replace("tf-nightly", "tensorflow") for name in names)
    return next((name for name in released if name not in _INDIRECT), "tensorflow")
