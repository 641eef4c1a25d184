"""Everything that the input files ask for."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError

from ..options import LockOptions, shown
from .directives import Directive, parse_directives
from .lines import Line, logical_lines, read_text, split_options
from .wanted import UNHASHABLE, Wanted, parse_wanted

MAX_NESTING = 100


class Inputs(NamedTuple):
    requirements: list[Wanted]
    constraints: list[Wanted]
    directives: list[Directive]
    files: set[tuple[Path, bool]]
    """The real path of each file that was read, and whether as constraints."""


def read_inputs(options: LockOptions) -> Inputs:
    reader = _InputReader(options)
    for path in options.input_files:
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
        if path.suffix.lower() != ".toml":
            reader.read(path, constraints=False, parents=())
    if pyproject := options.pyproject:
        from .pyproject import read_pyproject

        reader.inputs.files.add((pyproject.resolve(), False))
        reader.inputs.requirements.extend(read_pyproject(pyproject, options))
    return reader.inputs


class _InputReader:
    def __init__(self, options: LockOptions) -> None:
        self.options = options
        self.inputs = Inputs([], [], [], set())

    def read(self, path: Path, constraints: bool, parents: tuple[Path, ...]) -> None:
        real = Path(os.path.realpath(path))
        if real in parents or len(parents) > MAX_NESTING:
            raise InputError(f"{shown(path)} includes itself, or is over {MAX_NESTING} files deep.")
        if (real, constraints) in self.inputs.files:
            return
        self.inputs.files.add((real, constraints))
        via = f"{'-c' if constraints else '-r'} {self.options.label(path)}"
        wanted = self.inputs.constraints if constraints else self.inputs.requirements
        for line in logical_lines(read_text(shown(path)), shown(path)):
            requirement, options = split_options(line.expanded())
            directives = parse_directives(options, line, path.parent) if options else []
            if requirement:
                wanted.append(parse_wanted(requirement, line, via))
                continue
            for directive in directives:
                self._follow(directive, (*parents, real))

    def _follow(self, directive: Directive, parents: tuple[Path, ...]) -> None:
        if directive.option == "--editable":
            raise directive.line.error(f"An editable requirement {UNHASHABLE}")
        if directive.option in ("--requirement", "--constraint"):
            path = _included(directive.value, directive.folder, directive.line)
            self.read(path, directive.option == "--constraint", parents)
        else:
            self.inputs.directives.append(directive)


def _included(name: str, folder: Path, line: Line) -> Path:
    line.require_variables()
    if "://" in name:
        raise line.error(
            "A lock is checked offline, so it includes no URL. Keep a copy of the file."
        )
    if not os.path.isfile(folder / name):
        raise line.error("There is no such file.")
    return folder / name
