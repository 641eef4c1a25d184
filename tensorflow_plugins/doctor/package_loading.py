"""Really importing an op package and loading its libraries, in a process that may die of it."""

from __future__ import annotations

import os
import traceback
from collections.abc import Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from tensorflow_plugins_loader.runtime.dynamic_linker import linkers_message

from ..fresh import call_fresh


@dataclass(frozen=True)
class PackageJob:
    """The modules to import, and then the libraries to load.

    An import alone proves little: packages load libraries on first use, or hide a failure.
    """

    modules: tuple[str, ...]
    libraries: tuple[Path, ...]


@dataclass(frozen=True)
class PackageLoad:
    """What went wrong in a `PackageJob`. All is empty if nothing did."""

    import_error: str = ""
    """The exception's type and message."""
    link_errors: Mapping[Path, str] = field(default_factory=dict)
    """The linker's message for each library that it refused."""
    death: str = ""
    """What the process did if it did not finish, such as "died (Aborted) while loading x.so"."""


def load_package(job: PackageJob, journal: Path | None = None) -> PackageLoad:
    """Do the job in this process. `journal` always holds the library that is being loaded."""
    import_error = ""
    for module in job.modules:
        try:
            import_module(module)
        except (Exception, SystemExit) as error:
            import_error = "".join(traceback.format_exception_only(error)).strip()
            break
    # One library may need another to be open already, and only the package knows their order.
    remaining = job.libraries
    while True:
        errors = {path: message for path in remaining if (message := _link_error(path, journal))}
        if len(errors) in (0, len(remaining)):
            return PackageLoad(import_error, errors)
        remaining = tuple(errors)


def load_in_fresh_process(
    job: PackageJob, variables: Mapping[str, str], timeout: float, cancelled: Event
) -> PackageLoad:
    """Do the job as a program would whose first line imports the package."""
    if cancelled.is_set():
        raise CancelledError
    with TemporaryDirectory(prefix="tfplug-") as scratch:
        journal = Path(scratch, "loading")
        journal.touch()
        ended = call_fresh(load_package, job, journal, variables=variables, timeout=timeout)
        loading = os.fsdecode(journal.read_bytes())
    if ended.value:
        return ended.value
    if not loading:
        return PackageLoad(death=str(ended.problem))
    position = job.libraries.index(Path(loading))
    if position == 0:
        return PackageLoad(death=f"{ended.problem} while loading {loading}")
    # It may only clash with an earlier library that the package never loads together with it.
    before, after = (
        load_in_fresh_process(replace(job, libraries=part), variables, timeout, cancelled)
        for part in (job.libraries[:position], job.libraries[position:])
    )
    errors = {**before.link_errors, **after.link_errors}
    return PackageLoad(before.import_error, errors, before.death or after.death)


def _link_error(library: Path, journal: Path | None) -> str | None:
    import tensorflow as tf

    if not library.is_file():
        return "the file is missing"
    if journal:
        journal.write_bytes(os.fsencode(library))
    message = None
    try:
        tf.load_library(str(library))
    except tf.errors.AlreadyExistsError:
        pass  # It linked, and another of the package's libraries has the same op.
    except tf.errors.OpError as error:
        message = linkers_message(str(library), str(error.message))
    if journal:
        journal.write_bytes(b"")
    return message
