"""Finding few changes to an environment that leave its requirements met.

pip cannot be asked: to it `tensorflow-cpu` does not meet a requirement on `tensorflow`, and it
only warns of the installed packages that it breaks. This search keeps what is installed wherever
it can, and rules out one version at each dead end. It may miss a set that a full resolver finds.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS

from ..requirements import Requirement
from .declared_ranges import admits

TENSORFLOW = "<tensorflow>"
"""Where a requirement on any flavour leads: one of them meets them all."""


class PackageVersion(NamedTuple):
    """One version of a project: the installed copy, or one to install."""

    name: str
    version: str
    installed: bool = False

    @property
    def pin(self) -> str:
        return f"{self.name}=={self.version}"

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


class DeadEndError(Exception):
    """Why a search failed, as a clause, and the version to do without in the next."""

    def __init__(self, reason: str, culprit: PackageVersion | None) -> None:
        super().__init__(reason)
        self.culprit = culprit


@dataclass(frozen=True)
class Goal:
    """What a search starts from. TensorFlow's key is `TENSORFLOW`, and each other's its name."""

    installed: Mapping[str, PackageVersion]
    given: Mapping[str, PackageVersion]
    """Changes that are settled, such as the TensorFlow to try."""
    wanted: Sequence[Requirement]
    fixed: Collection[str]
    """Installed packages that must stay as they are."""
    movable: Collection[str]
    """Installed packages that may change in order to allow another change."""
    complete: bool
    """Whether to add missing dependencies, or to leave those to pip."""
    versions: Callable[[str], Iterable[PackageVersion]]
    """The versions of a project on the index, the best first."""
    requirements: Callable[[PackageVersion, frozenset[str]], Sequence[Requirement]]
    """What a version requires, with some extras."""


def allows(requirement: Requirement, pin: PackageVersion) -> bool:
    if pin.name in FLAVOURS:
        return admits(requirement, pin.version)
    return meets(pin.version, requirement)


def meets(version: str, requirement: Requirement) -> bool:
    """Whether pip would leave that version installed. To it, a candidate is not its release."""
    try:
        return requirement.specifier.contains(version, prereleases=True)
    except ValueError:
        return False


class ChangeSearch:
    """One pass over the requirements, which avoids the `rejected` versions."""

    def __init__(self, goal: Goal, rejected: Collection[PackageVersion]) -> None:
        self._goal = goal
        self._rejected = rejected
        self._avoided = set(rejected)
        self._extras: dict[str, frozenset[str]] = defaultdict(frozenset)
        self.state = {**goal.installed, **goal.given}
        self.changes = dict(goal.given)

    def run(self) -> None:
        """Fill `state` and `changes`, or raise `DeadEndError`."""
        for wanted in self._goal.wanted:
            self._extras[wanted.name] |= wanted.extras
        for wanted in self._goal.wanted:
            pin = self.state.get(wanted.name)
            is_met = pin and pin not in self._rejected and allows(wanted, pin)
            if not is_met and not self._move(wanted.name):
                raise DeadEndError(self._why_stuck(wanted.name), None)
        while conflict := next(self._conflicts(), None):
            user, requirement, key = conflict
            if self._move(key, requirement):
                continue
            may_yield = user in self._goal.movable or user in self._reached()
            if user in self.changes or not may_yield or not self._move(user):
                chosen = (it for it in (user, key) if it not in self._goal.given)
                culprit = next((self.changes[it] for it in chosen if it in self.changes), None)
                wants = f"{requirement.name}{requirement.specifier}"
                raise DeadEndError(f"{self.state[user]} requires {wants}", culprit)

    def needs(self, key: str) -> Iterator[tuple[Requirement, str]]:
        """Each requirement of a package in `state`, with the key that it leads to."""
        for requirement in self._goal.requirements(self.state[key], self._extras[key]):
            # A stub's requirement on another flavour is a real one.
            is_any_flavour = requirement.name in FLAVOURS and self.state[key].name not in FLAVOURS
            yield requirement, TENSORFLOW if is_any_flavour else requirement.name

    def _conflicts(self) -> Iterator[tuple[str, Requirement, str]]:
        """Unmet requirements on what has changed, and of all that it depends on, as pip sees them.

        Those that were unmet before, elsewhere in the environment, are left.
        """
        reached = self._reached()
        needs = [(user, *need) for user in self.state for need in self.needs(user)]
        # A version that rules out this TensorFlow should go before its dependencies are chosen.
        for user, requirement, key in sorted(needs, key=lambda need: need[2] != TENSORFLOW):
            if key not in self.state:
                is_unmet = user in reached and (self._goal.complete or key in self._goal.movable)
            else:
                # An installed package that links is left alone beside the installed TensorFlow.
                is_new = user in self.changes or (user in reached and key != TENSORFLOW)
                is_unmet = (is_new or key in self.changes) and not allows(
                    requirement, self.state[key]
                )
            if is_unmet:
                yield user, requirement, key

    def _reached(self) -> set[str]:
        """The changes and their dependencies, whose extras it notes. It stops at TensorFlow."""
        pending, reached = list(self.changes), set(self.changes)
        for user in pending:
            for requirement, key in self.needs(user):
                is_news = key not in reached or not requirement.extras <= self._extras[key]
                self._extras[key] |= requirement.extras
                if is_news and key in self.state and key != TENSORFLOW:
                    reached.add(key)
                    pending.append(key)
        return reached

    def _move(self, key: str, *also: Requirement) -> bool:
        """Take another version, if one meets all that is asked of it by what cannot move."""
        if key == TENSORFLOW or key in self._goal.fixed or key in self._goal.given:
            return False
        firm = [*also, *(it for it in self._goal.wanted if it.name == key)]
        soft: list[Requirement] = []
        for user, requirement in self._asked_of(key):
            may_yield = user in self._goal.movable and user not in self.changes
            (soft if may_yield else firm).append(requirement)
        if any(requirement.url for requirement in firm):  # The index has only a namesake.
            return False
        offered = [pin for pin in self._goal.versions(key) if pin not in self._avoided]
        for asked in (firm + soft, firm):
            for pin in offered:
                if all(allows(requirement, pin) for requirement in asked):
                    self._avoided.add(pin)  # Never coming back to it, the pass must end.
                    self.state[key] = self.changes[key] = pin
                    return True
        return False

    def _asked_of(self, key: str) -> Iterator[tuple[str, Requirement]]:
        for user in [user for user in self.state if user != key]:
            yield from ((user, it) for it, target in self.needs(user) if target == key)

    def _why_stuck(self, key: str) -> str:
        if key in self._goal.fixed or key in self._goal.given:
            return f"{key} does not fit, and must be built again"
        if not list(self._goal.versions(key)):
            return f"your index has no other version of {key} for this Python"
        untried = [pin for pin in self._goal.versions(key) if pin not in self._avoided]
        for user, requirement in self._asked_of(key):
            if not all(allows(requirement, pin) for pin in untried):
                return f"{self.state[user]} requires {key}{requirement.specifier}"
        return f"no version of {key} for this Python fits"
