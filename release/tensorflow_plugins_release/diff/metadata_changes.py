"""Changes in where a wheel installs, in what it requires, and in the names that it offers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from packaging.ranges import VersionRange
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from tensorflow_plugins_loader.support.names import normalize

from ..inventory import Inventory
from ..requirements import Requirement, extras_in, valid_requirements
from ..versions import try_version
from ..wheels.names import FileName
from .inputs import without_nightly
from .pairing import Pairing, install_targets, interpreters
from .report import Action, Change
from .restamping import Restamping

_DEVELOPERS_EXTRA = re.compile(r"dev|develop(ment)?|docs?|lint|tests?|testing|typing")


def tag_changes(pairing: Pairing, after: FileName, old: Inventory) -> Iterator[Change]:
    """A Python that the old wheel's own Requires-Python ruled out is no loss."""
    before = pairing.old.name
    if before.tag_set == after.tag_set:
        return
    allowed = _python_range(old).to_range()
    lost = [
        target
        for target in install_targets(before)
        if not allowed.is_disjoint(_python_series(target.interpreter.release))
        and not any(target.takes(new.name) for new in pairing.alternatives)
    ]
    if lost:
        detail = f"none for {lost[0]}, among others" if lost[1:] else f"none for {lost[0]}"
        yield Change("wheel", "narrowed", before.tags, detail, breaking=True)
    else:
        yield Change("wheel", "changed", before.tags, f"now {after.tags}")


def python_changes(name: FileName, old: Inventory, new: Inventory) -> Iterator[Change]:
    """Only the Pythons that the old wheel's tags allow can be lost."""
    before, after = _python_range(old), _python_range(new)
    if before == after:
        return
    excluded = shut_out(before, [after])
    releases = {interpreter.release for interpreter in interpreters(name)}
    lost = any(not excluded.is_disjoint(_python_series(release)) for release in releases)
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
    old_extras, new_extras = set(map(normalize, old.extras)), set(map(normalize, new.extras))
    for extra in sorted(old_extras - new_extras):
        yield Change("extra", "lost", extra, breaking=True)
    for extra in sorted(new_extras - old_extras):
        yield Change("extra", "gained", extra)
    for name in sorted({*old.entry_points, *new.entry_points}):
        before, after = old.entry_points.get(name), new.entry_points.get(name)
        if after is None:
            yield Change("entry-point", "lost", name, breaking=True)
        elif before is None:
            yield Change("entry-point", "gained", name)
        elif before != after:
            yield Change("entry-point", "changed", name, f"{before} -> {after}")


def shut_out(old: SpecifierSet, news: Sequence[SpecifierSet]) -> VersionRange:
    """The versions that `old` admits and none of `news` does.

    Pre-releases count only where a specifier names one, and dev versions never do. Else `==1.*` to
    `>=1,<2` would lose 1.0a1, and each nightly would lose the one before it.
    """
    lost = old.to_range() & VersionRange.full(admit_arbitrary=False)
    for new in news:
        lost -= new.to_range()
    texts = (clause.version.removesuffix(".*") for each in (old, *news) for clause in each)
    bounds = [bound for bound in map(try_version, texts) if bound]
    counted = VersionRange.full(admit_arbitrary=False)
    for bound in [Version("0"), *bounds]:
        for release in (bound.base_version, bound.public.partition(".dev")[0]):
            counted -= VersionRange.from_bounds(f"{release}.dev0", release, include_upper=False)
    for bound in bounds:
        if not bound.is_devrelease:
            counted |= VersionRange.singleton(bound)
    return lost & counted


@cache
def _python_series(release: tuple[int, int]) -> VersionRange:
    major, minor = release
    return SpecifierSet(f"~={major}.{minor}.0").to_range()


def _python_range(inventory: Inventory) -> SpecifierSet:
    try:
        return SpecifierSet(inventory.requires_python)
    except InvalidSpecifier:
        return SpecifierSet()  # as pip takes it


def _grouped(wheel: Inventory) -> tuple[dict[tuple[str, str], list[Requirement]], set[str]]:
    """The requirements, by project and by the extras that ask for it, and the invalid ones."""
    groups: dict[tuple[str, str], list[Requirement]] = {}
    valid = valid_requirements(wheel.requires_dist)
    for requirement in valid.values():
        key = without_nightly(requirement.name), ",".join(sorted(extras_in(requirement.marker)))
        groups.setdefault(key, []).append(requirement)
    return groups, set(wheel.requires_dist) - valid.keys()


def _narrowed(olds: Sequence[Requirement], news: Sequence[Requirement]) -> bool:
    """Each old requirement is held against the new ones under its marker, or else against all."""
    for old in olds:
        rivals = [new for new in news if new.marker == old.marker] or news
        if not shut_out(old.specifier, [new.specifier for new in rivals]).is_empty:
            return True
    return False


def _listed(name: str, requirements: Iterable[Requirement]) -> str:
    """What they say besides the name."""
    texts = []
    for requirement in requirements:
        text = str(requirement).removeprefix(name) if requirement.name == name else str(requirement)
        texts.append(f"any{text}" if text[:2] in ("", " ;") else text)
    return " and ".join(texts)
