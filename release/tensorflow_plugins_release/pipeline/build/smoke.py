"""Installing wheels into a fresh environment, and seeing that they work there."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS, is_flavour, usual_flavour
from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.files import read_small

from ...requirements import required_name
from ..tensorflows import pinned_tensorflow
from ..workspace import TimeLimitError, advising, remove_tree
from .smoke_plan import SmokeTargets, SmokeTest
from .toolkit import TOOLKIT
from .virtualenvs import Installer, Virtualenv

_SCRIPT = Path(__file__).with_name("smoke_script.py")
_SETTINGS = "In [tool.tfplug.release],"
_SKIP = "smoke = false skips the test, as does --no-smoke-test."


class NoTensorFlowError(Error):
    """A TensorFlow that a wheel has a build for cannot be installed on this Python."""


def run_smoke_test(
    installer: Installer, test: SmokeTest, built_with: Mapping[str, str]
) -> str | None:
    """Return the TensorFlow that it ran on, if any. `built_with` is the build environment."""
    settings, targets = test.project.settings, SmokeTargets.of(test.wheels)
    offered = {wheel.name: wheel.path for wheel in test.siblings}
    for wheel in test.wheels:
        if "tensorflow_plugins_loader" in SmokeTargets.of([wheel]).modules:
            # A nightly of the toolkit may have another name, but must stand in for the running one.
            offered[TOOLKIT] = wheel.path
    environment = installer.create("smoke", test.python, offered)
    place = f"on Python {test.python.name}{f' with {test.tensorflow}' if test.tensorflow else ''}"
    with advising(f"{_SETTINGS} smoke-requires adds to what is installed, and {_SKIP}"):
        _install(environment, test, targets, built_with, place)

    task = {
        "versions": {wheel.name: str(wheel.version) for wheel in test.wheels},
        "modules": targets.modules if settings.smoke_imports is None else settings.smoke_imports,
        "plugins": targets.plugins if settings.smoke_imports is None else (),
    }
    (task_file := environment.folder / "task.json").write_text(json.dumps(task), encoding="utf-8")
    advice = "smoke-requires adds a package, smoke-imports chooses the modules to import, and"
    failure = f"The installed wheels do not work {place}"
    _run(environment, test, failure, advice, _SCRIPT, task_file)
    if settings.smoke_test:
        failure = f"The project's smoke-test failed {place}"
        _run(
            environment,
            test,
            failure,
            "smoke-requires adds a package, and",
            "-c",
            settings.smoke_test,
        )
    tensorflow = pinned_tensorflow(environment.installed())
    remove_tree(environment.folder)
    return tensorflow


def _install(
    environment: Virtualenv,
    test: SmokeTest,
    targets: SmokeTargets,
    built_with: Mapping[str, str],
    place: str,
) -> None:
    settings, options = test.project.settings, []
    own: list[str | Path] = [wheel.path for wheel in test.wheels]
    own += [
        r for r in settings.smoke_requires if not (test.tensorflow and is_flavour(required_name(r)))
    ]
    if claimed := test.tensorflow:
        try:
            failure = f"{claimed} cannot be installed on Python {test.python.name}"
            environment.install(failure, [claimed], ["--dry-run", "--no-deps"])
        except Error as error:
            raise NoTensorFlowError(str(error)) from None
        # Whichever flavour the wheels require, it must be of this version.
        versions = (
            name + claimed.removeprefix(required_name(claimed)) for name in sorted(FLAVOURS)
        )
        options = ["--constraints", environment.list_file("flavours", versions)]
    # Other projects go without the toolkit, lest its dependencies stand in for undeclared ones.
    toolkit = [environment.offered[TOOLKIT]] if targets.plugins else []
    environment.install(f"The wheels do not install {place}", [*own, *toolkit], options)

    loads_plugins = targets.plugins and settings.smoke_imports is None
    if (loads_plugins or test.tensorflow) and not pinned_tensorflow(environment.installed()):
        tensorflow, lock = _tensorflow_for(test, targets, built_with)
        # uv would split a path at spaces.
        options += ["--constraints", lock.as_uri()] if lock else []
        failure = f"{tensorflow} does not install beside the wheels on Python {test.python.name}"
        environment.install(failure, [*own, tensorflow], options)


def _tensorflow_for(
    test: SmokeTest, targets: SmokeTargets, built_with: Mapping[str, str]
) -> tuple[str, Path | None]:
    """The TensorFlow to install, and the lock that chooses its dependencies, if one does.

    TensorFlow allows newer dependencies than it works with, so a lock that has it is preferred.
    """
    lock = test.project.build_lock(test.python)
    if lock and not lock.is_file():
        lock = None
    if test.tensorflow:
        is_locked = lock and f"\n{test.tensorflow} ".encode() in read_small(lock)
        return test.tensorflow, lock if is_locked else None
    pinned = pinned_tensorflow(built_with)
    if pinned and not lock:
        return pinned, None
    return (required_name(pinned or "") or usual_flavour()) + targets.tensorflow_range, lock


def _run(
    environment: Virtualenv, test: SmokeTest, failure: str, advice: str, *arguments: str | Path
) -> None:
    command = [environment.python, "-IBu", *arguments]
    empty = environment.installer.workspace.folder("empty")
    try:
        environment.run(
            failure, command, {"TF_PLUGINS_STRICT": "1"}, empty, test.project.settings.smoke_timeout
        )
    except Error as error:
        if isinstance(error, TimeLimitError):
            advice = "smoke-timeout gives it more seconds, and"
        raise Error(f"{error}\n{_SETTINGS} {advice} {_SKIP}") from None
