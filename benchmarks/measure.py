"""Timing contenders against each other in one run."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tensorflow_plugins_release.index import pip_options

BIN = Path(sys.executable).parent


@dataclass(frozen=True)
class Sample:
    seconds: float
    megabytes: float | None = None
    """Peak resident memory of the largest process; None for work in this one."""


@dataclass(frozen=True)
class Comparison:
    """One job. The first sample is ours and the others are the peers'."""

    job: str
    samples: dict[str, Sample]
    target: float | None = None
    """The least ratio of the fastest peer's time to ours. 1 / 1.5 allows us 1.5x its time."""
    max_megabytes: float | None = None


# Linux counts the parent's memory into a child's peak, so a bare interpreter starts the command.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
_, status, usage = os.wait4(child, 0)
seconds = time.perf_counter() - start
status = os.waitstatus_to_exitcode(status)
os.write(int(sys.argv[1]), f"{seconds} {usage.ru_maxrss} {status}".encode())
"""


def main_index():
    """Variables that give each contender pip's main index, and none of its other places."""
    url = pip_options().index_url
    hidden = {"PIP_CONFIG_FILE": os.devnull, "PIP_EXTRA_INDEX_URL": "", "PIP_FIND_LINKS": ""}
    return {**hidden, "UV_DEFAULT_INDEX": url} if url else hidden


def command(*argv, env=None, cwd=None, status=0):
    """A contender that runs a whole process."""
    variables = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}

    def once():
        with tempfile.TemporaryFile() as report:
            launch = [sys.executable, "-ISc", _LAUNCHER, str(report.fileno()), *map(str, argv)]
            result = subprocess.run(
                launch, env=variables, cwd=cwd, capture_output=True, pass_fds=[report.fileno()]
            )
            report.seek(0)
            fields = report.read().split()
        if not fields or int(fields[2]) != status:
            raise RuntimeError(f"{argv} failed:\n{(result.stdout + result.stderr).decode()}")
        return Sample(float(fields[0]), int(fields[1]) * 1024 / 1e6)

    return once


def call(function, *arguments, **options):
    """A contender that calls a function in this process."""

    def once():
        start = time.perf_counter()
        function(*arguments, **options)
        return Sample(time.perf_counter() - start)

    return once


def in_turn(*contenders):
    """A contender made of others, run one after another."""

    def once():
        samples = [contender() for contender in contenders]
        return Sample(sum(sample.seconds for sample in samples), _peak(samples))

    return once


def compare(job, contenders, *, runs=5, warm_up=True, before=None, **limits):
    """Run the contenders in rotation, so that drift hits all alike, and take medians.

    A contender is any function that returns a `Sample`; ours comes first. `before` is called ahead
    of every single run, outside the timing.
    """
    taken = {name: [] for name in contenders}
    for _ in range(runs + warm_up):
        for name, contender in contenders.items():
            if before:
                before()
            taken[name].append(contender())
    medians = {
        name: Sample(statistics.median(s.seconds for s in samples[warm_up:]), _peak(samples))
        for name, samples in taken.items()
    }
    return Comparison(job, medians, **limits)


def _peak(samples):
    return max((sample.megabytes for sample in samples if sample.megabytes), default=None)
