"""The running toolkit as a wheel, for environments that need it.

Its name on an index may be anybody's, and an editable or git install leaves no wheel behind, so
one is packed from the installed files.
"""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterator
from importlib.metadata import distributions
from importlib.util import find_spec
from itertools import starmap
from pathlib import Path

from tensorflow_plugins_loader.support.errors import Error

from ...wheels.names import escaped
from ...wheels.record import Row, format_record

TOOLKIT = "tensorflow-plugins"

_PACKAGES = ("tensorflow_plugins", "tensorflow_plugins_release", "tensorflow_plugins_loader")
_START_UP_FILES = ("tensorflow_plugins.pth", "tensorflow_plugins.start")
_WHEEL = "Wheel-Version: 1.0\nGenerator: tfplug\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def pack_toolkit(folder: Path) -> Path:
    installed = next(iter(distributions(name=TOOLKIT)), None)
    if installed is None:
        raise Error(f'{TOOLKIT} is not installed. In its checkout, run: pip install ".[release]"')
    stem = f"{escaped(TOOLKIT)}-{installed.version}"
    files = {name: str(installed.locate_file(name)) for name in _START_UP_FILES}
    files.update(_package_files())
    members = {
        name: Path(file).read_bytes() for name, file in files.items() if os.path.isfile(file)
    }
    for name in ("METADATA", "entry_points.txt"):
        members[f"{stem}.dist-info/{name}"] = (installed.read_text(name) or "").encode()
    members[f"{stem}.dist-info/WHEEL"] = _WHEEL.encode()

    record = f"{stem}.dist-info/RECORD"
    members[record] = format_record([*starmap(Row.of, members.items()), Row(record, "", "")])
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in members.items():
            wheel.writestr(zipfile.ZipInfo(name), data)
    return path


def _package_files() -> Iterator[tuple[str, str]]:
    for spec in map(find_spec, _PACKAGES):
        if spec and spec.origin:
            package = Path(spec.origin).parent
            for parent, folders, files in os.walk(package):
                folders[:] = set(folders) - {"__pycache__"}
                inside = Path(parent).relative_to(package.parent).as_posix()
                yield from ((f"{inside}/{file}", os.path.join(parent, file)) for file in files)
