"""Writing locks: all of them, or none.

Each target is resolved with its old pins as preferences. Before anything is written, the new pins
are compared with the old: a pin that left the index, or whose files changed, needs consent.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import suggestion, write_all
from tensorflow_plugins_loader.support.names import normalize

from ..index.options import IndexChoice
from ..progress import Progress, silent
from ..requirements import Requirement, parse_requirement, required_name
from .back_end import ask_back_end
from .checking import LockProblem, altered_files, departure, options_to_use
from .controls import Controls, flag_controls, setting_controls, sources_digest, uv_settings_digest
from .gaps import first_gaps, later_gaps, resolve_installable
from .inputs import Inputs, is_public, read_files, read_inputs
from .lockfile import INDEX_FLAGS, Lockfile, Pin, command_for, read_lockfile, render_lockfile
from .options import LockOptions, shown
from .pylock import PylockWriter, pip_options_for, pylock_path
from .requirement_files import Wanted
from .targets import USUAL_PLATFORMS, named_targets, overlap

if TYPE_CHECKING:
    from .resolving import Resolution, Resolver, Task


class PinChange(NamedTuple):
    """How the pins of one package changed."""

    name: str
    kind: str
    """"added", "removed", "moved", or "rehashed" where only the set of files differs."""
    old: tuple[str, ...]
    new: tuple[str, ...]

    def __str__(self) -> str:
        versions = (self.old, self.new) if self.kind == "moved" else (self.new or self.old,)
        return f"{self.kind} {self.name} {' -> '.join(map(', '.join, versions))}"


class Locked(NamedTuple):
    """One lock, as it now is."""

    path: Path
    target: str
    pins: tuple[str, ...]
    changes: tuple[PinChange, ...]
    notes: tuple[str, ...]
    written: bool
    """False if the files already had these bytes."""
    pylock: Path | None


@dataclass(frozen=True)
class _Consent:
    """The changes to existing pins that the user has asked for."""

    upgrade_all: bool
    upgrades: list[Requirement]
    accepted_hashes: set[str]

    @property
    def upgraded(self) -> set[str]:
        return {requirement.name for requirement in self.upgrades}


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
    upgrades = list(map(_parse_upgrade, upgrade_packages))
    options = options or LockOptions.here()
    index = index or IndexChoice()
    consent = _Consent(upgrade, upgrades, set(map(normalize, accept_hashes)))
    planned = []
    for each in options_to_use(options):
        for flags, pythons in _pythons_by_flags(each).items():
            planned += _plan(each._replace(pythons=pythons), flags, index, consent, progress)
    results = [result for result, _ in planned]
    _require_known(consent.upgraded | consent.accepted_hashes, results)

    stale = {path: data for _, files in planned for path, data in files.items()}
    for path in stale:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_all(stale, keep_owner=True)
    return results


def _pythons_by_flags(options: LockOptions) -> dict[Controls, list[str]]:
    """The controls that are to be in the command of some lock, and the Pythons of those locks."""
    groups: dict[Controls, list[str]] = defaultdict(list)
    for path, python in options.lock_paths().items():
        if path.exists() and not options.afresh:
            flags = read_lockfile(path, only_header=True).flags_with(options)
        else:
            flags = flag_controls(options)
        groups[flags] += [python] if python else []
    return groups


def _plan(
    options: LockOptions,
    flags: Controls,
    choice: IndexChoice,
    consent: _Consent,
    progress: Progress,
) -> list[tuple[Locked, dict[Path, bytes]]]:
    """Each lock of these options, with the contents of those of its files that are to change."""
    # Late: the offline check imports this module, and has no use for uv or a client.
    from .resolving import Resolver, Task, open_uv, resolve_all

    controls = flags.over(setting_controls(options))
    contents = read_files(options)
    with open_uv(options, contents.directives, choice, progress) as uv:
        inputs = read_inputs(options, contents, controls, partial(ask_back_end, uv, progress))
        refresh = bool(consent.upgrade_all or consent.upgrades or consent.accepted_hashes)
        resolver = Resolver(uv, inputs, options, refresh)
        targets = named_targets(options, inputs.python)
        olds = [_old_lock(path, inputs, options) for path in targets]
        limits = [str(upgrade) for upgrade in consent.upgrades if upgrade.specifier]
        tasks = [Task(targets[old.path], _kept(old, controls, consent), limits) for old in olds]
        progress("Resolving", 0, 1)
        resolutions = resolve_all(partial(resolve_installable, resolver), tasks)
        if not refresh and any(map(partial(_loses_a_pin, inputs), tasks, resolutions)):
            # A page in uv's cache may be older than the lock, which a colleague may have written.
            resolver = Resolver(uv, inputs, options, refresh=True)
            resolutions = resolve_all(partial(resolve_installable, resolver), tasks)
        progress("Resolving", 1, 1)

        problems: list[LockProblem] = []
        for old, task, resolution in zip(olds, tasks, resolutions, strict=True):
            _require_index_flags(old, resolution, choice)
            problems += _surprises(old, task.preferred, resolution, consent, resolver)
        if problems:
            raise Error("\n".join(["No lock was changed.", *map(str, dict.fromkeys(problems))]))

        planned = []
        for old, resolution in zip(olds, resolutions, strict=True):
            new = _new_lock(old, resolution, inputs, options, flags, choice)
            texts = {new.path: render_lockfile(new, pip_options_for(new.path, inputs, options))}
            if options.pylock:
                writer = PylockWriter(new, inputs, options, choice, uv.named_locations())
                texts[pylock_path(new.path)] = writer.render()
            stale = {path: text.encode() for path, text in texts.items() if not _holds(path, text)}
            result = Locked(
                path=new.path,
                target=str(resolution.target),
                pins=tuple(dict.fromkeys(map(str, new.pins))),
                changes=tuple(_changes(old.pins, new.pins)),
                notes=tuple(dict.fromkeys(_notes(old, resolution, resolver))),
                written=bool(stale),
                pylock=pylock_path(new.path) if options.pylock else None,
            )
            planned.append((result, stale))
        return planned


def _new_lock(
    old: Lockfile,
    resolution: Resolution,
    inputs: Inputs,
    options: LockOptions,
    flags: Controls,
    choice: IndexChoice,
) -> Lockfile:
    return Lockfile(
        old.path,
        list(map(_hashed, resolution.pins)),
        resolution.target,
        command=command_for(old.path, resolution.target, options, flags),
        index_flags=list(dict.fromkeys([*old.index_flags, *choice.flags])),
        controls=inputs.controls.without_defaults(),
        uv_settings=uv_settings_digest(options.root),
        sources=sources_digest(options.root, inputs.directives),
        overridden=sorted(resolution.overridden),
        records=inputs.records,
    )


def _parse_upgrade(text: str) -> Requirement:
    with suppress(ValueError):
        requirement = parse_requirement(text)
        if not requirement.url:
            return requirement._replace(extras=frozenset())
    raise InputError(
        "--upgrade-package takes a name, or a name with versions such as numpy==2.1.0."
    )


def _old_lock(path: Path, inputs: Inputs, options: LockOptions) -> Lockfile:
    """The lock that is there, if it is ours to replace. An empty one if there is none."""
    if path.resolve() in inputs.files:
        raise InputError(f"{shown(path)} is one of the inputs. Choose another output with -o.")
    if not path.exists():
        return Lockfile(path, [], None)
    lockfile = read_lockfile(path)
    if lockfile.inputs:
        sources, files = lockfile.inputs[:1], set(options.input_files)
    else:
        sources = [via[3:] for pin in lockfile.pins for via in pin.via if via.startswith("-r ")]
        files = inputs.files
    names = {file.name for file in files}
    if sources and not options.output and names.isdisjoint(Path(each).name for each in sources):
        raise InputError(
            f"{shown(path)} is the lock of {min(sources)}. "
            "Choose another output with -o, or name this one there to replace it."
        )
    return lockfile


def _our_controls(old: Lockfile) -> Controls:
    """Where they cannot be told from uv's settings, those of its command stand in."""
    if old.controls and not old.lacks_digests:
        return old.controls.without_defaults()
    return old.flags.without_defaults()


def _kept(old: Lockfile, controls: Controls, consent: _Consent) -> list[Pin]:
    """The old pins that are not being upgraded."""
    # Pins that were chosen as the highest say nothing of the lowest.
    strategy = controls.without_defaults().values("--resolution")
    # In a lock that lacks digests, a strategy that is not in the command may be from our settings
    # or from uv's. So it may be among today's controls, or not.
    earlier = [each.values("--resolution") for each in (_our_controls(old), old.controls) if each]
    if consent.upgrade_all or strategy not in earlier:
        return []
    return [pin for pin in old.pins if pin.version and pin.name not in consent.upgraded]


def _still_allowed(kept: Sequence[Pin], new: Resolution, inputs: Inputs) -> Iterator[Pin]:
    """The old pins whose package is still needed, and whose version the inputs still allow."""
    bounds: dict[str, list[Wanted]] = {pin.name: [] for pin in new.pins}
    for wanted in inputs.bounds:
        if wanted.name in bounds:
            bounds[wanted.name].append(wanted)
    for pin in kept:
        if pin.name in bounds and all(
            pin.satisfies(wanted)
            for wanted in bounds[pin.name]
            if overlap(wanted.marker, pin.marker, new.target)
        ):
            yield pin


def _loses_a_pin(inputs: Inputs, task: Task, new: Resolution) -> bool:
    """Whether a pin that could have stayed has moved, or has a hash that uv did not list."""
    staying = set(map(str, new.pins))
    listed = {digest for pin in new.pins for digest in pin.hashes}
    listed |= {file.lock_hash for pin in new.pins for file in pin.files}
    allowed = _still_allowed(task.preferred, new, inputs)
    return any(str(pin) not in staying or not pin.hashes <= listed for pin in allowed)


def _surprises(
    old: Lockfile, kept: Sequence[Pin], new: Resolution, consent: _Consent, resolver: Resolver
) -> Iterator[LockProblem]:
    """The pins that moved only because they left the index, and those whose files changed."""
    staying = set(map(str, new.pins))
    for pin in _still_allowed(kept, new, resolver.inputs):
        if str(pin) not in staying and resolver.is_gone(pin):
            yield LockProblem(old.path, *departure(pin))
    for pin in old.pins:
        if str(pin) in staying and pin.name not in consent.accepted_hashes:
            for finding in altered_files(pin, new, resolver):
                yield LockProblem(old.path, *finding)


def _require_index_flags(old: Lockfile, new: Resolution, choice: IndexChoice) -> None:
    """Without one of the lock's index flags, a new pin may be a private package's namesake."""
    missing = [flag for flag in old.index_flags if flag not in choice.flags]
    unknown = set(map(str, new.pins)) - set(map(str, old.pins))
    if missing and unknown:
        raise InputError(
            f"{shown(old.path)} was locked with {' and '.join(missing)}, so {min(unknown)} "
            "may be from the wrong index. Give the index flags again. If they are no longer "
            f'needed, delete the line "{INDEX_FLAGS}" from its header.'
        )


def _hashed(pin: Pin) -> Pin:
    if pin.url and not is_public(pin.url):
        raise Error(
            f"{pin.name} would be locked by a URL that is a repository's, a local file's, or may "
            "hold a secret. Remove the override or the constraint that gives that URL."
        )
    if not pin.files:
        raise Error(f"The index lists no wheel or sdist of {pin}, so it cannot be hashed.")
    return pin._replace(hashes=frozenset(file.lock_hash for file in pin.files))


def _require_known(names: set[str], results: list[Locked]) -> None:
    known = {required_name(pin) for result in results for pin in result.pins}
    known |= {change.name for result in results for change in result.changes}
    if names - known:
        name = min(names - known)
        raise InputError(f'No package "{name}" is locked. {suggestion(name, known)}')


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def _notes(old: Lockfile, new: Resolution, resolver: Resolver) -> Iterator[str]:
    dropped = resolver.inputs.controls.dropped_from(_our_controls(old))
    if dropped.pairs:
        yield f"The lock was resolved with {dropped} before, and is not now."
    if new.target.only_where:
        yield f"uv's settings limit the lock to {new.target.only_where}."
    for name in sorted(new.overridden):
        yield f"uv's settings override or exclude the requirement {name}."
    for name in resolver.inputs.local:
        yield f"{name} is local, so only its dependencies are locked."
    for pin in sorted(new.yanked):
        yield f"{pin} is yanked."
    if not new.target.platforms:
        yield from map(str, first_gaps(resolver, new, USUAL_PLATFORMS))
    yield from map(str, later_gaps(resolver, new))


def _changes(old: Sequence[Pin], new: Sequence[Pin]) -> Iterator[PinChange]:
    before, after = _hashes_by_version(old), _hashes_by_version(new)
    for name in sorted({*before, *after}):
        was, now = before[name], after[name]
        if was == now:
            continue
        if not was:
            kind = "added"
        elif not now:
            kind = "removed"
        else:
            kind = "rehashed" if was.keys() == now.keys() else "moved"
        yield PinChange(name, kind, tuple(was), tuple(now))


def _hashes_by_version(pins: Sequence[Pin]) -> dict[str, dict[str, set[str]]]:
    grouped: dict[str, dict[str, set[str]]] = defaultdict(dict)
    for pin in pins:
        grouped[pin.name].setdefault(pin.url or str(pin.version), set()).update(pin.hashes)
    return grouped
