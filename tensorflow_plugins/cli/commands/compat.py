"""`tfplug compat`"""

from __future__ import annotations

import argparse
from collections import Counter
from typing import TYPE_CHECKING

from tensorflow_plugins_loader.support.text import printable
from tensorflow_plugins_release.extra import require_extra

from ..output import ProgressDisplay, add_json_option, print_json, print_table, print_text

if TYPE_CHECKING:
    from tensorflow_plugins_release.compat import Compatibility, LinkProblem, Verdict

SHOWN_PROBLEMS = 8
CAVEAT = (
    "Linking is necessary, not sufficient: a structure or a behaviour can change and keep its "
    'name. After installing, run "tfplug doctor".'
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Nothing is installed or run, and any platform's plugin can be examined."
    parser.add_argument(
        "plugin",
        metavar="PLUGIN",
        help="a wheel, a shared library, an installed plugin's name or a requirement",
    )
    parser.add_argument(
        "--tensorflow",
        action="append",
        default=[],
        metavar="BUILD",
        help="a wheel, a requirement or a version; may be repeated; exit 1 if any does not fit "
        "(default: the newest patch of each supported release on your index)",
    )
    parser.add_argument(
        "--flavour",
        metavar="NAME",
        help="the distribution to take versions of, such as tensorflow-cpu "
        "(default: the installed one, else tensorflow)",
    )
    parser.add_argument(
        "--platform",
        help="which wheels to download, such as linux, macos-arm64 or win_amd64 "
        "(default: the plugin's)",
    )
    parser.add_argument(
        "--all", action="store_true", help=f"list all that is missing, not {SHOWN_PROBLEMS} a build"
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    require_extra("xxhash")
    from tensorflow_plugins_release.compat import compat

    with ProgressDisplay() as progress:
        report = compat(
            args.plugin,
            args.tensorflow,
            flavour=args.flavour,
            platform=args.platform,
            progress=progress,
        )
    if args.json:
        print_json("compat", _as_json(report))
    else:
        _print(report, None if args.all else SHOWN_PROBLEMS)
    return 0 if report.ok else 1


def _as_json(report: Compatibility) -> dict[str, object]:
    verdicts = [
        {**vars(verdict), "fits": verdict.fits, "problems": list(map(vars, verdict.problems))}
        for verdict in report.verdicts
    ]
    return {**vars(report), "verdicts": verdicts, "note": CAVEAT}


def _print(report: Compatibility, limit: int | None) -> None:
    if report.libraries:
        print_text(
            f"{report.plugin} for {report.platform}: {_count(len(report.libraries), 'library')}"
        )
    else:
        print_text(
            f"{report.plugin} has no library that uses TensorFlow, so there is nothing to link."
        )
    if report.verdicts:
        print()
        print_table(["TensorFlow", "Version", "Fits", "Notes"], map(_row, report.verdicts))
    alike: dict[tuple[LinkProblem, ...], list[str]] = {}
    for verdict in report.verdicts:
        if not verdict.fits:
            alike.setdefault(verdict.problems, []).append(f"{verdict.flavour} {verdict.version}")
    for problems, builds in alike.items():
        print(f"\nMissing with {', '.join(builds)}:")
        _print_problems(problems, limit)
    for warning in report.warnings:
        print()
        print_text(f"Warning: {warning}")
    if report.libraries:
        print(f"\n{_conclusion(report)}\n{CAVEAT}")


def _conclusion(report: Compatibility) -> str:
    if report.requirement:
        return f'To get a TensorFlow that fits: pip install "{report.requirement}"'
    if any(verdict.fits for verdict in report.verdicts):
        return "The plugin rules out each build that it links against."
    return "No build that was examined fits."


def _row(verdict: Verdict) -> list[str]:
    kinds = Counter(kind for kind, _ in {(p.kind, p.name): None for p in verdict.problems})
    notes = ["another platform"] if kinds.pop("platform", 0) else []
    if kinds:
        nouns = {"version": "symbol version"}
        counts = (_count(number, nouns.get(kind, kind)) for kind, number in kinds.items())
        notes.append(f"lacks {', '.join(counts)}")
    if verdict.excluded_by:
        notes.append(verdict.excluded_by)
    return [verdict.flavour, verdict.version, "yes" if verdict.fits else "no", "; ".join(notes)]


def _print_problems(problems: tuple[LinkProblem, ...], limit: int | None) -> None:
    """A limit is shared out, so that one library's long list does not hide the others."""
    by_library: dict[str, list[LinkProblem]] = {}
    for problem in problems:
        by_library.setdefault(problem.needed_by, []).append(problem)
    share = limit and max(1, limit // len(by_library))
    hidden = len(problems)
    for library, needs in list(by_library.items())[:limit]:
        print(printable(f"  {library} needs"))
        for problem in needs[:share]:
            print(printable(f"    {problem}"))
            hidden -= 1
    if hidden:
        print(f"  and {hidden} more, which --all lists")


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun.replace('ary', 'arie')}s"
