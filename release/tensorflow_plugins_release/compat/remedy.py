"""The smallest change that makes packages fit: their versions first, and then TensorFlow's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.runtime.pip_commands import to_uninstall
from tensorflow_plugins_loader.support.errors import Error

from ..requirements import Requirement
from .changes import TENSORFLOW, ChangeSearch, DeadEndError, Goal, PackageVersion, allows, meets
from .compatibility import Remedy, Verdict
from .environment import PipEnvironment
from .examined_packages import Package
from .leeway import Leeway, any_version
from .offers import Offers, minor_of
from .tensorflow_builds import OLDEST_SUPPORTED, TensorFlowBuild

_USUAL_FLAVOURS = ("tensorflow", "tensorflow-cpu")
_MAX_BUILDS_OF_OTHER_FLAVOUR = 2
_MAX_DEAD_ENDS = 200


class Advisor:
    """Finds a `Remedy` among the `offers`, changing only what `leeway` allows."""

    def __init__(self, leeway: Leeway, offers: Offers, environment: PipEnvironment) -> None:
        self._leeway = leeway
        self._offers = offers
        self._environment = environment
        self._current = leeway.current
        self._unpinned: set[str] = set()

    def remedy(self, first: Sequence[TensorFlowBuild], flavour: str | None) -> Remedy:
        """Try the `first` builds and then, with a `flavour`, those on the index."""
        tried = [self._as_installed(self._offers.add_build(build)) for build in first]
        reasons = []
        for tensorflow in chain(tried, self._nearby(flavour, tried) if flavour else ()):
            try:
                return self._remedy_with(tensorflow)
            except DeadEndError as error:
                reasons.append(f"With {tensorflow}, {error}.")
        others = ["No other TensorFlow that was tried does better."] if reasons[1:] else []
        raise Error(" ".join(["No set of versions that fits was found.", *reasons[:1], *others]))

    def alternative(self, package: Package, build: TensorFlowBuild) -> str | None:
        """A pin to the newest version of a package that fits a build."""
        if package.name in self._leeway.fixed or package.inherited:
            return None
        tensorflow = self._offers.add_build(build)
        for key in self._offers.versions(package.name):
            required = self._offers.requirements(key, frozenset())
            is_allowed = all(allows(it, tensorflow) for it in required if it.name in FLAVOURS)
            is_worth_reading = is_allowed and not self._offers.is_doubtful(key, tensorflow)
            if is_worth_reading and self._offers.verdict(key, tensorflow):
                return key.pin
        return None

    def unpin(self, name: str) -> None:
        """Drop the versions of a package that the user asked for, which are known not to fit."""
        self._unpinned.add(name)

    def _as_installed(self, build: PackageVersion) -> PackageVersion:
        return self._current if self._current and self._current.pin == build.pin else build

    def _nearby(self, flavour: str, tried: Sequence[PackageVersion]) -> Iterator[PackageVersion]:
        """Releases by their distance from the current one. Another flavour needs an uninstall."""
        here = minor_of(self._current.version) if self._current else ()

        def distance(key: PackageVersion) -> int:
            return abs(minor_of(key.version)[1] - here[1]) if here[1:] else 0

        for name in dict.fromkeys([flavour, *_USUAL_FLAVOURS]):
            offered = self._offers.versions(name)
            supported = [it for it in offered if minor_of(it.version) >= OLDEST_SUPPORTED]
            for key in sorted(supported, key=distance):
                if name != flavour and self._offers.downloads[name] >= _MAX_BUILDS_OF_OTHER_FLAVOUR:
                    break
                if self._as_installed(key) not in tried:
                    yield key

    def _remedy_with(self, tensorflow: PackageVersion) -> Remedy:
        # With no TensorFlow installed, pip can add the dependencies itself, if it may see them.
        search, verdicts = self._search(tensorflow, complete=self._current is not None)
        if self._current is None and _pip_would_do_more(search):
            search, verdicts = self._search(tensorflow, complete=True)
        changes = list(search.changes.values())
        present = {key.pin for key in self._leeway.installed.values()}
        is_repair = any(key.pin in present for key in changes)
        options = ["--no-deps"] if is_repair or _pip_would_do_more(search) else []
        options += ["--force-reinstall"] if is_repair else []
        flavours = {key.name for key in changes} & FLAVOURS
        uninstall = to_uninstall(self._environment.flavours, flavours) if flavours else ()
        install = (*options, *map(self._argument, changes))
        return Remedy(tensorflow.pin, install, uninstall, verdicts)

    def _search(
        self, tensorflow: PackageVersion, complete: bool
    ) -> tuple[ChangeSearch, tuple[Verdict, ...]]:
        """Settle the requirements, link what was chosen, and start again without what fails."""
        names = [key.name for key in self._leeway.packages]
        names += self._leeway.bystanders if tensorflow != self._current else []
        goal = self._goal(tensorflow, names, complete)

        def without_tensorflows(key: PackageVersion, extras: frozenset[str]) -> list[Requirement]:
            return [] if key == tensorflow else self._offers.requirements(key, extras)

        # Most releases fail this first pass, and on some indexes their metadata costs a download.
        if not tensorflow.installed:
            self._settle(replace(goal, complete=False, requirements=without_tensorflows), set())
        rejected: set[PackageVersion] = set()
        while True:
            search = self._settle(goal, rejected)
            verdicts = {it: self._offers.verdict(it, tensorflow) for it in self._to_link(search)}
            if all(verdicts.values()):
                return search, tuple(filter(None, verdicts.values()))
            rejected.update(key for key, verdict in verdicts.items() if verdict is None)

    def _settle(self, goal: Goal, rejected: set[PackageVersion]) -> ChangeSearch:
        """Changes that meet the requirements and are worth linking. It adds to `rejected`."""
        while len(rejected) < _MAX_DEAD_ENDS:
            search = ChangeSearch(goal, rejected)
            try:
                search.run()
                unproven = (it for it in self._to_link(search) if not self._leeway.works_now(it))
                bad = [
                    it for it in unproven if self._offers.is_doubtful(it, search.state[TENSORFLOW])
                ]
            except DeadEndError as error:
                if error.culprit is None:
                    raise
                bad = [error.culprit]
            if not bad:
                return search
            rejected.update(bad)
        raise DeadEndError(f"the search gave up after {_MAX_DEAD_ENDS} versions", None)

    def _to_link(self, search: ChangeSearch) -> list[PackageVersion]:
        """The packages that were named, and the other op packages that the changes bear on."""
        names = [key.name for key in self._leeway.packages]
        names += self._leeway.bystanders if search.state[TENSORFLOW] != self._current else []
        names += [name for name in self._leeway.native if name in search.changes]
        return [search.state[name] for name in dict.fromkeys(names)]

    def _goal(self, tensorflow: PackageVersion, names: Sequence[str], complete: bool) -> Goal:
        leeway = self._leeway
        wheels = {key.name: key for key in leeway.packages if self._is_file(key)}
        asked = (
            any_version(it.name, it.extras) if it.name in self._unpinned else it
            for it in leeway.asked
        )
        return Goal(
            installed={**leeway.installed, TENSORFLOW: tensorflow},
            given=wheels if tensorflow.installed else {TENSORFLOW: tensorflow, **wheels},
            wanted=[*asked, *leeway.fronts, *map(any_version, names)],
            fixed=leeway.fixed,
            movable=leeway.movable,
            complete=complete,
            versions=self._offers.versions,
            requirements=self._offers.requirements,
        )

    def _is_file(self, key: PackageVersion) -> bool:
        package = self._leeway.packages.get(key)
        return package is not None and package.origin == "file" and not key.installed

    def _argument(self, key: PackageVersion) -> str:
        return str(self._leeway.packages[key].source) if self._is_file(key) else key.pin


def _pip_would_do_more(search: ChangeSearch) -> bool:
    """Whether pip, following the dependencies of the changes, would replace what is to stay.

    It would add the flavour that a package names, and mend each unmet requirement on its way,
    TensorFlow's own included, whatever other packages require.
    """
    keys = list(search.changes)
    for key in keys:
        for requirement, target in search.needs(key):
            if present := search.state.get(target):
                if present.name != requirement.name or not meets(present.version, requirement):
                    return True
                if target not in keys:
                    keys.append(target)
    return False
