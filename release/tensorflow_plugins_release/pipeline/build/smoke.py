"""Installing wheels into a fresh environment, and seeing that they work there."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorflow_plugins_loader.runtime.flavours import is_flavour, usual_flavour

from ..package_files import PackageFile
from ..pythons import Python
from ..release_settings import ReleaseSettings
from .smoke_modules import SmokeTargets
from .virtualenvs import Installer, Virtualenv

_SCRIPT = Path(__file__).with_name("smoke_script.py")


def smoke_test(
    installer: Installer,
    python: Python,
    wheels: Sequence[PackageFile],
    settings: ReleaseSettings,
    built_with: Mapping[str, str],
    build_lock: Path | None,
) -> str | None:
    """Returns the TensorFlow that it ran on, if any. `built_with` is the build environment."""
    contents = {wheel: SmokeTargets.of(wheel.path) for wheel in wheels}
    plugins = [wheel.name for wheel in wheels if contents[wheel].is_plugin]
    own: list[str | Path] = [*(wheel.path for wheel in wheels), *settings.smoke_requires]
    requirements = list(own)
    toolkits = [w.path for w in wheels if "tensorflow_plugins_loader" in contents[w].modules]
    if toolkits:
        installer = installer.with_toolkit(toolkits[0])
    elif plugins:
        # Other projects go without, lest its dependencies stand in for ones they do not declare.
        requirements.append(installer.toolkit)
    environment = installer.create("smoke", python)
    environment.install(f"The wheels do not install on Python {python.name}", requirements)

    modules = settings.smoke_imports
    if modules is None:
        modules = tuple(module for found in contents.values() for module in found.modules)
    else:
        plugins = []
    if plugins and not _tensorflow_in(environment.installed()):
        ranges = ",".join(text for found in contents.values() for text in found.tensorflow_ranges)
        if build_lock and build_lock.is_file():
            # TensorFlow allows newer dependencies than it works with, so the lock chooses them too.
            tensorflow = (_flavour_in(built_with) or usual_flavour()) + ranges
            options = ["--constraints", build_lock.as_uri()]  # uv would split a path at spaces
        else:
            tensorflow, options = _tensorflow_in(built_with) or usual_flavour() + ranges, []
        failure = (
            f"{tensorflow} does not install beside the wheels on Python {python.name}: "
            "name a TensorFlow in smoke-requires"
        )
        environment.install(failure, [*own, tensorflow], options)

    versions = {wheel.name: str(wheel.version) for wheel in wheels}
    task = json.dumps({"versions": versions, "modules": modules, "plugins": plugins})
    _run(environment, f"The installed wheels do not work on Python {python.name}", _SCRIPT, task)
    if settings.smoke_test:
        failure = f"The project's smoke-test failed on Python {python.name}"
        _run(environment, failure, "-c", settings.smoke_test)
    return _tensorflow_in(environment.installed())


def _run(environment: Virtualenv, failure: str, *arguments: str | Path) -> None:
    workspace = environment.installer.workspace
    variables = {"TF_PLUGINS_STRICT": "1", "TF_PLUGINS_CACHE_DIR": str(workspace.folder("trials"))}
    command = [environment.python, "-IBu", *arguments]
    environment.run(failure, command, variables, workspace.folder("empty"))


def _flavour_in(installed: Mapping[str, str]) -> str | None:
    return next((name for name in installed if is_flavour(name)), None)


def _tensorflow_in(installed: Mapping[str, str]) -> str | None:
    flavour = _flavour_in(installed)
    return flavour and f"{flavour}=={installed[flavour]}"
