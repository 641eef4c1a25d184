"""`tfplug diff`"""

import argparse
from pathlib import Path

from tensorflow_plugins_release.diff import DiffOptions, diff
from tensorflow_plugins_release.diff.comparing import DEFAULT_MAX_SIZE_CHANGE
from tensorflow_plugins_release.diff.report import KINDS
from tensorflow_plugins_release.project import find_project

from ..output import ProgressDisplay, add_json_option, print_json, print_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "old",
        metavar="OLD",
        help="a wheel, a folder of wheels, a channel (its last version before NEW), "
        "or NAME[==VERSION] for a release on your index",
    )
    parser.add_argument(
        "new",
        metavar="NEW",
        help="a wheel, a folder of wheels, or a channel, whose newest version is taken",
    )
    parser.add_argument(
        "--accept",
        action="append",
        default=[],
        metavar="KIND[:GLOB]",
        help='a breaking change that is meant, such as "file:acme/old/*"; may be repeated. '
        f"The kinds: {', '.join(KINDS)}",
    )
    parser.add_argument(
        "--max-size-change",
        type=int,
        metavar="PERCENT",
        help=f"how far a wheel may grow or shrink (default: {DEFAULT_MAX_SIZE_CHANGE})",
    )
    parser.add_argument("--all", action="store_true", help="do not cut long lists short")
    add_json_option(parser)
    parser.epilog = "A breaking change exits 1. Settings: [tool.tfplug.diff]."


def run(args: argparse.Namespace) -> int:
    settings = DiffOptions.of_project(find_project(Path()))
    limit = settings.max_size_change if args.max_size_change is None else args.max_size_change
    options = DiffOptions(limit, (*settings.accept, *args.accept))
    with ProgressDisplay() as progress:
        result = diff(args.old, args.new, options, progress=progress)
    if args.json:
        print_json("diff", result.as_json())
    else:
        print_text("\n".join(result.lines(args.all)))
    return 0 if result.ok else 1
