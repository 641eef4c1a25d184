"""`tfplug stamp`."""

import argparse
from pathlib import Path

from tensorflow_plugins_loader.support.text import printable
from tensorflow_plugins_release.project import find_project
from tensorflow_plugins_release.stamp import Stamped, stamp

from ..output import ProgressDisplay, add_json_option, print_json
from ..schemes import add_scheme_options, required_scheme

_VERBS = {"written": "Wrote", "planned": "Would write", "unchanged": "Already have"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "wheels", nargs="+", metavar="FILE", help="a wheel, an sdist, or a folder of them"
    )
    add_scheme_options(parser)
    parser.add_argument("--name", help="the new project name; {name} stands for the old one")
    parser.add_argument(
        "--rename-dependency",
        action="append",
        default=[],
        type=_rename,
        metavar="OLD=NEW",
        help="require NEW in place of OLD, with bounds that fit; may be repeated",
    )
    parser.add_argument(
        "--version-file",
        action="append",
        default=[],
        metavar="PATTERN",
        help="a further file in the wheel that states the version; may be repeated",
    )
    parser.add_argument(
        "-o", "--output", metavar="DIR", help="the folder to write to (default: beside each file)"
    )
    parser.add_argument("--force", action="store_true", help="replace an output that differs")
    parser.add_argument("--dry-run", action="store_true", help="show the changes; write nothing")
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    with ProgressDisplay() as progress:
        results = stamp(
            args.wheels,
            required_scheme(args),
            name=args.name,
            rename_dependencies=dict(args.rename_dependency),
            version_files=args.version_file,
            output=args.output,
            project=find_project(Path()),
            force=args.force,
            dry_run=args.dry_run,
            progress=progress,
        )
    if args.json:
        print_json("stamp", {"wheels": list(map(_as_json, results))})
    else:
        print("\n\n".join(map(_as_text, results)))
    return 0


def _rename(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write it as OLD=NEW, not {text!r}")
    return old.strip(), new.strip()


def _as_json(result: Stamped) -> dict[str, object]:
    return {**result._asdict(), "changes": [change._asdict() for change in result.changes]}


def _as_text(result: Stamped) -> str:
    lines = [f"{_VERBS[result.status]} {result.output}"]
    for member, old, new in result.changes:
        label = "METADATA" if member.endswith(".dist-info/METADATA") else member
        line = new or f"{old} (removed)"
        lines.append(f"  {old} -> {new}" if member == old else f"  {label}: {line}")
    lines += [f"  Note: {note}" for note in result.notes]
    return "\n".join(map(printable, lines))
