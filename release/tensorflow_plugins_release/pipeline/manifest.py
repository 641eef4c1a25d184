"""The record of a release, written beside its files as JSON.

Later versions of the toolkit must read every manifest ever written: within one `SCHEMA`, keys may
be added, with a default, but none may be removed or change its meaning.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small

from ..wheels.names import escaped

SCHEMA = 1
MANIFEST_ENDING = ".manifest.json"
CHECKSUMS = "SHA256SUMS"


@dataclass(frozen=True)
class ReleasedFile:
    name: str
    size: int
    sha256: str
    smoke_tests: list[dict[str, str | None]] = field(default_factory=list)
    """For each that it passed, the "python" and the "tensorflow" that it ran on."""


@dataclass(frozen=True)
class Manifest:
    name: str
    version: str
    scheme: str
    commit: str | None
    uncommitted_changes: bool
    source_date_epoch: int
    fingerprint: str
    """A digest of all that went in, by which a second run knows that it would make the same."""
    tools: dict[str, str]
    build_environments: dict[str, dict[str, str]]
    """The packages that each Python built with."""
    locks: dict[str, str]
    inputs: dict[str, str]
    """The digests of files that were built elsewhere."""
    files: list[ReleasedFile]

    @property
    def file_name(self) -> str:
        return f"{escaped(self.name)}-{self.version}{MANIFEST_ENDING}"

    def as_json(self) -> dict[str, Any]:
        return {"schema": SCHEMA, **asdict(self)}

    @classmethod
    def read(cls, path: str | Path) -> Manifest:
        try:
            values = json.loads(read_small(Path(path)))
            if values["schema"] != SCHEMA:
                raise InputError(f"{path} was written by a later tfplug. Upgrade to read it.")
            files = [ReleasedFile(**_known(ReleasedFile, file)) for file in values["files"]]
            if any(Path(file.name).name != file.name for file in files):
                raise ValueError("a file's name holds a folder")
            return cls(**{**_known(cls, values), "files": files})
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise InputError(f"{path} is not a release manifest: {error}.") from error


def _known(kind: type, values: dict[str, Any]) -> dict[str, Any]:
    """The values that a class has fields for, each of the JSON type that its annotation names."""
    known = {}
    for each in fields(kind):
        if each.name in values:
            value = known[each.name] = values[each.name]
            allowed = [option.partition("[")[0] for option in str(each.type).split(" | ")]
            if ("None" if value is None else type(value).__name__) not in allowed:
                raise TypeError(f'"{each.name}" cannot be {value!r}')
    return known
