"""Writing locks: all of them, or none."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import suggestion, write_all
from tensorflow_plugins_loader.support.names import normalize

from ..extra import require_extra
from ..index_old import IndexFile, project_options
from ..progress import Progress, silent
from ..requirements import parse_requirement
from .back_end import back_end
from .checks.continuity import altered_files, changes, departures, namesakes
from .disclosure import PylockPlaces, written_options
from .formats.lockfile import read_lockfile, render_header, render_lockfile
from .formats.pins import Pin
from .formats.pylock import pylock_path, render_pylock
from .index_choice import IndexChoice, open_index
from .inputs.controls import Controls, given_controls, machine_controls, project_controls
from .inputs.reading import Inputs, read_inputs
from .options import LockOptions, shown
from .pin_files import PinFiles
from .resolvers.gaps import find_gaps, later_gaps
from .resolvers.installable import resolve_installable, resolver_named
from .resolvers.task import Limit, ResolveTask
from .results import Discrepancy, Locked, LockProblem
from .samples import USUAL_PLATFORMS
from .targets import Target, named_targets


class _NewLock(NamedTuple):
    """A lock that is about to be written."""

    path: Path
    target: Target
    header: list[str]
    old: Sequence[Pin]
    kept: Sequence[Pin]
    """The old pins that are not being upgraded."""
    dropped: Controls
    """The old lock's controls that this run does not have."""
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
    settings = project_controls(options)
    machine = machine_controls(options, project_options(options.root, index.assignments).cooldown)
    given = given_controls(options).over(machine)
    controls = given.over(settings).without()
    resolver = resolver_named(options.resolver, controls)
    limits = list(map(_upgrade_limit, upgrade_packages))
    upgrading = {limit.name for limit in limits}
    accepted = {normalize(name) for name in accept_hashes}
    inputs = read_inputs(options, controls, back_end(options, controls, index, progress))
    locks = []
    for path, target in named_targets(options, inputs.python).items():
        old, earlier = _old_lock(path, inputs, options)
        # Pins that were chosen as the highest say nothing of the lowest.
        afresh = upgrade or earlier.resolution != controls.resolution
        kept = [pin for pin in old if pin.version and not afresh and pin.name not in upgrading]
        header = render_header(path, target, options, inputs, given)
        locks.append(_NewLock(path, target, header, old, kept, controls.dropped_from(earlier)))

    with open_index(inputs, options, index, progress) as gateway:
        gateway.client.prefetch(pin.name for pending in locks for pin in pending.kept)
        pin_files = PinFiles(gateway, inputs)
        progress("Resolving", 0, 1)
        tasks = [ResolveTask(pending.target, pending.kept, limits) for pending in locks]
        resolved = resolve_installable(tasks, inputs, resolver, pin_files)
        progress("Resolving", 1, 1)
        locks = [pending._replace(new=pins) for pending, pins in zip(locks, resolved, strict=True)]
        _require_known(upgrading | accepted, locks)
        if problems := [
            LockProblem(pending.path, *finding)
            for pending in locks
            for finding in _surprises(pending, accepted, inputs, pin_files)
        ]:
            raise Error("\n".join(["No lock was changed.", *map(str, dict.fromkeys(problems))]))
        locks = [_hashed(pending, pin_files) for pending in locks]
        contents = {
            path: text.encode()
            for pending in locks
            for path, text in _render(pending, options, inputs, index, pin_files)
        }
        stale = {path: data for path, data in contents.items() if not _holds(path, data)}
        results = [
            _result(pending, stale, options, _notes(pending, inputs, pin_files))
            for pending in locks
        ]
    for path in stale:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_all(stale, keep_owner=True)
    return results


def _upgrade_limit(text: str) -> Limit:
    """What --upgrade-package asks for: a name, with any versions."""
    with suppress(ValueError):
        if not (wanted := parse_requirement(text)).url:
            return Limit(wanted.name, str(wanted.specifier), wanted.marker)
    raise InputError(
        "--upgrade-package takes a name, or a name with versions such as numpy==2.1.0."
    )


def _old_lock(path: Path, inputs: Inputs, options: LockOptions) -> tuple[list[Pin], Controls]:
    """The pins and the controls of the lock that is there, if it is ours to replace."""
    if (path.resolve(), False) in inputs.files:
        raise InputError(f"{shown(path)} is one of the inputs. Choose another output with -o.")
    if not path.exists():
        return [], Controls()
    lockfile = read_lockfile(path)
    pins = lockfile.pins
    sources = {source for pin in pins for source in pin.via if source.startswith("-r ")}
    names = {file.name for file, _ in inputs.files}
    if sources and not options.output and names.isdisjoint(Path(it[3:]).name for it in sources):
        raise InputError(
            f"{shown(path)} is the lock of {min(sources)[3:]}. "
            "Choose another output with -o, or name this one there to replace it."
        )
    return pins, lockfile.controls or lockfile.given


def _hashed(pending: _NewLock, pin_files: PinFiles) -> _NewLock:
    pins = pending.new
    files = {pin: pin_files.files_for(pin, pending.target) or pin_files.files(pin) for pin in pins}
    if bare := [pin for pin in pins if not files[pin]]:
        raise Error(f"The index lists no wheel or sdist of {bare[0]}, so it cannot be hashed.")
    hashes = pin_files.hashes(file for own in files.values() for file in own)
    new = [pin._replace(hashes=frozenset(hashes[file] for file in files[pin])) for pin in pins]
    return pending._replace(new=new)


def _require_known(names: set[str], locks: list[_NewLock]) -> None:
    known = {pin.name for pending in locks for pin in (*pending.old, *pending.new)}
    if unknown := sorted(names - known):
        raise InputError(f'No package "{unknown[0]}" is locked. {suggestion(unknown[0], known)}')


def _surprises(
    pending: _NewLock, accepted: set[str], inputs: Inputs, pin_files: PinFiles
) -> Iterator[Discrepancy]:
    yield from namesakes(pending.new, pending.target, pin_files)
    yield from departures(pending.kept, pending.new, pending.target, inputs, pin_files)
    staying = {(pin.name, pin.version, pin.url) for pin in pending.new}
    for pin in pending.old:
        if (pin.name, pin.version, pin.url) in staying and pin.name not in accepted:
            yield from altered_files(pin, pending.target, pin_files)


def _render(
    pending: _NewLock, options: LockOptions, inputs: Inputs, index: IndexChoice, pin_files: PinFiles
) -> Iterator[tuple[Path, str]]:
    pip_options = written_options(inputs, pending.path, options)
    yield pending.path, render_lockfile(pending.header, pip_options, pending.new)
    if options.pylock:
        places = PylockPlaces(pending.path, inputs, options, index)

        def hashes_of(pin: Pin) -> dict[IndexFile, str]:
            return pin_files.hashes(pin_files.files_for(pin, pending.target))

        yield (
            pylock_path(pending.path),
            render_pylock(pending.new, pending.target, hashes_of, places),
        )


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def _notes(pending: _NewLock, inputs: Inputs, pin_files: PinFiles) -> Iterator[str]:
    if pending.dropped.pairs:
        yield f"The lock was resolved with {pending.dropped} before, and is not now."
    for name in inputs.local:
        yield f"{name} is local, so only its dependencies are locked."
    for pin in pending.new:
        if all(file.yanked for file in pin_files.files(pin)):
            yield f"{pin} is yanked."
    unnamed = () if pending.target.platforms else pending.new
    yield from map(str, find_gaps(unnamed, pending.target, USUAL_PLATFORMS, pin_files))
    yield from map(str, later_gaps(pending.new, pending.target, pin_files))


def _result(
    pending: _NewLock, stale: Collection[Path], options: LockOptions, notes: Iterable[str]
) -> Locked:
    pylock = pylock_path(pending.path) if options.pylock else None
    return Locked(
        path=pending.path,
        target=str(pending.target),
        pins=tuple(dict.fromkeys(map(str, pending.new))),
        changes=tuple(changes(pending.old, pending.new)),
        notes=tuple(dict.fromkeys(notes)),
        written=pending.path in stale or pylock in stale,
        pylock=pylock,
    )
