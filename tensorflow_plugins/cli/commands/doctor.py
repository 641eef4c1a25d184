"""`tfplug doctor`"""

import argparse
from dataclasses import asdict

from tensorflow_plugins_loader.planning.builds import fitting_builds
from tensorflow_plugins_loader.plugin import Outcome
from tensorflow_plugins_loader.runtime.flavours import TensorFlow

from ...doctor import DEFAULT_TIMEOUT, Diagnosis, diagnose
from ..output import ProgressDisplay, add_json_option, print_json, print_table, print_text

_MAX_NAMES = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="time allowed to one import, of TensorFlow or of a package (default: %(default)g)",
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
        print_table(headings, (_row(outcome, found) for outcome in diagnosis.outcomes))
    else:
        print("No plugins are installed.")
    if diagnosis.packages:
        print()
        rows = (
            (f"{p.name} {p.version}", p.status, str(len(p.libraries))) for p in diagnosis.packages
        )
        print_table(("Op package", "Status", "Libraries"), rows)
    not_loaded = (outcome for outcome in diagnosis.outcomes if outcome.status != "loaded")
    not_working = (package for package in diagnosis.packages if package.reason)
    for message in (*not_loaded, *not_working, *diagnosis.problems):
        print_text(f"\n{message}")
    if diagnosis.ok:
        print("\nNo problems found.")


def _row(outcome: Outcome, tensorflow: TensorFlow | None) -> tuple[str, ...]:
    registered = [
        f"{what}: {_some(names)}" for what, names in asdict(outcome.registered).items() if names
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
        f"{outcome.seconds * 1000:.0f} ms" if outcome.status == "loaded" else "-",
    )


def _some(names: tuple[str, ...]) -> str:
    more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return " ".join(names[:_MAX_NAMES]) + more
