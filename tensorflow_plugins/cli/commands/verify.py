"""`tfplug verify`"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from shutil import get_terminal_size
from textwrap import fill

from tensorflow_plugins_loader.support.text import printable
from tensorflow_plugins_release.project import find_project
from tensorflow_plugins_release.verify import Finding, Verification, VerifyOptions, verify
from tensorflow_plugins_release.verify.run import PYPI_SIZE_LIMIT, TARGETS

from ..output import ProgressDisplay, add_json_option, print_json

_SHOWN_FOR_A_RULE = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "wheels", nargs="+", metavar="FILE", help="a wheel, an sdist, or a folder of them"
    )
    parser.add_argument(
        "--target",
        choices=TARGETS,
        help='where the files are going; "private" drops the rules that only PyPI has '
        "(default: pypi)",
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="RULE",
        help="leave out a rule, besides those in the settings; repeat it, or use commas",
    )
    parser.add_argument(
        "--size-limit",
        type=int,
        metavar="MIB",
        help=f"the largest file allowed (default: {PYPI_SIZE_LIMIT} for pypi, none for private)",
    )
    parser.add_argument(
        "--one-release",
        action="store_true",
        help="check every requirement between the files, even where the projects seem unrelated",
    )
    add_json_option(parser)
    parser.epilog = "Errors exit 1; warnings do not. Settings: [tool.tfplug.verify]."


def run(args: argparse.Namespace) -> int:
    settings = VerifyOptions.of_project(find_project(Path()))
    ignored = (name for names in args.ignore for name in names.replace(",", " ").split())
    options = VerifyOptions(
        args.target or settings.target,
        (*settings.ignore, *ignored),
        settings.size_limit if args.size_limit is None else args.size_limit,
        args.one_release,
    )
    # A hashing thread waits this long for the GIL after each chunk while the rules are running.
    sys.setswitchinterval(0.0002)
    with ProgressDisplay() as progress:
        report = verify(args.wheels, options, progress=progress)
    if args.json:
        findings = list(map(asdict, report.findings))
        print_json(
            "verify",
            {
                "ok": report.ok,
                "wheels": report.wheels,
                "sdists": report.sdists,
                "findings": findings,
            },
        )
    else:
        _print(report)
    return 0 if report.ok else 1


def _print(report: Verification) -> None:
    for wheel, in_wheel in groupby(report.findings, attrgetter("wheel")):
        print(printable(str(wheel)))
        for _, of_rule in groupby(in_wheel, attrgetter("rule")):
            _print_rule(list(of_rule))
        print()
    kinds = {"wheel": report.wheels, "sdist": report.sdists}
    files = " and ".join(_count(paths, kind) for kind, paths in kinds.items() if paths)
    print(
        f"Checked {files}: {_count(report.errors, 'error')}, {_count(report.warnings, 'warning')}."
    )


def _print_rule(findings: Sequence[Finding]) -> None:
    for finding in findings[:_SHOWN_FOR_A_RULE]:
        _print_line(f"  {finding.severity} [{finding.rule}] {finding.message}")
    rest = findings[_SHOWN_FOR_A_RULE:]
    if rest:
        _print_line(f"  ... and {len(rest):,} more, which --json lists.")
    _print_line(f"    Why: {findings[0].reason}")
    _print_line(f"    Fix: {findings[0].fix}")


def _print_line(line: str) -> None:
    """Wrapped for a terminal, and whole for a pipe."""
    if sys.stdout.isatty():
        width = get_terminal_size().columns
        line = fill(
            line, width, subsequent_indent=" " * 9, break_long_words=False, break_on_hyphens=False
        )
    print(line)


def _count(items: Sequence[object], noun: str) -> str:
    return f"{len(items) or 'no'} {noun}{'' if len(items) == 1 else 's'}"
