"""`tfplug release`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from tensorflow_plugins_release.pipeline import Manifest, Release, release
from tensorflow_plugins_release.project import nearest_project
from tensorflow_plugins_release.versions import Scheme

from ..output import ProgressDisplay, add_json_option, print_json, print_text
from ..schemes import add_scheme_options, optional_scheme, required_scheme

_SAME_VERSION = Scheme("local", "")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "projects",
        nargs="*",
        metavar="PROJECT",
        help="a project's folder, or several to release together "
        "(default: the nearest with a pyproject.toml or setup.py, else this one)",
    )
    add_scheme_options(parser)
    parser.add_argument(
        "--python",
        action="append",
        default=[],
        help="build and test with this version or path; may be repeated (default: this Python)",
    )
    parser.add_argument(
        "--tensorflow",
        action="append",
        default=[],
        metavar="VERSION",
        help="build against this TensorFlow, such as 2.18; repeat it for a build for each",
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
        "--source",
        action="append",
        default=[],
        metavar="NAME=URL",
        help="install this package from one index or folder only; may be repeated",
    )
    parser.add_argument(
        "--target",
        choices=("pypi", "private"),
        help='where the files are going; "private" drops the rules that only PyPI has '
        "(default: pypi)",
    )
    parser.add_argument(
        "--no-smoke-test",
        dest="smoke",
        action="store_false",
        help="do not install and import the wheels; the manifest records this",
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
        metavar="WHERE",
        help="publish once all has passed: to pypi, testpypi, a name in ~/.pypirc, a URL, "
        "or a channel's folder such as ./channel",
    )
    parser.add_argument(
        "--check-url",
        metavar="URL",
        help="the repository's simple index, if it is not simple/ or +simple/ under the upload URL",
    )
    add_json_option(parser)
    parser.epilog = "Nothing is uploaded without --publish. Settings: [tool.tfplug.release]."


def run(args: argparse.Namespace) -> int:
    # Building for several TensorFlows is a whole job, so with no scheme the version stays.
    scheme = (optional_scheme(args) or _SAME_VERSION) if args.tensorflow else required_scheme(args)
    with ProgressDisplay(quiet_seconds=0) as progress:  # A log should name every step.
        result = release(
            args.projects or nearest_project(),
            scheme,
            output=args.output,
            pythons=args.python,
            tensorflows=args.tensorflow,
            built=args.built,
            sources=args.source,
            smoke=args.smoke,
            target=args.target,
            force=args.force,
            publish=args.publish,
            check_url=args.check_url,
            progress=progress,
        )
    if args.json:
        print_json("release", result.as_json())
    else:
        print_text("\n".join(_lines(result, published=args.publish is not None)))
    return 0


def _lines(result: Release, published: bool) -> Iterator[str]:
    for manifest in result.manifests:
        yield _heading(manifest, result.output)
        for file in manifest.files:
            places = (" with ".join(filter(None, test.values())) for test in file.smoke_tests)
            facts = [f"passed on Python {place}" for place in places]
            if published:
                facts.append("uploaded" if file.name in result.uploaded else "was already uploaded")
            yield f"  {file.name}: {'; '.join(facts)}" if facts else f"  {file.name}"
        yield f"  {manifest.file_name}"
    yield "  SHA256SUMS"
    if result.diff:
        yield from result.diff.lines()
    if result.pruned:
        yield from (f"Pruned {old}" for old in result.pruned.versions)
    yield from (f"Note: {note}" for note in result.notes)


def _heading(manifest: Manifest, folder: Path) -> str:
    origin = f" from commit {manifest.commit[:12]}" if manifest.commit else ""
    if manifest.uncommitted_changes:
        origin += " with uncommitted changes"
    if folder.is_relative_to(Path.cwd()):
        folder = folder.relative_to(Path.cwd())
    return f"Made {manifest.name} {manifest.version}{origin} in {folder}"
