"""Running uv or pip-tools for one target, and giving each pin its files.

uv runs twice. Its requirements output says why each pin is there, and its pylock output lists the
files of each. It runs for each named platform on its own, since one universal resolution prefers
the same version everywhere, and a cap on one platform would hold the others back.
"""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.names import normalize

from ..index.client import PARALLEL_REQUESTS
from ..index.options import IndexChoice, is_absent, local_path, pip_options, url_filename
from ..index.pages import IndexFile
from ..index.sources import split_assignment, uv_sources
from ..parallel import in_parallel
from ..progress import Progress
from ..requirements import all_of, any_of, format_requirement
from ..uv import INPUT_PROJECT, Resolved, Uv, UvError
from .controls import NO_UV_SETTINGS, OFF, cutoff, uv_settings_digest
from .inputs import Inputs
from .lockfile import Pin, parse_pins
from .options import MINORS, RESOLVERS, LockOptions
from .requirement_files import LOCATION_OPTIONS, Directive
from .targets import ConflictError, Target, narrow, overlap, where

# Each uv makes up to 50 requests at once, and a mirror may stall under many more.
_PARALLEL_RUNS = 2
_PRERELEASE_MODES = {"--pre": "allow", "--all-releases": "allow", "--only-final": "disallow"}
_UV_OUTPUT = ("--format=requirements.txt", "--annotate", "--no-strip-extras", "--generate-hashes")
_UV_NOISE = (
    r"(?s:.*)No solution found[^\n]*\s*(cause:)?"
    r"|\s*hint: (While the active Python|The resolution failed for an environment).*|(?<=\n) +"
    rf"|\s*And because only {INPUT_PROJECT}.*"
)
_INPUT_PROJECT_NAMED = rf"(all versions of )?`?{INPUT_PROJECT}(\[all\])?(==0|` \(v0\))?"
_PIP_TOOLS = (
    *(sys.executable, "-m", "piptools", "compile", "in.txt", "--no-config"),
    *("--allow-unsafe", "--no-strip-extras", "--no-emit-options", "--no-header", "--quiet"),
)
_PIP_NOISE = re.compile(r"  File |    |pip\._vendor|Traceback |The above exc|During handling|$")
_PIP_DEMAND = re.compile(r"requirement=\w+\('(.+?)'\), parent=(?:None|[^']*'([^' ?]+))")


@dataclass(frozen=True)
class Task:
    """One lock to resolve."""

    target: Target
    preferred: Sequence[Pin] = ()
    """The pins to keep where the requirements allow."""
    limits: Sequence[str] = ()
    """Constraints that do not come from the inputs."""


@dataclass(frozen=True)
class Resolution:
    target: Target
    """The task's, less what uv's `environments` leave out."""
    pins: list[Pin]
    """In order, each with its files. Their `hashes` are all that uv listed, or else empty."""
    overridden: frozenset[str] = frozenset()
    """The direct requirements that uv's settings replaced or left out."""
    yanked: frozenset[str] = frozenset()


def resolve_all(resolve: Callable[[Task], Resolution], tasks: Sequence[Task]) -> list[Resolution]:
    """The first task runs alone and fills uv's cache. Else each would fetch the same pages."""
    first, *others = tasks
    return [resolve(first), *in_parallel(resolve, others, _PARALLEL_RUNS)]


@contextmanager
def open_uv(
    options: LockOptions, directives: Sequence[Directive], choice: IndexChoice, progress: Progress
) -> Iterator[Uv]:
    """uv with the indexes of pip's configuration, changed by the inputs and then by the flags."""
    pip, index_url, no_index = pip_options(), None, choice.no_index
    for directive in directives:
        option, location = directive.option, directive.location
        if option == "--index-url" and choice.index_url:
            continue
        directive.line.require_variables()
        if option in LOCATION_OPTIONS and is_absent(location):
            raise directive.line.error("There is no such folder or file.")
        if option == "--index-url":
            # As in pip, this drops the extra indexes that came before it.
            pip, index_url = replace(pip, extra_index_urls=()), location
        elif option == "--extra-index-url":
            pip = replace(pip, extra_index_urls=(*pip.extra_index_urls, location))
        elif option == "--find-links":
            pip = replace(pip, find_links=(*pip.find_links, location))
        elif option == "--trusted-host":
            pip = replace(pip, trusted_hosts=(*pip.trusted_hosts, directive.value))
        elif option == "--no-index":
            no_index = True
    choice = replace(choice, index_url=choice.index_url or index_url, no_index=no_index)
    folder = options.subfolder or options.root
    with Uv.open(folder, choice=choice, indexes=pip, progress=progress) as uv:
        yield uv


class Resolver:
    """Resolves one set of inputs. Threads may share it."""

    def __init__(self, uv: Uv, inputs: Inputs, options: LockOptions, refresh: bool) -> None:
        """With `refresh`, uv asks the indexes again for the pages that it has cached."""
        if options.resolver not in RESOLVERS:
            known = ", ".join(RESOLVERS)
            raise InputError(f'There is no resolver "{options.resolver}". Choose from: {known}.')
        self.uv = uv
        self.inputs = inputs
        self._by_pip_tools = options.resolver == "pip-tools"
        self._chosen = [normalize(name) for name in (*options.extras, *options.groups)]
        self._refresh = ["--refresh"] if refresh else []
        if self._by_pip_tools:
            self._require_fit_for_pip_tools()

    def resolve(self, task: Task) -> Resolution:
        target = task.target
        parts = [target._replace(platforms=(each,)) for each in target.distinct_platforms]
        tasks = [replace(task, target=part) for part in parts or [target]]
        resolve_part = self._with_pip_tools if self._by_pip_tools else self._with_uv
        results = resolve_all(resolve_part, tasks)
        target = target._replace(only_where=results[0].target.only_where)
        return Resolution(
            target,
            self._explained(join_platforms([result.pins for result in results], target), target),
            overridden=frozenset().union(*(result.overridden for result in results)),
            yanked=frozenset().union(*(result.yanked for result in results)),
        )

    def is_gone(self, pin: Pin) -> bool:
        """Whether the index has no file of a pin's version."""
        return all(file.version != pin.version for file in self.uv.files(pin.name))

    def _with_uv(self, task: Task) -> Resolution:
        inputs, target = self.inputs, task.target
        output = self.uv.write("requirements.txt", (pin.requirement for pin in task.preferred))

        # uv's `environments` setting is the user's. To resolve for the target alone, we make uv
        # fork there: the inputs are an extra of a project that is also required without it.
        is_open_ended = target.minors[-1] == MINORS[-1]
        markers = [platform.marker for platform in target.platforms]
        marker = all_of("" if is_open_ended else target.python_marker, *markers)
        table = {"optional-dependencies": {"all": list(map(str, inputs.requirements))}}
        project = f" @ {self.uv.write_project(table, self._chosen).parent.as_uri()}"
        requirements = [
            format_requirement(INPUT_PROJECT, ["all"], project, marker),
            format_requirement(INPUT_PROJECT, [], project, ""),
        ]
        refreshed = [f"--refresh-package={wanted.name}" for wanted in inputs.bounds if wanted.url]
        with _in_our_terms(target):
            self.uv.compile(
                [*self._binary_options(), *requirements],
                output,
                *(*_UV_OUTPUT, *self._uv_flags(target), *self._refresh, *refreshed),
                constraints=self._constraints(task),
                overrides=map(str, inputs.overrides),
                excludes=inputs.controls.values("--exclude"),
            )
        pins = parse_pins(output.read_text(encoding="utf-8"), "uv's output")[0]

        # Where the project is pinned is where uv has resolved at all.
        own = [pin for pin in pins if pin.name == INPUT_PROJECT]
        plain = [pin for pin in own if not pin.extras] or own
        reached = target._replace(only_where=any_of(*(pin.marker for pin in plain)))
        if not where("", reached):
            raise InputError(f"The environments in uv's settings leave out all of {target}.")
        overridden = self._overridden(pins, reached)
        pins = [pin for pin in _without_local(pins, inputs) if pin.name != INPUT_PROJECT]
        self._require_sources_applied(pins)
        pins, yanked = self._with_files(pins, target)
        return Resolution(reached, narrow_pins(pins, target), overridden, yanked)

    def _with_pip_tools(self, task: Task) -> Resolution:
        directives = self.inputs.directives
        releases = [f"{d.option} {d.value}" for d in directives if d.option in _PRERELEASE_MODES]
        limits = self.uv.write("limits.txt", self._constraints(task))
        options = [*self._binary_options(), *releases, f"-c {limits.as_uri()}"]
        source = self.uv.write("in.txt", [*options, *map(str, self.inputs.requirements)])
        output = self.uv.write("out.txt", (pin.requirement for pin in task.preferred))
        cooldown = {}
        for limit in self.inputs.controls.values("--exclude-newer"):
            cooldown["PIP_UPLOADED_PRIOR_TO"] = "" if limit == OFF else _moment(limit)
        try:
            self.uv.run_pip([*_PIP_TOOLS, "-o", output], source.parent, **cooldown)
        except UvError as error:
            # pip reports an index that refuses it as a package that was not found. Ours does not.
            for name in re.findall(r"No matching distribution found for ([\w.-]+)", error.output):
                self.uv.files(name)
            raise _pip_failure(task.target, str(error).partition("\n")[2]) from None
        pins = parse_pins(output.read_text(encoding="utf-8"), "pip-tools' output")[0]
        pins, yanked = self._with_files(_without_local(pins, self.inputs), task.target)
        return Resolution(task.target, pins, yanked=yanked)

    def _with_files(self, pins: list[Pin], target: Target) -> tuple[list[Pin], frozenset[str]]:
        """The pins with the files that uv lists for them, and the pins that it warns are yanked."""
        listed = {digest.removeprefix("sha256:") for pin in pins for digest in pin.hashes}
        with _in_our_terms(target):
            packages = self._list_files(pins, target, listed)
        files = [file for package in packages for file in package.files if _fits(file, target)]
        verified = in_parallel(partial(self._verified, listed), files, PARALLEL_REQUESTS)
        by_pin: dict[tuple[str, Version | None], set[IndexFile]] = defaultdict(set)
        for file in verified:
            by_pin[file.project, file.version].add(file)
            by_pin[file.project, None].add(file)  # For a pin by URL, which has no version.
        yanked = frozenset(
            f"{package.name}=={package.version}" for package in packages if package.is_yanked
        )
        pins = [pin._replace(files=frozenset(by_pin[pin.name, pin.version])) for pin in pins]
        return pins, yanked

    def _list_files(self, pins: list[Pin], target: Target, listed: set[str]) -> list[Resolved]:
        """Ask uv for a pylock of the pins. `listed` are the hashes that it has just printed."""
        ask = partial(
            self.uv.resolve,
            [pin.requirement for pin in pins],
            *("--no-deps", *self._uv_flags(target)),
            # These hold an override to the version that was chosen.
            constraints=[pin.requirement for pin in pins if pin.version],
            extras=self._chosen,
        )
        # uv has just cached the pages, unless an index forbids that. The guard does.
        if listed and not self.uv.is_guarded:
            with suppress(UvError):
                packages = ask("--offline")
                remote = [f for each in packages for f in each.files if not local_path(f.url)]
                if all(file.sha256 in listed for file in remote):
                    return packages
        return ask(*self._refresh)

    def _verified(self, listed: set[str], file: IndexFile) -> IndexFile:
        """The file with a SHA-256 that can be relied on.

        uv passes on an index's MD5. Where no hash is listed, it hashes whatever it is sent.
        """
        if not file.sha256:
            return file._replace(sha256=self.uv.client.sha256(file))
        if file.sha256 not in listed and not file.url.startswith("file:"):
            self.uv.client.require_genuine(file)
        return file

    def _uv_flags(self, target: Target) -> list[str]:
        flags = ["--universal", f"--python-version={target.oldest(target.minors[0])}"]
        for flag, value in self.inputs.controls.pairs:
            if flag == "--resolution":
                flags.append(f"{flag}={value}")
            elif flag == "--exclude-newer":
                flags.append(f"{flag}={_moment(value)}")
            elif flag == "--exclude-newer-package":
                name, limit = split_assignment(value)
                flags.append(f"{flag}={name}={_moment(limit)}")

        modes = {
            name: _PRERELEASE_MODES[directive.option]
            for directive in self.inputs.directives
            if directive.option in _PRERELEASE_MODES
            for name in (directive.value or ":all:").split(",")
        }
        if ":all:" in modes:
            flags.append(f"--prerelease={modes.pop(':all:')}")
        else:
            # To pip, a requirement that mentions a pre-release asks for them. uv only allows them.
            asking = [each.name for each in self.inputs.requirements if each.specifier.prereleases]
            modes = dict.fromkeys(asking, "allow") | modes
        return flags + [f"--prerelease-package={name}={mode}" for name, mode in modes.items()]

    def _binary_options(self) -> list[str]:
        return [
            f"{directive.option} {name}"
            for directive in self.inputs.directives
            if directive.option in ("--no-binary", "--only-binary")
            for name in directive.value.split(",")
        ]

    def _constraints(self, task: Task) -> list[str]:
        given = [
            str(each._replace(extras=frozenset())) for each in self.inputs.constraints if each.wants
        ]
        # A dependency may require a local project in turn.
        local = [f"{name} @ {path.as_uri()}" for name, path in self.inputs.local.items()]
        return [*given, *task.limits, *local]

    def _overridden(self, pins: list[Pin], target: Target) -> frozenset[str]:
        needed = {each.name for each in self.inputs.requirements if where(each.marker, target)}
        as_asked = {
            pin.name for pin in pins if not any(each.startswith("--override") for each in pin.via)
        }
        return frozenset(needed - as_asked - {each.name for each in self.inputs.overrides})

    def _require_sources_applied(self, pins: list[Pin]) -> None:
        direct = {wanted.name for wanted in self.inputs.requirements}
        sourced = uv_sources(self.uv.project, self._chosen).keys() - self.uv.places.sources.keys()
        for pin in pins:
            if pin.name in sourced and pin.name not in direct:
                raise Error(
                    f"{pin.name} has an entry in [tool.uv.sources], which uv applies to direct "
                    f"requirements only, so {pin} may be a stranger's. Add it to the requirements."
                )

    def _require_fit_for_pip_tools(self) -> None:
        for flag, _ in self.inputs.controls.without_defaults().pairs:
            if flag != "--exclude-newer":
                raise InputError(
                    f"pip-tools has nothing like {flag}, which a flag or a setting in "
                    "[tool.tfplug.lock] asks for. Use --resolver uv."
                )
        if self.uv.own.indexes or uv_settings_digest(self.uv.project.root) != NO_UV_SETTINGS:
            raise InputError(
                "pip-tools would ignore the project's settings for uv, or the indexes that uv is "
                "set to use. Use --resolver uv."
            )

    def _explained(self, pins: list[Pin], target: Target) -> list[Pin]:
        """The pins in order and without repeats, with `via` naming inputs and other pins."""
        names = {pin.name for pin in pins}
        asking = defaultdict(list)
        for wanted in self.inputs.bounds:
            asking[wanted.name].append(wanted)
        merged: dict[tuple[str, Version, str, str], Pin] = {}
        for pin in pins:
            via = {
                each.via for each in asking[pin.name] if overlap(each.marker, pin.marker, target)
            }
            via |= (pin.parents & names) - {pin.name}
            key = (pin.name, pin.version or Version("0"), pin.url, pin.marker)
            twin = merged.get(key, pin._replace(via=frozenset()))
            merged[key] = twin._replace(via=twin.via | via, extras=twin.extras | pin.extras)
        return [merged[key] for key in sorted(merged)]


def narrow_pins(pins: Sequence[Pin], target: Target) -> list[Pin]:
    """The pins that apply to a target of at most one platform, without what that settles."""
    markers = ((pin, narrow(pin.marker, target)) for pin in pins)
    return [pin._replace(marker=marker) for pin, marker in markers if marker is not None]


def join_platforms(results: Sequence[list[Pin]], target: Target) -> list[Pin]:
    """One list from the narrowed pins of each of the target's distinct platforms."""
    if len(results) == 1:
        return results[0]
    groups: dict[object, dict[str, list[Pin]]] = defaultdict(lambda: defaultdict(list))
    for platform, pins in zip(target.distinct_platforms, results, strict=True):
        for pin in pins:
            groups[str(pin), pin.extras][platform.marker].append(pin)
    joined = []
    for by_platform in groups.values():
        markers = {
            here: any_of(*(pin.marker for pin in pins)) for here, pins in by_platform.items()
        }
        is_uniform = len(markers) == len(results) and len(set(markers.values())) == 1
        parts = markers.values() if is_uniform else (all_of(*pair) for pair in markers.items())
        twins = [pin for pins in by_platform.values() for pin in pins]
        via = frozenset().union(*(pin.via for pin in twins))
        files = frozenset().union(*(pin.files for pin in twins))
        joined.append(twins[0]._replace(marker=any_of(*parts), via=via, files=files))
    return joined


def _fits(file: IndexFile, target: Target) -> bool:
    """Whether to hash a file. A newer release of a named platform may prefer a newer wheel."""
    name = file.name
    if target.names_python and not name.fits_python(target.python):
        return False
    return not target.platforms or any(name.runs_on(each.family) for each in target.platforms)


def _without_local(pins: list[Pin], inputs: Inputs) -> list[Pin]:
    """The pins less the local projects. What those required is put down to what required them."""
    for local in [pin.name for pin in pins if pin.name in inputs.local]:
        parents = frozenset().union(*(pin.via for pin in pins if pin.name == local))
        pins = [
            pin._replace(via=pin.via | parents) if local in pin.parents else pin
            for pin in pins
            if pin.name != local
        ]
    return pins


def _moment(limit: str) -> str:
    return limit if limit == OFF else cutoff(limit).isoformat()


@contextmanager
def _in_our_terms(target: Target) -> Iterator[None]:
    """Reword uv's errors, which name the project that we made up."""
    try:
        yield
    except UvError as error:
        text = re.sub(_UV_NOISE, "", str(error)).strip()
        text = re.sub(_INPUT_PROJECT_NAMED, "your input", text)
        raise (ConflictError(target, text) if error.is_conflict else Error(text)) from None


def _pip_failure(target: Target, complaint: str) -> Error:
    """pip's explanation, without the tracebacks that pip-tools prints around it."""
    lines = re.sub(r"pip\._internal\S*: ", "", complaint).splitlines()
    text = "\n".join(dict.fromkeys(line for line in lines if not _PIP_NOISE.match(line)))
    unmet = re.search(r"ResolutionImpossible|DistributionNotFound|Could not find a vers", complaint)
    if not unmet:
        return Error(f"pip-tools could not resolve the requirements.\n{text}")
    demands = (
        f"\n{url_filename(parent) or 'Your input'} requires {wanted}."
        for wanted, parent in dict.fromkeys(_PIP_DEMAND.findall(complaint))
    )
    text = re.sub(r"-r in\.txt \(line \d+\)", "your input", text)
    return ConflictError(target, text + "".join(demands))
