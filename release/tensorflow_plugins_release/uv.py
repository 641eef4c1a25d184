"""The one way to run uv: with the user's own configuration, and only what uv does not know added.

uv runs in the project's folder and inherits the environment, so it finds its settings, logins and
cache as it does for the user. We never work out what those settings mean. Where we need to know
their outcome, such as whether they name a default index, uv is asked.

What we add is pip's configuration, Poetry's sources, our settings and the run's flags. Places go
in as the options of a requirements file, which uv ranks below its own settings. Where they have no
order, or a package has a source, uv sees them through `index.guard`.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import ssl
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

import tomlkit
from packaging.version import Version
from uv import find_uv_bin

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import cache_folder, read_small, read_toml, write_all
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.processes import describe_exit, run

from .index.client import IndexClient
from .index.credentials import redact_output, secrets_in, split_credentials, with_credentials
from .index.guard import LOOPBACK, STAND_IN_TAG, Guard, Places
from .index.options import IndexChoice, IndexOptions, as_url, local_path, pip_options
from .index.pages import IndexFile, UnavailableError
from .index.sources import uv_indexes, uv_sources, uv_tables, with_project
from .progress import Progress, silent
from .project import Project, find_project
from .requirements import required_name
from .wheels.names import ARCHIVE_ENDINGS

Argument = str | Path

INPUT_PROJECT = "tfplug-input"
"""The name of the project that `Uv.write_project` makes."""

# Finding uv starts sysconfig, which is not safe to do in several threads at once.
_BINARY = find_uv_bin()
_UNNAMED_INDEX = "http://unnamed.invalid/"
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_LOGIN_VARIABLE = r"(UV|POETRY)_\w*(USERNAME|PASSWORD|TOKEN)\w*"
# The guard may have to read a large file before it answers. Its own limits end a stall.
_GUARD_TIMEOUT_SECONDS = 900
_SHOWN_LINES = 20
_DEFAULT_COOLDOWN = r"(?s) default: true,((?! default: ).)*? exclude_newer: Some"
# The user's `[tool.uv.pip]` may ask for another output than the one that we parse.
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


class Printed(NamedTuple):
    stdout: str
    stderr: str
    """Without secrets."""


class OwnPlaces(NamedTuple):
    """The places that uv's settings name, as uv prints them."""

    default: str | None = None
    indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False


def uv_binary() -> str:
    return _BINARY


def without_logins(variables: Mapping[str, str]) -> dict[str, str]:
    """An environment without the index logins in the variables of uv, pip and Poetry.

    An index's URL stays, so that a pip which a build runs does not fall back on the public index.
    """
    kept = {}
    for name, value in variables.items():
        if name.startswith(("UV_", "PIP_")) and not name.endswith("PROXY"):
            value = re.sub(r"(https?://)[^\s/]*@", r"\1", value)
        if not re.fullmatch(_LOGIN_VARIABLE, name):
            kept[name] = value
    return kept


class Uv:
    """uv, set up for one project. Make it with `Uv.open`. Threads may share it."""

    def __init__(
        self,
        folder: Path,
        project: Project,
        options: IndexOptions,
        choice: IndexChoice,
        stack: ExitStack,
        progress: Progress,
        log: Callable[[str], None] | None,
    ) -> None:
        self.folder = folder
        self.project = project
        self.options = options
        self.scratch = Path(stack.enter_context(_scratch_folder()))
        self._log = log
        self._guard: Guard | None = None
        self._secrets = _secrets_of(options.locations)
        self._variables = _connection_variables(options)
        if choice.index_url:
            self._variables["UV_DEFAULT_INDEX"] = as_url(choice.index_url)

        self.own = self._ask_for_places(
            wants_builtin=not options.index_url and not options.no_index
        )
        """What uv's settings name."""
        own_locations = [*filter(None, [self.own.default]), *self.own.indexes, *self.own.find_links]
        self._secrets += _secrets_of(own_locations)
        logins = [*own_locations, *self._named_logins()]
        self.client = stack.enter_context(IndexClient(options, progress, logins))
        self._only_links = choice.no_index or self.own.no_index
        self.places = self._unordered_places()
        if self._needs_guard():
            if "connectivity: Offline" in self._settings_dump:
                raise InputError(
                    "uv is set to be offline, so it would pass over pip's further places and the "
                    "sources of packages. Name those in uv's settings instead, or go online."
                )
            self._guard = stack.enter_context(Guard.serving(self.places))
            self._guard.main_has_cooldown = bool(re.search(_DEFAULT_COOLDOWN, self._settings_dump))
        self._place_lines = self._add_places()
        if options.uploaded_prior_to and not self._has_own_cooldown():
            self._variables["UV_EXCLUDE_NEWER"] = options.uploaded_prior_to

    @classmethod
    @contextmanager
    def open(
        cls,
        folder: str | Path | None = None,
        *,
        root: str | Path | None = None,
        sources: Mapping[str, str | Path] | None = None,
        choice: IndexChoice | None = None,
        indexes: IndexOptions | None = None,
        progress: Progress = silent,
        log: Callable[[str], None] | None = None,
    ) -> Iterator[Uv]:
        """uv for the project that `folder` is in. Give it absolute paths, since it runs there.

        The sources of `root`, the top of a monorepo, hold too, unless the project has its own.
        `sources` and `choice` are the run's flags, and `indexes` stands in for pip's configuration.
        `log` hears each command and each line of uv's, without secrets.
        """
        start = Path(os.path.abspath(folder or "."))
        project = Project.read(find_project(start) or start)
        choice = choice or IndexChoice()
        choice = replace(choice, sources={**choice.sources, **(sources or {})})
        options = indexes or pip_options()
        if root:
            top = Project.read(os.path.abspath(root))
            options = with_project(options, top, IndexChoice(sources=choice.sources))
        options = with_project(options, project, choice)
        with ExitStack() as stack:
            yield cls(start, project, options, choice, stack, progress, log)

    def run(self, *arguments: Argument, failure: str = "uv failed") -> str:
        """Run a command of uv's that needs no index, such as `venv`, and return its stdout."""
        return self._run(arguments, failure, {}).stdout

    def install(
        self,
        python: Argument,
        requirements: Iterable[Argument],
        *options: Argument,
        constraints: Iterable[str] = (),
        build_constraints: Iterable[str] = (),
        excludes: Iterable[str] = (),
        sourced: Iterable[str] = (),
        project: Project | None = None,
        extras: Collection[str] = (),
        failure: str = "The packages could not be installed",
    ) -> None:
        """`uv pip install`, of requirement lines and of the paths of wheels.

        uv applies `[tool.uv.sources]` to direct requirements only, so `sourced` repeats those that
        a wheel or a lock brings. The sources are those of `project`, with its `extras` chosen.
        """
        lines = [each.as_uri() if isinstance(each, Path) else each for each in requirements]
        constraints = list(constraints)
        files = self._inputs(lines, constraints, list(sourced), project or self.project, extras)
        arguments = ["pip", "install", "--python", python, *options]
        for file in files:
            arguments += ["--requirements", file]
        lists = self._lists(UV_BUILD_CONSTRAINT=build_constraints, UV_EXCLUDE=excludes)
        self._run(arguments, failure, lists)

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
        files = self._inputs(list(requirements), list(constraints), [], self.project, extras)
        arguments = ["pip", "compile", *files, "--output-file", output, *_PLAIN_OUTPUT]
        arguments += ["--no-emit-index-url", "--no-emit-find-links", *options]
        if not any(re.match(r"--python(=|$)", str(option)) for option in options):
            arguments += ["--python", sys.executable]
        lists = self._lists(UV_OVERRIDE=overrides, UV_EXCLUDE=excludes)
        return self._run(arguments, "uv could not resolve the requirements", lists).stderr

    def resolve(
        self,
        requirements: Iterable[str],
        *options: Argument,
        constraints: Iterable[str] = (),
        overrides: Iterable[str] = (),
        excludes: Iterable[str] = (),
        preferences: Mapping[str, object] | None = None,
        extras: Collection[str] = (),
    ) -> list[Resolved]:
        """Resolve, keeping to the versions in `preferences` where they fit, and list the files."""
        output = self.new_folder() / "pylock.toml"
        if preferences:
            packages = [{"name": name, "version": str(pin)} for name, pin in preferences.items()]
            document = {"lock-version": "1.0", "created-by": "tfplug", "packages": packages}
            output.write_text(tomlkit.dumps(document), encoding="utf-8")
        warnings = self.compile(
            requirements,
            output,
            *("--format=pylock.toml", *options),
            constraints=constraints,
            overrides=overrides,
            excludes=excludes,
            extras=extras,
        )
        packages = read_toml(output).get("packages", [])
        resolved = [_resolved(package, output.parent, warnings) for package in packages]
        for package in resolved:
            if self._guard and any(STAND_IN_TAG in file.filename for file in package.files):
                raise self._guard.namesakes[package.name]
        return resolved

    def files(self, name: str) -> list[IndexFile]:
        """The files of every release, oldest first, from where uv would look. No cooldown applies.

        If uv's sources name several indexes for the package, by marker, all of them are listed.
        """
        project = normalize(name)
        files = [] if project in self.places.sources else self._files_of_own_index(project)
        if not files:
            listing = self.places.listing(project)
            if listing.error:
                raise listing.error
            files = [file for offer in listing.offers for file in offer.files]
        return sorted(files, key=lambda file: file.version)

    def write_project(self, requirements: Sequence[str], extras: Collection[str]) -> Path:
        """A folder whose pyproject.toml has these requirements as the extra "all", with sources."""
        table = {"optional-dependencies": {"all": requirements}}
        return self._write_project(table, self.project, extras)

    def new_folder(self) -> Path:
        """An empty folder that lasts as long as this object."""
        return Path(mkdtemp(dir=self.scratch))

    @property
    def locations(self) -> list[str]:
        """Every place that anyone has named, which the installers' own default index is not."""
        default = self._ask_for_places(wants_builtin=False).default
        own = [*filter(None, [default]), *self.own.indexes, *self.own.find_links]
        return [*self.options.locations, *own, *self._named_logins()]

    def run_program(self, command: Sequence[Argument], failure: str) -> str:
        """Run a program that runs uv in turn, such as a build front end. Returns its stdout."""
        variables = self._variables | self._lists(UV_CONSTRAINT=self._place_lines)
        variables |= {"UV_WORKING_DIR": str(self.folder), "NO_COLOR": "1"}
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
        with self.guarding():
            # In the project's folder, a build.py would be run in place of `python -m build`.
            status, stdout, stderr = run(command, env=variables, cwd=self.new_folder())
            if status:
                lines = (stdout + stderr).decode(errors="replace").splitlines()[-_SHOWN_LINES:]
                raise UvError(failure, self.redact("\n".join(lines)))
        return stdout.decode(errors="replace")

    def pip_variables(self) -> dict[str, str]:
        """The environment for a pip, which reads its own configuration, to look where we do.

        Its constraints are left out, since they would make a result depend on the machine.
        """
        main = self.places.main
        if self._guard:
            index, links = self._guard.url("all"), []
        else:
            index, links = as_url(main.given) if main else "", self.options.find_links
        # To pip, an empty variable is not set. A space is an empty list.
        variables = _connection_variables(self.options, self._guard is not None) | {
            "PIP_INDEX_URL": index,
            "PIP_NO_INDEX": "0" if index else "1",
            "PIP_EXTRA_INDEX_URL": " ",
            "PIP_FIND_LINKS": " ".join([*map(as_url, links), ""]) or " ",
            "PIP_TRUSTED_HOST": " ".join([*self.options.trusted_hosts, ""]) or " ",
            "PIP_CONSTRAINT": " ",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        }
        if self._guard:
            # The variables have the proxy, and can exempt the guard from it.
            variables |= {"PIP_PROXY": "", "PIP_NO_PROXY_ENV": "0"}
            variables |= {"PIP_TIMEOUT": str(_GUARD_TIMEOUT_SECONDS), "PIP_DEFAULT_TIMEOUT": ""}
        return variables

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Around a resolver's run. What the guard met is raised in place of its complaint.

        That is so even if the run succeeds, since pip goes on without a page that failed.
        """
        try:
            yield
        except Error as error:
            self._raise_guards_error()
            words = set(map(normalize, re.findall(r"[\w.-]*\w", str(error))))
            namesakes = self._guard.namesakes.copy() if self._guard else {}
            hints = [str(namesakes[name]) for name in sorted(words & set(namesakes))]
            error.args = ("\n".join([str(error), *hints]),)
            raise
        self._raise_guards_error()

    def redact(self, text: str) -> str:
        return redact_output(text.replace("\r\n", "\n"), self._secrets).strip()

    def _raise_guards_error(self) -> None:
        if self._guard and self._guard.errors:
            raise self._guard.errors[0] from None

    def _run(
        self, arguments: Sequence[Argument], failure: str, variables: Mapping[str, str]
    ) -> Printed:
        command = [*map(str, arguments), "--color=never", "--no-progress"]
        if self._log:
            self._log(f"$ {self.redact(shlex.join(['uv', *command]))}")
        with self.guarding():
            environment = {**self._variables, **variables}
            status, stdout, stderr = run([_BINARY, *command], env=environment, cwd=self.folder)
            said = self.redact(stderr.decode(errors="replace"))
            if self._log:
                for line in said.splitlines():
                    self._log(line)
            if status:
                raise UvError(failure, said or f"It ended with {describe_exit(status)}.")
        return Printed(stdout.decode(errors="replace"), said)

    # What uv's own settings come to.

    def _ask_for_places(self, wants_builtin: bool) -> OwnPlaces:
        """Compile an empty input, and have uv print the places that it would have used.

        With `wants_builtin`, the default index is uv's built-in one where no setting names any.
        """
        # An input's index gives way to a default in uv's settings.
        source = self._write("in.txt", [] if wants_builtin else [f"--index-url {_UNNAMED_INDEX}"])
        output = source.with_name("out.txt")
        arguments: list[Argument] = ["pip", "compile", source, "--output-file", output, "--offline"]
        arguments += ["--emit-index-url", "--emit-find-links", "--python", sys.executable]
        log, self._log = self._log, None
        try:
            self._run([*arguments, "--quiet", *_PLAIN_OUTPUT], "uv cannot use its settings", {})
        except UvError as error:
            raise InputError(str(error)) from None
        finally:
            self._log = log
        printed = output.read_text(encoding="utf-8")

        def locations(option: str) -> tuple[str, ...]:
            return tuple(map(self._located, re.findall(rf"(?m)^{option} (.+)", printed)))

        defaults = locations("--index-url")
        return OwnPlaces(
            default=next((url for url in defaults if url != _UNNAMED_INDEX), None),
            indexes=locations("--extra-index-url"),
            find_links=locations("--find-links"),
            no_index=not defaults,
        )

    def _located(self, location: str) -> str:
        """uv prints a location as it is written, so a path may start from a parent's uv.toml."""
        location = os.path.expandvars(location.strip())
        if "://" in location:
            return location
        paths = [folder / location for folder in (self.folder, *self.folder.parents)]
        return str(next(filter(Path.exists, paths), paths[0]))

    @cached_property
    def _settings_dump(self) -> str:
        """uv's merged settings, in a form that it does not document. Only rare paths need them."""
        return self.run("pip", "compile", "-", "--show-settings")

    def _has_own_cooldown(self) -> bool:
        return bool(
            re.search(r"exclude_newer: ExcludeNewer \{\s*global: Some", self._settings_dump)
        )

    def _named_logins(self) -> list[str]:
        """The URLs of named indexes with their logins, for our own requests to them."""
        urls = {
            index["name"]: os.path.expandvars(index["url"]) for index in uv_indexes(self.project)
        }
        if any(re.fullmatch(r"UV_INDEX_\w+_(USERNAME|PASSWORD)", name) for name in os.environ):
            named = r'(?s)IndexName\(\s*"([^"]+)".*?given: Some\(\s*"([^"]+)"'
            urls = dict(re.findall(named, self._settings_dump)) | urls
        logins = []
        for name, url in urls.items():
            prefix = f"UV_INDEX_{re.sub(r'[^A-Za-z0-9]', '_', name).upper()}"
            login = (
                os.environ.get(f"{prefix}_USERNAME", ""),
                os.environ.get(f"{prefix}_PASSWORD", ""),
            )
            if not local_path(url) and (any(login) or "****" not in url):
                logins.append(with_credentials(url, login if any(login) else None))
        self._secrets += _secrets_of(logins)
        return logins

    def _files_of_own_index(self, project: str) -> list[IndexFile]:
        """A project's files on the indexes of its uv sources, or on the first that has it."""
        urls = {
            index["name"]: os.path.expandvars(index["url"]) for index in uv_indexes(self.project)
        }
        entries = uv_sources(self.project).get(project, [])
        pinned = [urls[entry["index"]] for entry in entries if entry.get("index") in urls]
        files: list[IndexFile] = []
        for url in pinned or (() if self._only_links else self.own.indexes):
            listed = self.client.listing(url, project)
            if listed is None:
                with suppress(UnavailableError):  # uv prints a flat index like any other.
                    listed = self.client.links(url, project)
            files += listed or []
            if files and not pinned:
                break
        return files

    # What we add to them.

    def _unordered_places(self) -> Places:
        options = self.options
        links = [*options.find_links, *self.own.find_links]
        if self._only_links:
            return Places(self.client, None, (), links, options.sources)
        if options.no_index:
            return Places(self.client, self.own.default, (), links, options.sources)
        main = self.own.default or options.index_url
        return Places(self.client, main, options.extra_index_urls, links, options.sources)

    def _needs_guard(self) -> bool:
        """Whether uv, if it were simply given the places, could take a package from a wrong one."""
        places = self.places
        # uv cannot read a find-links location that is a single wheel.
        has_file = any(link.endswith(ARCHIVE_ENDINGS) for link in self.options.find_links)
        if self.own.no_index and places.sources:
            raise InputError(
                f"uv's settings have no-index, so it cannot be given the source of "
                f"{min(places.sources)}. Name that place in uv's find-links."
            )
        for name, source in places.sources.items():
            for link in self.own.find_links:
                if as_url(link).rstrip("/") != source.address and self.client.links(link, name):
                    raise InputError(
                        f"{name} has a source, but is also in the find-links of uv's settings, "
                        "which uv would still take it from. Remove it from one of the two."
                    )
        if self.own.no_index:
            return False
        if places.main:
            return bool(places.sources) or len(places.common) > 1
        keeps_own_indexes = bool(self.own.indexes) and not self._only_links
        return bool(places.sources) or has_file or keeps_own_indexes

    def _add_places(self) -> list[str]:
        """Set the variables for our places, and return the input's options that name them."""
        guard, main, variables = self._guard, self.places.main, self._variables
        places = []
        if main and not self.own.default:
            places.append(("--index-url", as_url(main.given)))
        if guard is None:
            places += [("--find-links", as_url(link)) for link in self.options.find_links]
        else:
            places.append(("--extra-index-url" if main else "--index-url", guard.url("pooled")))
            _bypass_proxy(variables)
            variables["UV_HTTP_TIMEOUT"] = os.environ.get(
                "UV_HTTP_TIMEOUT", str(_GUARD_TIMEOUT_SECONDS)
            )
        if guard and (self.places.sources or self._only_links):
            # These must win over uv's own indexes, which only the first one's answer can do.
            first = guard.url("all" if self._only_links else "sources")
            variables["UV_INDEX"] = f"{first} {variables.get('UV_INDEX', '')}".strip()
            variables["UV_INDEX_STRATEGY"] = "first-index"
        lines = [] if guard or main else ["--no-index"]
        for number, (option, url) in enumerate(places):
            # A file or a command line would show a password to others.
            variables[f"UV_TFPLUG_PLACE_{number}"] = url
            lines.append(f"{option} ${{UV_TFPLUG_PLACE_{number}}}")
        return lines

    def _inputs(
        self,
        requirements: list[str],
        constraints: list[str],
        sourced: list[str],
        project: Project,
        extras: Collection[str],
    ) -> list[Path]:
        """uv's input files. Requirements that have one of its sources go in a pyproject.toml."""
        by_url = {required_name(line) for line in (*requirements, *constraints) if "@" in line}
        with_source = uv_sources(project, extras).keys() - by_url - self.places.sources.keys()
        lines = [line for line in requirements if required_name(line) not in with_source]
        if constraints:
            # The flag would set aside the user's UV_CONSTRAINT.
            lines.append(f"--constraint {self._write('constraints.txt', constraints).as_uri()}")
        files = [self._write("requirements.in", [*self._place_lines, *lines])]
        direct = [line for line in (*requirements, *sourced) if required_name(line) in with_source]
        if direct:
            folder = self._write_project({"dependencies": direct}, project, extras)
            files.append(folder / "pyproject.toml")
        return files

    def _write_project(
        self, requirements: Mapping[str, Any], project: Project, extras: Collection[str]
    ) -> Path:
        sources = uv_sources(project, extras)
        theirs = {name: sources[name] for name in sources if name not in self.places.sources}
        document = {
            "project": {"name": INPUT_PROJECT, "version": "0", **requirements},
            "tool": {"uv": uv_tables(project, theirs)},
        }
        return self._write("pyproject.toml", [tomlkit.dumps(document)]).parent

    def _lists(self, **lists: Iterable[str]) -> dict[str, str]:
        """Files for uv's variables that name lists of files. The user's own stay in them."""
        variables = {}
        for name, items in lists.items():
            lines = list(items)
            if lines:
                # A URL has no space, at which uv would split it.
                url = self._write(f"{name.removeprefix('UV_').lower()}s.txt", lines).as_uri()
                variables[name] = f"{self._variables.get(name, '')} {url}".strip()
        return variables

    def _write(self, name: str, lines: Iterable[str]) -> Path:
        path = self.new_folder() / name
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path


def _scratch_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="tfplug-", ignore_cleanup_errors=True)


def _secrets_of(locations: Iterable[str]) -> list[str]:
    return [secret for url in locations if not local_path(url) for secret in secrets_in(url)]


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


def _connection_variables(options: IndexOptions, has_guard: bool = False) -> dict[str, str]:
    """The user's environment, with pip's way of connecting put in uv's terms."""
    variables = {**os.environ, "UV_PYTHON_DOWNLOADS": "never", "UV_NO_WRAP": "1"}
    variables.setdefault("UV_TLS_CA_STORE", "system,bundled")
    variables |= _certificate_variables(options)
    if options.client_cert:
        variables.setdefault("SSL_CLIENT_CERT", options.client_cert)
    if options.timeout:
        variables.setdefault("UV_HTTP_TIMEOUT", str(max(1, round(options.timeout))))
    if options.trusted_hosts:
        hosts = [*variables.get("UV_INSECURE_HOST", "").split(), *options.trusted_hosts]
        variables["UV_INSECURE_HOST"] = " ".join(hosts)

    # By default pip asks a keyring too. uv can do that only for a URL that names its user.
    logins = (split_credentials(url)[1] for url in options.locations if not local_path(url))
    if options.keyring_provider != "disabled" and any(login and not login[1] for login in logins):
        variables.setdefault("UV_KEYRING_PROVIDER", "subprocess")
        folders = [variables.get("PATH", os.defpath), sysconfig.get_path("scripts")]
        variables["PATH"] = os.pathsep.join(folders)

    # uv does not apply "*" to an IP address.
    if options.no_proxy_env or options.proxy or _proxy_exceptions(variables) == "*":
        unwanted = (*_PROXY_VARIABLES, "NO_PROXY")
        variables = {name: variables[name] for name in variables if name.upper() not in unwanted}
    if options.proxy:
        variables |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), options.proxy)
    if has_guard:
        _bypass_proxy(variables)
    return variables


def _proxy_exceptions(variables: Mapping[str, str]) -> str:
    return variables.get("no_proxy") or variables.get("NO_PROXY", "")


def _bypass_proxy(variables: dict[str, str]) -> None:
    """No proxy can reach the guard."""
    exceptions = f"{LOOPBACK},{_proxy_exceptions(variables)}".rstrip(",")
    variables.pop("no_proxy", None)
    variables["NO_PROXY"] = exceptions


def _certificate_variables(options: IndexOptions) -> dict[str, str]:
    """uv reads one file and any folders, and these replace the authorities that it knows."""
    if not options.authorities:
        return {}
    import certifi  # Late: slow to import, and seldom needed.

    system = ssl.get_default_verify_paths()
    paths = list(
        filter(None, [*options.authorities, system.cafile, system.capath, certifi.where()])
    )
    joined = b"\n".join(read_small(Path(path)) for path in paths if not os.path.isdir(path))
    bundle = cache_folder() / "certificates" / f"{hashlib.sha256(joined).hexdigest()[:32]}.pem"
    if not bundle.exists():
        bundle.parent.mkdir(parents=True, exist_ok=True)
        write_all({bundle: joined})
    folders = os.pathsep.join(filter(os.path.isdir, paths))
    return {"SSL_CERT_FILE": str(bundle), **({"SSL_CERT_DIR": folders} if folders else {})}
