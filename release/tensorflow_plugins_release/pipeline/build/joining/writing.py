"""Writing a copy of a wheel with other builds in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import tomlkit

from tensorflow_plugins_loader.manifest import parse_manifest
from tensorflow_plugins_loader.support.errors import InputError

from ....wheels.record import SIGNATURE_FILES, Row, format_record, parse_record
from ....wheels.rewrite import Edits, Rewrite
from ....wheels.structure import survey
from ....wheels.wheel import Wheel
from .wheel_builds import Additions, Build


def manifest_with(
    wheel: Wheel, name: str, builds: Sequence[Build], without: str = "builds"
) -> bytes:
    """A plugin.toml with these builds in place of one key. Its comments stay."""
    document = tomlkit.parse(wheel.archive.read(wheel.files[name]).decode("utf-8-sig"))
    for key in {without, "builds"} & document.keys():
        del document[key]
    tables = [
        {"tensorflow": build.tensorflow, "libraries": list(build.libraries)}
        | ({"built-with": build.built_with} if build.built_with else {})
        for build in builds
    ]
    data = (
        f"{document.as_string().rstrip()}\n\n{tomlkit.dumps({'builds': tables})}".lstrip().encode()
    )
    parse_manifest(data, f"The joined {name}")
    return data


def write_wheel(base: Wheel, contents: Mapping[str, bytes], added: Additions, output: Path) -> Path:
    structure = survey(base.archive)
    record, signatures = base.info("RECORD"), set(map(base.info, SIGNATURE_FILES))
    # Recorded hashes are carried over, so that verify still finds a file that contradicts its own.
    rows = {row.path: row for row in _rows(base).values() if row.path not in signatures}
    rows |= {name: Row.of(name, data) for name, data in contents.items()}
    recorded = {wheel: _rows(wheel) for wheel, _ in added.values()}
    for name, (wheel, member) in added.items():
        if row := recorded[wheel].get(member):
            rows[name] = row._replace(path=name)
    copies = [(wheel.archive, wheel.files[member], name) for name, (wheel, member) in added.items()]
    edits = Edits({}, {**contents, record: format_record(rows.values())}, signatures, copies)
    Rewrite(base.archive, structure, edits).write(output, lambda done: None)
    return output


def _rows(wheel: Wheel) -> dict[str, Row]:
    try:
        return {row.path: row for row in parse_record(wheel.read_info("RECORD"))}
    except ValueError as error:
        raise InputError(f"RECORD in {wheel.archive.origin} {error}.") from error
