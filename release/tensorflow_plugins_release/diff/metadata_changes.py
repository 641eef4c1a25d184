"""Changes in where a wheel installs, in what it requires, and in the names that it offers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..inventory import Inventory
from ..requirements import Requirement, extras_in, parse_requirement
from .differences import Change
from .pairing import Pairing, without_nightly
from .restamping import Restamping
from .tag_reach import describe, install_targets, interpreters
from .version_ranges import shut_out


def tag_changes(pairing: Pairing, old: Inventory) -> Iterator[Change]:
    """A place that the old wheel's own Requires-Python ruled out is no loss."""
    before, after = pairing.old.name, pairing.new.name if pairing.new else pairing.old.name
    if before.tag_set == after.tag_set:
        return
    allowed = _python_range(old)
    lost = [
        place
        for place in install_targets(before)
        if any("{}.{}.{}".format(*place.interpreter.release, micro) in allowed for micro in (0, 99))
        and not any(place.takes(new.name) for new in pairing.alternatives)
    ]
    if lost:
        yield Change("wheel", "narrowed", before.tags, f"none for {describe(lost)}", breaking=True)
    else:
        yield Change("wheel", "changed", before.tags, f"now {after.tags}")


def python_changes(tags: str, old: Inventory, new: Inventory) -> Iterator[Change]:
    """Only the Pythons that the old wheel's tags allow can be lost."""
    before, after = _python_range(old), _python_range(new)
    if before != after:
        releases = {interpreter.release for interpreter in interpreters(tags)}
        edges = (Version(f"{major}.{minor}") for major, minor in releases)
        lost = any((it.major, it.minor) in releases for it in shut_out([before], [after], edges))
        detail = f"{old.requires_python or 'any'} -> {new.requires_python or 'any'}"
        yield Change("python", "narrowed" if lost else "changed", "Requires-Python", detail, lost)


def dependency_changes(old: Inventory, new: Inventory, stamp: Restamping) -> Iterator[Change]:
    before, after = _grouped(old, stamp.origins[0]), _grouped(new, stamp.origins[1])
    # Dropping a dependency is usual. A build that drops them all has lost its metadata.
    all_lost = sum(not extras for _, extras in before) > 1 and all(extras for _, extras in after)
    for key in sorted({*before, *after}):
        olds, news = before.get(key, []), after.get(key, [])
        name = (news or olds)[0].name
        if not olds:
            yield Change("dependency", "gained", name, _listed(news))
        elif not news:
            yield Change("dependency", "lost", name, _listed(olds), all_lost and not key[1])
        elif not stamp.explains_requirements(olds, news):
            narrowed = _narrowed(olds, news)
            detail = f"{_listed(olds)} -> {_listed(news)}"
            yield Change(
                "dependency", "narrowed" if narrowed else "changed", name, detail, narrowed
            )


def name_changes(old: Inventory, new: Inventory) -> Iterator[Change]:
    """Extras and entry points."""
    extras = set(map(normalize, old.extras)), set(map(normalize, new.extras))
    yield from (Change("extra", "lost", it, breaking=True) for it in sorted(extras[0] - extras[1]))
    yield from (Change("extra", "gained", it) for it in sorted(extras[1] - extras[0]))
    for name in sorted({*old.entry_points, *new.entry_points}):
        before, after = old.entry_points.get(name), new.entry_points.get(name)
        if after is None:
            yield Change("entry-point", "lost", name, breaking=True)
        elif before is None:
            yield Change("entry-point", "gained", name)
        elif before != after:
            yield Change("entry-point", "changed", name, f"{before} -> {after}")


def _python_range(inventory: Inventory) -> SpecifierSet:
    try:
        return SpecifierSet(inventory.requires_python)
    except InvalidSpecifier:
        return SpecifierSet()  # as pip takes it


def _grouped(wheel: Inventory, origin: str) -> dict[tuple[str, str], list[Requirement]]:
    """By project, and by the extras that ask for it."""
    groups: dict[tuple[str, str], list[Requirement]] = {}
    for text in wheel.requires_dist:
        try:
            requirement = parse_requirement(text)
        except ValueError as error:
            raise InputError(
                f"{origin} has the invalid requirement {text!r:.200}, which pip refuses: {error}"
            ) from error
        key = without_nightly(requirement.name), ",".join(sorted(extras_in(requirement.marker)))
        groups.setdefault(key, []).append(requirement)
    return groups


def _narrowed(olds: Sequence[Requirement], news: Sequence[Requirement]) -> bool:
    """Each old requirement is held against the new ones under its marker, or else against all."""
    for old in olds:
        rivals = [new for new in news if new.marker == old.marker] or news
        if shut_out([old.specifier], [new.specifier for new in rivals]):
            return True
    return False


def _listed(requirements: Iterable[Requirement]) -> str:
    return " and ".join(map(str, requirements))
