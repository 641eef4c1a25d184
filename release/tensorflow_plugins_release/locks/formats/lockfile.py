"""A whole lock: the header that says what it is for, pip's options, and the pins."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.text import printable

from ...platforms import parse_platform
from ..inputs.built import BuiltMetadata, parse_records, render_records
from ..inputs.controls import Controls
from ..inputs.lines import read_text
from ..inputs.reading import Inputs
from ..options import LockOptions, python_name, shown
from ..targets import Target, python_range, running_target
from .pins import Pin, parse_pins, render_pins


class Lockfile(NamedTuple):
    path: Path
    pins: list[Pin]
    loose: list[str]
    """The names that it requires without pinning them."""
    target: Target | None
    """What its header says that it is for."""
    keeps_extras: bool
    """uv strips extras by default, and pip-compile on request."""
    controls: Controls | None
    """Those that it was resolved with. None for another tool's lock."""
    given: Controls
    """The part of them that its command gave, and not the project's settings."""
    records: tuple[BuiltMetadata, ...]


def read_lockfile(path: Path) -> Lockfile:
    text = read_text(shown(path))
    pins, loose = parse_pins(text, shown(path))
    header = "\n".join(line for line in text.splitlines() if line.startswith("#"))
    ours = re.search(r"^# Target: Python (\S+) on (.+)", header, re.MULTILINE)
    try:
        target = _our_target(ours[1], ours[2].strip()) if ours else _foreign_target(header)
    except InputError:
        target = None
    pip_compile = "by pip-compile" in header and "--strip-extras" not in header
    keeps_extras = bool(ours) or pip_compile or any(pin.extras for pin in pins)
    controls = _controls_after("# Controls: ", header, path) if ours else None
    given = _controls_after("#    tfplug lock " if ours else "#    uv pip compile ", header, path)
    return Lockfile(
        path, pins, loose, target, keeps_extras, controls, given, (*parse_records(header),)
    )


def render_header(
    path: Path, target: Target, options: LockOptions, inputs: Inputs, given: Controls
) -> list[str]:
    lines = [
        "# This file is written by tfplug. To update it, run:",
        f"#    {_command(path, target, options, given)}",
        f"# Target: {target}",
        *[f"# Controls: {inputs.controls}"] * bool(inputs.controls.pairs),
        *render_records(inputs.records),
    ]
    return list(map(printable, lines))


def render_lockfile(header: list[str], pip_options: list[str], pins: Iterable[Pin]) -> str:
    sections = (header, pip_options, list(render_pins(pins)))
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def _controls_after(start: str, header: str, path: Path) -> Controls:
    line = next((line for line in header.splitlines() if line.startswith(start)), "")
    if not re.search(" --(exclude|override|resolution)", line):
        return Controls()
    import shlex

    try:
        words = shlex.split(line.removeprefix(start))
        if "uv pip compile" in start:
            # uv's other flags name files, which are not the lock's to read.
            words = re.findall(r"(?<= )--resolution(?=[= ])|(?<= --resolution[= ])\S+", line)
        return Controls.in_command(words)
    except (ValueError, InputError) as error:
        raise InputError(f"{shown(path)} has a damaged header. {error}") from None


def _command(path: Path, target: Target, options: LockOptions, given: Controls) -> str:
    import shlex

    pythons = [target.python] if options.pythons else []
    flags = {
        "--extra": sorted(set(options.extras)),
        "--group": sorted(set(options.groups)),
        "--python": pythons,
        "--platform": map(str, target.platforms) if options.platforms else [],
        "--resolver": [options.resolver] if options.resolver != "uv" else [],
    }
    words = ["tfplug", "lock", *map(options.label, options.input_files)]
    words += [word for flag, values in flags.items() for value in values for word in (flag, value)]
    words += given.words
    if path not in options._replace(output=None).lock_paths():
        words += ["-o", options.label(path)]
    return shlex.join(words + ["--pylock"] * options.pylock)


def _our_target(python: str, platforms: str) -> Target:
    names = platforms.split(", ") if platforms != "any platform" else []
    pythons = None if python[0].isdigit() else python_range(python)
    return Target(pythons or python_name(python), tuple(map(parse_platform, names)))


def _foreign_target(header: str) -> Target | None:
    """pip-compile and uv lock for one Python on one platform, the running ones unless told."""
    if python := re.search(r"by pip-compile with [Pp]ython (3\.\d+)", header):
        return Target(python_name(python[1]), running_target().platforms)
    if "uv pip compile" not in header:
        return None
    python = re.search(r" (?:--python-version|--python|-p)[= ](3\.\d+)", header)
    if "--universal" in header:
        return Target(f">={python_name(python[1])}") if python else None
    platform = re.search(r" --python-platform[= ](\S+)", header)
    return Target(
        python_name(python[1]) if python else running_target().python,
        (parse_platform(platform[1]),) if platform else running_target().platforms,
    )
