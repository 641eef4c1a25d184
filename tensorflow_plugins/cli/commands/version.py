"""`tfplug version [set V | bump PART | check]`."""

import argparse
import re
from pathlib import Path

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_release.project_version import (
    BUMPS,
    ProjectVersion,
    VersionChange,
    bump_version,
    read_version,
    set_version,
)
from tensorflow_plugins_release.source_versions.project_files import nearest_project

from ..output import print_json, print_table, print_text
from ..schemes import add_scheme_options, required_scheme


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shell",
        nargs="?",
        const="VERSION",
        metavar="PREFIX",
        help="print the parts as shell assignments: VERSION_MAJOR=..., or PREFIX_MAJOR=...",
    )
    actions = parser.add_subparsers(
        dest="action", metavar="ACTION", help="without one, the version is shown"
    )

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    setting = action("set", "write a version to every place that declares it")
    setting.add_argument("new", nargs="?", metavar="V", help="the version, if no scheme gives it")
    add_scheme_options(setting)
    bumping = action("bump", "raise one part of the version in every place")
    bumping.add_argument("part", choices=BUMPS, metavar="PART", help=", ".join(BUMPS))
    checking = action("check", "list the places, and exit 1 if they disagree")

    for changing in (setting, bumping):
        changing.add_argument("--dry-run", action="store_true", help="say what would change")
    for each in (parser, setting, bumping, checking):
        _add_shared_options(each)
    parser.set_defaults(project=None, files=[], json=False)


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    # With a default, an action would undo the same option given before its name.
    options = parser.add_argument_group("project and output", argument_default=argparse.SUPPRESS)
    options.add_argument(
        "--project",
        type=Path,
        metavar="DIR",
        help="the project's folder (default: the nearest with a pyproject.toml, else this one)",
    )
    options.add_argument(
        "--file",
        dest="files",
        action="append",
        metavar="PATH[:NAME]",
        help="a file in the project that declares the version; may be repeated",
    )
    options.add_argument("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    project = args.project or nearest_project()
    if args.shell is not None and (args.action or args.json):
        raise InputError("--shell shows the version: it goes with no action and no --json.")
    if args.action is None:
        _show(read_version(project, files=args.files), args)
    elif args.action == "check":
        return _check(read_version(project, files=args.files), args)
    elif args.action == "bump":
        _report(bump_version(args.part, project, files=args.files, dry_run=args.dry_run), args)
    else:
        if args.new is not None:
            if args.scheme or args.version:
                raise InputError("Give a version or a scheme, not both.")
            args.version = args.new
        scheme = required_scheme(args)
        _report(set_version(scheme, project, files=args.files, dry_run=args.dry_run), args)
    return 0


def _show(declared: ProjectVersion, args: argparse.Namespace) -> None:
    version = declared.agreed()
    if args.json:
        print_json("version", declared.parts)
    elif args.shell is None:
        print(version)
    elif re.fullmatch(r"[A-Za-z_]\w*", args.shell, re.ASCII):
        from shlex import quote

        for part, value in declared.parts.items():
            print(f"{args.shell.removesuffix('_')}_{part.upper()}={quote(str(value))}")
    else:
        raise InputError(
            f"{args.shell!r} cannot start a shell variable. Use letters, digits and _."
        )


def _check(declared: ProjectVersion, args: argparse.Namespace) -> int:
    version = declared.version
    if args.json:
        places = [
            {
                **place._asdict(),
                "expected": place.expected(version),
                "agrees": place.agrees(version),
            }
            for place in declared.places
        ]
        print_json(
            "version", {"version": version, "ok": not declared.disagreeing, "places": places}
        )
        return 1 if declared.disagreeing else 0
    rows = [
        (
            f"{place.file}:{place.line}",
            place.name,
            f'"{place.text}"',
            "ok" if place.agrees(version) else f'should be "{place.expected(version)}"',
        )
        for place in declared.places
    ]
    print_table(("Place", "Name", "Value", "Verdict"), rows)
    if declared.disagreeing:
        raise Error('These disagree. Run "tfplug version set VERSION" with the right one.')
    return 0


def _report(change: VersionChange, args: argparse.Namespace) -> None:
    if args.json:
        print_json("version", {**change._asdict(), "dry_run": args.dry_run})
    elif not change.files:
        print(f"The version is already {change.new}.")
    else:
        print(f"{change.old or 'no valid version'} -> {change.new}")
        for file in change.files:
            print_text(f"  {'would change' if args.dry_run else 'changed'} {file}")
