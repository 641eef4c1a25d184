"""`tfplug doctor`"""

import argparse
from dataclasses import asdict

from tensorflow_plugins_loader.plugin import Outcome

from ...doctor import DEFAULT_TIMEOUT, Diagnosis, diagnose
from ..output import ProgressDisplay, add_json_option, print_json, print_table, print_text

_MAX_NAMES = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="time allowed to one import of TensorFlow and its plugins (default: %(default)g)",
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    with ProgressDisplay() as progress:
        diagnosis = diagnose(timeout=args.timeout, progress=progress)
    if args.json:
        print_json("doctor", {"ok": diagnosis.ok, **asdict(diagnosis)})
    else:
        _show(diagnosis)
    return 0 if diagnosis.ok else 1


def _show(diagnosis: Diagnosis) -> None:
    found = diagnosis.tensorflow
    installed = f"{found.flavour} {found.version} in {found.folder}" if found else "no distribution"
    print_text(f"TensorFlow:     {installed}")
    print(f"Start-up hook:  {diagnosis.hook}")
    print(f"Fingerprint:    {diagnosis.fingerprint or '-'}\n")
    if diagnosis.outcomes:
        headings = "Plugin", "Status", "Kinds", "Registered", "Load time"
        print_table(headings, map(_row, diagnosis.outcomes))
    else:
        print("No plugins are installed.")
    not_loaded = (outcome for outcome in diagnosis.outcomes if outcome.status != "loaded")
    for message in (*not_loaded, *diagnosis.problems):
        print_text(f"\n{message}")
    if diagnosis.ok:
        print("\nNo problems found.")


def _row(outcome: Outcome) -> tuple[str, ...]:
    registered = [
        f"{what}: {_some(names)}" for what, names in asdict(outcome.registered).items() if names
    ]
    return (
        str(outcome.plugin),
        outcome.status,
        ", ".join(outcome.kinds) or "-",
        "\n".join(registered) or "-",
        f"{outcome.seconds * 1000:.0f} ms" if outcome.status == "loaded" else "-",
    )


def _some(names: tuple[str, ...]) -> str:
    more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return " ".join(names[:_MAX_NAMES]) + more
