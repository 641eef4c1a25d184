"""The one way to run uv: with the user's own configuration, and only what uv does not know added.

uv runs in the project's folder and inherits the environment, so it finds its settings, logins and
cache as it does for the user. `Uv.open` asks it which places those settings come to, and
`index.additions` works out the rest from pip's configuration, Poetry's sources, our settings and
the run's flags. Where our places have no order, uv sees them through `index.guard`.
"""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

import tomlkit
from packaging.version import Version
from uv import find_uv_bin

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import read_toml
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.processes import describe_exit, run

from .index import additions
from .index.additions import UvPlaces, Variables
from .index.client import IndexClient
from .index.credentials import redact_output, secrets_in, split_credentials
from .index.guard import STAND_IN_TAG, Guard, Places
from .index.options import IndexChoice, IndexOptions, as_url, local_path, pip_options
from .index.pages import IndexFile, UnavailableError
from .index.sources import named_uv_indexes, uv_indexes, uv_sources, with_project
from .platforms import running_platform
from .progress import Progress, silent
from .project import Project, find_project
from .requirements import required_name

Argument = str | Path

INPUT_PROJECT = "tfplug-input"
"""The name of the project that `Uv.write_project` makes."""

# Finding uv starts sysconfig, which is not safe to do in several threads at once.
_BINARY = find_uv_bin()
_UNNAMED_INDEX = "http://unnamed.invalid/"
_SHOWN_LINES = 20
_OWN_REQUIREMENTS = "Move any extra or group from [tool.uv.pip] to [tool.tfplug.lock]."
# `[tool.uv.pip]` may describe the user's own runs of `uv pip`: other requirements than ours, or
# another output than the one that we parse. These flags undo that, and a later flag wins.
_PLAIN_INPUT = ("--deps", "--no-all-extras")
_PLAIN_OUTPUT = ("--no-header", "--no-emit-build-options", "--no-emit-marker-expression")


class UvError(Error):
    """uv failed. `output` is what it said, without secrets."""

    def __init__(self, failure: str, output: str) -> None:
        super().__init__(f"{failure}.\n{output}")
        self.output = output
        # uv reports an index that refuses us as a package that was not found.
        self.is_conflict = "No solution found" in output and "could not be queried" not in output


@dataclass(frozen=True)
class Resolved:
    """A package of uv's answer, with each of its files that the target could install."""

    name: str
    version: Version | None
    marker: str
    files: tuple[IndexFile, ...]
    is_yanked: bool = False


def uv_binary() -> str:
    return _BINARY


@dataclass(frozen=True, repr=False)
class _Runner:
    """Runs uv in one folder and environment, and keeps secrets out of what it says."""

    folder: Path
    scratch: Path
    variables: Variables
    locations: Sequence[str]
    """Those whose secrets are to be hidden."""
    guard: Guard | None = None
    log: Callable[[str], None] | None = None

    def run(self, arguments: Sequence[Argument], failure: str, **more: str) -> tuple[str, str]:
        """uv's stdout, and its redacted stderr. `more` are further variables."""
        command = [*map(str, arguments), "--color=never", "--no-progress"]
        log = self.log or (lambda line: None)
        log(f"$ {self.redact(shlex.join(['uv', *command]))}")
        with self.guard.watching() if self.guard else nullcontext():
            finished = run([_BINARY, *command], env=self.variables | more, cwd=self.folder)
            said = self.redact(finished.stderr.decode(errors="replace"))
            for line in said.splitlines():
                log(line)
            if finished.status:
                raise UvError(failure, said or f"It ended with {describe_exit(finished.status)}.")
        return finished.stdout.decode(errors="replace"), said

    def run_other(
        self,
        command: Sequence[Argument],
        folder: Path,
        variables: Variables,
        failure: str,
        shown_lines: int,
    ) -> str:
        """The stdout of a program that runs uv or pip in turn."""
        with self.guard.watching() if self.guard else nullcontext():
            status, stdout, stderr = run(command, env=variables | {"NO_COLOR": "1"}, cwd=folder)
            if status:
                lines = (stdout + stderr).decode(errors="replace").splitlines()[-shown_lines:]
                raise UvError(failure, self.redact("\n".join(lines)))
        return stdout.decode(errors="replace")

    def redact(self, text: str) -> str:
        servers = [url for url in self.locations if not local_path(url)]
        secrets = [secret for url in servers for secret in secrets_in(url)]
        return redact_output(text.replace("\r\n", "\n"), secrets).strip()

    def write(self, name: str, lines: Iterable[str] = ()) -> Path:
        """A scratch file, in a folder of its own."""
        path = Path(mkdtemp(dir=self.scratch), name)
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    @cached_property
    def shown_settings(self) -> str:
        """uv's settings, merged from all its files and variables. The form is not promised."""
        arguments: list[Argument] = ["pip", "compile", self.write("in.txt"), "--show-settings"]
        return self.run(arguments, "uv cannot use its settings")[0]

    def compile(self, line: str, *options: str, **more: str) -> str:
        """The output for an input of one line, by which we learn about uv's settings."""
        source = self.write("in.txt", [line])
        output = source.with_name("out.txt")
        flags = ["--python", sys.executable, "--quiet", *_PLAIN_INPUT, *_PLAIN_OUTPUT, *options]
        try:
            self.run(["pip", "compile", source, "-o", output, *flags], "", **more)
        except UvError as error:
            advice = _OWN_REQUIREMENTS if re.search("extras|No solution", error.output) else ""
            raise InputError(
                f"uv cannot use its settings.\n{error.output}\n{advice}".strip()
            ) from None
        return output.read_text(encoding="utf-8")


@dataclass(frozen=True, repr=False)
class Uv:
    """uv, set up for one project by `Uv.open`. Threads may share it."""

    project: Project
    client: IndexClient
    own: UvPlaces
    """What uv's settings name."""
    places: Places
    """Our places and sources, with uv's default index and find-links."""
    _runner: _Runner
    _place_lines: Sequence[str]
    _listings: dict[tuple[str, str], list[IndexFile]] = field(default_factory=dict)

    @classmethod
    @contextmanager
    def open(
        cls,
        folder: str | Path | None = None,
        *,
        root: str | Path | None = None,
        choice: IndexChoice | None = None,
        indexes: IndexOptions | None = None,
        progress: Progress = silent,
        log: Callable[[str], None] | None = None,
    ) -> Iterator[Uv]:
        """uv for the project that `folder` is in. Give it absolute paths, since it runs there.

        The sources of `root`, the top of a monorepo, hold too, unless the project has its own.
        `choice` holds the run's flags, and `indexes` stands in for pip's configuration.
        `log` hears each command and each line of uv's, without secrets.
        """
        folder = Path(os.path.abspath(folder or "."))
        project = Project.read(find_project(folder) or folder)
        choice = choice or IndexChoice()
        options = indexes or pip_options()
        if root:
            top = Project.read(os.path.abspath(root))
            options = with_project(options, top, IndexChoice(sources=choice.sources))
        options = with_project(options, project, choice)

        variables = additions.connection_variables(options)
        if choice.index_url:
            variables["UV_DEFAULT_INDEX"] = as_url(choice.index_url)
        named = named_uv_indexes(project).values()

        with ExitStack() as stack:
            temporary = TemporaryDirectory(prefix="tfplug-", ignore_cleanup_errors=True)
            scratch = Path(stack.enter_context(temporary))
            runner = _Runner(folder, scratch, variables, [*options.locations, *named])
            own = _ask_for_places(runner, not options.index_url and not options.no_index)
            if options.uploaded_prior_to and not _ask_for_cooldowns(runner).overall:
                variables = variables | {"UV_EXCLUDE_NEWER": options.uploaded_prior_to}
            if choice.no_index:
                own = UvPlaces(find_links=own.find_links, no_index=True)
            logins = [*own.locations, *named]
            client = stack.enter_context(IndexClient(options, progress, logins))
            places = additions.unordered_places(client, own)
            guard = None
            if additions.needs_guard(places, own):
                has_cooldown = bool(own.default) and _ask_for_cooldowns(runner).on_default_index
                guard = stack.enter_context(Guard.serving(places, has_cooldown))
            variables, lines = additions.for_uv(variables, places, own, guard)
            runner = _Runner(folder, scratch, variables, [*options.locations, *logins], guard)
            if guard:
                _require_reachable(runner, guard)
            yield cls(project, client, own, places, replace(runner, log=log), lines)

    @property
    def is_guarded(self) -> bool:
        return self._runner.guard is not None

    @cached_property
    def platform_options(self) -> tuple[str, ...]:
        """What makes uv choose for this machine, where its `python-platform` names another kind."""
        if " python_platform: Some" not in self._runner.shown_settings:
            return ()
        here = running_platform()
        elsewhere = " or ".join(
            f"{name} != '{here.values[name]}'" for name in ("sys_platform", "platform_machine")
        )
        try:
            # No index has this project, so it resolves only where it is not needed.
            self._runner.compile(f"{INPUT_PROJECT}; {elsewhere}", "--offline", "--no-universal")
        except InputError:
            return (f"--python-platform={here.triple}",)
        return ()

    def require_installs_in_place(self) -> None:
        """No flag takes back a `target` or a `prefix`, into which uv would install instead."""
        setting = re.search(r" (target|prefix): Some", self._runner.shown_settings)
        if setting:
            raise InputError(
                f'uv is set to use "{setting[1]}", so it would not install into the environment. '
                f"Remove that from [tool.uv.pip] or uv.toml, and give --{setting[1]} to your own "
                "commands."
            )

    def run(self, *arguments: Argument, failure: str = "uv failed") -> str:
        """Run a command of uv's that needs no index, such as `venv`, and return its stdout."""
        return self._runner.run(arguments, failure)[0]

    def install(
        self,
        requirements: Iterable[Argument],
        *options: Argument,
        constraints: Iterable[str] = (),
        build_constraints: Iterable[str] = (),
        excludes: Iterable[str] = (),
        sourced: Iterable[str] = (),
        extras: Collection[str] = (),
        failure: str = "The packages could not be installed",
    ) -> None:
        """`uv pip install`, of requirement lines and of the paths of wheels.

        `options` name the environment's Python, and its version too: uv's settings may have one.
        uv applies `[tool.uv.sources]` to direct requirements only, so `sourced` repeats those that
        a wheel or a lock brings. `extras` choose among sources that name an extra or a group.
        """
        lines = [each.as_uri() if isinstance(each, Path) else each for each in requirements]
        if "--target" not in options:
            self.require_installs_in_place()
        arguments = ["pip", "install", *_PLAIN_INPUT, *self._with_platform(options)]
        for file in self._inputs(lines, [*constraints], sourced, extras):
            arguments += ["--requirements", file]
        lists = self._lists(UV_BUILD_CONSTRAINT=build_constraints, UV_EXCLUDE=excludes)
        self._runner.run(arguments, failure, **lists)

    def compile(
        self,
        requirements: Iterable[str],
        output: Path,
        *options: Argument,
        constraints: Iterable[str] = (),
        overrides: Iterable[str] = (),
        excludes: Iterable[str] = (),
        extras: Collection[str] = (),
    ) -> str:
        """`uv pip compile` into `output`, whose pins are preferences. Returns uv's warnings."""
        files = self._inputs([*requirements], [*constraints], (), extras)
        arguments: list[Argument] = ["pip", "compile", *files, "--output-file", output]
        arguments += [*_PLAIN_INPUT, *_PLAIN_OUTPUT, "--no-emit-index-url", "--no-emit-find-links"]
        arguments += options
        if not any(re.match(r"--python(=|$)", str(option)) for option in options):
            arguments += ["--python", sys.executable]
        lists = self._lists(UV_OVERRIDE=overrides, UV_EXCLUDE=excludes)
        return self._runner.run(arguments, "uv could not resolve the requirements", **lists)[1]

    def resolve(
        self,
        requirements: Iterable[str],
        *options: Argument,
        preferences: Mapping[str, object] | None = None,
        **lists: Any,
    ) -> list[Resolved]:
        """Resolve, keeping to the versions in `preferences` where they fit, and list the files.

        `lists` are the keyword arguments of `compile`.
        """
        pins = [{"name": name, "version": str(pin)} for name, pin in (preferences or {}).items()]
        document = {"lock-version": "1.0", "created-by": "tfplug", "packages": pins}
        output = self.write("pylock.toml", [tomlkit.dumps(document)])
        flags = ["--format=pylock.toml", "--no-universal", *(["--no-upgrade"] if pins else [])]
        warnings = self.compile(
            requirements, output, *flags, *self._with_platform(options), **lists
        )
        packages = read_toml(output).get("packages", [])
        resolved = [_resolved(package, output.parent, warnings) for package in packages]
        for package in resolved:
            if self._runner.guard and any(STAND_IN_TAG in file.filename for file in package.files):
                raise self._runner.guard.namesakes[package.name]
        return resolved

    def files(self, name: str) -> list[IndexFile]:
        """The files of every release, oldest first, which no command of uv's prints.

        They are those of the package's sources, or of the first of uv's indexes that has it, or
        else of the unordered places. No cooldown applies.
        """
        project = normalize(name)
        urls = named_uv_indexes(self.project)
        entries = uv_sources(self.project).get(project, [])
        files: list[IndexFile] = []
        if project not in self.places.sources:
            for url in (urls[entry["index"]] for entry in entries if entry.get("index") in urls):
                files += self.listed(url, project)
            for url in self.own.indexes:
                files = files or self.listed(url, project)
        if not files or any("marker" in entry for entry in entries):
            listing = self.places.listing(project)
            if listing.error:
                raise listing.error
            files += [file for offer in listing.offers for file in offer.files]
        return sorted(files, key=lambda file: file.version)

    def listed(self, url: str, project: str) -> list[IndexFile]:
        """A project's files on one of uv's own indexes, which is asked once for them."""
        if (url, project) not in self._listings:
            files = self.client.listing(url, project)
            if files is None:
                with suppress(UnavailableError):  # uv prints a flat index like any other.
                    files = self.client.links(url, project)
            self._listings[url, project] = files or []
        return list(self._listings[url, project])

    def redact(self, text: str) -> str:
        """Another program's output, without the secrets of our indexes."""
        return self._runner.redact(text)

    def write(self, name: str, lines: Iterable[str] = ()) -> Path:
        """A scratch file in a folder of its own, which lasts as long as this object."""
        return self._runner.write(name, lines)

    def write_project(self, table: Mapping[str, object], extras: Collection[str]) -> Path:
        """A pyproject.toml with `table` in its `[project]`, and the project's sources for uv."""
        sources = uv_sources(self.project, extras)
        theirs = {name: sources[name] for name in sources if name not in self.places.sources}
        # The empty workspace keeps uv from looking for one above the file.
        tool = {"uv": {"sources": theirs, "index": uv_indexes(self.project), "workspace": {}}}
        document = {"project": {"name": INPUT_PROJECT, "version": "0", **table}, "tool": tool}
        return self.write("pyproject.toml", [tomlkit.dumps(document)])

    def named_locations(self) -> list[str]:
        """Every place that anyone has named, which the installers' built-in index is not."""
        named = _ask_for_places(self._runner, wants_builtin=False).default
        is_builtin = self.own.default and not named
        return [
            url for url in self._runner.locations if not (is_builtin and url == self.own.default)
        ]

    def run_front_end(self, command: Sequence[Argument], failure: str) -> str:
        """Run a program that runs uv in turn, such as `python -m build`. Returns its stdout."""
        self.require_installs_in_place()
        variables = self._runner.variables | self._lists(UV_CONSTRAINT=self._place_lines)
        variables |= {"UV_WORKING_DIR": str(self._runner.folder), "PYTHONDONTWRITEBYTECODE": "1"}
        # In the project's folder, a build.py would be run in place of the module.
        return self._runner.run_other(
            command, self._runner.scratch, variables, failure, _SHOWN_LINES
        )

    def run_pip(self, command: Sequence[Argument], folder: Path, **more: str) -> str:
        """Run pip or pip-tools with the same places and the same guard. Raises `UvError` too."""
        variables = additions.for_pip(self.places, self._runner.guard) | more
        return self._runner.run_other(command, folder, variables, "pip failed", sys.maxsize)

    def _with_platform(self, options: Sequence[Argument]) -> Sequence[Argument]:
        """Options that ask for no platform, nor for all, are meant for this machine."""
        if any(str(option).startswith(("--python-platform", "--universal")) for option in options):
            return options
        return [*options, *self.platform_options]

    def _inputs(
        self,
        requirements: list[str],
        constraints: list[str],
        sourced: Iterable[str],
        extras: Collection[str],
    ) -> list[Path]:
        """uv's input files. Requirements that have one of its sources go in a pyproject.toml."""
        by_url = {required_name(line) for line in (*requirements, *constraints) if "@" in line}
        with_source = uv_sources(self.project, extras).keys() - by_url - self.places.sources.keys()
        lines = [line for line in requirements if required_name(line) not in with_source]
        if constraints:
            # The flag would set aside the user's UV_CONSTRAINT.
            lines.append(f"--constraint {self.write('constraints.txt', constraints).as_uri()}")
        files = [self.write("requirements.in", [*self._place_lines, *lines])]
        direct = [line for line in (*requirements, *sourced) if required_name(line) in with_source]
        if direct:
            files.append(self.write_project({"dependencies": direct}, extras))
        return files

    def _lists(self, **lists: Iterable[str]) -> Variables:
        """Files for uv's variables that name lists of files. The user's own stay in them."""
        variables = {}
        for name, items in lists.items():
            lines = list(items)
            if lines:
                # A URL has no space, at which uv would split it.
                url = self.write(f"{name.removeprefix('UV_').lower()}s.txt", lines).as_uri()
                variables[name] = f"{self._runner.variables.get(name, '')} {url}".strip()
        return variables


def _ask_for_places(runner: _Runner, wants_builtin: bool) -> UvPlaces:
    """Have uv print the places that it would use.

    Where its settings name no default index, that is the built-in one, or None if not wanted.
    """
    line = "" if wants_builtin else f"--index-url {_UNNAMED_INDEX}"
    printed = runner.compile(line, "--emit-index-url", "--emit-find-links", "--offline")
    if re.search(r"(?m)^\w", printed):
        raise InputError(f"uv's settings add requirements to every run. {_OWN_REQUIREMENTS}")
    found: dict[str, list[str]] = {"index-url": [], "extra-index-url": [], "find-links": []}
    for option, written in re.findall(r"(?m)^--(\S+) (.+)", printed):
        location = os.path.expandvars(written.strip())
        if "://" not in location:
            # uv prints a path as it is written, which may be in a parent folder's uv.toml.
            paths = [folder / location for folder in (runner.folder, *runner.folder.parents)]
            location = str(next(filter(Path.exists, paths), paths[0]))
        found[option].append(location)
    return UvPlaces(
        default=next((url for url in found["index-url"] if url != _UNNAMED_INDEX), None),
        indexes=tuple(found["extra-index-url"]),
        find_links=tuple(found["find-links"]),
        no_index=not found["index-url"],
    )


class _Cooldowns(NamedTuple):
    """Where uv's settings have an `exclude-newer`."""

    overall: bool
    on_default_index: bool


def _ask_for_cooldowns(runner: _Runner) -> _Cooldowns:
    """Settings that uv shows in a form that we do not know are refused."""
    printed = runner.shown_settings
    overall = re.search(r"exclude_newer: ExcludeNewer \{\s+global: (None|Some)", printed)
    indexes = re.findall(r"(?s) default: (true|false),.*? exclude_newer: (None|Some)", printed)
    if not overall or len(indexes) != printed.count(" Index {"):
        raise Error(
            "This version of uv does not show its cooldowns (exclude-newer) in a known form, so "
            "one could be lost. Name your indexes and cooldown in uv's settings, not in pip's."
        )
    return _Cooldowns(overall[1] == "Some", ("true", "Some") in indexes)


def _require_reachable(runner: _Runner, guard: Guard) -> None:
    """uv passes over an index in silence if it is offline, or if its settings have no-index."""
    with suppress(InputError):  # The guard's "empty" index has no such project.
        runner.compile(INPUT_PROJECT, UV_INDEX=guard.url("empty"), UV_INDEX_STRATEGY="first-index")
    if not guard.was_reached:
        raise InputError(
            "uv's settings (offline, no-index or a proxy) keep it from the local server that adds "
            "pip's further places and the sources of packages. Name those in uv's settings instead."
        )


def _resolved(package: Mapping[str, Any], folder: Path, warnings: str) -> Resolved:
    """From a package of a pylock file in `folder`."""
    version = Version(package["version"]) if "version" in package else None
    entries = [*package.get("wheels", []), package.get("sdist"), package.get("archive")]
    files = []
    for entry in filter(None, entries):
        url = split_credentials(entry.get("url") or as_url(str(folder / entry["path"])))[0]
        files.append(IndexFile.of(package["name"], version or Version("0"), url, entry))
    is_yanked = f"`{package['name']}=={version}` is yanked" in warnings
    return Resolved(package["name"], version, package.get("marker", ""), tuple(files), is_yanked)
