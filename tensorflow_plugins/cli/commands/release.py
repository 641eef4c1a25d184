"""`tfplug release`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..output import ProgressDisplay, add_json_option, print_json
from ..schemes import add_scheme_options, required_scheme

if TYPE_CHECKING:
    from tensorflow_plugins_release.pipeline import Release


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "project",
        nargs="?",
        metavar="PROJECT",
        help="the project's folder (default: the nearest with a pyproject.toml, else this one)",
    )
    add_scheme_options(parser)
    parser.add_argument(
        "--python",
        action="append",
        default=[],
        help="build and test with this version or path; may be repeated (default: this Python)",
    )
    parser.add_argument(
        "--from",
        dest="built",
        action="extend",
        nargs="+",
        default=[],
        metavar="FILE",
        help="build nothing: take these wheels and sdists, or folders of them",
    )
    parser.add_argument(
        "--target",
        choices=("pypi", "private"),
        help='where the files are going; "private" drops the rules that only PyPI has '
        "(default: pypi)",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        help="the folder to write to (default: dist in the project)",
    )
    parser.add_argument("--force", action="store_true", help="replace an output that differs")
    parser.add_argument(
        "--publish",
        metavar="REPOSITORY",
        help="upload once all has passed: pypi, testpypi, a name in ~/.pypirc, or a URL",
    )
    parser.add_argument(
        "--check-url",
        metavar="URL",
        help="the repository's simple index, if it is not simple/ under the upload URL",
    )
    add_json_option(parser)
    parser.epilog = "Nothing is uploaded without --publish. Settings: [tool.tfplug.release]."


def run(args: argparse.Namespace) -> int:
    scheme = required_scheme(args)
    from tensorflow_plugins_release.pipeline import release
    from tensorflow_plugins_release.source_versions.project_files import nearest_project

    with ProgressDisplay() as progress:
        # A step reports only as it starts and ends, and even the first may take an hour.
        progress.QUIET_SECONDS = 0
        result = release(
            args.project or nearest_project(),
            scheme,
            output=args.output,
            pythons=args.python,
            built=args.built,
            target=args.target,
            force=args.force,
            publish=args.publish,
            check_url=args.check_url,
            progress=progress,
        )
    if args.json:
        details = {"output": result.output, "notes": result.notes, "uploaded": result.uploaded}
        print_json("release", {"manifest": result.manifest.as_json(), **details})
    else:
        _print(result, published=args.publish is not None)
    return 0


def _print(result: Release, published: bool) -> None:
    manifest = result.manifest
    origin = f" from commit {manifest.commit[:12]}" if manifest.commit else ""
    origin += " with uncommitted changes" * manifest.uncommitted_changes
    folder = result.output
    if folder.is_relative_to(Path.cwd()):
        folder = folder.relative_to(Path.cwd())
    print(f"Made {manifest.name} {manifest.version}{origin} in {folder}")
    for file in manifest.files:
        facts = [
            f"passed on Python {' with '.join(filter(None, test.values()))}"
            for test in file.smoke_tests
        ]
        if published:
            facts.append("uploaded" if file.name in result.uploaded else "was already uploaded")
        print(f"  {file.name}{': ' * bool(facts)}{'; '.join(facts)}")
    print(f"  {manifest.file_name}\n  SHA256SUMS")
    for note in result.notes:
        print(f"Note: {note}")
