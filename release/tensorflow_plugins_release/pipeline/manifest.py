"""The record of a release, written beside its files as JSON.

Later versions of the toolkit must read every manifest ever written: within one `SCHEMA`, keys may
be added, with a default, but none may be removed or change its meaning.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import UnionType
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small

from ..wheels.names import MANIFEST_ENDING, escaped

SCHEMA = 1


@dataclass(frozen=True)
class ReleasedFile:
    name: str
    size: int
    sha256: str
    smoke_tests: list[dict[str, str | None]] = field(default_factory=list)
    """The "python" and the "tensorflow" of each smoke test that the file passed."""


@dataclass(frozen=True)
class Manifest:
    """The record of one version of one project. Each local label counts as a version."""

    name: str
    version: str
    scheme: str
    commit: str | None
    uncommitted_changes: bool
    source_date_epoch: int
    fingerprint: str
    """A digest of the sources and options, by which a second run recognises this result."""
    tools: dict[str, str]
    build_environments: dict[str, dict[str, str]]
    """The packages that each Python built with."""
    locks: dict[str, str]
    inputs: dict[str, str]
    """The digests of files that were built elsewhere."""
    files: list[ReleasedFile]
    smoke_skipped: bool = False
    smoke_timeout: int | None = None
    """The smoke test's time limit in seconds."""
    released_with: list[str] = field(default_factory=list)
    """The file names of the other manifests that the same run wrote."""
    renamed_requirements: list[str] = field(default_factory=list)
    """The requirements that `nightly-dependencies` renamed, as they were. Promotion needs them."""
    earlier_runs: list[Manifest] = field(default_factory=list)
    """The manifests that this one replaced, each with those of its files that stayed."""

    @property
    def file_name(self) -> str:
        return f"{escaped(self.name)}-{self.version}{MANIFEST_ENDING}"

    @property
    def runs(self) -> list[Manifest]:
        """The record of each run that has files here."""
        return [self, *self.earlier_runs]

    def as_json(self) -> dict[str, Any]:
        return {"schema": SCHEMA, **asdict(self)}

    @classmethod
    def read(cls, path: str | Path) -> Manifest:
        try:
            values = json.loads(read_small(Path(path)))
            if values["schema"] != SCHEMA:
                raise InputError(f"{path} was written by a later tfplug. Upgrade to read it.")
            return _manifest(values)
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise InputError(f"{path} is not a release manifest: {error}.") from error


def _manifest(values: dict[str, Any]) -> Manifest:
    return Manifest(
        **_typed(values, str, "name", "version", "scheme", "fingerprint"),
        **_typed(values, dict, "tools", "build_environments", "locks", "inputs"),
        **_typed(values, str | None, "commit"),
        **_typed(values, bool, "uncommitted_changes", "smoke_skipped"),
        **_typed(values, int | None, "smoke_timeout"),
        **_typed(values, list, "released_with", "renamed_requirements"),
        **_typed(values, int, "source_date_epoch"),
        files=list(map(_released_file, values["files"])),
        earlier_runs=[_manifest(dict(run)) for run in values.get("earlier_runs", [])],
    )


def _released_file(values: dict[str, Any]) -> ReleasedFile:
    file = ReleasedFile(
        **_typed(values, str, "name", "sha256"),
        **_typed(values, int, "size"),
        **_typed(values, list, "smoke_tests"),
    )
    if Path(file.name).name != file.name:
        raise ValueError("a file's name holds a folder")
    return file


def _typed(values: dict[str, Any], kind: type | UnionType, *keys: str) -> dict[str, Any]:
    """The values that a JSON object has for these keys. Each must be of that type."""
    present = {key: values[key] for key in keys if key in values}
    for key, value in present.items():
        if not isinstance(value, kind):
            raise TypeError(f'"{key}" cannot be {value!r}')
    return present
