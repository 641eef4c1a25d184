"""`compat`: telling from its arguments what to examine and against what, and the report.

There are four kinds of question, each with a function here: against the installed TensorFlow,
against named builds, against every supported release (a survey), and what a requirements file
would install. Each gives verdicts, and then looks for an install line where one is of use.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.version import Version

from tensorflow_plugins_loader.runtime.flavours import (
    FLAVOURS,
    NO_TENSORFLOW,
    are_mixed,
    is_flavour,
    is_indirect,
    released_flavour,
    to_uninstall,
)
from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.names import normalize

from ..environment import Distribution, Environment, choose_environment, read_environment
from ..parallel import in_parallel
from ..platforms import Platform, parse_platform, running_platform
from ..progress import Progress, silent
from ..wheels.names import FileName, wheel_paths
from .arguments import (
    Argument,
    Listed,
    PackageFinder,
    is_name,
    is_path,
    is_tensorflow,
    read_listed,
    requirement_argument,
)
from .index_wheels import THREADS, IndexWheels
from .install_line import Remedies, Remedy
from .packages import InstalledPackages, Package, applicable, on_tensorflow
from .resolution import Target
from .tensorflow_builds import TensorFlowBuild, flavours_beside, package_folder, read_folder
from .verdicts import (
    Verdict,
    exclusion,
    package_warnings,
    verdict_on,
    with_demangled_names,
    works,
)

if TYPE_CHECKING:
    from ..index import IndexFile, IndexOptions

Arguments = Argument | Iterable[Argument]


@dataclass(frozen=True)
class Compatibility:
    """What `compat` found."""

    plugin: str
    """The titles of the packages that were examined."""
    platform: str
    libraries: tuple[str, ...]
    """The libraries that were checked: each that uses TensorFlow, and its dependencies."""
    verdicts: tuple[Verdict, ...]
    requirement: str | None
    """A pin to a build that fits. A range would claim builds that were not examined."""
    warnings: tuple[str, ...]
    ok: bool = True
    """Whether all fits the installed TensorFlow, or each named build, or some surveyed one."""
    install: tuple[str, ...] = ()
    """The arguments of the `pip install` that makes all fit. Empty if none is needed or known."""
    uninstall: tuple[str, ...] = ()
    """The flavours to uninstall before that, since another would overwrite their files."""
    advised: tuple[Verdict, ...] = ()
    """The verdicts that would hold after that."""
    errors: tuple[str, ...] = ()
    """Why the answer is incomplete: an unreadable library, a failed index, or that no set fits."""
    environment: str | None = None
    """The environment that was examined, and why that one. None if it is where this runs."""


def compat(
    plugin: Arguments = (),
    tensorflow: Arguments = (),
    *,
    requirements: Arguments = (),
    python: str | Path | None = None,
    flavour: str | None = None,
    platform: str | None = None,
    index: IndexOptions | None = None,
    sources: Sequence[str] = (),
    progress: Progress = silent,
) -> Compatibility:
    """Check wheels, libraries, installed packages or requirements. Nothing is installed or run.

    With no `plugin` and no `requirements` file, all installed packages that link to TensorFlow are
    checked. `tensorflow` names wheels, folders, requirements or versions. With none, names are
    checked against the installed TensorFlow, and a single file or requirement against each release
    on `index`. `python` is the interpreter or folder of the environment.
    """
    given, files = _as_list(plugin), _as_list(requirements)
    own = choose_environment(python)
    arguments = [argument for argument in given if not is_tensorflow(argument)]
    named = [*_as_list(tensorflow), *_tensorflows_among(given, own)]
    environment = own if python else _environment_of(named, own, bool(arguments or files))
    installed = InstalledPackages(environment)
    wanted = parse_platform(platform) if platform else _platform_of(named)
    # One file or requirement alone asks for a survey. A bare name does not.
    is_survey = len(given) == 1 and (not is_name(given[0]) or _is_file(given[0]))
    is_about_here = not (is_survey or named or flavour or platform or files)

    with IndexWheels(index, sources, progress) as wheels:
        target = _target(environment, wanted, environment.python_version)
        places = [installed] if environment is own else [installed, InstalledPackages(own)]
        finder = PackageFinder(places, wheels, target, exact=platform is not None)
        current = None
        if is_about_here and environment.tensorflow_folder:
            current = read_folder(environment.tensorflow_folder, progress, installed=True)
        packages, errors = _named_packages(finder, arguments, current)
        listed = read_listed(files, wheels, target) if files else None
        if listed:
            packages += listed.packages
        elif not arguments:
            packages += filter(None, map(installed.get, installed.native_names))

        # The packages may be for another platform or Python, and the answer is then for theirs.
        offered = [each for package in packages for each in package.examined]
        same = [each for each in offered if each.label == wanted.label]
        examined = next(iter(same or offered), wanted)
        meant = wanted if platform or same else examined
        target = _target(environment, meant, _python_of(packages, environment))
        question = _Question(packages, examined, target, installed, own, flavour, wheels)
        if listed:
            return _about_files(question, named or listed.tensorflow, listed, files)
        if current:
            return _beside_installed(question, current, errors)
        if named and packages:
            return _against_named(question, named)
        if is_about_here and packages and question.is_all_installed:
            return _without_tensorflow(question)
        return _survey(question)


@dataclass(frozen=True)
class _Question:
    """Some packages, and all else that an answer depends on but the builds of TensorFlow."""

    packages: Sequence[Package]
    platform: Platform
    """That of the libraries which are examined."""
    target: Target
    """What an install line is for."""
    installed: InstalledPackages
    own: Environment
    """The user's environment. It is that of `installed`, unless --tensorflow names another."""
    named_flavour: str | None
    index: IndexWheels

    @property
    def native(self) -> list[Package]:
        return [package for package in self.packages if package.is_native]

    @property
    def is_all_installed(self) -> bool:
        return all(package.origin == "installed" for package in self.packages)

    @property
    def is_all_files(self) -> bool:
        """Then the index holds no other versions, and is not asked."""
        return all(package.origin == "file" for package in self.native)

    @cached_property
    def flavours(self) -> list[Distribution]:
        """The installed flavours, unless the target is another machine."""
        is_here = self.target.platform.label == running_platform().label
        return flavours_beside(self.installed.environment.tensorflow_folder) if is_here else []

    @cached_property
    def flavour(self) -> str:
        """The named flavour, or else the releases of the installed one or of a required one."""
        if self.named_flavour:
            return normalize(self.named_flavour)
        lines = [line for p in self.packages for line in (*p.requires, *p.inherited)]
        required = applicable(on_tensorflow(lines), self.target.platform, self.target.python)
        names = [each.name for each in self.flavours] or [each.name for each in required]
        usable = (n for n in map(released_flavour, names) if n in FLAVOURS and not is_indirect(n))
        return next(usable, "tensorflow")

    def read(self, source: Path | IndexFile) -> TensorFlowBuild:
        """A build. One that is installed from that wheel of the index is not downloaded."""
        ours = self.own.tensorflow_folder
        if not isinstance(source, Path) and self.target.environment and self.flavours and ours:
            present = self.flavours[0]
            is_same = (present.name, present.version) == (source.project, str(source.version))
            if is_same and present.origin == "index" and present.installer in ("pip", "uv"):
                source = ours
        if isinstance(source, Path) and source.is_dir():
            is_ours = ours is not None and ours.resolve() == source.resolve()
            return read_folder(source, self.index.progress, is_ours)
        return self.index.build(source, self.target.platform, self.target.python)

    def read_named(self, named: Sequence[Argument]) -> list[TensorFlowBuild]:
        """A bare "2.18" is the newest patch of that release, and "2.18.0" is that version."""
        sources: list[Path | IndexFile] = []
        for build in named:
            if _names_files(build):
                sources += _files_of(build)
                continue
            text = str(build)
            if re.match(r"\d+\.", text):
                text = f"{self.flavour}=={text}{'.*' if text.count('.') == 1 else ''}"
            requirement = requirement_argument(text)
            sources.append(self.index.find(requirement, self.target.platform, self.target.python))
        return in_parallel(self.read, dict.fromkeys(sources), THREADS)


@dataclass(frozen=True)
class _Table:
    """The verdict on each package beside each build."""

    question: _Question
    builds: Sequence[TensorFlowBuild]

    @cached_property
    def verdicts(self) -> dict[tuple[Package, TensorFlowBuild], Verdict]:
        packages, python = self.question.packages, self.question.target.python
        return {(p, b): verdict_on(p, b, python) for p in packages for b in self.builds}

    @property
    def all_fit(self) -> bool:
        return all(verdict.fits for verdict in self.verdicts.values())

    def of(self, build: TensorFlowBuild) -> list[Verdict]:
        return [self.verdicts[package, build] for package in self.question.native]

    def fitting(self) -> list[TensorFlowBuild]:
        """The builds that every package fits and allows: for this Python first, then newest."""

        def rank(build: TensorFlowBuild) -> tuple[object, ...]:
            version = () if build.folder else (Version(build.version),)
            return (
                build.installed,
                _only_python(build.wheel) == self.question.target.python,
                version,
            )

        suited = [b for b in self.builds if all(v.fits and not v.excluded_by for v in self.of(b))]
        return sorted(suited, key=rank, reverse=True)

    def report(self, ok: bool, packages: Sequence[Package] | None = None) -> Compatibility:
        """With the verdicts on `packages`, by default on all."""
        question, environment = self.question, self.question.installed.environment
        shown = question.packages if packages is None else packages
        libraries, warnings = [], list[str]()
        for package in question.packages:
            libraries += [file.path for file in package.examined.get(question.platform, ())]
            fitting = [build for build in self.builds if self.verdicts[package, build].fits]
            warnings += package_warnings(package, question.platform, fitting)
        return Compatibility(
            plugin=", ".join(package.title for package in question.packages),
            platform=question.platform.label,
            libraries=tuple(libraries),
            verdicts=with_demangled_names(
                [self.verdicts[p, b] for p in shown for b in self.builds]
            ),
            requirement=None,
            warnings=tuple(dict.fromkeys(warnings)),
            ok=ok,
            environment=None if environment.is_running else str(environment),
        )


def _beside_installed(
    question: _Question, build: TensorFlowBuild, errors: Sequence[str]
) -> Compatibility:
    question = replace(question, target=Target.of(question.installed.environment))
    table = _Table(question, [build])
    ok = all(map(works, question.native, table.of(build))) and not errors
    report = replace(table.report(ok, question.native), errors=tuple(errors))
    if ok and question.is_all_installed:
        return _with_remedy(report, question, Remedy(build.pin))
    if question.native:
        # No release can stand in for conda's TensorFlow, or for a build of the user's own.
        origins = {each.origin for each in question.flavours if each.name in FLAVOURS}
        is_released = origins and origins <= {"index", "archive"}
        report = _advised(report, question, [build], question.flavour if is_released else None)
    return replace(report, ok=ok and not report.errors)


def _without_tensorflow(question: _Question) -> Compatibility:
    report = _Table(question, []).report(ok=not question.native)
    if report.ok:
        return report
    return _advised(replace(report, errors=(NO_TENSORFLOW,)), question, [], question.flavour)


def _against_named(question: _Question, named: Sequence[Argument]) -> Compatibility:
    table = _Table(question, question.read_named(named))
    report, fitting = table.report(table.all_fit), table.fitting()
    # With files on both sides, a pass should need no index.
    is_offline_pass = report.ok and question.is_all_installed and all(map(_names_files, named))
    if question.is_all_files or is_offline_pass:
        return _with_best_build(report, table)
    report = _with_alternatives(report, table)
    # pip cannot bring the TensorFlow of another environment into this one.
    here = question.installed.environment.tensorflow_folder
    usable = [
        build
        for build in dict.fromkeys([*fitting, *table.builds])
        if build.folder is None or (here and build.folder.resolve() == here.resolve())
    ]
    if report.errors or not usable:
        return report
    unpinned = [] if fitting else [v.package for v in report.verdicts if v.alternative]
    return _advised(report, question, usable, None, unpinned)


def _survey(question: _Question) -> Compatibility:
    platform, python = question.target.platform, question.target.python

    def allows(version: str) -> bool:
        return not any(exclusion(package, version, platform, python) for package in question.native)

    releases = []
    if question.native:
        releases = question.index.newest_patches(question.flavour, platform, python, allows)
    table = _Table(question, in_parallel(question.read, releases, THREADS))
    fitting = table.fitting()
    report = table.report(ok=bool(fitting) or not question.native)
    if question.is_all_files:
        return _with_best_build(report, table)
    report = _advised(report, question, fitting, question.flavour)
    # Another flavour may do, but another version of the package is not what was asked about.
    advised = {(verdict.package, verdict.package_version) for verdict in report.advised}
    is_kept = all((package.name, package.version) in advised for package in question.native)
    return replace(report, ok=report.ok or is_kept)


def _about_files(
    question: _Question, named: Sequence[Argument], listed: Listed, files: Sequence[Argument]
) -> Compatibility:
    """A requirements file is mended by editing it, so there are other pins and no install line."""
    environment = question.target.environment
    if not named and environment and environment.tensorflow_folder:
        named = [environment.tensorflow_folder]
    if question.native and not named:
        raise InputError(
            f"{files[0]} installs no TensorFlow, and none is installed. Name one with --tensorflow."
        )
    table = _Table(question, question.read_named(named) if question.native else [])
    all_work = all(works(package, verdict) for (package, _), verdict in table.verdicts.items())
    report = table.report(ok=all_work and not listed.errors)
    report = replace(
        report,
        plugin=report.plugin or ", ".join(map(str, files)),
        warnings=(*listed.warnings, *report.warnings),
        errors=tuple(listed.errors),
    )
    return _with_alternatives(report, table)


def _with_alternatives(report: Compatibility, table: _Table) -> Compatibility:
    """If the index fails, the verdicts still stand."""
    if table.all_fit:
        return report
    remedies = Remedies(table.question.target, None, None, table.question.index)
    try:
        verdicts = [
            verdict if verdict.fits else replace(verdict, alternative=remedies.alternative(*pair))
            for verdict, pair in zip(report.verdicts, table.verdicts, strict=True)
        ]
    except Error as error:
        return replace(report, errors=(*report.errors, str(error)))
    return replace(report, verdicts=tuple(verdicts))


def _advised(
    report: Compatibility,
    question: _Question,
    first: Sequence[TensorFlowBuild],
    flavour: str | None,
    unpinned: Collection[str] = (),
) -> Compatibility:
    """If the index fails, or nothing on it fits, the verdicts still stand."""
    environment = question.target.environment
    folder = environment.tensorflow_folder if environment else None
    try:
        current = question.read(folder) if folder else None
        installed = question.installed if environment else None
        remedies = Remedies(question.target, installed, current, question.index)
        remedy = remedies.find(question.native, first, flavour, unpinned)
    except Error as error:
        return replace(report, errors=tuple(dict.fromkeys([*report.errors, str(error)])))
    return _with_remedy(report, question, remedy)


def _with_best_build(report: Compatibility, table: _Table) -> Compatibility:
    """Advise the best of the fitting builds, and leave its dependencies to pip."""
    question = table.question
    if not (table.fitting() and question.native):
        return report
    build = table.fitting()[0]
    remedy = Remedy(build.pin, verdicts=tuple(table.of(build)))
    if build.folder is None:
        new = {build.flavour, normalize(build.wheel.partition("-")[0])} & FLAVOURS
        uninstall = to_uninstall([each.name for each in question.flavours], new)
        remedy = remedy._replace(install=(build.pin,), uninstall=uninstall)
    return _with_remedy(report, question, remedy)


def _with_remedy(report: Compatibility, question: _Question, remedy: Remedy) -> Compatibility:
    return replace(
        report,
        requirement=remedy.tensorflow,
        install=remedy.install,
        uninstall=remedy.uninstall,
        advised=remedy.verdicts,
        warnings=(*report.warnings, *_remedy_warnings(question, remedy)),
    )


def _remedy_warnings(question: _Question, remedy: Remedy) -> Iterator[str]:
    python = question.target.python
    for verdict in remedy.verdicts[:1]:
        if _only_python(verdict.wheel) not in (None, python):
            yield (
                f"The wheel of {verdict.flavour} {verdict.version} that was examined is for "
                f"Python {_only_python(verdict.wheel)}, not {python}."
            )
    pinned = [argument.partition("==")[0] for argument in remedy.install if "==" in argument]
    if pinned:
        yield from question.index.pip_warnings(pinned)
    flavours = question.flavours
    if remedy.tensorflow in remedy.install:
        if any(each.origin == "conda" for each in flavours):
            yield "This TensorFlow came from conda. Remove it with conda before pip adds another."
    elif are_mixed([(each.name, each.version) for each in flavours]):
        yield (
            f"{' and '.join(each.name for each in flavours)} are installed over each other. "
            "Uninstall both, and then install one."
        )
    if python != question.installed.environment.python_version and not question.is_all_files:
        yield f"No wheel suits this Python, so this is for {python}."


def _named_packages(
    finder: PackageFinder, arguments: Sequence[Argument], current: TensorFlowBuild | None
) -> tuple[list[Package], list[str]]:
    """The packages, and the errors of an index that failed where others can still be examined."""
    packages: dict[tuple[str, str | None, Path | None], Package] = {}
    errors = []
    for argument in arguments:
        try:
            found = finder.named(argument, current.version if current else None)
            packages |= {(each.name, each.version, each.source): each for each in found}
        except Error as error:
            if isinstance(error, InputError) or not (current and arguments[1:]):
                raise
            errors.append(str(error))
    return list(packages.values()), errors


def _tensorflows_among(arguments: Sequence[Argument], own: Environment) -> list[Argument]:
    """The builds named among the packages. The installed flavour's bare name adds nothing."""
    installed = [each.name for each in flavours_beside(own.tensorflow_folder)]
    return [a for a in filter(is_tensorflow, arguments) if normalize(str(a)) not in installed]


def _environment_of(named: Sequence[Argument], own: Environment, has_packages: bool) -> Environment:
    """The environment of the TensorFlow that is named, if that is one installed one, or else `own`.

    Where there is no interpreter to ask, it is taken to be that folder alone, with our Python.
    """
    folders = [package_folder(Path(build)) for build in named if _names_files(build)]
    tensorflow = next(filter(None, folders), None)
    if tensorflow and len(named) > 1 and not has_packages:
        raise InputError("It is unclear whose packages to examine. Name them, or give --python.")
    if tensorflow is None or len(named) > 1:
        return own
    if own.tensorflow_folder and own.tensorflow_folder.resolve() == tensorflow.resolve():
        return own
    with suppress(InputError):
        environment = read_environment(Path(named[0]).absolute())
        if environment.tensorflow_folder:
            return replace(environment, chosen_as="given by --tensorflow")
    site = tensorflow.absolute().parent
    return replace(
        own,
        prefix=site,
        path=(site,),
        site_packages=site,
        tensorflow_folder=tensorflow.absolute(),
        is_running=False,
        chosen_as="given by --tensorflow",
    )


def _target(environment: Environment, platform: Platform, python: str) -> Target:
    """The environment, or an empty one where the platform or the Python is another."""
    if platform.label == running_platform().label and python == environment.python_version:
        return replace(Target.of(environment), platform=platform)
    return Target(platform, python)


def _python_of(packages: Sequence[Package], environment: Environment) -> str:
    pythons = (_only_python(package.source.name) for package in packages if package.source)
    return next(filter(None, pythons), environment.python_version)


def _only_python(wheel: str) -> str | None:
    name = FileName.if_valid(wheel)
    return name.only_python if name else None


def _platform_of(named: Sequence[Argument]) -> Platform:
    """This machine's, unless the wheels are all for others."""
    paths = [path for build in named if _names_files(build) for path in _files_of(build)]
    names = filter(None, map(FileName.if_valid, paths))
    platforms = [platform.family for name in names for platform in name.platforms]
    host = running_platform()
    return platforms[0] if platforms and host not in platforms else host


def _as_list(arguments: Arguments) -> list[Argument]:
    return [arguments] if isinstance(arguments, str | os.PathLike) else list(arguments)


def _is_file(argument: Argument) -> bool:
    """Whether a plain name is that of a file, or of a folder with wheels."""
    path = Path(argument)
    return any(path.glob("*.whl")) if path.is_dir() else is_path(argument)


def _names_files(build: Argument) -> bool:
    """A bare "tensorflow" is the project, even beside a checkout of that name."""
    return is_path(build) and not (isinstance(build, str) and is_flavour(build))


def _files_of(build: Argument) -> list[Path]:
    folder = package_folder(Path(build))
    return [folder] if folder else wheel_paths(build)
