"""`python -m benchmarks [SUITE...]`: run the suites and print a Markdown table for each."""

import argparse
import os
import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks import page, suites
from benchmarks.table import HEADER, row


def measure(suite):
    rows = []
    print(f"\n## {suite}\n\n{HEADER}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TF_PLUGINS_CACHE_DIR"] = os.path.join(scratch, "cache")
        for comparison in import_module(f"benchmarks.suites.{suite}").comparisons(Path(scratch)):
            rows.append(row(comparison))
            print(rows[-1], flush=True)
    return rows


def main():
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(known))
    parser.add_argument("--record", action="store_true", help="renew docs/benchmarks.md")
    args = parser.parse_args()

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    for suite in args.suites or known:
        rows = measure(suite)
        if args.record:
            page.record(rows)


main()
