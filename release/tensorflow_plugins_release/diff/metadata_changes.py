"""Changes in where a wheel installs, in what it requires, and in the names that it offers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from tensorflow_plugins_loader.support.names import normalize

from ..inventory import Inventory
from ..requirements import Requirement, extras_in, parse_requirement
from ..wheels.names import FileName
from .differences import Action, Change
from .pairing import Pairing, without_nightly
from .restamping import Restamping
from .tag_reach import describe, install_targets, interpreters
from .version_ranges import shut_out

_DEVELOPERS_EXTRA = re.compile(r"dev|develop(ment)?|docs?|lint|tests?|testing|typing")


def tag_changes(pairing: Pairing, after: FileName, old: Inventory) -> Iterator[Change]:
    """A Python that the old wheel's own Requires-Python ruled out is no loss."""
    before = pairing.old.name
    if before.tag_set == after.tag_set:
        return
    allowed = _python_range(old)
    lost = [
        target
        for target in install_targets(before)
        if any(
            "{}.{}.{}".format(*target.interpreter.release, micro) in allowed for micro in (0, 99)
        )
        and not any(target.takes(new.name) for new in pairing.alternatives)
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
    (before, were_invalid), (after, invalid) = _grouped(old), _grouped(new)
    for text in sorted(invalid - were_invalid):
        yield Change("dependency", "gained", text, "invalid, so pip refuses the wheel", True)
    yield from (Change("dependency", "lost", text) for text in sorted(were_invalid - invalid))
    # Dropping a dependency is usual. A build that drops them all has lost its metadata.
    all_lost = sum(not extras for _, extras in before) > 1 and all(extras for _, extras in after)
    for key in sorted({*before, *after}):
        olds, news = before.get(key, []), after.get(key, [])
        name = (news or olds)[0].name
        if not olds:
            yield Change("dependency", "gained", name, _listed(name, news))
        elif not news:
            yield Change("dependency", "lost", name, _listed(name, olds), all_lost and not key[1])
        elif not stamp.explains_requirements(olds, news):
            narrowed = _narrowed(olds, news)
            breaking = narrowed and not _DEVELOPERS_EXTRA.fullmatch(key[1])
            detail = f"{_listed(name, olds)} -> {_listed(name, news)}"
            action: Action = "narrowed" if narrowed else "changed"
            yield Change("dependency", action, name, detail, breaking)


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


def _grouped(wheel: Inventory) -> tuple[dict[tuple[str, str], list[Requirement]], set[str]]:
    """The requirements, by project and by the extras that ask for it, and the invalid ones."""
    groups: dict[tuple[str, str], list[Requirement]] = {}
    invalid = set()
    for text in wheel.requires_dist:
        try:
            requirement = parse_requirement(text)
        except ValueError:
            invalid.add(text)
            continue
        key = without_nightly(requirement.name), ",".join(sorted(extras_in(requirement.marker)))
        groups.setdefault(key, []).append(requirement)
    return groups, invalid


def _narrowed(olds: Sequence[Requirement], news: Sequence[Requirement]) -> bool:
    """Each old requirement is held against the new ones under its marker, or else against all."""
    for old in olds:
        rivals = [new for new in news if new.marker == old.marker] or news
        if shut_out([old.specifier], [new.specifier for new in rivals]):
            return True
    return False


def _listed(name: str, requirements: Iterable[Requirement]) -> str:
    """What they say besides the name."""
    rests = (str(it).removeprefix(name) if it.name == name else str(it) for it in requirements)
    return " and ".join(f"any{rest}" if rest[:2] in ("", " ;") else rest for rest in rests)
