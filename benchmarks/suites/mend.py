"""`tfplug doctor --fix` on real broken environments.

The suite times it. `python -m benchmarks.suites.mend [CASE...]` counts what it and its peers find,
name and mend in the whole corpus. No peer has a command that mends. env-doctor is left out because
it goes online, and abicheck and torch-abi-audit because they do not judge an environment.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.measure import BIN, call, command, compare
from tensorflow_plugins.doctor import diagnose
from tensorflow_plugins.doctor.fix import find_fix
from tensorflow_plugins_release.environment import read_environment
from tensorflow_plugins_release.uv import Uv
from tests.doctor.broken_environments import CASES
from tests.support.downloads import download_wheel
from tests.support.processes import run, uv

PYBINARYGUARD = "pybinaryguard==1.0.4"


def comparisons(scratch):
    """With the wheels in uv's cache. A dry run does all but the last install and its check."""
    for name in ("flask-werkzeug", "tensorflow-text"):
        prefix = CASES[name].create(scratch / name).prefix
        options = ["--fix", "--dry-run", "--python", prefix]
        dry_run = command(BIN / "tfplug", "doctor", *options, cwd=scratch, status=1)
        yield compare(f"`doctor --fix --dry-run`: {name}", {"tfplug": dry_run}, runs=1)
        contenders = {"find_fix()": call(_find_fix, prefix)}
        yield compare(f"diagnose() and find_fix(): {name}", contenders, runs=1, warm_up=False)


def _find_fix(prefix):
    environment = read_environment(prefix)
    with Uv.open() as resolver:
        assert find_fix(environment, diagnose(environment), resolver).changes


def _ask_peers(environment):
    python = environment.python
    guard = {"PYTHONPATH": download_wheel(PYBINARYGUARD)}
    return {
        "pip check": run(sys.executable, "-m", "pip", "--python", python, "check", status=None),
        "uv pip check": uv("pip", "check", "--python", python, status=None),
        "pybinaryguard scan": environment.run(
            "-m", "pybinaryguard", "scan", env=guard, status=None
        ),
    }


def count(names):
    """Print a line for each case, and then a table of the totals."""
    totals = {"tfplug doctor --fix": Counter()}
    for name in names:
        case = CASES[name]
        with tempfile.TemporaryDirectory() as scratch:
            environment = case.create(Path(scratch, "environment"))
            for peer, finished in _ask_peers(environment).items():
                found = finished.returncode != 0
                named = found and case.is_named_in(finished.stdout + finished.stderr)
                totals.setdefault(peer, Counter()).update(found=int(found), named=int(named))
            result = case.mend(environment)
        marks = {"found": result.found, "named": result.named, "mended": result.mended}
        earned = [mark for mark, is_so in {**marks, "harmed": result.harmed}.items() if is_so]
        totals["tfplug doctor --fix"].update(earned)
        print(f"{name}: {', '.join(earned) or 'missed'}", flush=True)

    print(f"\n| Of {len(names)} | Finds a problem | Names the cause | Mends | Harms |")
    print("|---|---|---|---|---|")
    for tool, total in totals.items():
        cells = [str(total[mark]) for mark in ("found", "named", "mended", "harmed")]
        print(f"| `{tool}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    count(sys.argv[1:] or list(CASES))
