"""What to lock, for which targets, into which files: the flags and `[tool.tfplug.lock]`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError

from ..project import PROJECT_FILES, Project, find_project

RESOLVERS = ("uv", "pip-tools")
RESOLUTIONS = ("highest", "lowest", "lowest-direct")
MINORS = range(7, 31)
"""The Pythons that a lock can be for: 3.7 to 3.30."""
_KEYS = (
    *("inputs", "extras", "groups", "pythons", "platforms", "output", "pylock", "resolver"),
    *("sources", "exclude-newer", "exclude-newer-package", "overrides", "excludes", "resolution"),
)
_PLACEHOLDER = "{python}"
_PYTHON = re.compile(r"3\.([1-9]\d?)(t|-ft)?")


class LockOptions(NamedTuple):
    """The settings that `lock` and `check_locks` share. Change some with `_replace`."""

    inputs: Sequence[str | Path] = ()
    """Requirements files and at most one project's file. By default, what the folder has."""
    extras: Sequence[str] = ()
    groups: Sequence[str] = ()
    pythons: Sequence[str] = ()
    """One lock is written for each, such as "3.11" or "3.13t". With none, one serves them all."""
    platforms: Sequence[str] = ()
    """The platforms that every lock is for. With none, it is for all."""
    output: str | Path | None = None
    """The lock's path, in which `{python}` stands for "3_11"."""
    pylock: bool = False
    resolver: str = "uv"
    project: str | Path | None = None
    """The folder that has the default inputs and the pyproject.toml."""
    exclude_newer: str | None = None
    """This and the four below apply on top of the project's settings, which are always read."""
    exclude_newer_packages: Mapping[str, str] = MappingProxyType({})
    overrides: Sequence[str] = ()
    excludes: Sequence[str] = ()
    resolution: str | None = None
    subfolder: str | Path | None = None
    """A folder of the project whose own requirements.in is the default input."""
    afresh: bool = False
    """Whether to lock without the flags in the headers of the locks that are there."""

    @classmethod
    def of_project(cls, project: str | Path | None) -> LockOptions:
        """The options in `[tool.tfplug.lock]` of a project's folder."""
        section = Project.read(project or None).settings("lock", _KEYS)
        output = section.value("output", str)
        resolver = section.value("resolver", str) or RESOLVERS[0]
        if resolver not in RESOLVERS:
            raise section.invalid("resolver", " or ".join(f'"{name}"' for name in RESOLVERS))
        return cls(
            inputs=tuple(section.folder / name for name in section.strings("inputs")),
            extras=section.strings("extras"),
            groups=section.strings("groups"),
            pythons=section.strings("pythons"),
            platforms=section.strings("platforms"),
            output=section.folder / output if output else None,
            pylock=bool(section.value("pylock", bool)),
            resolver=resolver,
            project=project,
        )

    @classmethod
    def here(cls, inputs: Sequence[str | Path] = ()) -> LockOptions:
        """The options of the project around the working folder, whose own requirements.in wins."""
        options = cls.of_project(find_project(Path()))
        if not options.inputs and os.path.isfile("requirements.in"):
            options = options._replace(subfolder=Path.cwd())
        return options._replace(inputs=inputs or options.inputs).without_flags()

    def without_flags(self) -> LockOptions:
        """The options that the project's settings alone give to these inputs."""
        settings = self.of_project(self.project)
        if settings.input_files != self.input_files:
            # These describe the project's own inputs.
            settings = settings._replace(extras=(), groups=(), output=None)
        return settings._replace(inputs=self.inputs, subfolder=self.subfolder)

    @property
    def is_bare(self) -> bool:
        """Whether no flag or setting says what to lock, so that a lock's header is to say it."""
        what = (self.inputs, self.extras, self.groups, self.pythons, self.platforms, self.output)
        return self.resolver == "uv" and not any((*what, self.pylock, self.afresh))

    @property
    def root(self) -> Path:
        return _absolute(self.project or ".")

    @property
    def input_files(self) -> list[Path]:
        if self.inputs:
            return [_absolute(path) for path in self.inputs]
        if self.subfolder:
            return [_absolute(self.subfolder) / "requirements.in"]
        defaults = [self.root / name for name in ("requirements.in", *PROJECT_FILES)]
        return [next(filter(os.path.isfile, defaults), defaults[0])]

    @property
    def folder(self) -> Path:
        """Where the locks go by default, and what the file names in them are relative to."""
        return self.input_files[0].parent

    @property
    def project_file(self) -> Path | None:
        """The pyproject.toml, setup.py or setup.cfg that requirements are taken from, if any."""
        files = self.input_files
        named = [
            file for file in files if file.suffix.lower() == ".toml" or file.name in PROJECT_FILES
        ]
        if len(set(named)) > 1:
            raise InputError("Only one of the inputs may be a pyproject.toml or a setup.py.")
        if not named and (self.extras or self.groups):
            defaults = [self.root / name for name in PROJECT_FILES]
            return next(filter(os.path.isfile, defaults), defaults[0])
        return named[0] if named else None

    def label(self, path: Path) -> str:
        """How a lock names a file: in the same way on every machine."""
        path = _absolute(path)
        in_project = path.is_relative_to(self.root) and self.folder.is_relative_to(self.root)
        return self.relative(path) if in_project or path.is_relative_to(self.folder) else path.name

    def relative(self, path: Path) -> str:
        """The way to a file from `folder`. On another drive of Windows, its whole path."""
        if path.drive.lower() != self.folder.drive.lower():
            return path.as_posix()
        return Path(os.path.relpath(path, self.folder)).as_posix()

    def lock_paths(self) -> dict[Path, str | None]:
        """Each lock to write, and its Python if that is named."""
        pythons = list(dict.fromkeys(map(python_name, self.pythons)))
        if not pythons:
            if _PLACEHOLDER in str(self.output):
                raise InputError(f"The output has {_PLACEHOLDER} in it, so name a --python.")
            return {_absolute(self.output or self.folder / "requirements_lock.txt"): None}
        if len(pythons) > 1 and _PLACEHOLDER not in self._template:
            raise InputError(f"Each Python has its own lock, so put {_PLACEHOLDER} in the output.")
        return {Path(lock_path_for(self._template, python)): python for python in pythons}

    def existing_paths(self) -> dict[Path, str | None]:
        """Each lock that is there: those of the named Pythons, or else of any."""
        template = self._template
        is_any_python = not self.pythons and _PLACEHOLDER in template
        named = {} if is_any_python and self.output else self.lock_paths()
        paths = {path: python for path, python in named.items() if os.path.exists(path)}
        if is_any_python:
            for python in (f"3.{minor}{kind}" for minor in MINORS for kind in ("", "t")):
                if os.path.exists(lock_path_for(template, python)):
                    paths[Path(lock_path_for(template, python))] = python
        return paths

    @property
    def _template(self) -> str:
        return os.path.abspath(self.output or self.folder / f"requirements_lock_{_PLACEHOLDER}.txt")


def python_name(text: str) -> str:
    """A Python as "3.11", or as "3.13t" if it is free-threaded."""
    match = _PYTHON.fullmatch(text)
    if not match or int(match[1]) not in MINORS or (match[2] and int(match[1]) < 13):
        raise InputError(
            f'"{text}" is not a Python to lock for. Name one from 3.7 on, such as 3.11, '
            "or a free-threaded one from 3.13t on."
        )
    return f"3.{match[1]}{'t' if match[2] else ''}"


def shown(path: Path) -> Path:
    """A path as messages give it: relative to the working folder, if it is in there."""
    folder = Path.cwd()
    return path.relative_to(folder) if path.is_relative_to(folder) else path


def lock_path_for(template: str, python: str) -> str:
    """Fill in `{python}`: "3_11" for Python 3.11, and "3_13_ft" for 3.13t."""
    return template.replace(_PLACEHOLDER, python.replace(".", "_").replace("t", "_ft"))


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(path))
