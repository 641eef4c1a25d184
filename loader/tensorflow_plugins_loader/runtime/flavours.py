"""TensorFlow's distributions ("flavours"): which exist, which are installed, and how to swap them.

All flavours ship the one `tensorflow` package, so two in one site folder overwrite each other.
Installed ones are read from the names of dist-info folders. Nothing here imports TensorFlow, and
packaging is imported only for a plugin that has a version range.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from ..support.names import normalize
from ..support.text import shell_line

FLAVOURS = frozenset(
    {
        "intel-tensorflow",
        "intel-tensorflow-avx512",
        "tensorflow",
        "tensorflow-aarch64",
        "tensorflow-cpu",
        "tensorflow-cpu-aws",
        "tensorflow-gpu",
        "tensorflow-intel",
        "tensorflow-macos",
        "tensorflow-rocm",
        "tensorflow-tpu",
        "tf-nightly",
        "tf-nightly-cpu",
        "tf-nightly-cpu-aws",
        "tf-nightly-gpu",
        "tf-nightly-intel",
        "tf-nightly-macos",
        "tf-nightly-rocm",
        "tf-nightly-tpu",
    }
)
"""The normalised names under which the `tensorflow` package ships."""

_INDIRECT = {f"tensorflow-{end}" for end in ("aarch64", "cpu-aws", "gpu", "intel", "macos")}

NO_TENSORFLOW = "TensorFlow is not installed. Install one flavour, such as tensorflow-cpu."


@dataclass(frozen=True)
class TensorFlow:
    """An installed distribution of TensorFlow."""

    flavour: str
    version: str
    folder: Path
    """The `tensorflow` package, which holds `include/` and the libraries."""


def is_flavour(name: str) -> bool:
    """Whether a distribution, however its name is spelled, ships the `tensorflow` package."""
    return normalize(name) in FLAVOURS


def released_flavour(flavour: str) -> str:
    """The flavour that has a nightly's releases: `tf-nightly-cpu` gives `tensorflow-cpu`."""
    return normalize(flavour).replace("tf-nightly", "tensorflow")


def is_indirect(flavour: str) -> bool:
    """Whether users should not install this flavour: another requires it, or it is discontinued."""
    return released_flavour(flavour) in _INDIRECT


def are_mixed(sharing: Collection[tuple[str, str]]) -> bool:
    """Whether the flavours and versions that share one folder have overwritten each other.

    On some platforms `tensorflow` is an empty distribution that requires the real one.
    """
    real = [flavour for flavour, _ in sharing if is_indirect(flavour)]
    is_stub_and_real = len(real) == 1 and len({version for _, version in sharing}) == 1
    return len(sharing) > 1 and not is_stub_and_real


def usual_flavour() -> str:
    """The smallest flavour that is released for this machine."""
    import platform

    has_cpu_build = sys.platform != "darwin" and platform.machine().lower() in ("x86_64", "amd64")
    return "tensorflow-cpu" if has_cpu_build else "tensorflow"


def tensorflow_folder(path: Sequence[str] | None = None) -> Path | None:
    """The package that `import tensorflow` would run: here, or with another `sys.path`."""
    spec = find_spec("tensorflow") if path is None else PathFinder.find_spec("tensorflow", path)
    return Path(spec.origin).parent if spec and spec.origin else None


def find_tensorflow(path: Sequence[str] | None = None) -> TensorFlow | None:
    """The flavour that `import tensorflow` would run: here, or with another `sys.path`."""
    folder = tensorflow_folder(path)
    return tensorflow_in(folder) if folder else None


def tensorflow_in(folder: Path) -> TensorFlow | None:
    """The flavour that a `tensorflow` package came from; of several, the last installed."""
    return next(iter(_flavours_in(folder.parent)), None)


def flavours_sharing(tensorflow: TensorFlow) -> list[str]:
    """Its flavour and any others in its folder. There are none for an in-house build."""
    found = [tensorflow, *_flavours_in(tensorflow.folder.parent)]
    return list(dict.fromkeys(one.flavour for one in found if one.flavour))


def release_of(version: str) -> str:
    """The release that a build counts as: `2.23.0.dev20270101` and `2.23.0-rc1` are `2.23.0`."""
    from packaging.version import Version

    return Version(version).base_version


def in_range(version: str, specifier: str) -> bool:
    """Whether a TensorFlow is in a plugin's range. A nightly or candidate counts as its release."""
    from packaging.specifiers import SpecifierSet
    from packaging.version import InvalidVersion

    try:
        release = release_of(version)
    except InvalidVersion:  # A build of the user's own: the trial will tell.
        return True
    # A bound that names a pre-release, such as ==2.23.0.dev20270101, means that very build.
    return all(
        bound.contains(version if bound.prereleases else release, prereleases=True)
        for bound in SpecifierSet(specifier)
    )


def to_uninstall(installed: Collection[str], new: Collection[str]) -> tuple[str, ...]:
    """The flavours to uninstall before installing `new` ones. They share files, so all or none."""
    return () if set(installed) <= set(new) else tuple(installed)


def pip_commands(install: Sequence[str], uninstall: Sequence[str] = ()) -> list[str]:
    """The commands to run, in order, quoted so that they can be pasted into a shell."""
    commands = []
    if uninstall:
        commands.append(shell_line(["pip", "uninstall", "-y", *uninstall]))
    if install:
        commands.append(shell_line(["pip", "install", *install]))
    return commands


def _flavours_in(site: Path) -> list[TensorFlow]:
    """Read from the names of the dist-info folders, since this runs in every import."""
    try:
        folders = os.listdir(site) if (site / "tensorflow").is_dir() else []
    except OSError:
        return []
    installed = {}
    for folder in folders:
        if folder.endswith(".dist-info") and folder.lower().startswith(("t", "intel")):
            name, _, version = folder.removesuffix(".dist-info").rpartition("-")
            if is_flavour(name) and os.path.exists(site / folder / "METADATA"):
                found = TensorFlow(normalize(name), version, site / "tensorflow")
                installed[found] = os.path.getmtime(site / folder)
    return sorted(installed, key=lambda found: (-installed[found], found.flavour))
