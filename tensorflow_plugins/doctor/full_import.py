"""One full import of TensorFlow and its plugins, in a process that may die of it."""

from __future__ import annotations

import glob
import logging
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from tensorflow_plugins_loader.plugin import Outcome

from ..fresh import call_fresh
from .forks import call_forked
from .package_loading import PackageJob, PackageLoad, load_package


@dataclass(frozen=True)
class Survived:
    """An import after which the process ran an op and exited normally."""

    version: str
    """The value of `tf.__version__`."""
    outcomes: tuple[Outcome, ...]
    loads: Mapping[PackageJob, PackageLoad] = field(default_factory=dict)
    """The results of the package jobs that finished in a fork of the process."""


@dataclass(frozen=True)
class Died:
    """An import that failed, crashed or hung."""

    how: str
    plugin: str | None
    """The plugin whose code was running, if any."""
    output: str


def variables_without(plugins: Iterable[str]) -> dict[str, str]:
    """The environment of a child that skips these plugins, and survives one that does not load."""
    disabled = [os.environ.get("TF_PLUGINS_DISABLE", ""), *map(glob.escape, plugins)]
    return {**os.environ, "TF_PLUGINS_DISABLE": ",".join(disabled), "TF_PLUGINS_STRICT": "0"}


def import_without(
    without: Iterable[str], jobs: Sequence[PackageJob], timeout: float
) -> Survived | Died:
    """Import TensorFlow with every plugin but these, try the jobs, run an op, and exit."""
    with TemporaryDirectory(prefix="tfplug-") as scratch:
        running = Path(scratch, "running")
        running.touch()
        ended = call_fresh(
            _use_tensorflow,
            running,
            jobs,
            time.time() + timeout,
            variables=variables_without(without),
            timeout=timeout,
        )
        return ended.value or Died(str(ended.problem), running.read_text() or None, ended.output)


def _use_tensorflow(running: Path, jobs: Sequence[PackageJob], deadline: float) -> Survived:
    from tensorflow_plugins_loader.api import load
    from tensorflow_plugins_loader.planning.variables import log

    def note(record: logging.LogRecord) -> bool:
        if hasattr(record, "plugin"):
            running.write_text(record.plugin or "")
        return False

    log.setLevel(logging.DEBUG)
    log.addFilter(note)
    outcomes = load()

    import tensorflow as tf

    # Before the first op, whose threads a fork would lack. A package that hangs must leave this
    # process time to finish, or a plugin would get the blame.
    loads = call_forked(load_package, jobs, (deadline - time.time()) / 2)
    tf.add(1.0, 1.0).numpy()
    return Survived(tf.__version__, outcomes, loads)
