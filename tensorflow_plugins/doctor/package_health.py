"""Judging an op package by what happened when it was loaded."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tensorflow_plugins_loader.runtime.link_errors import parse_link_error
from tensorflow_plugins_loader.support.text import shortened
from tensorflow_plugins_release.binaries.installed import OpPackage
from tensorflow_plugins_release.binaries.suppliers import is_gpu_runtime_symbol
from tensorflow_plugins_release.binaries.usage import Excuse, excuses

from .package_loading import PackageJob, PackageLoad

Cause = Literal["link", "import", "crash"]

_MAX_QUOTE = 400


@dataclass(frozen=True)
class PackageHealth:
    """Whether an op package works with this TensorFlow."""

    name: str
    version: str
    libraries: tuple[Path, ...]
    """Its libraries that link to TensorFlow."""
    status: Literal["works", "broken", "unknown"]
    cause: Cause | None = None
    """What is broken: a library does not link, the import raises, or the process dies or hangs."""
    reason: str | None = None
    """Why it does not work, and what to do. For one that works, which optional parts do not."""

    def __str__(self) -> str:
        state = {"works": "works, but", "broken": "does not work:", "unknown": "was not checked:"}
        ending = f"{state[self.status]} {self.reason}" if self.reason else "works."
        return f"{self.name} {self.version} {ending}"


def unchecked(package: OpPackage, reason: str) -> PackageHealth:
    return PackageHealth(package.name, package.version, package.libraries, "unknown", None, reason)


def judge(
    package: OpPackage,
    job: PackageJob,
    forked: PackageLoad | None,
    load: Callable[[PackageJob], PackageLoad],
    tensorflow: str,
) -> PackageHealth:
    """The verdict from the result of a fork, if that settles it, or else from a fresh `load`."""
    # A fork has imported TensorFlow first and lost its threads, which may upset Python code.
    is_settled = forked and (not forked.import_error or parse_link_error(forked.import_error))
    result = forked if forked and is_settled else load(job)
    if result.death and (unused := package.never_loaded()):
        job = replace(job, libraries=tuple(path for path in job.libraries if path not in unused))
        result = load(job)

    errors = result.link_errors
    excused = excuses(
        errors,
        (path for path in job.libraries if path not in errors),
        package.never_loaded() if errors else (),
        lambda path: _is_optional(path, errors[path]),
    )
    counted = {path: message for path, message in errors.items() if path not in excused}
    health = PackageHealth(package.name, package.version, package.libraries, "works")
    if fault := _fault(package, replace(result, link_errors=counted), tensorflow):
        return replace(health, status="broken", cause=fault[0], reason=fault[1])
    return replace(health, reason=_remark(excused, errors, tensorflow))


def _is_optional(library: Path, message: str) -> bool:
    """Whether a library only lacks a system library, such as FFmpeg, or a GPU's runtime."""
    failure = parse_link_error(message, str(library))
    if failure is None or not failure.name:
        return False
    lacks_library = failure.kind == "library" and not failure.blames_tensorflow
    return lacks_library or is_gpu_runtime_symbol(failure.name)


def _remark(
    excused: Mapping[Path, Excuse], errors: Mapping[Path, str], tensorflow: str
) -> str | None:
    """Words on the libraries that do not link, and that a user may yet miss."""
    missed = [path for path, why in excused.items() if why != "unused"]
    if not missed:
        return None
    first, *others = missed
    name = f"{first.parent.name}/{first.name}" if excused[first] == "variant" else first.name
    more = f", nor do {len(others)} more of its libraries" if others else ""
    return f"its {name} does not load ({_words(first, errors[first], tensorflow)}){more}."


def _fault(package: OpPackage, result: PackageLoad, tensorflow: str) -> tuple[Cause, str] | None:
    """The cause and the reason. Of several faults, the one that is nearest to the root."""
    for path, why in package.unreadable.items():
        if path in result.link_errors or result.death:
            return "link", f"{why} Reinstall {package.name}."
    compat = f'Run "tfplug compat {package.name}" to see what to install.'
    if result.death:
        return "crash", f"a process that imports it {result.death}. {compat}"

    errors: list[tuple[Path | str, str]] = [*result.link_errors.items()]
    if parse_link_error(result.import_error):
        errors.insert(0, ("one of its libraries", result.import_error))
    elif result.import_error:
        # A library may only miss what the rest of the import would have opened for it.
        errors = [(path, message) for path, message in errors if _blames_tensorflow(message)]
    if errors:
        library, message = max(errors, key=lambda error: _blames_tensorflow(error[1]))
        failure = parse_link_error(message, str(library))
        remedy = failure.own_remedy if failure else None
        return "link", f"{_words(library, message, tensorflow)}. {remedy or compat}"
    if result.import_error:
        error = shortened(" ".join(result.import_error.split()), _MAX_QUOTE).rstrip(".")
        return "import", f'importing it raises {error}. "pip check" shows what it may lack.'
    return None


def _blames_tensorflow(message: str) -> bool:
    failure = parse_link_error(message)
    return failure is not None and failure.blames_tensorflow


def _words(library: Path | str, message: str, tensorflow: str) -> str:
    if failure := parse_link_error(message, str(library)):
        return failure.cause(str(library), tensorflow)
    return f"{library} cannot be loaded ({shortened(message, _MAX_QUOTE)})"
