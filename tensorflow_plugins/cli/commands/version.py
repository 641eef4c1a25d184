"""`tfplug version [set V | bump PART | check]`.

At the root of a monorepo, each action applies to all the projects that it lists.
"""

import argparse
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_release.project import Project, nearest_project
from tensorflow_plugins_release.project.version import (
    BUMPS,
    ProjectVersion,
    VersionChange,
    change_versions,
    read_version,
)
from tensorflow_plugins_release.versions import Scheme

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
        help="the project's folder (default: the nearest with a pyproject.toml or setup.py)",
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
    members = list(Project.read(project).listed_members)
    if members and (args.files or args.shell):
        raise InputError(f"{project} has several projects. Choose one with --project.")
    if args.action in ("set", "bump"):
        how = args.part if args.action == "bump" else _scheme(args)
        _report(change_versions(members or [project], how, args.files, args.dry_run), members, args)
        return 0
    found = {each: read_version(each, files=args.files) for each in members or [project]}
    if args.action == "check":
        return _check(found, members, args)
    if members:
        _show_all(found, args)
    else:
        _show(found[project], args)
    return 0


def _scheme(args: argparse.Namespace) -> Scheme:
    if args.new is not None:
        if args.scheme or args.version:
            raise InputError("Give a version or a scheme, not both.")
        args.version = args.new
    return required_scheme(args)


def _print_results(results: Mapping[Any, Mapping[str, object]], members: list[Path]) -> None:
    """The JSON of one project stands at the top, and that of a monorepo under "projects"."""
    listed = [{"project": project, **result} for project, result in results.items()]
    print_json("version", {"projects": listed} if members else next(iter(results.values())))


def _show_all(found: Mapping[Path, ProjectVersion], args: argparse.Namespace) -> None:
    rows = [(str(project), str(declared.agreed())) for project, declared in found.items()]
    if args.json:
        _print_results({project: each.parts for project, each in found.items()}, list(found))
    else:
        print_table(("Project", "Version"), rows)


def _show(declared: ProjectVersion, args: argparse.Namespace) -> None:
    version = declared.agreed()
    if args.json:
        print_json("version", declared.parts)
    elif args.shell is None:
        print(version)
    elif re.fullmatch(r"[A-Za-z_]\w*", args.shell, re.ASCII):
        for part, value in declared.parts.items():
            print(f"{args.shell.removesuffix('_')}_{part.upper()}={shlex.quote(str(value))}")
    else:
        raise InputError(
            f"{args.shell!r} cannot start a shell variable. Use letters, digits and _."
        )


def _check(
    found: Mapping[Path, ProjectVersion], members: list[Path], args: argparse.Namespace
) -> int:
    disagree = any(declared.disagreeing for declared in found.values())
    if args.json:
        _print_results({project: _checked(each) for project, each in found.items()}, members)
        return int(disagree)
    rows = [row for declared in found.values() for row in _rows(declared)]
    print_table(("Place", "Name", "Value", "Verdict"), rows)
    if disagree:
        raise Error('These disagree. Run "tfplug version set VERSION" with the right one.')
    return 0


def _checked(declared: ProjectVersion) -> dict[str, object]:
    version = declared.version
    places = [
        {**place._asdict(), "expected": place.expected(version), "agrees": place.agrees(version)}
        for place in declared.places
    ]
    tag = declared.tag and declared.tag._asdict()
    return {"version": version, "ok": not declared.disagreeing, "places": places, "tag": tag}


def _rows(declared: ProjectVersion) -> Iterator[tuple[str, ...]]:
    version = declared.version
    if not declared.places:
        yield "git tags", declared.tag.name if declared.tag else "", f'"{version}"', "ok"
    for place in declared.places:
        verdict = "ok" if place.agrees(version) else f'should be "{place.expected(version)}"'
        yield f"{place.file}:{place.line}", place.name, f'"{place.text}"', verdict


def _report(
    changes: Mapping[str, VersionChange], members: list[Path], args: argparse.Namespace
) -> None:
    if args.json:
        results = {}
        for project, change in zip(members or changes, changes.values(), strict=True):
            locks = [lock._asdict() for lock in change.stale_locks]
            results[project] = {**change._asdict(), "stale_locks": locks, "dry_run": args.dry_run}
        _print_results(results, members)
        return
    for name, change in changes.items():
        start = f"{name}: " if members else ""
        if change.files:
            print_text(f"{start}{change.old or 'no valid version'} -> {change.new}")
        else:
            print_text(f"{start}The version is already {change.new}.")
        for file in change.files:
            print_text(f"  {'would change' if args.dry_run else 'changed'} {file}")
    for lock in dict.fromkeys(lock for change in changes.values() for lock in change.stale_locks):
        where = "" if lock.file.parent == Path() else f" in {lock.file.parent}"
        state = "would still have" if args.dry_run else "still has"
        print_text(f'{lock.file} {state} the old version. Run "{lock.command}"{where}.')
