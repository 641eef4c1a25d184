"""From what the user names to the packages that it stands for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from tensorflow_plugins_loader.discovery import discover
from tensorflow_plugins_loader.plugin import Plugin
from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.runtime.library_names import is_library_name
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..binaries.op_packages import InstalledDistribution, as_op_package, installed_distributions
from ..platforms import Platform
from ..requirements import PROJECT_NAME, Requirement, extras_in, parse_requirement
from ..wheels.names import wheel_paths
from .declared_ranges import applicable, is_meant_for, on_tensorflow, parsed
from .environment import THIS_PYTHON, PipEnvironment
from .examined_packages import Package, from_installed, from_library, from_wheel
from .wheel_reader import WheelReader


class PackageFinder:
    """Finds the package that an argument names: installed, in a file or on the index.

    Unless `exact`, a requirement with no wheel for `platform` may give another platform's.
    """

    def __init__(self, wheels: WheelReader, platform: Platform, exact: bool) -> None:
        self._wheels = wheels
        self._platform = platform
        self._exact = exact
        self._read: dict[str, Package] = {}

    @cached_property
    def native_names(self) -> list[str]:
        """The installed op packages, and the installed plugins that have libraries."""
        plugins = {it.distribution or it.name for it in self._plugins if it.all_libraries}
        return sorted(plugins | {it.name for it in self._installed.values() if as_op_package(it)})

    def installed(self, name: str) -> Package | None:
        """The installed plugin of that name, or else the distribution."""
        name = next((it.distribution or name for it in self._plugins if it.name == name), name)
        plugins = [it for it in self._plugins if (it.distribution or it.name) == name]
        if name not in self._read and (name in self._installed or plugins):
            self._read[name] = from_installed(self._installed.get(name), plugins)
        return self._read.get(name)

    def named(self, argument: str | Path, tensorflow: str | None) -> list[Package]:
        """The package, or those that hold its libraries.

        For a name that is not installed, a version that is meant for `tensorflow` is preferred.
        """
        package = self._one(argument, tensorflow)
        return [package] if package.is_native else list(self._holders(package)) or [package]

    def _one(self, argument: str | Path, tensorflow: str | None) -> Package:
        if is_name(argument) and (os.path.isdir(argument) or not is_path(argument)):
            found = self.installed(normalize(str(argument)))
            # It comes before a folder of its name, which is often its project.
            if found and (found.is_native or found.plugin_name or not is_path(argument)):
                return found
        if is_path(argument):
            path, *others = wheel_paths(argument)
            if others:
                raise InputError(f"{argument} holds several wheels. Name one.")
            is_wheel = path.suffix.lower() == ".whl"
            return from_wheel(path, self._wheels.progress) if is_wheel else from_library(path)
        wanted = requirement_argument(str(argument))
        if is_name(argument) and not self._wheels.index.wheels(wanted.name):
            raise InputError(
                f'"{argument}" is not a file or an installed package, and your index has no '
                'wheels of it. Run "tfplug compat" alone to examine all that is installed.'
            )
        return self._from_index(wanted, tensorflow)

    def _from_index(self, wanted: Requirement, tensorflow: str | None = None) -> Package:
        index = self._wheels.index
        file = index.find(
            wanted._replace(marker=""), self._platform, THIS_PYTHON, elsewhere=not self._exact
        )
        if tensorflow:
            offered = index.installable(wanted.name, PipEnvironment(self._platform))
            allowed = (it for it in offered if it.version in wanted.specifier)
            claims = ((it, is_meant_for(index.requires(it), tensorflow)) for it in allowed)
            file = next((it for it, is_meant in claims if is_meant is not False), file)
        return replace(self._wheels.package(file), wanted=wanted)

    def _holders(self, front: Package) -> Iterator[Package]:
        """The dependencies that hold the libraries of a package which has none itself."""
        wanted = front.wanted or parse_requirement(front.name)
        inherited = tuple(on_tensorflow(front.requires))
        for extras, requirement in self._leads(front, wanted.extras):
            found = self.installed(requirement.name) if front.origin == "installed" else None
            if found is None and _is_worth_a_download(front, requirement):
                is_needed = requirement.name.startswith(f"{front.name}-")
                if is_needed or self._is_offered(requirement):
                    found = self._from_index(requirement)
            if found and found.is_native:
                yield replace(found, wanted=wanted._replace(extras=extras), inherited=inherited)

    def _leads(
        self, front: Package, extras: frozenset[str]
    ) -> list[tuple[frozenset[str], Requirement]]:
        """A package's dependencies, each with the extras that lead to it.

        Where only extras lead to a companion, one is picked: the installed one, or else the first.
        """
        followed = applicable(front.requires, self._platform, THIS_PYTHON, extras)
        leads = [(extras, it) for it in followed if it.name not in FLAVOURS and not it.url]
        optional = companions(front.name, front.requires)
        if {it.name for it in followed}.isdisjoint(it.name for _, it in optional):
            present = (it for it in optional if self._is_installed(it[1]))
            offered = (it for it in optional if self._is_offered(it[1]))
            leads += islice(chain(present if front.origin == "installed" else (), offered), 1)
        return leads

    def _is_offered(self, requirement: Requirement) -> bool:
        files = self._wheels.index.wheels(requirement.name)
        return any(file.version in requirement.specifier for file in files)

    def _is_installed(self, requirement: Requirement) -> bool:
        found = self._installed.get(requirement.name)
        return found is not None and requirement.specifier.contains(found.version, prereleases=True)

    @cached_property
    def _plugins(self) -> list[Plugin]:
        return discover()

    @cached_property
    def _installed(self) -> dict[str, InstalledDistribution]:
        return {it.name: it for it in installed_distributions()}


def companions(name: str, requires: Iterable[str]) -> list[tuple[frozenset[str], Requirement]]:
    """A package's requirements on others that are named after it, each with an extra for it."""
    own = (it for it in parsed(requires) if it.name.startswith(f"{name}-"))
    return [(frozenset(sorted(extras_in(it.marker))[:1]), it) for it in own]


def _is_worth_a_download(front: Package, dependency: Requirement) -> bool:
    """Whether a dependency is likely to hold a package's libraries, by its name or its pin."""
    if front.name in dependency.name:
        return True
    is_pinned = any(it.operator == "==" and "*" not in it.version for it in dependency.specifier)
    is_named_so = re.search(r"tensorflow|(^|-)tf", dependency.name) is not None
    return front.origin == "index" and (is_pinned or is_named_so)


def is_path(argument: str | Path) -> bool:
    """Whether an argument is meant as a file or folder, even if there is none."""
    if not isinstance(argument, str) or os.path.lexists(argument):
        return True
    if "://" in argument:
        return False
    return bool(os.path.dirname(argument)) or argument.endswith(".whl") or is_library_name(argument)


def is_name(argument: str | Path) -> bool:
    return isinstance(argument, str) and re.fullmatch(PROJECT_NAME, argument) is not None


def requirement_argument(text: str) -> Requirement:
    # A URL may hold a password, so it is not repeated.
    if "://" in text or "@" in text:
        raise InputError("A URL cannot be examined. Download the wheel and name the file.")
    try:
        return parse_requirement(text)
    except ValueError as error:
        raise InputError(f'"{text}" is neither a file nor a valid requirement.') from error
