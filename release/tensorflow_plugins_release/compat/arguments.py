"""From what the user names to the packages that it stands for.

An argument is a file, an installed package or a requirement. A requirements file stands for all
that installing it would bring. A package with no library of its own is followed to the
dependencies that hold its libraries.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS, is_indirect
from tensorflow_plugins_loader.runtime.libraries import is_library_name
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..parallel import in_parallel
from ..requirements import PROJECT_NAME, Requirement, extras_in, parse_requirement, required_name
from ..versions import satisfies
from ..wheels.names import FileName, wheel_paths
from .index_wheels import THREADS, IndexWheels, wheel_name
from .packages import (
    InstalledPackages,
    Package,
    applicable,
    from_library,
    from_wheel,
    on_tensorflow,
    parsed,
    rules_out,
)
from .resolution import Target, pinned_version, summarise_conflict

if TYPE_CHECKING:
    from ..index import IndexFile

Argument = str | Path

_MAX_UNRELATED_BYTES = 32 << 20


class PackageFinder:
    """Finds the package that an argument names: installed, in a file or on the index.

    Names are looked up in each of `installed` in turn. Unless `exact`, a requirement with no wheel
    for the target's platform may give another platform's.
    """

    def __init__(
        self,
        installed: Sequence[InstalledPackages],
        index: IndexWheels,
        target: Target,
        exact: bool,
    ) -> None:
        self._installed = installed
        self._index = index
        self._target = target
        self._exact = exact

    def named(self, argument: Argument, tensorflow: str | None) -> list[Package]:
        """The package, or those that hold its libraries.

        For a name that is not installed, a version that is meant for `tensorflow` is preferred.
        """
        package = self._one(argument, tensorflow)
        return [package] if package.is_native else list(self._holders(package)) or [package]

    def _one(self, argument: Argument, tensorflow: str | None) -> Package:
        if is_name(argument) and (os.path.isdir(argument) or not is_path(argument)):
            found = self._installed_package(normalize(str(argument)))
            # It comes before a folder of its name, which is often its project.
            if found and (found.is_native or found.plugin_name or not is_path(argument)):
                return found
        if is_path(argument):
            path, *others = wheel_paths(argument)
            if others:
                raise InputError(f"{argument} holds several wheels. Name one.")
            is_wheel = path.suffix.lower() == ".whl"
            return from_wheel(path, self._index.progress) if is_wheel else from_library(path)
        wanted = requirement_argument(str(argument))
        if is_name(argument) and not self._index.wheels(wanted.name):
            raise InputError(
                f'"{argument}" is not a file or an installed package, and your index has no '
                'wheels of it. Run "tfplug compat" alone to examine all that is installed.'
            )
        return self._from_index(wanted._replace(marker=""), tensorflow)

    def _installed_package(self, name: str) -> Package | None:
        return next(filter(None, (installed.get(name) for installed in self._installed)), None)

    def _from_index(self, wanted: Requirement, tensorflow: str | None = None) -> Package:
        platform, python = self._target.platform, self._target.python
        chosen = self._index.find(wanted, platform, python, elsewhere=not self._exact)
        if tensorflow:
            for file in reversed(self._index.matching(wanted, platform)):
                fits_python = wheel_name(file).fits_python(python)
                if fits_python and not rules_out(self._index.requires(file), tensorflow):
                    chosen = file
                    break
        return replace(self._index.package(chosen), wanted=wanted)

    def _holders(self, front: Package) -> Iterator[Package]:
        """The dependencies that hold the libraries of a package which has none itself."""
        wanted = front.wanted or parse_requirement(front.name)
        inherited = tuple(on_tensorflow(front.requires))
        for extras, requirement in self._leads(front, wanted.extras):
            found = None
            if front.origin == "installed":
                found = self._installed_package(requirement.name)
            if found is None and _is_worth_a_download(front, requirement):
                is_needed = requirement.name.startswith(f"{front.name}-")
                if is_needed or self._index.matching(requirement, None):
                    found = self._from_index(requirement._replace(marker=""))
            if found and found.is_native:
                yield replace(found, wanted=wanted._replace(extras=extras), inherited=inherited)

    def _leads(
        self, front: Package, extras: frozenset[str]
    ) -> list[tuple[frozenset[str], Requirement]]:
        """A package's dependencies, each with the extras that lead to it.

        A companion is a dependency named after the package. Where only extras lead to companions,
        one is picked: the installed one, or else the first on the index.
        """
        followed = applicable(front.requires, self._target.platform, self._target.python, extras)
        leads = [(extras, r) for r in followed if r.name not in FLAVOURS and not r.url]
        companions = [r for r in parsed(front.requires) if r.name.startswith(f"{front.name}-")]
        if {r.name for r in followed}.isdisjoint(r.name for r in companions):
            present = filter(self._is_installed, companions if front.origin == "installed" else ())
            offered = (r for r in companions if self._index.matching(r, None))
            for companion in islice(chain(present, offered), 1):
                leads.append((frozenset(sorted(extras_in(companion.marker))[:1]), companion))
        return leads

    def _is_installed(self, requirement: Requirement) -> bool:
        found = self._installed_package(requirement.name)
        return found is not None and satisfies(found.version or "", requirement.specifier)


class Listed(NamedTuple):
    """What some requirements files would install."""

    packages: list[Package]
    """Those with a library that uses TensorFlow."""
    tensorflow: list[Argument]
    warnings: list[str]
    errors: list[str]


def read_listed(files: Sequence[Argument], index: IndexWheels, target: Target) -> Listed:
    """Examine the wheels of some requirements files or locks, and of their dependencies."""
    from ..locks import read_requirements  # Late, as `Uv` is.

    contents = [read_requirements(Path(file)) for file in files]
    lines = [str(requirement) for content in contents for requirement in content.requirements]
    required = [r._replace(marker="") for r in applicable(lines, target.platform, target.python)]
    paths = [path for content in contents for path in content.paths]
    wheels = [path for path in paths if path.suffix == ".whl"]
    constraints = [str(each) for content in contents for each in content.constraints]
    for requirement in required:
        if not requirement.url and not index.uv.files(requirement.name):
            raise InputError(f"Your index has no files of {requirement.name}.")
    given = [FileName.parse(wheel).project for wheel in wheels]
    warnings = []
    pins, unread, errors = _with_dependencies(required, constraints, given, index, target)
    unread += [str(path) for path in paths if path not in wheels]
    if unread:
        warnings.append(f"Not examined, for lack of a wheel on your index: {', '.join(unread)}.")

    flavours = [pin for pin in pins if pin.name in FLAVOURS and not is_indirect(pin.name)]
    named = [pin for pin in flavours if pin.name in {r.name for r in required}]
    if len(flavours) > 1:
        names = " and ".join(pin.name for pin in flavours)
        warnings.append(f"This would install {names} over each other.")

    def examine(pin: Requirement) -> Package | None:
        file = index.find(pin, target.platform, target.python)
        return index.package(file) if _may_use_tensorflow(file, index) else None

    found = in_parallel(examine, [pin for pin in pins if pin.name not in FLAVOURS], THREADS)
    found += [from_wheel(path, index.progress) for path in wheels if not is_tensorflow(path)]
    packages = [package for package in found if package and package.is_native]
    builds: list[Argument] = [*filter(is_tensorflow, wheels)] or [*map(str, named or flavours)]
    return Listed(packages, builds, warnings, errors)


def _with_dependencies(
    required: Sequence[Requirement],
    constraints: Sequence[str],
    given: Sequence[str],
    index: IndexWheels,
    target: Target,
) -> tuple[list[Requirement], list[str], list[str]]:
    """The pins that uv would install beside the `given` wheels, names with no wheel, and errors."""
    from ..uv import UvError  # Late, as `Uv` is.

    unread = [requirement.name for requirement in required if requirement.url]
    while True:
        wanted = [r for r in required if r.name not in (*unread, *given)]
        try:
            resolved = index.uv.resolve(
                list(map(str, wanted)),
                *target.uv_options,
                "--only-binary=:all:",  # Building an sdist would run its code.
                constraints=constraints,
                excludes=[*unread, *given],
                preferences={name: each.version for name, each in target.distributions.items()},
            )
            return [parse_requirement(f"{r.name}=={r.version}") for r in resolved], unread, []
        except UvError as error:
            if not error.is_conflict:
                raise
            only_sdists = set(re.findall(r"Wheels are required for `(.+?)`", error.output))
            if only_sdists <= set(unread):
                offered = [r for r in wanted if index.matching(r, target.platform)]
                return (
                    offered,
                    unread,
                    [f"These cannot be installed: {summarise_conflict(error.output)}"],
                )
            unread += sorted(only_sdists - set(unread))


def _may_use_tensorflow(file: IndexFile, index: IndexWheels) -> bool:
    """A large compiled wheel is downloaded only if its metadata mentions TensorFlow."""
    if b"tensorflow" in index.uv.client.metadata(file).lower():
        return True
    if not wheel_name(file).platforms:
        return False
    if file.size is not None:
        return file.size <= _MAX_UNRELATED_BYTES
    with index.uv.client.open(file) as content:
        return content.seek(0, os.SEEK_END) <= _MAX_UNRELATED_BYTES


def _is_worth_a_download(front: Package, dependency: Requirement) -> bool:
    """Whether a dependency is likely to hold a package's libraries, by its name or its pin."""
    if front.name in dependency.name:
        return True
    is_named_so = re.search(r"tensorflow|(^|-)tf", dependency.name) is not None
    is_pinned = pinned_version(dependency.specifier) is not None
    return front.origin == "index" and (is_pinned or is_named_so)


def is_tensorflow(argument: Argument) -> bool:
    """Whether an argument is a requirement on a flavour of TensorFlow, or the wheel of one."""
    wheel = FileName.if_valid(argument)
    if wheel:
        return wheel.project in FLAVOURS
    is_file = is_path(argument) and not is_name(argument)
    return not is_file and required_name(str(argument)) in FLAVOURS


def is_path(argument: Argument) -> bool:
    """Whether an argument is meant as a file or folder, even if there is none."""
    if not isinstance(argument, str) or os.path.lexists(argument):
        return True
    if "://" in argument:
        return False
    return bool(os.path.dirname(argument)) or argument.endswith(".whl") or is_library_name(argument)


def is_name(argument: Argument) -> bool:
    return isinstance(argument, str) and re.fullmatch(PROJECT_NAME, argument) is not None


def requirement_argument(text: str) -> Requirement:
    # A URL may hold a password, so it is not repeated.
    if "://" in text or "@" in text:
        raise InputError("A URL cannot be examined. Download the wheel and name the file.")
    try:
        return parse_requirement(text)
    except ValueError as error:
        raise InputError(f'"{text}" is neither a file nor a valid requirement.') from error
