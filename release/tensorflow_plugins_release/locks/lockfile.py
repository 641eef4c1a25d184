"""A lock in pip-compile's format: the header that says what it is for, pip's options, the pins.

Any tool's lock can be read. The header of ours holds the command that wrote it, and all that the
offline check cannot work out from the inputs.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from packaging.requirements import Requirement
from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_toml
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.text import printable

from ..index.options import url_filename
from ..platforms import parse_platform
from ..requirements import format_requirement
from ..versions import satisfies, try_version
from ..wheels.names import FileName
from .back_end import BuiltMetadata, parse_records, render_records
from .controls import Controls, flag_controls
from .options import LockOptions, python_name, shown
from .requirement_files import (
    Contents,
    Line,
    Wanted,
    logical_lines,
    parse_line,
    parse_path,
    read_text,
    split_options,
)
from .targets import Target, platforms_of, python_range, running_target

if TYPE_CHECKING:
    from ..index.pages import IndexFile

INDEX_FLAGS = "Index flags to give again"
"""The label of a header line."""

_HASH = re.compile(r"--hash[=\s]+(sha(?:256|384|512):[0-9a-fA-F]{64,128})(?!\S)")


class Pin(NamedTuple):
    """One entry of a lock: an exact version or a URL, and where it applies."""

    name: str
    version: Version | None
    """None for a URL."""
    url: str = ""
    extras: frozenset[str] = frozenset()
    marker: str = ""
    hashes: frozenset[str] = frozenset()
    via: frozenset[str] = frozenset()
    files: frozenset[IndexFile] = frozenset()
    """Known only for a pin that was just resolved."""

    def __str__(self) -> str:
        return self.name + self.wants

    @property
    def wants(self) -> str:
        return f" @ {self.url}" if self.url else f"=={self.version}"

    @property
    def requirement(self) -> str:
        """With its marker, and without extras, which a constraint may not have."""
        return format_requirement(self.name, (), self.wants, self.marker)

    def satisfies(self, wanted: Wanted) -> bool:
        if wanted.url:
            return wanted.url == self.url
        return not self.version or satisfies(self.version, wanted.specifier)

    @property
    def is_direct(self) -> bool:
        """Whether `via` has an input file, which is "-r FILE" or "PROJECT (FILE)"."""
        return any(re.fullmatch(r"-r .*|(?!-).*\)", source) for source in self.via)

    @property
    def parents(self) -> frozenset[str]:
        """The packages in `via`."""
        sources = (source for source in self.via if not re.search(r"^-|\)$", source))
        return frozenset(normalize(source.partition("[")[0]) for source in sources)


@dataclass(frozen=True)
class Lockfile:
    path: Path
    pins: Sequence[Pin]
    target: Target | None
    """What its header says that it is for."""
    command: Sequence[str] = ()
    """The arguments of the `tfplug lock` that wrote it. Empty for another tool's lock."""
    index_flags: Sequence[str] = ()
    """The index flags that its pins were found with. Not their values, which may be secret."""
    flags: Controls = field(default_factory=Controls)
    """The controls that its command gave."""
    controls: Controls | None = None
    """All of our controls that it was resolved with. None for another tool's lock."""
    uv_settings: str = ""
    """The digest of the project's settings for uv."""
    sources: str = ""
    """The digest of its sources and its inputs' options."""
    overridden: Sequence[str] = ()
    """The direct requirements that uv's settings replaced or left out."""
    records: Sequence[BuiltMetadata] = ()
    loose: Sequence[str] = ()
    """The names that it requires without pinning them."""
    keeps_extras: bool = True
    """uv strips extras by default, and pip-compile on request."""

    @property
    def inputs(self) -> list[str]:
        """The files that its command names, from the folder of the first."""
        return list(takewhile(lambda word: not word.startswith("-"), self.command))

    @property
    def lacks_digests(self) -> bool:
        """Whether `uv_settings` and `sources` are unknown, as in older locks and other tools'.

        Any `controls` then include those that came from uv's settings.
        """
        return not self.uv_settings

    def flags_with(self, options: LockOptions) -> Controls:
        """The controls that a run has as flags, merged over those of this lock's command."""
        return flag_controls(options).over(self.flags)


class RequirementsFile(NamedTuple):
    requirements: list[Requirement]
    constraints: list[Requirement]
    paths: list[Path]
    """The projects, wheels and sdists that it names by their path."""


def read_lockfile(path: Path, only_header: bool = False) -> Lockfile:
    text = read_text(shown(path))
    pins, loose = parse_pins("" if only_header else text, shown(path))
    header = "\n".join(line for line in text.splitlines() if line.startswith("#"))

    def after(label: str) -> str:
        match = re.search(rf"(?m)^# {label} (.*)", header)
        return match[1].strip() if match else ""

    if not after("Target: Python"):
        return _foreign_lockfile(path, pins, loose, header)
    python, _, platforms = after("Target: Python").partition(" on ")
    names = platforms.split(", ") if platforms != "any platform" else []
    try:
        pythons = (None if python[0].isdigit() else python_range(python)) or python_name(python)
        command = shlex.split(after("   tfplug lock"))
        return Lockfile(
            path,
            pins,
            Target(pythons, tuple(map(parse_platform, names)), after("Only where:")),
            command=command,
            index_flags=after(f"{INDEX_FLAGS}:").split(),
            flags=Controls.in_command(command),
            controls=Controls.in_command(shlex.split(after("Controls:"))),
            uv_settings=after("Settings for uv:"),
            sources=after("Sources and options:"),
            overridden=after("Overridden by uv's settings:").split(),
            records=tuple(parse_records(header)),
            loose=loose,
        )
    except (ValueError, InputError) as error:
        raise InputError(f"{shown(path)} has a damaged header. {error}") from None


def render_lockfile(lockfile: Lockfile, pip_options: Sequence[str]) -> str:
    assert lockfile.target is not None
    facts = {
        INDEX_FLAGS: " ".join(lockfile.index_flags),
        "Target": str(lockfile.target),
        "Only where": lockfile.target.only_where,
        "Controls": shlex.join(lockfile.controls.words if lockfile.controls else []),
        "Settings for uv": lockfile.uv_settings,
        "Sources and options": lockfile.sources,
        "Overridden by uv's settings": " ".join(lockfile.overridden),
    }
    header = [
        "# This file is written by tfplug. To update it, run:",
        f"#    tfplug lock {shlex.join(lockfile.command)}",
        *(f"# {label}: {value}" for label, value in facts.items() if value),
        *render_records(lockfile.records),
    ]
    sections = (list(map(printable, header)), pip_options, list(_render_pins(lockfile.pins)))
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def command_for(path: Path, target: Target, options: LockOptions, flags: Controls) -> list[str]:
    """The arguments that write this one lock again. `header_options` reads them back.

    They name its inputs, its Python and its file. Whatever else the settings give is left out,
    so that it ends when the setting is deleted.
    """

    def choices(each: LockOptions) -> dict[str, list[str]]:
        return {
            "--extra": sorted(set(each.extras)),
            "--group": sorted(set(each.groups)),
            "--python": [target.python] if each.pythons else [],
            "--platform": list(map(str, platforms_of(each))),
            "--resolver": [each.resolver],
        }

    settings = options.without_flags()._replace(pythons=())
    implied = choices(settings)
    words = list(map(options.relative, options.input_files))
    for flag, values in choices(options).items():
        if values != implied[flag]:
            words += [word for value in values for word in (flag, value)]
    words += flags.words
    if path not in options._replace(output=None).lock_paths():
        words += ["-o", options.relative(path)]
    return [*words, "--pylock"] if options.pylock and not settings.pylock else words


def header_options(lockfile: Lockfile, bare: LockOptions) -> LockOptions:
    """The options of the command in a lock's header, less its controls, for a bare run."""
    if not lockfile.command:
        return bare

    def values(flag: str) -> tuple[str, ...]:
        return tuple(value for own, value in pairwise(lockfile.command) if own == flag)

    # The command's paths start from the folder of its first input, which -o may have left.
    names = lockfile.inputs
    depth = "".join(values("-o")).count("../")
    folders = sorted(lockfile.path.parent.glob("*/" * depth)) if depth else [lockfile.path.parent]
    found = [each for each in folders if all(os.path.isfile(each / name) for name in names)]
    if not names or len(found) != 1:
        raise InputError(
            f"{shown(lockfile.path)} was locked from {' and '.join(names)}, which is gone or "
            "ambiguous. Name the inputs, as in: tfplug lock requirements.in"
        )
    return bare._replace(
        inputs=tuple(found[0] / name for name in names),
        extras=values("--extra"),
        groups=values("--group"),
        pythons=values("--python"),
        platforms=values("--platform"),
        output=lockfile.path if values("-o") else None,
        pylock="--pylock" in lockfile.command,
        resolver="".join(values("--resolver")) or "uv",
    )


def parse_pins(text: str, origin: object) -> tuple[list[Pin], list[str]]:
    """The pins of a lock, and the names that it requires without pinning them."""
    pins: list[Pin] = []
    loose: list[str] = []
    for line in logical_lines(text, origin):
        head, options = split_options(line.text)
        if line.text.startswith(("-e", "--editable", "-r", "--requirement")):
            raise line.error("A lock holds pins only. Remove this line.")
        if not head:
            continue
        # The marker keeps its spelling.
        head, _, marker = head.partition(" ;" if "@" in head else ";")
        wanted = parse_line(head.strip(), line)
        version = _exact(str(wanted.specifier))
        if version is None and not wanted.url:
            loose.append(wanted.name)
            continue
        hashes = frozenset(map(str.lower, _HASH.findall(options)))
        via = frozenset(_via(line))
        pins.append(
            Pin(wanted.name, version, wanted.url, wanted.extras, marker.strip(), hashes, via)
        )
    return pins, loose


def read_requirements(path: str | Path) -> RequirementsFile:
    """What a requirements file or any tool's lock asks for, following `-r` and `-c`.

    It reads pip's format, pylock files, uv.lock and poetry.lock. A line that is not understood
    raises `InputError`. A relative path starts from the working folder, or else from its file's.
    """
    path = Path(path)
    # Rye's requirements.lock is in pip's format.
    is_toml = path.suffix.lower() == ".toml" or (
        path.suffix.lower() == ".lock" and "[[package]]" in read_text(path)
    )
    if is_toml:
        return RequirementsFile(list(_toml_requirements(path)), [], [])
    contents = Contents()
    contents.read(path)
    found = RequirementsFile([], [], [])
    for text, line, file, is_constraint, is_editable in contents.entries:
        local = parse_path(text, line, is_editable)
        if local:
            found.paths.append(local.path if local.path.exists() else file.parent / local.path)
        else:
            requirement = Requirement(str(parse_line(text, line)))
            (found.constraints if is_constraint else found.requirements).append(requirement)
    return found


def pinned_versions(path: str | Path) -> set[tuple[str, Version]]:
    """Each normalised name and version that a lock pins, under any marker.

    A URL or a path counts where it names a wheel or an sdist, and a constraint where it is exact.
    A requirement that is not pinned raises `InputError`, as does all that `read_requirements` does.
    """
    requirements, constraints, paths = read_requirements(path)
    pins = set()
    names = [FileName.if_valid(local) for local in paths]
    for requirement in (*requirements, *constraints):
        version = _exact(str(requirement.specifier))
        if version:
            pins.add((normalize(requirement.name), version))
        elif requirement.url:
            names.append(FileName.listed(url_filename(requirement.url), requirement.name))
    pins |= {(name.project, name.parsed_version) for name in names if name}
    pinned = {name for name, _ in pins}
    for requirement in requirements:
        is_exact = requirement.url or _exact(str(requirement.specifier))
        if not is_exact and normalize(requirement.name) not in pinned:
            raise InputError(
                f"{path} is not a lock: it does not pin {requirement.name} to one version."
            )
    return pins


def _toml_requirements(path: Path) -> Iterator[Requirement]:
    document = read_toml(path)
    try:
        for package in document["packages" if "lock-version" in document else "package"]:
            name, version = package["name"], package.get("version")
            files = [*package.get("wheels", ()), package.get("sdist"), package.get("archive")]
            for file in filter(None, files):
                location = file.get("name") or file.get("url") or file.get("path", "")
                listed = FileName.listed(url_filename(location), name)
                version = version or (listed and listed.version)
            marker = package.get("marker", "")
            if version:
                yield Requirement(format_requirement(name, (), f"=={version}", marker))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{path} is not a valid pylock file, uv.lock or poetry.lock.") from None


def _foreign_lockfile(path: Path, pins: list[Pin], loose: list[str], header: str) -> Lockfile:
    try:
        target = _foreign_target(header)
    except InputError:
        target = None
    pip_compile = "by pip-compile" in header and "--strip-extras" not in header
    keeps_extras = pip_compile or any(pin.extras for pin in pins)
    resolutions = re.findall(r"uv pip compile .*--resolution[= ](\S+)", header)
    flags = Controls.of(("--resolution", value) for value in resolutions)
    return Lockfile(path, pins, target, flags=flags, loose=loose, keeps_extras=keeps_extras)


def _foreign_target(header: str) -> Target | None:
    """pip-compile and uv lock for one Python on one platform, the running ones unless told."""
    python = re.search(r"by pip-compile with [Pp]ython (3\.\d+)", header)
    if python:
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


def _render_pins(pins: Iterable[Pin]) -> Iterator[str]:
    for pin in pins:
        requirement = format_requirement(pin.name, pin.extras, pin.wants, pin.marker)
        yield " \\\n".join([requirement, *(f"    --hash={each}" for each in sorted(pin.hashes))])
        sources = sorted(map(printable, pin.via))
        if len(sources) == 1:
            yield f"    # via {sources[0]}"
        elif sources:
            yield from ["    # via", *(f"    #   {source}" for source in sources)]


def _exact(specifier: str) -> Version | None:
    return try_version(specifier.lstrip("=")) if specifier.startswith("==") else None


def _via(line: Line) -> Iterator[str]:
    """The sources in "# via a, b", or in the indented comments under a bare "# via"."""
    listing = False
    for comment in line.comments:
        word, _, rest = comment.strip().partition(" ")
        if listing and comment.startswith("  "):
            yield comment.strip()
        elif word == "via":
            listing = not rest
            yield from filter(None, map(str.strip, rest.split(", ")))
