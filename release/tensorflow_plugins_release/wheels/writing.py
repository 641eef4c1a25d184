"""Writing a small pure-Python wheel from files in memory, for uv to read or install."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from pathlib import Path

from .names import escaped
from .record import Row, format_record

_WHEEL = b"Wheel-Version: 1.0\nGenerator: tfplug\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(
    folder: Path, name: str, version: str, files: Mapping[str, bytes], info: Mapping[str, bytes]
) -> Path:
    """`info` has the files of the dist-info folder, such as METADATA. WHEEL and RECORD are added.

    The same arguments give the same bytes.
    """
    stem = f"{escaped(name)}-{version}"
    members = dict(files)
    for file, data in {**info, "WHEEL": _WHEEL}.items():
        members[f"{stem}.dist-info/{file}"] = data
    record = f"{stem}.dist-info/RECORD"
    rows = [Row.of(member, data) for member, data in members.items()]
    members[record] = format_record([*rows, Row(record, "", "")])
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, data in members.items():
            wheel.writestr(zipfile.ZipInfo(member), data)
    return path
