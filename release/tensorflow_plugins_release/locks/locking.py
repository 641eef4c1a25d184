"""Writing locks: all of them, or none."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import suggestion, write_all
from tensorflow_plugins_loader.support.names import normalize

from ..extra import require_extra
from ..progress import Progress, silent
from .catalog import Catalog
from .continuity import altered_files, changes, departures
from .environments import USUAL_PLATFORMS
from .gaps import find_gaps, later_gaps
from .inputs import Inputs, read_inputs
from .lockfile import read_lockfile, render_lockfile
from .options import LockOptions, shown
from .pins import Pin
from .pylock import pylock_path, render_pylock
from .resolvers.job import Job
from .resolving import resolve_installable, resolver_named
from .results import Finding, Locked, LockProblem
from .sources import IndexChoice, nameable_locations, open_index, place_of, written_options
from .targets import Target, named_targets


class _Draft(NamedTuple):
    path: Path
    target: Target
    old: Sequence[Pin]
    kept: Sequence[Pin]
    """The old pins that are not being upgraded."""
    new: Sequence[Pin] = ()


def lock(
    options: LockOptions | None = None,
    *,
    index: IndexChoice | None = None,
    upgrade: bool = False,
    upgrade_packages: Collection[str] = (),
    accept_hashes: Collection[str] = (),
    progress: Progress = silent,
) -> list[Locked]:
    """Pin the inputs, with hashes, for each target. Existing pins stay unless they are upgraded."""
    options, index = options or LockOptions.here(), index or IndexChoice()
    require_extra("requests", "uv")
    resolver = resolver_named(options.resolver)
    inputs = read_inputs(options)
    upgrading = {normalize(name) for name in upgrade_packages}
    accepted = {normalize(name) for name in accept_hashes}
    drafts = []
    for path, target in named_targets(options).items():
        old = _old_pins(path, inputs, options)
        kept = [pin for pin in old if pin.version and not upgrade and pin.name not in upgrading]
        drafts.append(_Draft(path, target, old, kept))

    with open_index(inputs, index) as client:
        client.prefetch(it.name for it in inputs.requirements if not it.url)
        client.prefetch(pin.name for draft in drafts for pin in draft.kept)
        catalog = Catalog(client, inputs, progress)
        progress("Resolving", 0, 1)
        refresh = bool(upgrade or upgrading or accepted)
        jobs = [Job(draft.target, draft.kept, refresh=refresh) for draft in drafts]
        resolved = resolve_installable(jobs, inputs, resolver, catalog)
        progress("Resolving", 1, 1)
        drafts = [
            _hashed(draft, pins, catalog) for draft, pins in zip(drafts, resolved, strict=True)
        ]
        _require_known(upgrading | accepted, drafts)
        if problems := [
            LockProblem(draft.path, *finding)
            for draft in drafts
            for finding in _surprises(draft, accepted, inputs, catalog)
        ]:
            raise Error("\n".join(["No lock was changed.", *map(str, dict.fromkeys(problems))]))
        contents = {
            path: text.encode()
            for draft in drafts
            for path, text in _render(draft, options, inputs, index, catalog)
        }
        stale = {path: data for path, data in contents.items() if not _holds(path, data)}
        results = [_result(draft, stale, options, catalog) for draft in drafts]
    for path in stale:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_all(stale)
    return results


def _old_pins(path: Path, inputs: Inputs, options: LockOptions) -> list[Pin]:
    if (path.resolve(), False) in inputs.files:
        raise InputError(f"{shown(path)} is one of the inputs. Choose another output with -o.")
    if not path.exists():
        return []
    pins = read_lockfile(path).pins
    sources = {source for pin in pins for source in pin.via if source.startswith("-r ")}
    names = {file.name for file, _ in inputs.files}
    if sources and not options.output and names.isdisjoint(Path(it[3:]).name for it in sources):
        raise InputError(
            f"{shown(path)} is the lock of {min(sources)[3:]}. "
            "Choose another output with -o, or name this one there to replace it."
        )
    return pins


def _hashed(draft: _Draft, pins: list[Pin], catalog: Catalog) -> _Draft:
    files = {pin: catalog.files_for(pin, draft.target) or catalog.files(pin) for pin in pins}
    if bare := [pin for pin in pins if not files[pin]]:
        raise Error(f"The index lists no wheel or sdist of {bare[0]}, so it cannot be hashed.")
    hashes = catalog.hashes(file for own in files.values() for file in own)
    new = [pin._replace(hashes=frozenset(hashes[file] for file in files[pin])) for pin in pins]
    return draft._replace(new=new)


def _require_known(names: set[str], drafts: list[_Draft]) -> None:
    known = {pin.name for draft in drafts for pin in (*draft.old, *draft.new)}
    if unknown := sorted(names - known):
        raise InputError(f'No package "{unknown[0]}" is locked. {suggestion(unknown[0], known)}')


def _surprises(
    draft: _Draft, accepted: set[str], inputs: Inputs, catalog: Catalog
) -> Iterator[Finding]:
    yield from departures(draft.kept, draft.new, draft.target, inputs, catalog)
    staying = {(pin.name, pin.version, pin.url) for pin in draft.new}
    for pin in draft.old:
        if (pin.name, pin.version, pin.url) in staying and pin.name not in accepted:
            yield from altered_files(pin, draft.target, catalog)


def _render(
    draft: _Draft, options: LockOptions, inputs: Inputs, index: IndexChoice, catalog: Catalog
) -> Iterator[tuple[Path, str]]:
    pip_options = written_options(inputs, draft.path, options)
    yield draft.path, render_lockfile(draft.path, draft.target, options, pip_options, draft.new)
    if options.pylock:
        locate = partial(place_of, nameable_locations(inputs, index), draft.path, options)
        yield pylock_path(draft.path), render_pylock(draft.new, draft.target, catalog, locate)


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def _result(
    draft: _Draft, stale: Collection[Path], options: LockOptions, catalog: Catalog
) -> Locked:
    pylock = pylock_path(draft.path) if options.pylock else None
    yanked = (pin for pin in draft.new if all(file.yanked for file in catalog.files(pin)))
    unnamed = () if draft.target.platforms else draft.new
    gaps = (
        *find_gaps(unnamed, draft.target, USUAL_PLATFORMS, catalog),
        *later_gaps(draft.new, draft.target, catalog),
    )
    return Locked(
        path=draft.path,
        target=str(draft.target),
        pins=tuple(dict.fromkeys(map(str, draft.new))),
        changes=tuple(changes(draft.old, draft.new)),
        notes=tuple(dict.fromkeys([*(f"{pin} is yanked." for pin in yanked), *map(str, gaps)])),
        written=draft.path in stale or pylock in stale,
        pylock=pylock,
    )
