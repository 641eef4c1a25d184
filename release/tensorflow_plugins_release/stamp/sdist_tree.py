"""An unpacked sdist, and restamping the code in it as that of its wheels is restamped."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tensorflow_plugins_loader.support.files import read_small

from ..source_versions.declared import DeclaredVersions
from ..source_versions.file_search import NOT_THE_PACKAGE, SOURCE_ROOTS
from ..source_versions.version_files import version_files
from ..wheels.archive import open_archive
from ..wheels.names import installed_path
from .moves import Move, StampPlan, release_of
from .native_checks import refuse_native_checks
from .outcomes import MemberChange, Stamped, changed_lines
from .package import restamp_files, restamp_package

_NATIVE_SOURCES = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".rs", "Cargo.toml")


class SdistTree:
    """An unpacked sdist that records what is written to it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.changes: list[MemberChange] = []

    def write(self, path: Path, data: bytes) -> None:
        """Replace a file, and record the lines that change. A setting may name one outside."""
        inside = path.resolve().is_relative_to(self.root.resolve())
        if inside and (old := read_small(path)) != data:
            self.changes += changed_lines(path.relative_to(self.root).as_posix(), old, data)
            path.write_bytes(data)

    def restamp_code(self, move: Move, plan: StampPlan, wheels: Sequence[Stamped]) -> None:
        """The project's wheels show which files to change. Without any, they are searched for."""
        sources = dict(self._sources_of(wheels))
        originals = {name: read_small(path) for name, path in sources.items()}
        for name, data in restamp_files(originals, move, plan.new_names).items():
            self.write(sources[name], data)
        for root in () if wheels else SOURCE_ROOTS:
            self._restamp_packages(root, move, plan)
        declared = DeclaredVersions(self.root, sdist_version=move.old_version)
        for path, data in declared.rewritten(move.new_version).items():
            self.write(path, data)

    @cached_property
    def _files(self) -> list[str]:
        """The paths of the files, shallowest first."""
        paths = (Path(folder, name) for folder, _, names in os.walk(self.root) for name in names)
        names = (path.relative_to(self.root).as_posix() for path in paths if path.is_file())
        return sorted(names, key=lambda name: (name.count("/"), name))

    def _restamp_packages(self, root: str, move: Move, plan: StampPlan) -> None:
        start = f"{root}/" if root else ""
        below = (name.removeprefix(start) for name in self._files if name.startswith(start))
        names = dict.fromkeys(name for name in below if _may_be_installed(name))

        def read(name: str) -> bytes:
            return read_small(self.root / root / name)

        contents = restamp_package(names, read, move, plan).contents
        native = [name for name in self._files if name.endswith(_NATIVE_SOURCES)]
        if native and move.new_version != move.old_version:
            refuse_native_checks(names, read, contents, native, self._chunks, move)
        for name, data in contents.items():
            self.write(self.root / root / name, data)

    def _chunks(self, name: str) -> Iterator[bytes]:
        with (self.root / name).open("rb") as file:
            yield from iter(lambda: file.read(1 << 20), b"")

    def _sources_of(self, wheels: Sequence[Stamped]) -> Iterator[tuple[str, Path]]:
        """Each version file and changed member of the wheels, with its source file.

        Only the back end knows which file became which member. It is taken to be one whose path
        ends as the member's does, else one with the same bytes; of several the shallowest, since a
        vendored copy lies deeper.
        """
        for wheel in wheels:
            with open_archive(wheel.source) as archive:
                changed = {change.member for change in wheel.changes} & archive.by_name.keys()
                # One that stays may state what another computes with.
                changed.update(version_files(archive.by_name, release_of(wheel.source)[0]))
                for member in sorted(name for name in changed if ".dist-info/" not in name):
                    name = installed_path(member) or member
                    data = archive.read(archive.by_name[member])
                    ending = f"/{posixpath.basename(name)}"
                    named = [path for path in self._files if f"/{path}".endswith(ending)]
                    found = [path for path in named if f"/{path}".endswith(f"/{name}")]
                    if found := found or [p for p in named if (self.root / p).read_bytes() == data]:
                        yield name, self.root / found[0]


def _may_be_installed(name: str) -> bool:
    top, slash, _ = name.partition("/")
    if not slash:
        return name != "setup.py"
    return top not in SOURCE_ROOTS and not NOT_THE_PACKAGE.fullmatch(top)
