"""Everything that the input files ask for."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError

from ...index_old.project_settings import uv_settings
from ..options import LockOptions, shown
from .built import AskBackEnd, BuiltMetadata, from_records
from .controls import Controls
from .directives import Directive, parse_directives
from .expansion import Expansion
from .lines import Line, logical_lines, read_text, split_options
from .paths import PathRequirement, parse_path
from .wanted import UNHASHABLE, Wanted, parse_wanted

MAX_NESTING = 100


class Inputs(NamedTuple):
    requirements: list[Wanted]
    constraints: list[Wanted]
    directives: list[Directive]
    files: set[tuple[Path, bool]]
    """The real path of each file that was read, and whether as constraints."""
    controls: Controls
    overrides: list[Wanted]
    local: dict[str, Path]
    """The projects that are required by their path, and so left out of the lock."""
    records: list[BuiltMetadata]
    python: str
    """The Pythons that the project's back end gave, if it was asked."""

    @property
    def bounds(self) -> list[Wanted]:
        """Everything that limits the version of a pin."""
        return [*self.requirements, *self.constraints, *self.overrides]


def read_inputs(
    options: LockOptions, controls: Controls | None = None, ask: AskBackEnd | None = None
) -> Inputs:
    """With no `ask`, a project that only its back end knows raises `StaleMetadataError`."""
    controls, answer = controls or Controls(), ask or from_records(())
    reader = _InputReader(options)
    for path in options.input_files:
        _require_file(path, options)
        if path != options.project_file:
            reader.read(path, constraints=False, parents=())
    excluded = controls.values("--exclude")
    expansion = Expansion(options, excluded, lambda project: answer(project, reader.directives))
    own = None
    if file := options.project_file:
        _require_file(file, options)
        reader.files.add((file.resolve(), False))
        own = expansion.add_own(file)
    for required in reader.paths:
        expansion.add_path(required)
    requirements = [it for it in expansion.requirements(reader.wanted) if it.name not in excluded]
    overrides = _parsed(controls.values("--override"), "The overrides", "--override")
    limits = uv_settings(options.root).strings("constraint-dependencies")
    lists = (path for project in expansion.projects.values() for path in project.lists)
    own = own or expansion.projects.get(options.root)
    return Inputs(
        requirements=list(_overridden(requirements, overrides)),
        constraints=reader.constraints + _parsed(limits, "tool.uv", "-c pyproject.toml"),
        directives=reader.directives,
        files=reader.files | {(path.resolve(), False) for path in lists},
        controls=controls,
        overrides=overrides,
        local={name: project.path for name, project in sorted(expansion.left_out.items())},
        records=[it.record for it in expansion.projects.values() if it.record],
        python=own.python if own else "",
    )


def _require_file(path: Path, options: LockOptions) -> None:
    if not options.inputs and not os.path.exists(path):
        raise InputError(
            f"{path.parent} has neither a requirements.in nor a pyproject.toml. "
            "List the requirements in requirements.in, or name the file that has them."
        )
    if os.path.isdir(path):
        raise InputError(
            f"{shown(path)} is a folder. Run the command in it, "
            "or name its requirements.in or pyproject.toml."
        )
    if not os.path.exists(path):
        raise InputError(f"{shown(path)} cannot be read: there is no such file.")


def _parsed(texts: Iterable[str], place: str, via: str) -> list[Wanted]:
    return [parse_wanted(text, Line(place, text, []), via) for text in texts]


def _overridden(requirements: list[Wanted], overrides: list[Wanted]) -> Iterator[Wanted]:
    """As in uv, an override takes the place of every requirement of its name, marker and all."""
    for wanted in requirements:
        replacements = [it._replace(via=wanted.via) for it in overrides if it.name == wanted.name]
        yield from replacements or [wanted]


class _InputReader:
    """Reads requirements files, with the files that they include."""

    def __init__(self, options: LockOptions) -> None:
        self.options = options
        self.wanted: list[Wanted] = []
        self.constraints: list[Wanted] = []
        self.paths: list[PathRequirement] = []
        self.directives: list[Directive] = []
        self.files: set[tuple[Path, bool]] = set()

    def read(self, path: Path, constraints: bool, parents: tuple[Path, ...]) -> None:
        real = Path(os.path.realpath(path))
        if real in parents or len(parents) > MAX_NESTING:
            raise InputError(f"{shown(path)} includes itself, or is over {MAX_NESTING} files deep.")
        if (real, constraints) in self.files:
            return
        self.files.add((real, constraints))
        via = f"{'-c' if constraints else '-r'} {self.options.label(path)}"
        wanted = self.constraints if constraints else self.wanted
        for line in logical_lines(read_text(shown(path)), shown(path)):
            requirement, options = split_options(line.expanded())
            directives = parse_directives(options, line, path.parent) if options else []
            editables = [it.value for it in directives if it.option == "--editable"]
            for text in filter(None, (requirement, *editables)):
                folders = (self.options.root, path.parent, Path.cwd())
                if not constraints and (local := parse_path(text, line, folders, bool(editables))):
                    self.paths.append(local)
                elif editables:
                    raise line.error(f"An editable repository or constraint {UNHASHABLE}")
                else:
                    wanted.append(parse_wanted(text, line, via))
            for directive in () if requirement or editables else directives:
                self._follow(directive, (*parents, real))

    def _follow(self, directive: Directive, parents: tuple[Path, ...]) -> None:
        if directive.option in ("--requirement", "--constraint"):
            path = _included(directive.value, directive.folder, directive.line)
            self.read(path, directive.option == "--constraint", parents)
        else:
            self.directives.append(directive)


def _included(name: str, folder: Path, line: Line) -> Path:
    line.require_variables()
    if "://" in name:
        raise line.error(
            "A lock is checked offline, so it includes no URL. Keep a copy of the file."
        )
    if not os.path.isfile(folder / name):
        raise line.error("There is no such file.")
    return folder / name
