"""What one lock is for: some Pythons on some platforms."""

from __future__ import annotations

import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_toml

from ..platforms import Platform, parse_platform, running_platform
from .options import LockOptions, python_name, shown

DEFAULT_PYTHONS = ">=3.10"
MINORS = range(7, 31)
LAST_PATCH = 40


class Target(NamedTuple):
    python: str
    """One Python, as "3.11" or "3.13t", or a range, as ">=3.10"."""
    platforms: tuple[Platform, ...] = ()
    """Empty for every platform."""

    def __str__(self) -> str:
        return f"Python {self.python} on {', '.join(map(str, self.platforms)) or 'any platform'}"

    @property
    def names_python(self) -> bool:
        return self.python[0] == "3"

    @property
    def free_threaded(self) -> bool:
        return self.python.endswith("t")

    @property
    def distinct_platforms(self) -> list[Platform]:
        """One of each group of its platforms that markers cannot tell apart."""
        return list({platform.marker: platform for platform in self.platforms}.values())

    @property
    def specifier(self) -> SpecifierSet:
        return _specifier(f"=={self.python.rstrip('t')}.*" if self.names_python else self.python)

    @property
    def minors(self) -> list[int]:
        return [int(self.python[2:].rstrip("t"))] if self.names_python else _minors(self.python)

    @property
    def python_marker(self) -> str:
        clauses = sorted(
            f"python_full_version {it.operator} '{it.version}'" for it in self.specifier
        )
        return " and ".join(clauses)

    def oldest(self, minor: int) -> str:
        """The first release of Python 3.`minor` that is in the range."""
        return next(self.specifier.filter(f"3.{minor}.{n}" for n in range(LAST_PATCH + 1)))


def named_targets(options: LockOptions, built_for: str) -> dict[Path, Target]:
    """The locks to write, each with its target. `built_for` is `Inputs.python`."""
    paths = options.lock_paths()
    if options.resolver == "uv":
        return {path: target_of(python, options, built_for) for path, python in paths.items()}
    running = running_target()
    for python in paths.values():
        platforms = [
            platform.family for platform in target_of(python, options, built_for).platforms
        ]
        if python not in (None, running.python) or platforms not in ([], [*running.platforms]):
            raise InputError(
                f"pip-tools locks only for the interpreter that runs it, {running}. "
                "Use --resolver uv for other targets."
            )
    return dict.fromkeys(paths, running)


def target_of(python: str | None, options: LockOptions, built_for: str) -> Target:
    platforms = tuple(sorted(set(map(parse_platform, options.platforms))))
    return Target(python or _supported_pythons(options, built_for), platforms)


def running_target() -> Target:
    threading = "t" if "t" in getattr(sys, "abiflags", "") else ""
    return Target(python_name(f"3.{sys.version_info.minor}{threading}"), (running_platform(),))


def python_range(text: object) -> str | None:
    """A range of Pythons in its normal spelling, or None if it is invalid or has none."""
    try:
        specifier = SpecifierSet(text) if isinstance(text, str) and text.strip() else None
    except InvalidSpecifier:
        return None
    return str(specifier) if specifier and _minors(str(specifier)) else None


def _supported_pythons(options: LockOptions, built_for: str) -> str:
    path = options.project_file or options.root / "pyproject.toml"
    path = path if path.suffix.lower() == ".toml" else path.with_name("pyproject.toml")
    project = read_toml(shown(path)).get("project") if path.is_file() else None
    declared = project.get("requires-python") if isinstance(project, dict) else None
    if supported := python_range(declared or built_for or DEFAULT_PYTHONS):
        return supported
    raise InputError(f"{shown(path)}: requires-python must admit a Python 3.7 or later.")


_specifier = cache(SpecifierSet)


@cache
def _minors(pythons: str) -> list[int]:
    specifier = _specifier(pythons)
    # The third candidate is for a range that is narrower than a minor release, such as "==3.11.4".
    bounds = [
        it.version for it in specifier if it.version.count(".") == 2 and "*" not in it.version
    ]
    candidates = [*(f"3.{minor}.{patch}" for minor in MINORS for patch in (0, LAST_PATCH)), *bounds]
    admitted = {version.split(".")[1] for version in specifier.filter(candidates)}
    return [minor for minor in MINORS if str(minor) in admitted]
