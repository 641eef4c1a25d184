"""One full import of TensorFlow and its plugins, in a process that may die of it."""

from __future__ import annotations

import glob
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tensorflow_plugins_loader.plugin import Outcome

from ..fresh import call_fresh


@dataclass(frozen=True)
class Survived:
    """An import after which the process ran an op and exited normally."""

    version: str
    """The value of `tf.__version__`."""
    outcomes: tuple[Outcome, ...]


@dataclass(frozen=True)
class Died:
    """An import that failed, crashed or hung."""

    how: str
    plugin: str | None
    """The plugin whose code was running, if any."""
    output: str


def import_without(without: Iterable[str], timeout: float) -> Survived | Died:
    """Import TensorFlow with every plugin but these, run an op, and exit."""
    disabled = [os.environ.get("TF_PLUGINS_DISABLE", ""), *map(glob.escape, without)]
    variables = {**os.environ, "TF_PLUGINS_DISABLE": ",".join(disabled), "TF_PLUGINS_STRICT": "0"}
    with TemporaryDirectory(prefix="tfplug-") as scratch:
        running = Path(scratch, "running")
        running.touch()
        ended = call_fresh(_use_tensorflow, running, variables=variables, timeout=timeout)
        return ended.value or Died(str(ended.problem), running.read_text() or None, ended.output)


def _use_tensorflow(running: Path) -> Survived:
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

    tf.add(1.0, 1.0).numpy()
    return Survived(tf.__version__, outcomes)
