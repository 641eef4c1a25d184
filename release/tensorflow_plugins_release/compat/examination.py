"""The ways of holding packages against TensorFlow: the installed one, named builds or all."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.version import Version

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS, NO_TENSORFLOW
from tensorflow_plugins_loader.runtime.pip_commands import to_uninstall
from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.names import normalize

from ..platforms import Platform, running_platform
from . import cautions
from .arguments import PackageFinder, requirement_argument
from .compatibility import Compatibility, Remedy, Verdict
from .declared_ranges import applicable, on_tensorflow
from .demangling import with_demangled_names
from .environment import THIS_PYTHON, PipEnvironment
from .examined_packages import Package
from .judging import exclusion, verdict_on, works
from .tensorflow_builds import TensorFlowBuild, read_folder
from .wheel_reader import WheelReader
from .wheel_tags import wheel_python

if TYPE_CHECKING:
    from ..index import IndexFile
    from .remedy import Advisor


class Examination:
    """Some packages, and the ways in which they can be held against TensorFlow."""

    def __init__(
        self,
        packages: Sequence[Package],
        wanted: Platform,
        exact: bool,
        flavour: str | None,
        finder: PackageFinder,
        wheels: WheelReader,
    ) -> None:
        self._packages = packages
        self._native = [package for package in packages if package.is_native]
        self._finder = finder
        self._wheels = wheels
        self._verdict_on = cache(verdict_on)
        offered = [platform for package in packages for platform in package.examined]
        own = next((it for it in offered if it.label == wanted.label), None)
        self._platform = own or next(iter(offered), wanted)
        pythons = (wheel_python(it.source.name) for it in packages if it.source)
        python = next(filter(None, pythons), THIS_PYTHON)
        self._environment = PipEnvironment(wanted if exact or own else self._platform, python)
        self._named_flavour = normalize(flavour) if flavour else None
        self.is_all_installed = all(package.origin == "installed" for package in packages)

    def beside_installed(self, build: TensorFlowBuild, errors: Sequence[str]) -> Compatibility:
        self._environment = PipEnvironment(running_platform())
        verdicts = self._verdicts(self._native, [build])
        ok = all(map(works, self._native, verdicts)) and not errors
        result = replace(self._result(verdicts), ok=ok, errors=tuple(errors))
        if ok and self.is_all_installed:
            return self._with(result, Remedy(f"{build.flavour}=={build.version}"))
        # No release can stand in for a build of the user's own.
        is_released = build.flavour in FLAVOURS and self._environment.flavours
        flavour = self._flavour if is_released else None
        result = self._advised(result, [build], flavour) if self._native else result
        return replace(result, ok=ok and not result.errors)

    def without_tensorflow(self) -> Compatibility:
        result = replace(self._result([]), ok=not self._native)
        if not self._native:
            return result
        return self._advised(replace(result, errors=(NO_TENSORFLOW,)), [], self._flavour)

    def against_named(self, builds: Sequence[TensorFlowBuild], offline: bool) -> Compatibility:
        """`offline` says that the builds are files, so that a pass should need no index."""
        verdicts = self._verdicts(self._packages, builds)
        result = replace(self._result(verdicts), ok=all(verdict.fits for verdict in verdicts))
        fitting = self._fitting(builds)
        if len(builds) == 1 and not builds[0].installed:
            self._environment = replace(self._environment, elsewhere=builds[0].folder)
        if self._is_all_files or (offline and result.ok and self.is_all_installed):
            return self._with_tensorflow(result, fitting)
        try:
            result = replace(result, verdicts=tuple(self._with_alternatives(result, builds)))
        except Error as error:
            return replace(result, errors=(str(error),))
        for verdict in () if fitting else result.verdicts:
            if verdict.alternative:
                self._advisor.unpin(verdict.package)
        # pip cannot bring the TensorFlow of another environment into this one.
        ordered = dict.fromkeys([*fitting, *builds])
        usable = [it for it in ordered if it.installed or it.folder == self._environment.elsewhere]
        return self._advised(result, usable, None) if usable else result

    def survey(self, builds: Sequence[TensorFlowBuild]) -> Compatibility:
        fitting = self._fitting(builds)
        result = self._result(self._verdicts(self._packages, builds))
        result = replace(result, ok=bool(fitting) or not self._native)
        if self._is_all_files or not self._native:
            return self._with_tensorflow(result, fitting)
        result = self._advised(result, fitting, self._flavour)
        # Another flavour may do, but another version of the package is not what was asked about.
        advised = {(it.package, it.package_version) for it in result.advised}
        kept = all((it.name, it.version) in advised for it in self._native)
        return replace(result, ok=result.ok or kept)

    def releases(self) -> list[IndexFile]:
        """The wheels of a survey."""
        platform, python = self._environment.platform, self._environment.python

        def allows(version: str) -> bool:
            return not any(exclusion(it, version, platform, python) for it in self._native)

        if not self._native:
            return []
        return self._wheels.index.newest_patches(self._flavour, platform, python, allows)

    def on_index(self, build: str) -> IndexFile:
        """A bare "2.18" is the newest patch of that release, and "2.18.0" is that version."""
        if re.match(r"\d+\.", build):
            build = f"{self._flavour}=={build}{'.*' if build.count('.') == 1 else ''}"
        platform, python = self._environment.platform, self._environment.python
        return self._wheels.index.find(requirement_argument(build), platform, python)

    def read(self, source: Path | IndexFile) -> TensorFlowBuild:
        if isinstance(source, Path) and source.is_dir():
            return read_folder(source, self._wheels.progress)
        if not isinstance(source, Path) and (folder := self._environment.installed_from(source)):
            return read_folder(folder, self._wheels.progress)
        return self._wheels.build(source, self._environment.platform, self._environment.python)

    @cached_property
    def _flavour(self) -> str:
        lines = on_tensorflow(
            line for it in self._packages for line in (*it.requires, *it.inherited)
        )
        required = applicable(lines, self._environment.platform, self._environment.python)
        return self._named_flavour or self._environment.default_flavour(
            [it.name for it in required]
        )

    @property
    def _is_all_files(self) -> bool:
        """Then the index holds no other versions, and is not asked."""
        return all(package.origin == "file" for package in self._native)

    @cached_property
    def _advisor(self) -> Advisor:
        # Importing these takes a tenth of a run that needs no advice.
        from .leeway import Leeway
        from .offers import Offers
        from .remedy import Advisor

        environment = self._environment
        folder = environment.tensorflow if environment.is_running or environment.elsewhere else None
        current = read_folder(folder, self._wheels.progress) if folder else None
        offers = Offers(self._wheels, environment)
        leeway = Leeway(self._native, current, environment, self._finder, offers)
        return Advisor(leeway, offers, environment)

    def _verdicts(
        self, packages: Sequence[Package], builds: Sequence[TensorFlowBuild]
    ) -> list[Verdict]:
        python = self._environment.python
        return [self._verdict_on(it, build, python) for it in packages for build in builds]

    def _fitting(self, builds: Sequence[TensorFlowBuild]) -> list[TensorFlowBuild]:
        """The builds that every package fits and allows: for this Python first, then newest."""

        def suits(build: TensorFlowBuild) -> bool:
            return all(
                it.fits and not it.excluded_by for it in self._verdicts(self._native, [build])
            )

        def rank(build: TensorFlowBuild) -> tuple[object, ...]:
            version = () if build.folder else (Version(build.version),)
            return build.installed, wheel_python(build.wheel) == self._environment.python, version

        return sorted(filter(suits, builds), key=rank, reverse=True)

    def _with_alternatives(
        self, result: Compatibility, builds: Sequence[TensorFlowBuild]
    ) -> Iterable[Verdict]:
        pairs = ((package, build) for package in self._packages for build in builds)
        for verdict, (package, build) in zip(result.verdicts, pairs, strict=True):
            alternative = None if verdict.fits else self._advisor.alternative(package, build)
            yield replace(verdict, alternative=alternative)

    def _result(self, verdicts: Sequence[Verdict]) -> Compatibility:
        examined = {it: it.examined.get(self._platform, []) for it in self._packages}
        warnings = (w for item in examined.items() for w in cautions.package_warnings(*item))
        return Compatibility(
            plugin=", ".join(package.title for package in self._packages),
            platform=self._platform.label,
            libraries=tuple(file.path for files in examined.values() for file in files),
            verdicts=with_demangled_names(verdicts),
            requirement=None,
            warnings=tuple(dict.fromkeys(warnings)),
        )

    def _advised(
        self, result: Compatibility, first: Sequence[TensorFlowBuild], flavour: str | None
    ) -> Compatibility:
        """If the index fails, or nothing on it fits, the verdicts still stand."""
        try:
            return self._with(result, self._advisor.remedy(first, flavour))
        except Error as error:
            return replace(result, errors=tuple(dict.fromkeys([*result.errors, str(error)])))

    def _with_tensorflow(
        self, result: Compatibility, fitting: Sequence[TensorFlowBuild]
    ) -> Compatibility:
        """Advise the best of the fitting builds, and leave its dependencies to pip."""
        if not (fitting and self._native):
            return result
        build = fitting[0]
        pin = f"{build.flavour}=={build.version}"
        flavours = {build.flavour, normalize(build.wheel.partition("-")[0])} & FLAVOURS
        remedy = Remedy(pin, (pin,), to_uninstall(self._environment.flavours, flavours))
        remedy = Remedy(pin) if build.folder else remedy
        return self._with(
            result, remedy._replace(verdicts=tuple(self._verdicts(self._native, [build])))
        )

    def _with(self, result: Compatibility, remedy: Remedy) -> Compatibility:
        changes_tensorflow = remedy.tensorflow in remedy.install
        warnings = (
            *result.warnings,
            *cautions.python_warnings(next(iter(remedy.verdicts), None), self._environment.python),
            *cautions.environment_warnings(self._environment, changes_tensorflow),
        )
        if self._environment.python != THIS_PYTHON and not self._is_all_files:
            warnings += (f"No wheel suits this Python, so this is for {self._environment.python}.",)
        return replace(
            result,
            requirement=remedy.tensorflow,
            install=remedy.install,
            uninstall=remedy.uninstall,
            advised=remedy.verdicts,
            warnings=warnings,
        )
