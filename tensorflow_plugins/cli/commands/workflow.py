"""`tfplug workflow`: add the GitHub release workflow to an existing project."""

import argparse
from pathlib import Path

from tensorflow_plugins.workflow import WORKFLOW_NAME, add_workflow
from tensorflow_plugins_loader.support.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "project",
        nargs="?",
        metavar="PROJECT",
        help="the project's folder (default: the one that the working folder is in)",
    )
    parser.add_argument(
        "--name",
        default=WORKFLOW_NAME,
        metavar="FILE",
        help="the file to make in .github/workflows (default: %(default)s)",
    )
    parser.epilog = "No existing file is changed."


def run(args: argparse.Namespace) -> int:
    written = add_workflow(args.project, name=args.name)
    if not written:
        print("The project has this workflow already.")
        return 0
    here = Path.cwd()
    for path in written:
        shown = path.relative_to(here) if path.is_relative_to(here) else path
        print(printable(f"Wrote {shown}"))
    print("Commit them, and set the repository variables that the top of the workflow lists.")
    return 0
