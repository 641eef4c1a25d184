"""The smoke test: installing the stamped wheels into fresh environments, and using them there.

There is one test for each project, Python, variant and TensorFlow that a wheel has a build for.
In each, `smoke_script.py` imports the public modules, loads the plugins and the entry points, and
reports each module's `__version__`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS, is_flavour, usual_flavour
from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.files import read_small

from ..requirements import extras_in, parse_requirement, required_name
from ..uv import UvError
from ..versions import try_version, variant_label
from ..wheels.names import WHEEL_ENDING, escaped
from ..wheels.plugins import declared_plugins
from ..wheels.wheel import open_wheel
from .building import Build, Builds
from .environments import TOOLKIT, Installer, Virtualenv
from .joining import claimed_tensorflows
from .manifest import Manifest
from .package_files import PackageFile, wheels_for
from .projects import FilesByProject, ReleaseProject
from .pythons import Python
from .stamping import StampedWheels
from .workspace import TimeLimitError, advising

_SCRIPT = Path(__file__).with_name("smoke_script.py")
_ADVICE = "In [tool.tfplug.release], {}, and smoke = false skips the test, as does --no-smoke-test."
_ADDS = "smoke-requires adds a package"

_MODULE = re.compile(r"((?:\w+/)*\w+)(?:\.py|\.(?:abi3|cp[\w-]+)\.(?:so|pyd))")
_NOT_THE_PRODUCT = {"test", "tests", "docs", "examples", "benchmarks", "setup", "conftest"}


@dataclass(frozen=True)
class SmokeResults:
    passed: Mapping[PackageFile, list[dict[str, str | None]]]
    """The Python and TensorFlow of each test that a wheel passed."""
    notes: Sequence[str]


@dataclass(frozen=True)
class _Test:
    """One environment to test in."""

    project: ReleaseProject
    python: Python
    wheels: tuple[PackageFile, ...]
    siblings: tuple[PackageFile, ...]
    """The other projects' wheels, which are installed only if they are required."""
    claim: str | None
    """The TensorFlow that a wheel claims to have a build for, such as "tensorflow-cpu==2.18.1"."""

    @property
    def tensorflow_versions(self) -> str:
        """The claim without its flavour, since the wheels may require another."""
        return self.claim.removeprefix(required_name(self.claim)) if self.claim else ""

    def place(self, installed: str | None = None) -> str:
        """Where it runs, for messages. A flavour is named only once one is `installed`."""
        if installed:
            return f"on Python {self.python.name} with {installed}"
        if self.claim:
            versions = self.tensorflow_versions.removeprefix("==")
            return f"on Python {self.python.name} with TensorFlow {versions}"
        return f"on Python {self.python.name}"

    @property
    def label(self) -> str:
        """Its line in the progress display. The wheel is named where there may be several."""
        wheel = self.wheels[0]
        if self.siblings or wheel.version.local:
            return f"Smoke-testing {wheel.project_name} {wheel.version} {self.place()}"
        return f"Smoke-testing {self.place()}"


@dataclass(frozen=True)
class _Contents:
    """What there is to import and load in some wheels."""

    modules: list[str]
    plugins: list[str]
    """The names of the distributions that declare one."""
    tensorflow_range: str
    entry_points: dict[str, dict[str, list[str]]]
    """For each distribution that has any, the arguments of the script's `load_entry_points`."""
    toolkit: Path | None
    """The wheel that is this toolkit, under any name. It stands in for the running one."""

    @classmethod
    def of(cls, files: Iterable[PackageFile]) -> _Contents:
        modules, plugins, ranges, entry_points, toolkit = [], [], [], {}, None
        for file in files:
            with open_wheel(file.path) as wheel:
                paths = list(wheel.installed)
                declared = declared_plugins(wheel)
                has_entry_points = wheel.info("entry_points.txt") in wheel.files
            modules += top_level_modules(paths)
            if "tensorflow_plugins_loader/__init__.py" in paths:
                toolkit = file.path
            if declared:
                plugins.append(file.project_name)
                ranges += [plugin.manifest.tensorflow for plugin in declared if plugin.manifest]
            if has_entry_points:
                optional = set(file.requirements).difference(_plain_requirements([file]))
                entry_points[file.project_name] = {
                    "own": sorted({re.split(r"[/.]", path)[0] for path in paths}),
                    "of_extras": [escaped(required_name(text)) for text in optional],
                }
        return cls(modules, plugins, ",".join(filter(None, ranges)), entry_points, toolkit)


def smoke_test(installer: Installer, stamped: StampedWheels, builds: Builds) -> SmokeResults:
    """Run every test. A TensorFlow may be unavailable on some Pythons, but not on all."""
    workspace = installer.workspace
    passed: dict[PackageFile, list[dict[str, str | None]]] = {}
    notes: list[str] = []
    tested, unavailable = set(), {}
    for test in _plan_tests(stamped.wheels):
        with workspace.step("smoke", test.label):
            contents = _Contents.of(test.wheels)
            offered = {wheel.project_name: wheel.path for wheel in test.siblings}
            if contents.toolkit:
                offered[TOOLKIT] = contents.toolkit
            environment = installer.create(test.project, "smoke", test.python, offered)
            fault = _tensorflow_fault(environment, test)
            if fault:
                unavailable[test] = fault
                continue
            with advising(_ADVICE.format(_ADDS)):
                _install(environment, test, contents, builds[test.project], stamped.former_names)
            tensorflow = environment.tensorflow()
            notes += _run_checks(environment, test, contents, stamped.originals)
            workspace.discard(environment.folder)
        tested.add((test.wheels, test.claim))
        for wheel in test.wheels:
            facts = {"python": test.python.version, "tensorflow": tensorflow}
            passed.setdefault(wheel, []).append(facts)

    for test, fault in unavailable.items():
        if (test.wheels, test.claim) not in tested:
            with workspace.step("smoke", "Checking that each TensorFlow was tested"):
                raise Error(f"{fault}\nAdd a Python that it supports with --python.")
        notes.append(f"{test.claim} does not install on Python {test.python.name}.")
    return SmokeResults(passed, list(dict.fromkeys(notes)))


def untested_notes(manifests: Iterable[Manifest]) -> Iterator[str]:
    for manifest in manifests:
        is_off = manifest.smoke_skipped
        why = "the test is turned off" if is_off else "it is for another platform or Python"
        for file in manifest.files:
            if file.name.endswith(WHEEL_ENDING) and not file.smoke_tests:
                yield f"{file.name} was not smoke-tested here: {why}."


def top_level_modules(paths: Iterable[str]) -> list[str]:
    """The public modules and packages that are in no other package. A namespace is no package."""
    matches = filter(None, map(_MODULE.fullmatch, paths))
    modules = {match[1].removesuffix("/__init__") for match in matches}
    found = []
    for module in sorted(modules):
        parts = module.split("/")
        is_nested = any("/".join(parts[:depth]) in modules for depth in range(1, len(parts)))
        is_private = any(part.startswith("_") or part in _NOT_THE_PRODUCT for part in parts)
        if not is_nested and not is_private:
            found.append(".".join(parts))
    return found


def _plan_tests(files: FilesByProject) -> Iterator[_Test]:
    for project, own in files.items():
        if not project.settings.smoke:
            continue
        others = [file for other in files if other is not project for file in files[other]]
        for python in project.pythons:
            fitting, offered = wheels_for(python, own), wheels_for(python, others)
            for label in sorted({variant_label(wheel.version) for wheel in fitting}):
                wheels = [wheel for wheel in fitting if variant_label(wheel.version) in (label, "")]
                variant = _one_wheel_per_name(label, wheels)
                siblings = _one_wheel_per_name(label, offered)
                for claim in _tensorflows_built_for(variant):
                    yield _Test(project, python, variant, siblings, claim)


def _tensorflows_built_for(wheels: Iterable[PackageFile]) -> Sequence[str | None]:
    """A requirement for each TensorFlow that the wheels have a build for, or else only None."""
    claims = [claim for wheel in wheels for claim in claimed_tensorflows(wheel.path)]
    named = [claim if required_name(claim) else usual_flavour() + claim for claim in claims]
    return list(dict.fromkeys(named)) or (None,)


def _one_wheel_per_name(label: str, wheels: Iterable[PackageFile]) -> tuple[PackageFile, ...]:
    """One wheel for each name: that of this label, else the one without a label, else any."""

    def rank(wheel: PackageFile) -> tuple[bool, bool, str]:
        own = variant_label(wheel.version)
        return own == label, not own, own

    return tuple({wheel.project_name: wheel for wheel in sorted(wheels, key=rank)}.values())


def _plain_requirements(wheels: Iterable[PackageFile]) -> list[str]:
    """Those of no extra. `verify` has passed the wheels, unless its rule was turned off."""
    plain = []
    for text in (text for wheel in wheels for text in wheel.requirements):
        with suppress(ValueError):
            if not extras_in(parse_requirement(text).marker):
                plain.append(text)
    return plain


def _tensorflow_fault(environment: Virtualenv, test: _Test) -> str | None:
    """Why the TensorFlow that the test is for cannot be had on this Python, if it cannot."""
    if test.claim:
        failure = f"{test.claim} cannot be installed on Python {test.python.name}"
        try:
            environment.install(failure, [test.claim], "--dry-run", "--no-deps")
        except UvError as error:
            if not error.is_conflict:
                raise
            return str(error)
    return None


def _install(
    environment: Virtualenv,
    test: _Test,
    contents: _Contents,
    build: Build,
    former_names: Collection[str],
) -> None:
    settings = test.project.settings
    extra, pins = list(settings.smoke_requires), []
    if test.claim:
        extra = [text for text in extra if not is_flavour(required_name(text))]
        # Whichever flavour the wheels require, it must be of this version.
        pins = [flavour + test.tensorflow_versions for flavour in sorted(FLAVOURS)]
    own: list[str | Path] = [*(wheel.path for wheel in test.wheels), *extra]
    install = partial(
        environment.install,
        constraints=pins,
        # TensorFlow requires keras, whose files would overwrite those of a keras-nightly.
        excludes=former_names,
        sourced=_plain_requirements(_with_required_siblings(test)),
    )
    # Other projects go without the toolkit, lest its dependencies stand in for undeclared ones.
    toolkit = [environment.offered[TOOLKIT]] if contents.plugins else []
    install(f"The wheels do not install {test.place()}", [*own, *toolkit])

    loads_plugins = contents.plugins and settings.smoke_imports is None
    if (loads_plugins or test.claim) and not environment.tensorflow():
        tensorflow, lock = _tensorflow_and_lock(test, contents, build)
        # As a URL, since uv would split a path at spaces.
        options = ["--constraints", lock.as_uri()] if lock else []
        failure = f"{tensorflow} does not install beside the wheels {test.place()}"
        install(failure, [*own, tensorflow], *options)


def _with_required_siblings(test: _Test) -> list[PackageFile]:
    wheels = list(test.wheels)
    for wheel in wheels:  # The list grows, so siblings of siblings are found too.
        required = set(map(required_name, _plain_requirements([wheel])))
        wheels += [
            each for each in test.siblings if each.project_name in required and each not in wheels
        ]
    return wheels


def _tensorflow_and_lock(test: _Test, contents: _Contents, build: Build) -> tuple[str, Path | None]:
    """The TensorFlow to install, and the lock that chooses its dependencies, if one does.

    TensorFlow allows newer dependencies than it works with, so a lock that has it is preferred.
    """
    lock = test.project.build_lock(test.python)
    if lock and not lock.is_file():
        lock = None
    if test.claim:
        is_locked = lock and f"\n{test.claim} ".encode() in read_small(lock)
        return test.claim, lock if is_locked else None
    built_with = build.tensorflow_for(test.python)
    if built_with and not lock:
        return built_with, None
    flavour = required_name(built_with) if built_with else usual_flavour()
    return flavour + contents.tensorflow_range, lock


def _run_checks(
    environment: Virtualenv, test: _Test, contents: _Contents, originals: Mapping[Path, PackageFile]
) -> list[str]:
    """Run the default checks and the project's own, and return any notes."""
    settings, tensorflow = test.project.settings, environment.tensorflow()
    if settings.smoke_imports is None:
        found = _run_script(
            environment, test, contents.modules, contents.plugins, contents.entry_points
        )
    else:
        found = _run_script(environment, test, settings.smoke_imports, [], {})
    if settings.smoke_test:
        failure = "The project's smoke-test failed"
        _run_python(environment, test, failure, _ADDS, "-c", settings.smoke_test)
    _check_versions(environment, test, found["versions"], originals)

    notes: list[str] = found["notes"]
    if test.claim and tensorflow and required_name(tensorflow) != required_name(test.claim):
        notes.append(
            f"The build for {test.claim} was tested on {tensorflow}, as the wheel requires."
        )
    return notes


def _check_versions(
    environment: Virtualenv,
    test: _Test,
    stated: Mapping[str, str],
    originals: Mapping[Path, PackageFile],
) -> None:
    """A `__version__` that agreed with the metadata before stamping must still do so.

    Where one disagrees now, the wheels as they were built are installed and asked.
    """
    before = [originals[wheel.path] for wheel in test.wheels]
    new, old = ({wheel.version for wheel in wheels} for wheels in (test.wheels, before))
    doubtful = [module for module, text in stated.items() if try_version(text) not in new]
    if not doubtful or new == old:
        return
    failure = "The wheels could not be compared with those from before stamping"
    names = [wheel.project_name for wheel in test.wheels]
    environment.uv.run("pip", "uninstall", "--python", environment.python, *names, failure=failure)
    replace(environment, offered={}).install(failure, [wheel.path for wheel in before], "--no-deps")
    earlier = _run_script(environment, test, doubtful, [], {})["versions"]
    for module in doubtful:
        if try_version(earlier.get(module, "")) in old:
            raise Error(
                f'{module}.__version__ is "{stated[module]}", but the wheel is {min(new)}. They '
                "agreed before stamping, which did not find where the version is kept. List that "
                "file under version-files in [tool.tfplug.stamp]. If the version is compiled in, "
                f'run "tfplug version set {min(new)}" before the release.'
            )


def _run_script(
    environment: Virtualenv,
    test: _Test,
    modules: Sequence[str],
    plugins: Sequence[str],
    entry_points: Mapping[str, object],
) -> dict[str, Any]:
    folder = environment.workspace.new_folder()
    task_file, result_file = folder / "task.json", folder / "result.json"
    task = {"modules": modules, "plugins": plugins, "entry_points": entry_points}
    task_file.write_text(json.dumps(task), encoding="utf-8")
    failure = "The installed wheels do not work"
    advice = f"{_ADDS}, smoke-imports chooses the modules to import"
    _run_python(environment, test, failure, advice, _SCRIPT, task_file, result_file)
    if not result_file.exists():
        raise Error(f"{failure}: a module exits as it is imported.\n{_ADVICE.format(advice)}")
    result: dict[str, Any] = json.loads(result_file.read_bytes())
    return result


def _run_python(
    environment: Virtualenv, test: _Test, failure: str, advice: str, *arguments: str | Path
) -> None:
    try:
        environment.run(
            f"{failure} {test.place(environment.tensorflow())}",
            [environment.python, "-IBu", *arguments],
            {"TF_PLUGINS_STRICT": "1"},
            cwd=environment.workspace.new_folder(),
            timeout=test.project.settings.smoke_timeout,
        )
    except Error as error:
        if isinstance(error, TimeLimitError):
            advice = "smoke-timeout gives it more seconds"
        raise Error(f"{error}\n{_ADVICE.format(advice)}") from None
