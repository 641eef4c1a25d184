"""The advisor: which versions to install, for `compat` and for `doctor --fix`.

uv proposes a set of changes and a judge examines it. Where the judge blames a package, that version
is ruled out and uv is asked again: this is `Search`. `compat` brings a judge that only links
wheels. `advise` installs each proposal in a scratch folder, links it, and lets its caller try it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.support.names import normalize

from ..binaries.installed import InstalledLibraries, tensorflow_users
from ..environment import Environment
from ..progress import Progress, silent
from ..requirements import required_name
from ..versions import satisfies, try_version
from .resolution import Changes, NoSolutionError, Resolver, Target
from .scratch import installed_beside

if TYPE_CHECKING:
    from ..uv import Uv

Series = tuple[int, int]

_MAX_ROUNDS = 40
_MAX_UNMET_SHOWN = 3
_MAX_SERIES = 16
"""How many minor series of a package are tried in each direction."""
_MAX_SERIES_BACK = 20
"""How far a downgrade may go. A much older version may import, and still have another API."""
_FILE_PATH = r"\S*[/\\]\S*"


class Rejection(NamedTuple):
    """A judge's answer to changes that will not do."""

    reason: str
    blamed: Collection[str] = ()
    """The packages of which another version may do, beside the rest of these changes."""


class Attempt(NamedTuple):
    """Changes that were rejected, or with no changes, a request that nothing could meet."""

    changes: Changes
    reason: str

    def __str__(self) -> str:
        return (
            f"{', '.join(map(str, self.changes))}: {self.reason}" if self.changes else self.reason
        )


@dataclass(frozen=True)
class Advice:
    changes: Changes
    """All that must be installed, with `--no-deps`. Empty if no change was proved."""
    tried: tuple[Attempt, ...]


class Search:
    """Asks uv for changes until a judge passes them. `tried` lists those that it did not."""

    def __init__(self, resolver: Resolver, judge: Callable[[Changes], Rejection | None]) -> None:
        self.resolver = resolver
        self.tried: list[Attempt] = []
        self._judge = judge
        self._rejected: dict[Changes, Rejection] = {}

    @property
    def rejections(self) -> int:
        """How many tries are used up. A rejection that blames a package is retried for free."""
        return sum(not rejection.blamed for rejection in self._rejected.values())

    def settle(
        self, asked: Sequence[str], widen: bool, keep: Collection[str] = ()
    ) -> Changes | None:
        """Changes that meet `asked` and pass, or None, with the reasons in `tried`.

        `widen` is as for `Resolver.changes`. It ends when uv finds nothing more, or the judge
        blames nobody, or one of `keep`.
        """
        asked = list(asked)
        for _ in range(_MAX_ROUNDS):
            try:
                changes = self.resolver.changes(asked, widen)
            except NoSolutionError as error:
                self.tried.append(Attempt((), str(error)))
                return None
            rejection = self._rejected.get(changes) or self._judge(changes)
            if rejection is None:
                return changes
            self._rejected[changes] = rejection
            self.tried.append(Attempt(changes, rejection.reason))
            versions = {name: d.version for name, d in self.resolver.target.distributions.items()}
            versions |= {change.name: str(change.new) for change in changes}
            blamed = rejection.blamed
            if not blamed or any(n in keep or not try_version(versions.get(n, "")) for n in blamed):
                return None
            asked += [f"{name}!={versions[name]}" for name in blamed]
            # What had to make way once need not be found again.
            asked += [c.name for c in changes if c.old and c.name not in asked]
        return None


def advise(
    environment: Environment,
    suspects: Sequence[str],
    *,
    uv: Uv,
    accept: Callable[[Environment], str | None],
    add: Sequence[str] = (),
    failing: Collection[str] = (),
    fixed: Mapping[str, str] | None = None,
    max_tries: int = 24,
    progress: Progress = silent,
) -> Advice:
    """The smallest change found that links, and that `accept` does not give a reason against.

    `accept` is given the environment as it would be. The requirements in `add` are tried first.
    Then come other versions of the `suspects`, nearest first, with nothing else moving. Last come
    the same again, moving the packages that stand in their way. The `failing` packages are those
    that the user wants to work, so none of them goes back to an earlier major version. The search
    ends once `accept` has turned down `max_tries`.
    """

    def judge(changes: Changes) -> Rejection | None:
        if not changes:
            return Rejection("That is installed already.")
        progress(f"Trying {', '.join(change.pin for change in changes[:3])}", 0, 1)
        with installed_beside(environment, [change.pin for change in changes], uv) as trial:
            rejection = _link_rejection(environment, trial, changes)
            if rejection:
                return rejection
            reason = accept(trial)
        return None if reason is None else Rejection(reason)

    search = Search(Resolver(Target.of(environment), uv, fixed), judge)
    changes = search.settle(add, widen=True) if add else None
    if changes is None:
        starts = _starts(search, suspects, add, failing)
        # A third of the tries are kept for the larger changes.
        changes = _take_turns(search, starts, widen=False, max_tries=max_tries * 2 // 3)
        changes = changes or _take_turns(search, starts, widen=True, max_tries=max_tries)
    if changes:
        changes = _within_pins(search, environment, changes) or changes
    tried = dict.fromkeys(search.tried)
    judged = [attempt for attempt in tried if attempt.changes]
    unmet = [attempt for attempt in tried if not attempt.changes]
    return Advice(changes or (), (*judged, *unmet[:_MAX_UNMET_SHOWN]))


def series_of(version: Version) -> Series:
    return version.major, version.minor


def _within_pins(search: Search, environment: Environment, changes: Changes) -> Changes | None:
    """Changes that pass and meet every pin on what they move, if these do not.

    The search sets aside a pin that is unmet already, as it may be impossible. But a package that
    moves anyway should go where those that stay want it.
    """
    new = {change.name: str(change.new) for change in changes if change.name not in FLAVOURS}
    pins = [
        (normalize(requirement.name), requirement.specifier)
        for user, distribution in environment.distributions.items()
        if user not in new
        for requirement in environment.requirements_of(distribution)
    ]
    astray = {name for name, pin in pins if name in new and not satisfies(new[name], pin)}
    if not astray:
        return None
    asked = [f"{name}{pin}" for name, pin in pins if name in astray]
    asked += [change.pin for change in changes if change.name not in astray]
    return search.settle(asked, widen=False)


class _Start(NamedTuple):
    """A version that is known not to do, from which others are sought in both directions."""

    name: str
    version: Version
    beside: Sequence[str]
    """Requirements to meet as well."""
    oldest_major: int = 0


def _starts(
    search: Search, suspects: Sequence[str], add: Sequence[str], failing: Collection[str]
) -> list[_Start]:
    """What was tried for `add`, and then the suspects that may be replaced."""
    installed = search.resolver.target.distributions
    added = set(map(required_name, add))
    first_try = search.tried[0].changes if search.tried else ()
    starts = [_Start(c.name, Version(str(c.new)), add) for c in first_try if c.name in added]
    # A pin on an installed package may be the suspect's own, and go with it.
    absent = [line for line in add if required_name(line) not in installed] if first_try else []
    for name in dict.fromkeys(map(normalize, suspects)):
        if name in installed:
            reason = search.resolver.why_fixed(name)
            if reason:
                search.tried.append(Attempt((), f"{installed[name]} must stay: {reason}."))
            else:
                version = Version(installed[name].version)
                oldest_major = version.major if name in failing else 0
                starts.append(_Start(name, version, absent, oldest_major))
    return starts


def _take_turns(
    search: Search, starts: Sequence[_Start], widen: bool, max_tries: int
) -> Changes | None:
    """Try one version of each package and direction in turn, until one passes.

    After two turns, going down gets half as many, since a mend is more often in a newer version.
    """
    walks = {_walk(search, start, up, widen): up for start in starts for up in (True, False)}
    spent = dict.fromkeys(walks, 0)
    while spent and search.rejections < max_tries:
        walk = min(spent, key=spent.__getitem__)
        try:
            changes = next(walk)
        except StopIteration:
            del spent[walk]
            continue
        if changes:
            return changes
        spent[walk] += 1 if walks[walk] or spent[walk] == 0 else 2
    return None


def _walk(search: Search, start: _Start, upward: bool, widen: bool) -> Iterator[Changes | None]:
    """Try a package's minor series in one direction, for the nearest that passes.

    A series stands or falls with its newest patch that can be installed. Until one has passed, this
    yields None after each that was judged, so that other walks have a turn.
    """
    releases = search.resolver.releases(start.name)
    if upward:
        ahead = [version for version in releases if version > start.version]
    else:
        oldest, own = (start.oldest_major, 0), series_of(start.version)
        ahead = [version for version in reversed(releases) if oldest <= series_of(version) < own]
    all_series = list(dict.fromkeys(map(series_of, ahead)))
    if not upward:
        del all_series[_MAX_SERIES_BACK:]

    best = None
    faults: dict[int, str | None] = {}
    for _ in range(_MAX_SERIES):
        distance = _next_distance(faults, len(all_series))
        if distance is None:
            break
        series = all_series[distance]
        wanted = f"{start.name}=={series[0]}.{series[1]}.*"
        wanted += f",>{start.version.public}" if upward else ""
        if start.name in FLAVOURS:
            wanted = f"{start.name}=={max(v for v in ahead if series_of(v) == series)}"
        before = search.rejections
        changes = search.settle([wanted, *start.beside], widen, keep=[start.name])
        # Each try has its own scratch folder, whose path is no part of the fault.
        faults[distance] = None if changes else re.sub(_FILE_PATH, "", search.tried[-1].reason)
        best = changes or best
        if not best and search.rejections > before:
            yield None
    if best:
        yield best


def _next_distance(faults: Mapping[int, str | None], count: int) -> int | None:
    """Which of `count` series to try, given the fault of each that was tried. A pass has None.

    The steps double until one passes, since the mend may be far off. Then the gaps are bisected,
    nearest first. Between two series that have the same fault, the others are taken to have it too.
    """
    passed = [distance for distance, fault in faults.items() if fault is None]
    if not passed and count and count - 1 not in faults:
        return min(2 * max(faults) + 1, count - 1) if faults else 0
    nearer = sorted(distance for distance in faults if distance <= min(passed, default=count))
    for near, far in pairwise(nearer):
        if far - near > 1 and faults[near] != faults[far]:
            return (near + far) // 2
    return None


def _link_rejection(before: Environment, after: Environment, changes: Changes) -> Rejection | None:
    """Blame the new packages that do not link, and the installed ones that no longer do."""
    changed = {change.name for change in changes}
    old, new = InstalledLibraries(before), InstalledLibraries(after)
    reasons = {}
    for name, distribution in after.distributions.items():
        is_affected = (
            name in changed
            or changed & new.suppliers(name)
            or (changed & FLAVOURS and tensorflow_users(distribution))
        )
        broken = new.broken_links(name) if is_affected else []
        if broken and (name in changed or not old.broken_links(name)):
            reasons[name] = f"{distribution} does not link against {broken[0].supplier}."
    return Rejection(" ".join(reasons.values()), list(reasons)) if reasons else None
