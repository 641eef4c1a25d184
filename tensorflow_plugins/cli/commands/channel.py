"""`tfplug channel add|prune|yank|list`"""

import argparse
from collections.abc import Callable
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.channel import (
    ChannelVersion,
    Retention,
    add_to_channel,
    list_channel,
    prune_channel,
    yank,
)
from tensorflow_plugins_release.project import find_project
from tensorflow_plugins_release.sizes import counted, format_size

from ..output import ProgressDisplay, add_json_option, print_json, print_table, print_text

_MOST_NAMES_SHOWN = 50


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(
        name: str, summary: str, act: Callable[[argparse.Namespace], None]
    ) -> argparse.ArgumentParser:
        each = actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        each.add_argument("folder", metavar="DIR", help="the channel's folder")
        add_json_option(each)
        each.set_defaults(act=act)
        return each

    adding = action("add", "add wheels and sdists, and make the channel if there is none", _add)
    adding.add_argument("files", nargs="+", metavar="FILE", help="a file, or a folder of files")
    adding.add_argument(
        "--force", action="store_true", help="add a nightly that sorts below the newest version"
    )

    pruning = action("prune", "remove the old nightlies that nothing needs", _prune)
    pruning.add_argument(
        "--keep", type=int, metavar="N", help="keep the N newest of each project and local label"
    )
    pruning.add_argument(
        "--keep-days", type=int, metavar="D", help="also keep those added in the last D days"
    )
    pruning.add_argument(
        "--keep-locked",
        action="append",
        default=[],
        metavar="LOCK",
        help="also keep what this lock file pins; may be repeated",
    )
    pruning.add_argument(
        "--project",
        action="append",
        default=[],
        metavar="NAME",
        help="prune only this project; may be repeated",
    )
    pruning.add_argument("--dry-run", action="store_true", help="say what would be removed")
    pruning.epilog = "Settings: [tool.tfplug.channel]."

    yanking = action("yank", "make installers pass over a version, unless it is pinned", _yank)
    yanking.add_argument("target", metavar="NAME", help="a project, or the name of one file")
    yanking.add_argument(
        "version", nargs="?", metavar="VERSION", help="without a local label, every label"
    )
    yanking.add_argument("--reason", default="", help="what installers tell those who pin it")
    yanking.add_argument("--undo", action="store_true", help="take a yank back")

    listing = action("list", "show the versions in a channel", _list)
    listing.add_argument("projects", nargs="*", metavar="NAME", help="only these projects")


def run(args: argparse.Namespace) -> int:
    args.act(args)
    return 0


def _add(args: argparse.Namespace) -> None:
    with ProgressDisplay() as progress:
        result = add_to_channel(args.folder, args.files, force=args.force, progress=progress)
    if args.json:
        print_json("channel", result._asdict())
        return
    for verb, names in (("Added", result.added), ("Already there:", result.unchanged)):
        if len(names) > _MOST_NAMES_SHOWN:
            print(verb, counted(len(names), "file"))
        else:
            for name in names:
                print(verb, name)


def _prune(args: argparse.Namespace) -> None:
    settings = Retention.of_project(find_project(Path()), args.keep)
    if settings is None:
        raise InputError("Say how many nightlies to keep: --keep N, or keep in the settings.")
    days = settings.keep_days if args.keep_days is None else args.keep_days
    retention = Retention(settings.keep, days, (*settings.keep_locked, *args.keep_locked))
    with ProgressDisplay() as progress:
        pruned = prune_channel(
            args.folder, retention, projects=args.project, dry_run=args.dry_run, progress=progress
        )
    if args.json:
        versions = list(map(_as_json, pruned.versions))
        details = {"removed": pruned.removed, "spared": pruned.spared, "dry_run": args.dry_run}
        print_json("channel", {"versions": versions, **details})
        return
    if pruned.removed_earlier:
        print(f"Finished an interrupted prune ({counted(len(pruned.removed_earlier), 'file')})")
    for spared, holder in pruned.spared.items():
        print_text(f"Kept {spared}, which {holder} pins")
    for version in pruned.versions:
        contents = f"{counted(len(version.files), 'file')}, {format_size(version.size)}"
        print(f"{'Would remove' if args.dry_run else 'Removed'} {version} ({contents})")
    if not pruned.removed:
        print("There is nothing to remove.")


def _yank(args: argparse.Namespace) -> None:
    target = f"{args.target}=={args.version}" if args.version else args.target
    names = yank(args.folder, target, args.reason, undo=args.undo)
    if args.json:
        print_json("channel", {"restored" if args.undo else "yanked": names})
        return
    for name in names:
        print("Restored" if args.undo else "Yanked", name)


def _list(args: argparse.Namespace) -> None:
    versions = list_channel(args.folder, args.projects)
    if args.json:
        print_json("channel", {"versions": list(map(_as_json, versions))})
    else:
        print_table(("Project", "Version", "Files", "Size", "Added", "Yanked"), map(_row, versions))


def _row(version: ChannelVersion) -> tuple[str, ...]:
    reasons = [file.yanked for file in version.files if file.yanked is not None]
    extent = "yes" if version.yanked else counted(len(reasons), "file")
    yanked = ": ".join(filter(None, (extent, reasons[0]))) if reasons else ""
    facts = (str(len(version.files)), format_size(version.size), version.added[:10])
    return (version.project, str(version.version), *facts, yanked)


def _as_json(version: ChannelVersion) -> dict[str, object]:
    keys = ("filename", "path", "size", "sha256", "added", "requires_python", "yanked")
    files = [{key: getattr(file, key) for key in keys} for file in version.files]
    return {"project": version.project, "version": version.version, "files": files}
