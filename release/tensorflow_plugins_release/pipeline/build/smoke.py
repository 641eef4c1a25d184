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
from ..workspace import TimeLimitError, advising
from .smoke_plan import SmokeTargets, SmokeTest
from .toolkit import TOOLKIT
from .virtualenvs import Installer

_SCRIPT = Path(__file__).with_name("smoke_script.py")
_ADVICE = "In [tool.tfplug.release], {}, and smoke = false skips the test, as does --no-smoke-test."
_ADDS = "smoke-requires adds a package"


class SmokeRun:
    """One smoke test in its environment."""

    def __init__(self, installer: Installer, test: SmokeTest) -> None:
        self._test = test
        self._settings = test.project.settings
        self._targets = SmokeTargets.of(test.wheels)
        self._loads_plugins = bool(self._targets.plugins) and self._settings.smoke_imports is None
        offered = {wheel.name: wheel.path for wheel in test.siblings}
        if self._targets.toolkit:
            offered[TOOLKIT] = self._targets.toolkit
        self._environment = installer.create("smoke", test.python, offered)
        self._empty_folder = installer.workspace.folder("empty")

    def tensorflow_fault(self) -> str | None:
        """Why the TensorFlow that the test is for cannot be had on this Python, if it cannot."""
        if claimed := self._test.tensorflow:
            failure = f"{claimed} cannot be installed on Python {self._test.python.name}"
            try:
                self._environment.install(failure, [claimed], ["--dry-run", "--no-deps"])
            except Error as error:
                return str(error)
        return None

    def run(self, built_with: Mapping[str, str]) -> str | None:
        """Return the TensorFlow that it ran on, if any. `built_with` is the build environment."""
        with advising(_ADVICE.format(_ADDS)):
            self._install(built_with)
        chosen = self._settings.smoke_imports
        task = {
            "versions": {wheel.name: str(wheel.version) for wheel in self._test.wheels},
            "modules": self._targets.modules if chosen is None else chosen,
            "plugins": self._targets.plugins if self._loads_plugins else (),
        }
        task_file = self._environment.folder / "task.json"
        task_file.write_text(json.dumps(task), encoding="utf-8")
        advice = f"{_ADDS}, smoke-imports chooses the modules to import"
        self._python("The installed wheels do not work", advice, _SCRIPT, task_file)
        if code := self._settings.smoke_test:
            self._python("The project's smoke-test failed", _ADDS, "-c", code)
        tensorflow = pinned_tensorflow(self._environment.installed())
        self._environment.installer.workspace.discard(self._environment.folder)
        return tensorflow

    def _install(self, built_with: Mapping[str, str]) -> None:
        test, environment = self._test, self._environment
        extra, options = self._settings.smoke_requires, []
        if test.tensorflow:
            extra = tuple(text for text in extra if not is_flavour(required_name(text)))
            # Whichever flavour the wheels require, it must be of this version.
            version = test.tensorflow.removeprefix(required_name(test.tensorflow))
            pins = environment.list_file("flavours", (name + version for name in sorted(FLAVOURS)))
            options = ["--constraints", pins]
        own: list[str | Path] = [*(wheel.path for wheel in test.wheels), *extra]
        # Other projects go without the toolkit, lest its dependencies stand in for undeclared ones.
        toolkit = [environment.offered[TOOLKIT]] if self._targets.plugins else []
        environment.install(f"The wheels do not install {test.place}", [*own, *toolkit], options)

        needs_tensorflow = self._loads_plugins or test.tensorflow
        if needs_tensorflow and not pinned_tensorflow(environment.installed()):
            tensorflow, lock = self._tensorflow_and_lock(built_with)
            # As a URL, since uv would split a path at spaces.
            options += ["--constraints", lock.as_uri()] if lock else []
            failure = f"{tensorflow} does not install beside the wheels {test.place}"
            environment.install(failure, [*own, tensorflow], options)

    def _tensorflow_and_lock(self, built_with: Mapping[str, str]) -> tuple[str, Path | None]:
        """The TensorFlow to install, and the lock that chooses its dependencies, if one does.

        TensorFlow allows newer dependencies than it works with, so a lock that has it is preferred.
        """
        lock = self._test.project.build_lock(self._test.python)
        if lock and not lock.is_file():
            lock = None
        if claimed := self._test.tensorflow:
            return claimed, lock if lock and f"\n{claimed} ".encode() in read_small(lock) else None
        pinned = pinned_tensorflow(built_with)
        if pinned and not lock:
            return pinned, None
        flavour = required_name(pinned) if pinned else usual_flavour()
        return flavour + self._targets.tensorflow_range, lock

    def _python(self, failure: str, advice: str, *arguments: str | Path) -> None:
        try:
            self._environment.run(
                f"{failure} {self._test.place}",
                [self._environment.python, "-IBu", *arguments],
                {"TF_PLUGINS_STRICT": "1"},
                cwd=self._empty_folder,
                timeout=self._settings.smoke_timeout,
            )
        except Error as error:
            if isinstance(error, TimeLimitError):
                advice = "smoke-timeout gives it more seconds"
            raise Error(f"{error}\n{_ADVICE.format(advice)}") from None
