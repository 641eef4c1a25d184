"""The facts about an sdist that the rules go by, gathered in one pass that unpacks nothing."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..wheels.names import FileName
from .parsed_metadata import MAX_METADATA_BYTES, CoreMetadata

if TYPE_CHECKING:
    from tarfile import TarInfo


class InspectedSdist:
    """Raises `SdistError` for an archive that is damaged or over a limit."""

    def __init__(self, path: Path, size_limit: int | None) -> None:
        from ..sdists import read_members, unsafe  # Late: a run on wheels needs no tarfile.

        self.path, self.size, self.size_limit = path, path.stat().st_size, size_limit
        self.file_name = FileName.if_valid(path)
        self.files: dict[str, TarInfo] = {}
        """Every member by name. Where a name repeats, the last, which unpacking leaves."""
        self.unsafe: dict[str, str] = {}
        """Why each member that must not be unpacked must not be."""
        self.top = ""
        """The folder of the first PKG-INFO, or else of the first member."""
        pkg_info_member, pkg_info = "", None
        with read_members(path) as members:
            for member, content in members:
                self.files[member.name] = member
                if cause := unsafe(member):
                    self.unsafe[member.name] = cause
                top, _, rest = member.name.partition("/")
                if rest == "PKG-INFO" and pkg_info_member in ("", member.name):
                    self.top, pkg_info_member = top, member.name
                    fits = member.size <= MAX_METADATA_BYTES
                    pkg_info = content.read() if content and fits else None
                self.top = self.top or top
        self.core = CoreMetadata(f"{self.top}/PKG-INFO", pkg_info)

    def license_member(self, file: str) -> str:
        """Where PyPI looks for the file that a License-File line names."""
        return f"{self.top}/{file}"
