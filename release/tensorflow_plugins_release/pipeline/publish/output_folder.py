"""Writing a release to the output folder, whole or not at all, beside what it holds already."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import file_digest, read_small, replacing

from ...wheels.names import CHECKSUMS, MANIFEST_ENDING
from ..checks.untracked import IGNORE_ALL
from ..package_files import PackageFile
from ..release_manifest import Manifest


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
            raise Error(
                f"{target} exists and differs from the new file. "
                "Choose another folder with -o, or replace it with --force."
            )


def deliver(output: Path, files: Sequence[PackageFile], manifests: Sequence[Manifest]) -> None:
    """Write the files, and then the manifests, so that a release that has them is complete."""
    texts = {m.file_name: f"{json.dumps(m.as_json(), indent=2)}\n".encode() for m in manifests}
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
    named = ((line.partition(" ")[2][1:], line) for line in earlier)
    lines = {name: line for name, line in named if os.path.isfile(output / name)}
    lines |= {file.path.name: f"{file.sha256}  {file.path.name}" for file in files}
    return os.fsencode("".join(f"{lines[name]}\n" for name in sorted(lines)))


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
