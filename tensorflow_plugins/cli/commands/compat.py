"""`tfplug compat`"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence

from tensorflow_plugins_loader.runtime.flavours import pip_commands
from tensorflow_plugins_loader.support.text import printable
from tensorflow_plugins_release.compat import Compatibility, LinkProblem, Verdict, compat
from tensorflow_plugins_release.platforms import running_platform

from ..output import ProgressDisplay, add_json_option, print_json, print_table

CAVEAT = 'Linking is necessary, not sufficient. "tfplug doctor" really loads what is installed.'


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Nothing is installed or run, and any platform's package can be examined."
    parser.add_argument(
        "packages",
        metavar="PACKAGE",
        nargs="*",
        help="the name of an op package or a plugin, a requirement, a wheel or a shared library "
        "(default: all that is installed and links to TensorFlow)",
    )
    parser.add_argument(
        "-r",
        "--requirements",
        action="append",
        default=[],
        metavar="FILE",
        help="examine what a requirements file or lock would install, against the TensorFlow in "
        "it; may be repeated",
    )
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="the environment to examine: an interpreter or its folder "
        "(default: this one if it has TensorFlow, else the active one)",
    )
    parser.add_argument(
        "--tensorflow",
        action="append",
        default=[],
        metavar="BUILD",
        help="a version, a requirement, a wheel or an installed TensorFlow's folder; may be "
        "repeated; exit 1 if any does not fit (default: the installed one, or for a single "
        "requirement or file, each supported release on your index)",
    )
    parser.add_argument(
        "--flavour",
        metavar="NAME",
        help="examine the releases of this distribution, such as tensorflow-cpu "
        "(default: the installed one, else tensorflow)",
    )
    parser.add_argument(
        "--platform",
        help="which wheels to download, such as linux, macos-arm64 or win_amd64 "
        "(default: the package's)",
    )
    parser.add_argument(
        "--source",
        action="append",
        default=[],
        metavar="NAME=URL",
        help="the index to take a project from, where several offer it; may be repeated",
    )
    parser.add_argument("--all", action="store_true", help="also list every missing symbol")
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    with ProgressDisplay() as progress:
        report = compat(
            args.packages,
            args.tensorflow,
            requirements=args.requirements,
            python=args.python,
            flavour=args.flavour,
            platform=args.platform,
            sources=args.source,
            progress=progress,
        )
    if args.json:
        verdicts = {
            key: list(map(_as_json, getattr(report, key))) for key in ("verdicts", "advised")
        }
        print_json("compat", {**vars(report), **verdicts, "note": CAVEAT})
    else:
        _print(report, args.all)
    return 0 if report.ok else 1


def _as_json(verdict: Verdict) -> dict[str, object]:
    return {**vars(verdict), "fits": verdict.fits, "problems": list(map(vars, verdict.problems))}


def _print(report: Compatibility, with_symbols: bool) -> None:
    verdicts = report.verdicts
    if report.environment:
        _say(f"Environment: {report.environment}")
    if not report.plugin and not report.errors:
        _say("No installed package has a library that uses TensorFlow.")
    elif not report.libraries and report.ok:
        _say(f"{report.plugin} has no library that uses TensorFlow, so there is nothing to link.")
    if len(set(map(_build, verdicts))) > 1:
        _print_comparison(verdicts)
    else:
        _say(*map(_sentence, sorted(verdicts, key=lambda verdict: verdict.fits)))
    if verdicts and report.platform != running_platform().label:
        _say(f"All of this is for {report.platform}.")
    fitting = [verdict for verdict in (*verdicts, *report.advised) if verdict.fits]
    remarks = dict.fromkeys(remark for verdict in fitting for remark in verdict.remarks)
    _say(*(f"Note: {remark}" for remark in remarks))
    _say(*(f"Warning: {warning}" for warning in report.warnings))
    _say(*report.errors)
    if with_symbols:
        _say(*_symbol_lines(verdicts))
    if report.install:
        print()
        _say(*_advice(report))
    elif report.libraries and report.ok:
        _say(CAVEAT)


def _sentence(verdict: Verdict) -> str:
    verb, joint = ("fits", ", but") if verdict.fits else ("does not fit", ":")
    notes = f"{joint} {_notes(verdict)}" if _notes(verdict) else ""
    return f"{_package(verdict)} {verb} {_build(verdict)}{notes}."


def _print_comparison(verdicts: Sequence[Verdict]) -> None:
    packages = dict.fromkeys(map(_package, verdicts))
    for package in packages:
        own = [verdict for verdict in verdicts if _package(verdict) == package]
        fitting = ", ".join(_build(verdict) for verdict in own if verdict.fits)
        _say(f"{package} fits {fitting or f'none of these {len(own)} builds'}.")
    print()
    rows = []
    for verdict in verdicts:
        version = _marked(verdict.version, verdict.installed)
        fits = "yes" if verdict.fits else "no"
        rows.append([_package(verdict), verdict.flavour, version, fits, _notes(verdict)])
    first = 0 if len(packages) > 1 else 1
    headings = ["Package", "TensorFlow", "Version", "Fits", "Notes"]
    print_table(headings[first:], (row[first:] for row in rows))


def _notes(verdict: Verdict) -> str:
    notes = [_cause(verdict.problems)] if verdict.problems else []
    notes += [verdict.excluded_by] if verdict.excluded_by else []
    if verdict.alternative:
        notes.append(f"{verdict.alternative.replace('==', ' ')} fits")
    return "; ".join(notes)


def _cause(problems: Sequence[LinkProblem]) -> str:
    """One cause that people can read, and counts in place of C++ names."""
    first = problems[0]
    if first.kind == "unreadable":
        return first.name.rstrip(".")
    if first.kind == "platform":
        return f"it is for {first.name}"
    if first.kind == "build":
        return f"it was built for TensorFlow {first.name}"
    distinct = {(problem.kind, problem.name) for problem in problems}
    if len(distinct) == 1 and first.is_c_name and not first.found_in:
        return f"nothing defines {first.name}"
    nouns = {"symbol": "symbol", "version": "symbol version", "library": "library"}
    counts: Counter[str] = Counter(kind for kind, _ in distinct)
    parts = [_count(counts[kind], noun) for kind, noun in nouns.items() if counts[kind]]
    return f"{' and '.join(parts)} {'is' if len(distinct) == 1 else 'are'} missing"


def _advice(report: Compatibility) -> Iterator[str]:
    failing = {v.package: None for v in report.verdicts if not v.fits and v.package_installed}
    is_about_installed = all(verdict.installed for verdict in report.verdicts)
    if failing and is_about_installed and report.requirement in report.install:
        yield f"TensorFlow must change, unless you can do without {', '.join(failing)}."
    subject = _package(report.advised[0]) if len(report.advised) == 1 else "everything"
    where = " in that environment" if report.environment else ""
    yield f"With this{where}, {subject} fits {_build(report.advised[0])}:"
    yield from pip_commands(report.install, report.uninstall)


def _symbol_lines(verdicts: Sequence[Verdict]) -> Iterator[str]:
    alike: dict[tuple[LinkProblem, ...], list[str]] = {}
    for verdict in verdicts:
        if not verdict.fits:
            alike.setdefault(verdict.problems, []).append(_build(verdict))
    for problems, builds in alike.items():
        yield from ("", f"Missing with {', '.join(builds)}:")
        for library in dict.fromkeys(problem.needed_by for problem in problems):
            yield f"  {library} needs"
            yield from (f"    {problem}" for problem in problems if problem.needed_by == library)


def _package(verdict: Verdict) -> str:
    title = f"{verdict.package} {verdict.package_version or ''}".strip()
    return _marked(title, verdict.package_installed)


def _build(verdict: Verdict) -> str:
    return _marked(f"{verdict.flavour} {verdict.version}", verdict.installed)


def _marked(text: str, installed: bool) -> str:
    return f"{text} (installed)" if installed else text


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun.replace('ary', 'arie')}s"


def _say(*lines: str) -> None:
    """Names from a binary may hold any bytes, line breaks included."""
    for line in lines:
        print(printable(line))
