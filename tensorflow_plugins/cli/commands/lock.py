"""`tfplug lock`: pin requirements with hashes, or check the pins."""

from __future__ import annotations

import argparse
import sys
from collections import Counter

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release import locks
from tensorflow_plugins_release.index.sources import split_assignment
from tensorflow_plugins_release.locks.options import RESOLUTIONS, RESOLVERS, LockOptions, shown

from ..output import ProgressDisplay, add_json_option, print_json, print_text


def configure(parser: argparse.ArgumentParser) -> None:
    def repeatable(group: argparse._ArgumentGroup, flags: str, value: str, summary: str) -> None:
        text = f"{summary}; may be repeated"
        group.add_argument(*flags.split(), action="append", default=[], metavar=value, help=text)

    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="FILE",
        help="requirements files and a pyproject.toml or setup.py (default: what is here)",
    )
    add_json_option(parser)

    what = parser.add_argument_group("what to lock")
    repeatable(what, "--extra", "NAME", "an extra of pyproject.toml")
    repeatable(what, "--group", "NAME", "a dependency group of pyproject.toml")
    repeatable(what, "--python", "X.Y", "write a lock for this Python, such as 3.11 or 3.13t")
    repeatable(what, "--platform", "P", "lock only for this one, such as windows or linux-aarch64")
    what.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="the lock, with {python} for 3_11 (default: requirements_lock.txt beside the input)",
    )
    what.add_argument("--pylock", action="store_true", help="also write, or check, PEP 751's file")
    what.add_argument("--resolver", choices=RESOLVERS, help="the resolver to run (default: uv)")

    steering = parser.add_argument_group("controls", "The lock's header records them.")
    steering.add_argument(
        "--exclude-newer",
        metavar="WHEN",
        help="leave out newer files: a date, or a span such as 7d",
    )
    repeatable(steering, "--exclude-newer-package", "NAME=WHEN", "one package's own, or false")
    repeatable(steering, "--override", "REQUIREMENT", "use this, whatever packages require")
    repeatable(steering, "--exclude", "NAME", "leave out this package and what only it needs")
    steering.add_argument("--resolution", choices=RESOLUTIONS, help="which versions to prefer")

    pins = parser.add_argument_group("existing pins")
    pins.add_argument("-U", "--upgrade", action="store_true", help="move every pin to its newest")
    repeatable(
        pins, "-P --upgrade-package", "NAME", "move this pin to its newest, or as NAME==VERSION"
    )
    repeatable(pins, "--accept-hashes", "NAME", "accept that this pin's files have changed")
    pins.add_argument("--check", action="store_true", help="only check the locks, offline")
    pins.add_argument("--online", action="store_true", help="with --check: also ask the index")

    index = parser.add_argument_group("indexes", "By default, uv's settings and pip's choose them.")
    index.add_argument("-i", "--index-url", metavar="URL", help="the main index")
    repeatable(index, "--extra-index-url", "URL", "a further index")
    repeatable(index, "-f --find-links", "PLACE", "a folder or page of wheels and sdists")
    repeatable(index, "--source", "NAME=URL", "take this package from one index or folder only")
    index.add_argument("--no-index", action="store_true", help="use only --find-links")


def run(args: argparse.Namespace) -> int:
    if args.check and (args.upgrade or args.upgrade_package or args.accept_hashes):
        raise InputError("--check changes nothing, so it cannot upgrade pins or accept hashes.")
    if args.online and not args.check:
        raise InputError("--online goes with --check.")
    return _check(args) if args.check else _lock(args)


def _lock(args: argparse.Namespace) -> int:
    with ProgressDisplay() as progress:
        results = locks.lock(
            _options(args),
            index=_index(args),
            upgrade=args.upgrade,
            upgrade_packages=args.upgrade_package,
            accept_hashes=args.accept_hashes,
            progress=progress,
        )
    if args.json:
        listed = [
            {**result._asdict(), "changes": [change._asdict() for change in result.changes]}
            for result in results
        ]
        print_json("lock", {"locks": listed})
        return 0
    for result in results:
        _print_summary(result)
    return 0


def _print_summary(result: locks.Locked) -> None:
    files = " and ".join(str(shown(path)) for path in (result.path, result.pylock) if path)
    counts = Counter(change.kind for change in result.changes)
    outcome = ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items()))
    outcome = outcome or ("same pins" if result.written else "unchanged")
    print_text(f"{files} ({result.target}): {outcome}")
    for change in result.changes:
        print_text(f"  {change}")
    for note in result.notes:
        print_text(f"  note: {note}")


def _check(args: argparse.Namespace) -> int:
    with ProgressDisplay() as progress:
        index = _index(args) if args.online else None
        check = locks.check_locks(
            _options(args), online=args.online, index=index, progress=progress
        )
    if args.json:
        problems = [problem._asdict() for problem in check.problems]
        print_json("lock", {"ok": check.ok, **check._asdict(), "problems": problems})
        return 0 if check.ok else 1
    faulty = {problem.lock for problem in check.problems}
    for path in check.locks:
        if path not in faulty:
            print_text(f"{shown(path)} is up to date.")
    for line in (*check.problems, *(f"note: {note}" for note in check.notes)):
        print_text(str(line))
    if not check.ok:
        print(
            'Update with "tfplug lock". The header of a lock has its full command.', file=sys.stderr
        )
    return 0 if check.ok else 1


def _options(args: argparse.Namespace) -> LockOptions:
    options = LockOptions.here(args.inputs)
    flags = {
        # "--resolver uv" is a choice, though it is the default, so no lock's header replaces it.
        "afresh": bool(args.inputs or args.resolver),
        "extras": args.extra,
        "groups": args.group,
        "pythons": args.python,
        "platforms": args.platform,
        "output": args.output,
        "pylock": args.pylock,
        "resolver": args.resolver,
        "exclude_newer": args.exclude_newer,
        "exclude_newer_packages": dict(map(split_assignment, args.exclude_newer_package)),
        "overrides": args.override,
        "excludes": args.exclude,
        "resolution": args.resolution,
    }
    return options._replace(**{name: value for name, value in flags.items() if value})


def _index(args: argparse.Namespace) -> locks.IndexChoice:
    places = (args.index_url, args.extra_index_url, args.find_links)
    return locks.IndexChoice(*places, args.no_index, dict(map(split_assignment, args.source)))
