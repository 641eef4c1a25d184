"""Asking uv what must change in an environment for it to meet some requirements.

uv cannot be given an environment as it is. Its requirements may be unmet already, its packages may
be on no index, and `tensorflow-cpu` does not meet a requirement on `tensorflow`. So each package
that is to stay is shown to uv as a stand-in: a wheel with nothing but its name, its version and
those of its requirements that hold. The packages that may move are asked for by name, with their
installed versions as preferences.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS, is_flavour, is_indirect, release_of
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.text import shortened

from ..environment import Distribution, Environment
from ..platforms import Platform, running_platform
from ..requirements import format_requirement, required_name
from ..versions import python_release, satisfies, try_version
from ..wheels.names import FileName
from ..wheels.writing import write_wheel

if TYPE_CHECKING:
    from ..index import IndexFile
    from ..uv import Uv

_FIXED_ORIGINS = {
    "conda": "conda installed it",
    "folder": "it was installed from a folder",
    "git": "it was installed from git",
    "system": "it has no RECORD",
}
_MAX_REASON = 400


@dataclass(frozen=True)
class Target:
    """Where packages are to be installed: an environment, or an empty one of some kind."""

    platform: Platform
    python: str
    """Such as "3.11"."""
    environment: Environment | None = None
    tensorflow: str | None = None
    """The version of its TensorFlow. It need not be a valid version."""

    @classmethod
    def of(cls, environment: Environment) -> Target:
        versions = (d.version for d in environment.distributions.values() if d.is_tensorflow)
        tensorflow = None
        if environment.tensorflow:
            tensorflow = environment.tensorflow.version
        elif environment.tensorflow_folder:
            tensorflow = next(versions, "unknown")
        return cls(running_platform(), environment.python_version, environment, tensorflow)

    @property
    def distributions(self) -> Mapping[str, Distribution]:
        return self.environment.distributions if self.environment else {}

    @property
    def full_python(self) -> str:
        return self.environment.markers["python_full_version"] if self.environment else self.python

    @property
    def uv_options(self) -> list[str]:
        python = self.environment.python if self.environment else sys.executable
        options = [f"--python={python}", f"--python-version={python_release(self.full_python)}"]
        if self.platform.label != running_platform().label:
            # To uv, a plain Linux has glibc 2.28, which would rule out wheels for a newer one.
            name = self.platform.triple.replace("unknown-linux-gnu", "manylinux_2_39")
            options.append(f"--python-platform={name}")
        return options


class Change(NamedTuple):
    """One package to install, or to remove."""

    name: str
    old: str | None
    """The installed version, or None if the package is new."""
    new: str | None
    """None if it is to be removed, which the advisor never asks for."""

    @property
    def pin(self) -> str:
        return f"{self.name}=={self.new}"

    def __str__(self) -> str:
        if self.new is None:
            return f"remove {self.name} {self.old}"
        if self.old in (None, self.new):
            return f"{'reinstall' if self.old else 'add'} {self.name} {self.new}"
        return f"{self.name} {self.old} -> {self.new}"


Changes = tuple[Change, ...]


class NoSolutionError(Exception):
    """No versions meet the requirements. The message says why."""


class Resolver:
    """Finds changes to one target. `fixed` gives, by name, why a package must not move."""

    def __init__(self, target: Target, uv: Uv, fixed: Mapping[str, str] | None = None) -> None:
        self.target = target
        self._uv = uv
        self._fixed = fixed or {}
        self._requirements = cache(self._read_requirements)

    def changes(self, asked: Sequence[str], widen: bool) -> Changes:
        """The complete list of what to install. Raises `NoSolutionError`.

        Of the installed packages, only those named in `asked` may move. With `widen`, so may those
        that stand in their way. TensorFlow moves only to an exact version that is asked for.
        """
        from ..uv import UvError  # Late: a check of files alone runs no uv.

        installed = self.target.distributions
        free = set()
        for requirement in map(Requirement, asked):
            name = normalize(requirement.name)
            is_any_tensorflow = name in FLAVOURS and not pinned_version(requirement.specifier)
            if name not in installed or is_any_tensorflow:
                continue
            reason = None if requirement.url else self._why_fixed(name)
            if reason is None:
                free.add(name)
            elif not satisfies(installed[name].version, requirement.specifier):
                raise NoSolutionError(f"{installed[name]} must stay: {reason}.")
        while asked:
            try:
                return self._resolve_for_pip(asked, free)
            except UvError as error:
                if not error.is_conflict:
                    raise
                explanation = error.output
            # Only the names are taken from uv's words, so it may word them as it likes.
            named = set(re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)*", explanation))
            held = sorted(named.intersection(installed) - free)
            in_the_way = {n for n in held if widen and n not in FLAVOURS and not self.why_fixed(n)}
            if not in_the_way:
                staying = ", ".join(str(installed[name]) for name in held)
                raise NoSolutionError(
                    summarise_conflict(explanation) + (f" Kept: {staying}." if held else "")
                )
            free |= in_the_way
        return ()

    def releases(self, name: str) -> list[Version]:
        """The final releases that have a wheel for the target, oldest first."""
        files = [file for file in self._uv.files(name) if self._is_installable(file)]
        return sorted({f.version for f in files if not f.yanked and not f.version.is_prerelease})

    def _is_installable(self, file: IndexFile) -> bool:
        wheel = FileName.if_valid(file.filename)
        return (
            wheel is not None
            and wheel.is_wheel
            and wheel.runs_on(self.target.platform)
            and wheel.fits_python(self.target.python)
            and file.supports(self.target.full_python)
        )

    def why_fixed(self, name: str) -> str | None:
        """Why an installed package cannot be replaced from the index, or None if it can."""
        from ..index.guard import NamesakeError  # Late, as `UvError` is.

        try:
            return self._why_fixed(name)
        except NamesakeError as error:  # It stops only a search that must move this package.
            return str(error).rstrip(".")

    def _why_fixed(self, name: str) -> str | None:
        """As `why_fixed`, but a name that two unrelated indexes offer raises `NamesakeError`."""
        installed = self.target.distributions[name]
        if installed.origin in _FIXED_ORIGINS:
            return _FIXED_ORIGINS[installed.origin]
        if name in self._fixed:
            return self._fixed[name]
        # Otherwise the index may have only a stranger's project of that name.
        if try_version(installed.version) not in {file.version for file in self._uv.files(name)}:
            return "your index does not list that version"
        return None

    def _resolve_for_pip(self, asked: Sequence[str], free: Collection[str]) -> Changes:
        """Ask again without a version that uv takes and that nobody pinned, if it is unfit.

        That is a pre-release of a project with releases, or one that pip would refuse for an upper
        bound in Requires-Python, which uv ignores.
        """
        exact = [r for r in map(Requirement, asked) if r.url or pinned_version(r.specifier)]
        pinned = {normalize(requirement.name) for requirement in exact}
        refused: list[str] = []
        while True:
            changes = self._resolve(asked, free, refused)
            unfit = [c for c in changes if c.name not in pinned and not self._is_fit(c)]
            if not unfit:
                return changes
            refused += [f"{change.name}!={change.new}" for change in unfit]

    def _is_fit(self, change: Change) -> bool:
        version = Version(str(change.new))
        if version.is_prerelease and self.releases(change.name):
            return False
        files = [file for file in self._uv.files(change.name) if file.version == version]
        return not files or any(file.supports(self.target.full_python) for file in files)

    def _resolve(
        self, asked: Sequence[str], free: Collection[str], constraints: Sequence[str]
    ) -> Changes:
        installed = self.target.distributions
        new_flavour, tensorflow = _tensorflow_in(asked) or (None, self.target.tensorflow)
        held = [name for name in installed if name not in free and name not in FLAVOURS]
        needs = {name: self._requirements(name, bool(new_flavour)) for name in held}
        # What a held package requires of a moving one counts only if uv is asked for it too.
        moving = {*free, *(FLAVOURS if new_flavour else ())}
        users = [name for name in held if not moving.isdisjoint(map(required_name, needs[name]))]

        with TemporaryDirectory(prefix="tfplug-") as folder:
            stand_ins = {
                name: _stand_in(Path(folder), name, installed[name].version, needs[name])
                for name in held
            }
            # Any flavour meets a requirement on another. A new one may bring an indirect one.
            aliases = FLAVOURS if tensorflow else frozenset()
            if new_flavour:
                aliases = frozenset(name for name in aliases if not is_indirect(name))
            if tensorflow and try_version(tensorflow):
                for name in aliases - {new_flavour}:
                    stand_ins[name] = _stand_in(Path(folder), name, release_of(tensorflow), ())
            resolved = self._uv.resolve(
                [*asked, *sorted(free), *users],
                *self.target.uv_options,
                "--only-binary=:all:",
                constraints=[*constraints, *stand_ins.values()],
                excludes=sorted(aliases - {new_flavour, *stand_ins}),
                preferences={name: installed[name].version for name in free},
            )

        changes = []
        for package in resolved:
            old = installed[package.name].version if package.name in installed else None
            if package.name not in stand_ins and package.version != try_version(old or ""):
                changes.append(Change(package.name, old, str(package.version)))
        named = set(map(required_name, asked))
        return tuple(sorted(changes, key=lambda c: (c.name != new_flavour, c.name not in named)))

    def _read_requirements(self, name: str, is_tensorflow_moving: bool) -> list[str]:
        """A stand-in's Requires-Dist lines: those that hold now, and those of its extras."""
        environment = self.target.environment
        assert environment is not None
        distribution = environment.distributions[name]
        always = environment.requirements_of(distribution)
        lines = []
        for requirement in always:
            if is_flavour(requirement.name):
                if is_tensorflow_moving:
                    lines.append(_line(requirement))
            elif _is_met(requirement, environment):
                lines.append(_line(requirement, _extras_in_use(requirement, environment)))
        for extra in distribution.extras:
            for requirement in environment.requirements_of(distribution, [extra]):
                # Nothing records which extras were installed. A companion shows that its own was.
                is_companion = normalize(requirement.name).startswith(f"{name}-")
                if is_companion and _is_met(requirement, environment):
                    lines.append(_line(requirement))
                elif requirement not in always:
                    lines.append(_line(requirement, requirement.extras, f"extra == '{extra}'"))
        return lines


def pinned_version(specifier: SpecifierSet) -> str | None:
    """The one version that a specifier asks for, if it does."""
    pins = (clause.version for clause in specifier if clause.operator in ("==", "==="))
    return next((version for version in pins if "*" not in version), None)


def _tensorflow_in(asked: Sequence[str]) -> tuple[str, str] | None:
    """The flavour and version that one of the requirements pins."""
    for requirement in map(Requirement, asked):
        version = pinned_version(requirement.specifier)
        if version and is_flavour(requirement.name):
            return normalize(requirement.name), version
    return None


def _is_met(requirement: Requirement, environment: Environment) -> bool:
    installed = environment.distributions.get(normalize(requirement.name))
    return installed is not None and satisfies(installed.version, requirement.specifier)


def _extras_in_use(requirement: Requirement, environment: Environment) -> Iterator[str]:
    """The extras of a requirement whose own requirements are all met."""
    installed = environment.distributions[normalize(requirement.name)]
    for extra in requirement.extras:
        if all(_is_met(r, environment) for r in environment.requirements_of(installed, [extra])):
            yield extra


def _line(requirement: Requirement, extras: Iterable[str] = (), marker: str = "") -> str:
    return format_requirement(requirement.name, extras, str(requirement.specifier), marker)


def _stand_in(folder: Path, name: str, version: str, requires: Sequence[str]) -> str:
    """Write a wheel that has only metadata, and return the constraint that makes uv take it."""
    version = str(try_version(version) or 0)
    extras = {extra for line in requires for extra in re.findall(r"extra == '(.*)'", line)}
    headers = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    headers += [f"Provides-Extra: {extra}" for extra in sorted(extras)]
    headers += [f"Requires-Dist: {line}" for line in requires]
    path = write_wheel(folder, name, version, {}, {"METADATA": "\n".join(headers).encode()})
    return f"{name} @ {path.as_uri()}"


def summarise_conflict(explanation: str) -> str:
    """The requirements that uv's explanation rests on, or else its words without the hints.

    The rest speaks of the stand-ins as if the index had no other versions.
    """
    text = " ".join(explanation.partition("hint:")[0].split())
    facts = re.findall(r"(\S+) depends? on (?!one of)(\S*[\w*\]])", text)
    facts = [(user, need) for user, need in facts if user not in ("and", "which")]
    if facts and "no wheels" not in text and "not found" not in text:
        text = "; ".join(dict.fromkeys(f"{user} requires {need}" for user, need in facts)) + "."
    return shortened(text[max(text.find("Because"), 0) :], _MAX_REASON)
