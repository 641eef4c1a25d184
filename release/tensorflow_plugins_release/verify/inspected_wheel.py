"""A wheel with the further facts that the rules go by.

A fact that cannot be had is empty or None, and the one rule that covers its source says why. So a
broken part costs one finding and hides no other.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from packaging.tags import Tag, parse_tag

from ..wheels.archive import Archive, ArchiveError
from ..wheels.entry_points import SCRIPT_GROUPS, EntryPoint, parse_entry_points
from ..wheels.metadata import header_values
from ..wheels.plugins import DeclaredPlugin, declared_plugins
from ..wheels.record import MAX_RECORD_BYTES
from ..wheels.structure import Survey, survey
from ..wheels.wheel import Wheel
from .importable import Importable
from .parsed_metadata import MAX_METADATA_BYTES, CoreMetadata
from .record_comparison import RecordComparison, compare_record
from .scan import Scan, Scanned

if TYPE_CHECKING:
    from ..binaries.shipped import ShippedLibraries


class InspectedWheel(Wheel):
    def __init__(self, archive: Archive, scan: Scan, size_limit: int | None) -> None:
        super().__init__(archive)
        self._scan = scan
        self.size = archive.size
        self.size_limit = size_limit
        """In MiB."""

    @cached_property
    def scanned(self) -> Scanned:
        """This waits for the scan, so the rules that need it come last."""
        return self._scan.result(self.structure.ends)

    @cached_property
    def structure(self) -> Survey:
        return survey(self.archive)

    def read(self, name: str, limit: int = 1 << 20) -> bytes | None:
        """A small member's content; None if it is absent, damaged or over the limit."""
        with suppress(KeyError, ArchiveError):
            return self.archive.read(self.files[name], limit)
        return None

    @cached_property
    def tags(self) -> frozenset[Tag]:
        """The tags in the file name."""
        return _parse_tags([self.file_name.tags] if self.file_name else [])

    @cached_property
    def stated_tags(self) -> frozenset[Tag]:
        """The tags in WHEEL. A line multiplies out its dotted parts, so a long one is skipped."""
        return _parse_tags([text for text in self.wheel_headers("Tag") if text.count(".") < 20])

    @property
    def info_limits(self) -> dict[str, int]:
        """The files of the dist-info folder that are read, and how large each may be."""
        # A file's row in RECORD is about as long as its entry in the zip directory.
        record = min(MAX_RECORD_BYTES, (1 << 20) + 3 * self.archive.directory.size)
        return {
            "METADATA": MAX_METADATA_BYTES,
            "RECORD": record,
            "WHEEL": 16 << 10,
            "entry_points.txt": 1 << 20,
        }

    @cached_property
    def info_files(self) -> dict[str, bytes]:
        found = {
            file: self.read(self.info(file), limit) for file, limit in self.info_limits.items()
        }
        return {file: data for file, data in found.items() if data is not None}

    def license_member(self, file: str) -> str:
        """Where PyPI looks for the file that a License-File line names."""
        return self.info(f"licenses/{file}")

    def wheel_headers(self, name: str) -> list[str]:
        return header_values(self.info_files.get("WHEEL", b""), name)

    @cached_property
    def core(self) -> CoreMetadata:
        return CoreMetadata(self.info("METADATA"), self.info_files.get("METADATA"))

    @cached_property
    def record(self) -> RecordComparison:
        if "RECORD" not in self.info_files:
            return RecordComparison()
        return compare_record(self.info_files["RECORD"], self.archive.by_name, self.scanned.sha256)

    @cached_property
    def entry_points(self) -> list[EntryPoint]:
        with suppress(KeyError, ValueError):
            return parse_entry_points(self.info_files["entry_points.txt"])
        return []

    @property
    def all_destinations(self) -> list[str]:
        """`destinations`, and the scripts that installers generate."""
        scripts = (f"<scripts>/{e.name}" for e in self.entry_points if e.group in SCRIPT_GROUPS)
        return [*self.destinations, *scripts]

    @cached_property
    def plugins(self) -> list[DeclaredPlugin]:
        return declared_plugins(self)

    @cached_property
    def importable(self) -> Importable:
        return Importable(self.installed, self.read, self.core)

    @cached_property
    def libraries(self) -> ShippedLibraries:
        from ..binaries.shipped import ShippedLibraries  # Late: a pure wheel does not need it.

        return ShippedLibraries(self.archive)


def _parse_tags(texts: list[str]) -> frozenset[Tag]:
    tags: set[Tag] = set()
    for text in texts:
        with suppress(ValueError):
            tags.update(parse_tag(text))
    return frozenset(tags)
