"""`tfplug doctor`"""

import argparse
from dataclasses import asdict

from tensorflow_plugins_loader.planning.builds import fitting_builds
from tensorflow_plugins_loader.plugin import Outcome
from tensorflow_plugins_loader.runtime.flavours import TensorFlow
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.text import first_few, shell_line
from tensorflow_plugins_release.environment import Environment, choose_environment
from tensorflow_plugins_release.sizes import counted

from ...doctor import DEFAULT_TIMEOUT, Diagnosis, diagnose
from ..output import ProgressDisplay, add_json_option, print_json, print_table, print_text
from .list import add_python_option


def configure(parser: argparse.ArgumentParser) -> None:
    add_python_option(parser)
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="NAME",
        help="leave out a distribution or a plugin (can be repeated)",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="time allowed to one import, of TensorFlow or of a package (default: %(default)g)",
    )
    add_json_option(parser)
    mending = parser.add_argument_group("mending")
    mending.add_argument(
        "--fix", action="store_true", help="find the smallest change, prove it, ask and apply it"
    )
    mending.add_argument("--yes", "-y", action="store_true", help="with --fix, do not ask")
    mending.add_argument(
        "--dry-run", action="store_true", help="with --fix, stop after showing the commands"
    )


def run(args: argparse.Namespace) -> int:
    if (args.yes or args.dry_run) and not args.fix:
        raise InputError("--yes and --dry-run only go with --fix.")
    if args.fix:
        from ..fix import run_fix  # It needs the extra, which is best said before the long wait.

    environment = choose_environment(args.python)
    with ProgressDisplay() as progress:
        diagnosis = diagnose(
            environment, ignore=args.ignore, timeout=args.timeout, progress=progress
        )
    report = {
        "ok": diagnosis.ok,
        "python": environment.python,
        "problems": diagnosis.problems,
        **asdict(diagnosis),
    }
    if not args.json:
        _show(diagnosis, environment)
    if args.fix:
        return run_fix(args, environment, diagnosis, report)
    if args.json:
        print_json("doctor", report)
    elif not diagnosis.ok:
        print_text(f"\n{_next_steps(diagnosis, args)}")
    return 0 if diagnosis.ok else 1


def _show(diagnosis: Diagnosis, environment: Environment) -> None:
    for problem in diagnosis.problems:
        print_text(f"{problem}\n")
    found = diagnosis.tensorflow
    print_text(f"Environment:    {environment}")
    if found or diagnosis.fingerprint:
        installed = f"{found.flavour} {found.version} in {found.folder}" if found else "unlisted"
        print_text(f"TensorFlow:     {installed}")
        print(f"Start-up hook:  {diagnosis.hook}")
        print(f"Fingerprint:    {diagnosis.fingerprint or '-'}")
    else:
        print("TensorFlow:     not installed")
    if diagnosis.outcomes:
        print()
        headings = "Plugin", "Status", "Kinds", "Registered", "Load time"
        print_table(headings, (_row(outcome, found) for outcome in diagnosis.outcomes))
    if diagnosis.packages:
        print()
        rows = (
            (f"{p.name} {p.version}", p.status, str(len(p.libraries))) for p in diagnosis.packages
        )
        print_table(("Op package", "Status", "Libraries"), rows)
    notes = [str(outcome) for outcome in diagnosis.outcomes if outcome.status == "skipped"]
    notes += diagnosis.notes
    if notes:
        print_text("\n".join(["\nNotes:", *(f"  {note}" for note in notes)]))
    if diagnosis.ok:
        print("\n".join(["\nChecked:", *(f"  {words}" for words in diagnosis.checked)]))
        print("\nNo problems found.")


def _next_steps(diagnosis: Diagnosis, args: argparse.Namespace) -> str:
    text = f"{counted(len(diagnosis.findings), 'problem')} found."
    if any(finding.distributions for finding in diagnosis.findings):
        text += " Use --ignore NAME for a package that you never import here."
    if any(each.suspects or each.reinstall or each.requirements for each in diagnosis.findings):
        words = ["tfplug", "doctor", "--fix"]
        if args.python:
            words += ["--python", args.python]
        for name in args.ignore:
            words += ["--ignore", name]
        text += f"\nTo look for a fix, run: {shell_line(words)}"
    return text


def _row(outcome: Outcome, tensorflow: TensorFlow | None) -> tuple[str, ...]:
    registered = [
        f"{what}: {first_few(names)}" for what, names in asdict(outcome.registered).items() if names
    ]
    if outcome.status == "loaded" and tensorflow:
        fitting = fitting_builds(outcome.plugin.builds, tensorflow.version)
        chosen = [build for build in fitting if {*build.libraries} <= {*outcome.plugin.libraries}]
        registered += [f"build: {build.tensorflow}" for build in chosen[:1]]
    return (
        str(outcome.plugin),
        outcome.status,
        ", ".join(outcome.kinds) or "-",
        "\n".join(registered) or "-",
        f"{outcome.seconds * 1000:.0f} ms" if outcome.seconds else "-",
    )
