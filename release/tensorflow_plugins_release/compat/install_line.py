"""The `pip install` line that makes packages fit: their versions first, and then TensorFlow's.

For each TensorFlow in turn, the advisor's `Search` asks uv for versions, and they are judged by
linking their wheels. A wheel is not downloaded if its metadata already speaks against it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS, to_uninstall
from tensorflow_plugins_loader.support.errors import Error

from ..requirements import parse_requirement, required_name
from ..versions import try_version
from .advisor import Rejection, Search, series_of
from .index_wheels import IndexWheels
from .packages import InstalledPackages, Package, rules_out
from .resolution import Changes, NoSolutionError, Resolver, Target
from .tensorflow_builds import OLDEST_SUPPORTED, TensorFlowBuild, flavours_beside
from .verdicts import Verdict, verdict_on, works

if TYPE_CHECKING:
    from ..index import IndexFile

_USUAL_FLAVOURS = ("tensorflow", "tensorflow-cpu")
_MAX_VERSIONS_READ = 4
"""How many versions of one package are downloaded in search of one that links."""
_MAX_BUILDS_OF_OTHER_FLAVOUR = 2


class Remedy(NamedTuple):
    """The arguments for pip that make the packages fit, and the verdicts that then hold."""

    tensorflow: str
    """A pin to the TensorFlow that the environment then has."""
    install: tuple[str, ...] = ()
    uninstall: tuple[str, ...] = ()
    verdicts: tuple[Verdict, ...] = ()


class _Candidate(NamedTuple):
    """A TensorFlow to try."""

    flavour: str
    version: str
    build: TensorFlowBuild | None = None
    """None if it is on the index, and may never have to be read."""

    @classmethod
    def of(cls, build: TensorFlowBuild) -> _Candidate:
        return cls(build.flavour, build.version, build)

    @property
    def pin(self) -> str:
        return f"{self.flavour}=={self.version}"

    @property
    def is_in_place(self) -> bool:
        return bool(self.build and self.build.folder)


class Remedies:
    """Finds versions that fit for one target, whose TensorFlow is `current`."""

    def __init__(
        self,
        target: Target,
        installed: InstalledPackages | None,
        current: TensorFlowBuild | None,
        index: IndexWheels,
    ) -> None:
        self._target = target
        self._installed = installed
        self._current = current
        self._index = index
        self._native = installed.native_names if installed else []
        self._verdict_on = cache(verdict_on)
        self._downloads: dict[str, set[str]] = {}
        """The versions of each project that were read from the index."""
        self._failures: set[tuple[str, str | None, str, object]] = set()
        """Each package and version that failed, with the flavour and series that it failed on."""

    def find(
        self,
        packages: Sequence[Package],
        first: Sequence[TensorFlowBuild],
        flavour: str | None,
        unpinned: Collection[str],
    ) -> Remedy:
        """Try the `first` builds and then, with a `flavour`, those on the index.

        Any version will do for the packages in `unpinned`, where the named one is known not to.
        """
        asked = []
        for package in packages:
            asked += [package.name] if package.name in unpinned else _asked_for(package)
        candidates = [self._as_installed(_Candidate.of(build)) for build in first]
        reasons = []
        for tensorflow in chain(candidates, self._nearby(flavour, candidates) if flavour else ()):
            try:
                beside = self._asked_with(tensorflow, packages)
                return self._search(packages, [*beside, *asked], tensorflow)
            except NoSolutionError as error:
                reasons.append(f"With {tensorflow.flavour} {tensorflow.version}: {error}")
        others = ["No other TensorFlow that was tried does better."] if reasons[1:] else []
        raise Error(" ".join(["No set of versions that fits was found.", *reasons[:1], *others]))

    def alternative(self, package: Package, build: TensorFlowBuild) -> str | None:
        """A pin to the newest version of a package that fits a build, whatever is installed."""
        if package.inherited or not self._other_versions(package):
            return None
        empty = replace(self._target, environment=None, tensorflow=build.version)
        asked = [f"{package.name}!={package.version}"]

        def judge(changes: Changes) -> Rejection | None:
            version = next(change.new for change in changes if change.name == package.name)
            outcome = self._link({package.name: str(version)}, _Candidate.of(build))
            return outcome if isinstance(outcome, Rejection) else None

        changes = Search(Resolver(empty, self._index.uv), judge).settle(asked, widen=False)
        return next((change.pin for change in changes or () if change.name == package.name), None)

    def _asked_with(self, tensorflow: _Candidate, packages: Sequence[Package]) -> list[str]:
        """The requirements that a new TensorFlow brings. Raises `NoSolutionError`.

        Metadata rules most releases out, which saves asking uv about each version in turn.
        """
        if tensorflow.is_in_place:
            return []
        asked = [tensorflow.pin]
        for package in (self._working | {each.name: each for each in packages}).values():
            doubt = self._doubt(package.name, package, tensorflow)
            if doubt:
                others = self._other_versions(package)
                unfit = [v for v in others if self._doubt(package.name, v, tensorflow)]
                if unfit == others:
                    raise NoSolutionError(doubt)
                asked += [f"{package.name}!={version}" for version in (package.version, *unfit)]
        return asked

    def _search(
        self, packages: Sequence[Package], asked: Sequence[str], tensorflow: _Candidate
    ) -> Remedy:
        """The remedy with this TensorFlow. Raises `NoSolutionError`."""
        named = {package.name: package for package in packages}
        resolver = Resolver(self._target, self._index.uv, self._fixed(packages, tensorflow))
        files = {name: p for name, p in named.items() if p.origin == "file"}
        damaged = [
            package
            for package in packages
            if package.unreadable
            and package.name in self._target.distributions
            and not resolver.why_fixed(package.name)
        ]
        verdicts: list[Verdict] = []

        def judge(changes: Changes) -> Rejection | None:
            chosen: dict[str, Package | str] = dict(named)
            if not tensorflow.is_in_place:
                chosen = {**self._working, **chosen}
            chosen |= {package.name: str(package.version) for package in damaged}
            for name in named.keys() & self._target.distributions.keys():
                if named[name].origin == "index" and self._installed:
                    chosen[name] = self._installed.get(name) or named[name]
            for change in changes:
                if change.name not in files and change.name in (*named, *self._native):
                    chosen[change.name] = str(change.new)
            outcome = self._link(chosen, tensorflow)
            if isinstance(outcome, Rejection):
                return outcome
            verdicts.extend(outcome)
            return None

        search = Search(resolver, judge)
        changes = search.settle(asked, widen=True, keep=files)
        if changes is None:
            reasons = dict.fromkeys(attempt.reason for attempt in search.tried[-2:])
            raise NoSolutionError(" ".join(reasons))

        changed = {change.name for change in changes}
        repairs = [f"{p.name}=={p.version}" for p in damaged if p.name not in changed]
        arguments = [str(package.source) for package in files.values() if package.version]
        arguments += [change.pin for change in changes if change.name not in files]
        # uv has listed all that must change. pip, left to itself, would add another flavour.
        options = ["--no-deps", "--force-reinstall"] if repairs else ["--no-deps"]
        install = (*options, *arguments, *repairs) if arguments or repairs else ()
        present = [d.name for d in flavours_beside(self._current.folder)] if self._current else []
        is_new = not tensorflow.is_in_place
        uninstall = to_uninstall(present, {tensorflow.flavour, *changed}) if is_new else ()
        return Remedy(tensorflow.pin, install, uninstall, tuple(verdicts))

    def _other_versions(self, package: Package) -> list[str]:
        """The releases that could take a package's place."""
        if package.origin == "file" or package.version is None:
            return []
        home, uv = package.environment, self._index.uv
        if home and Resolver(Target.of(home), uv).why_fixed(package.name):
            return []
        releases = map(str, Resolver(self._target, uv).releases(package.name))
        return [version for version in releases if version != package.version]

    def _link(
        self, chosen: Mapping[str, Package | str], tensorflow: _Candidate
    ) -> Rejection | list[Verdict]:
        """The verdicts if all work. A package is given as it was read, or by its version."""
        doubts = {name: self._doubt(name, each, tensorflow) for name, each in chosen.items()}
        reasons = {name: doubt for name, doubt in doubts.items() if doubt}
        if reasons:
            return Rejection(" ".join(reasons.values()), list(reasons))
        verdicts = []
        for name, each in chosen.items():
            if isinstance(each, Package):
                package = each
            elif self._may_read(name, each, _MAX_VERSIONS_READ):
                package = self._index.package(self._to_read(name, each))
            else:
                return Rejection(f"{_MAX_VERSIONS_READ} versions of {name} were read in vain.")
            # A version with no library is a placeholder, or another project of the same name.
            if package.is_native or package.origin != "index":
                verdict = self._verdict_on(package, self._build(tensorflow), self._target.python)
                if works(package, verdict):
                    verdicts.append(verdict)
                    continue
            self._failures.add(_failure_key(name, package.version, tensorflow))
            reasons[name] = f"{package.title} does not fit."
        return Rejection(" ".join(reasons.values()), list(reasons)) if reasons else verdicts

    def _doubt(self, name: str, package: Package | str, tensorflow: _Candidate) -> str | None:
        """What speaks against a pair that would need a download."""
        if isinstance(package, Package) and tensorflow.build:
            return None
        version = package.version if isinstance(package, Package) else package
        if _failure_key(name, version, tensorflow) in self._failures:
            return f"{name} {version} does not fit."
        if isinstance(package, Package):
            requires: Sequence[str] = package.requires
        else:
            requires = self._index.requires(self._file(name, package))
        if rules_out(requires, tensorflow.version):
            return f"{name} {version} is meant for another TensorFlow."
        return None

    def _build(self, tensorflow: _Candidate) -> TensorFlowBuild:
        if tensorflow.build:
            return tensorflow.build
        file = self._to_read(tensorflow.flavour, tensorflow.version)
        return self._index.build(file, self._target.platform, self._target.python)

    def _file(self, name: str, version: str) -> IndexFile:
        requirement = parse_requirement(f"{name}=={version}")
        return self._index.find(requirement, self._target.platform, self._target.python)

    def _to_read(self, name: str, version: str) -> IndexFile:
        self._downloads.setdefault(name, set()).add(version)
        return self._file(name, version)

    def _may_read(self, name: str, version: str, limit: int) -> bool:
        return len({version, *self._downloads.get(name, ())}) <= limit

    def _as_installed(self, candidate: _Candidate) -> _Candidate:
        """The installed build in place of the same release on the index."""
        if self._current and self._current.pin == candidate.pin:
            return _Candidate.of(self._current)
        return candidate

    def _nearby(self, flavour: str, tried: Sequence[_Candidate]) -> Iterator[_Candidate]:
        """Releases by their distance from the current one. Another flavour needs an uninstall."""
        here = try_version(self._current.version) if self._current else None

        def distance(version: Version) -> int:
            return abs(version.minor - here.minor) if here else 0

        for name in dict.fromkeys([flavour, *_USUAL_FLAVOURS]):
            releases = Resolver(self._target, self._index.uv).releases(name)
            supported = [v for v in reversed(releases) if series_of(v) >= OLDEST_SUPPORTED]
            for version in map(str, sorted(supported, key=distance)):
                candidate = self._as_installed(_Candidate(name, version))
                is_tried = any(each.pin == candidate.pin for each in tried)
                is_affordable = self._may_read(name, version, _MAX_BUILDS_OF_OTHER_FLAVOUR)
                if not is_tried and (name == flavour or is_affordable):
                    yield candidate

    @cached_property
    def _working(self) -> dict[str, Package]:
        """The installed op packages that work now, which a new TensorFlow must suit."""
        current, python = self._current, self._target.python
        if self._installed is None or current is None:
            return {}
        packages = filter(None, map(self._installed.get, self._native))
        return {p.name: p for p in packages if works(p, self._verdict_on(p, current, python))}

    def _fixed(self, packages: Sequence[Package], tensorflow: _Candidate) -> dict[str, str]:
        """The user's other programs: those that nothing requires, and that are no op package."""
        environment = self._target.environment
        if environment is None:
            return {}
        may_move = {*environment.required_by, *FLAVOURS, *self._native}
        may_move.update(package.wanted.name for package in packages if package.wanted)
        may_move.update(package.name for package in packages)
        if not tensorflow.build:
            file = self._file(tensorflow.flavour, tensorflow.version)
            may_move.update(map(required_name, self._index.requires(file)))
        fixed = {}
        for name, distribution in environment.distributions.items():
            is_front = any(native.startswith(f"{name}-") for native in self._native)
            if environment.requirements_of(distribution) and name not in may_move and not is_front:
                fixed[name] = "it is not an op package or a dependency"
        return fixed


def _asked_for(package: Package) -> list[str]:
    """The requirements that bring a package which is not installed."""
    if package.origin == "file" and package.version and package.source:
        return [f"{package.name} @ {package.source.absolute().as_uri()}"]
    if package.origin == "index" and package.wanted:
        return [str(package.wanted), package.name]
    return []


def _failure_key(
    name: str, version: str | None, tensorflow: _Candidate
) -> tuple[str, str | None, str, object]:
    parsed = try_version(tensorflow.version)
    return name, version, tensorflow.flavour, parsed and series_of(parsed)
