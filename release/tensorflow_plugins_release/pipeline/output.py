"""The write step: a release's files and manifests go to the output folder, whole or not at all.

What the folder holds already stays. A later run finds its own result there by the fingerprint.
"""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import file_digest, read_small, replacing

from ..versions import nightly_time
from ..wheels.names import CHECKSUMS, MANIFEST_ENDING
from .ignored_files import IGNORE_ALL
from .manifest import Manifest
from .package_files import PackageFile


def check_usable(output: Path) -> None:
    """Check that the folder can be written, before a build that may take hours."""
    existing = next(path for path in (output, *output.parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(f"{existing} is not a folder. Give -o a folder to write into.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"{existing} cannot be written to. Give -o another folder.")


def check_free(output: Path, files: Sequence[PackageFile]) -> None:
    for file in files:
        target = output / file.path.name
        if target.exists() and file_digest(target) != file.sha256:
            advice = "Choose another folder with -o, or replace it with --force."
            if nightly_time(file.version):
                advice = f"{later_nightly_advice(file)} If the first was never published, "
                advice += "replace it with --force."
            raise Error(f"{target} exists and differs from the new file. {advice}")


def later_nightly_advice(taken: PackageFile) -> str:
    """How to make another nightly, now that this one's name is taken."""
    date = str(taken.version.dev)
    day, next_hour = date[:8], int(date[8:] or -1) + 1
    hour = max(time.gmtime().tm_hour, next_hour)
    if hour > 23:
        return "This day has no later hour for a nightly. Give --date the next day and an hour."
    return (
        f"For a second nightly in one day, add the hour: --date {day}{hour:02}. Each later nightly "
        f"of {taken.version.base_version} then needs an hour too, or it would sort below that one."
    )


def with_earlier_runs(output: Path, manifest: Manifest) -> Manifest:
    """Add what the manifest that this will replace says of files that stay in the folder."""
    try:
        runs = Manifest.read(output / manifest.file_name).runs
    except (InputError, OSError):
        return manifest
    new, earlier = {file.name for file in manifest.files}, []
    for run in runs:
        staying = [f for f in run.files if f.name not in new and (output / f.name).is_file()]
        if staying:
            earlier.append(replace(run, files=staying, earlier_runs=[]))
    return replace(manifest, earlier_runs=earlier)


def deliver(output: Path, files: Sequence[PackageFile], manifests: Sequence[Manifest]) -> None:
    """Write the files, and then the manifests, so that a release that has them is complete."""
    texts = {
        manifest.file_name: f"{json.dumps(manifest.as_json(), indent=2)}\n".encode()
        for manifest in manifests
    }
    texts[CHECKSUMS] = _checksums(output, files)
    with ExitStack() as stack:
        if not output.exists():
            output.mkdir(parents=True)
            stack.callback(_remove_if_empty, output)
            texts[".gitignore"] = IGNORE_ALL
        for name, data in texts.items():
            stack.enter_context(replacing(output / name)).write_bytes(data)
        for file in files:
            temporary = stack.enter_context(replacing(output / file.path.name))
            try:
                os.link(file.path, temporary)
            except OSError:
                shutil.copyfile(file.path, temporary)


def delivered(output: Path, fingerprints: Sequence[str]) -> list[Manifest]:
    """The manifests of an earlier run with these fingerprints, if all its files are intact."""
    found = []
    for path in sorted(output.glob(f"*{MANIFEST_ENDING}")):
        with suppress(InputError, OSError):
            manifest = Manifest.read(path)
            intact = (file_digest(output / file.name) == file.sha256 for file in manifest.files)
            if manifest.fingerprint in fingerprints and all(intact):
                found.append(manifest)
    names = [manifest.file_name for manifest in found]
    if not all(other in names for manifest in found for other in manifest.released_with):
        return []
    return sorted(found, key=lambda manifest: fingerprints.index(manifest.fingerprint))


def _checksums(output: Path, files: Sequence[PackageFile]) -> bytes:
    """The new SHA256SUMS. It keeps the lines of earlier files that are still there."""
    path = output / CHECKSUMS
    earlier = os.fsdecode(read_small(path)).splitlines() if path.exists() else []
    # A line is a digest, a space, a mark for the mode of reading, and the name.
    named = {line.partition(" ")[2][1:]: line for line in earlier}
    lines = {name: line for name, line in named.items() if os.path.isfile(output / name)}
    lines |= {file.path.name: f"{file.sha256}  {file.path.name}" for file in files}
    return os.fsencode("".join(f"{lines[name]}\n" for name in sorted(lines)))


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
