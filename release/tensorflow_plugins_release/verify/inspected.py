"""The facts about a wheel or an sdist that the rules go by.

A fact that cannot be had is empty or None, and the one rule that covers its source says why. So a
broken part costs one finding and hides no other. Nothing is unpacked or run.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tarfile import TarInfo
from typing import NamedTuple, cast

from packaging.metadata import RawMetadata, parse_email
from packaging.tags import Tag, parse_tag
from packaging.version import Version

from tensorflow_plugins_loader.support.names import normalize

from ..binaries.shipped import ShippedLibraries
from ..requirements import valid_requirements
from ..sdists import read_members, unsafe
from ..versions import try_version
from ..wheels.archive import Archive, ArchiveError, Member
from ..wheels.entry_points import SCRIPT_GROUPS, EntryPoint, parse_entry_points
from ..wheels.metadata import header_values
from ..wheels.names import FileName
from ..wheels.plugins import DeclaredPlugin, declared_plugins
from ..wheels.record import MAX_RECORD_BYTES, Row, encode_digest, record_rows
from ..wheels.structure import Survey, survey
from ..wheels.wheel import Wheel
from .findings import Violation
from .importable import Importable
from .scan import Scan, Scanned

MAX_METADATA_BYTES = 4 << 20
MAX_FIELDS = 20_000
MAX_FIELD_NAMES = 200
MAX_EXPRESSION_LENGTH = 4000

_EXPRESSIONS = (
    *("version", "requires_python", "requires_dist", "provides_dist", "obsoletes_dist"),
    *("description_content_type", "license_expression"),
)


class CoreMetadata:
    """A wheel's METADATA or an sdist's PKG-INFO, parsed within limits that keep it quick."""

    def __init__(self, member: str, data: bytes | None) -> None:
        self.member = member
        self.data = data
        """None if the file is missing or unreadable."""
        self.fields: RawMetadata = {}
        self.unparsed: tuple[str, ...] = ()
        """The lower-case names of fields that are unknown, repeated or malformed."""
        self.excess = self._parse(data or b"")
        """The limit that the file is past, in which case it has no fields."""
        self.project = normalize(self.fields.get("name", "").strip())
        self.version = try_version(self.fields.get("version", ""))
        self.requirements = valid_requirements(self.fields.get("requires_dist", []))

    @cached_property
    def on_pypi(self) -> RawMetadata:
        """The fields without those that PyPI drops on upload: empty ones, and "UNKNOWN" ones."""
        kept = {key: value for key, value in self.fields.items() if not _is_placeholder(value)}
        return cast(RawMetadata, kept)

    def is_at_least(self, metadata_version: str) -> bool:
        stated = try_version(self.fields.get("metadata_version", ""))
        return stated is not None and stated >= Version(metadata_version)

    def violation(self, cause: str) -> Violation:
        return Violation(cause, self.member)

    def _parse(self, data: bytes) -> str | None:
        headers = re.split(rb"\n\r?\n", data, maxsplit=1)[0]
        names = [line.partition(b":")[0] for line in headers.splitlines() if line[:1].strip()]
        # `parse_email` goes through all the headers once for each name among them.
        if len(names) > MAX_FIELDS or len(set(names)) > MAX_FIELD_NAMES:
            return f"has over {MAX_FIELDS:,} fields, or over {MAX_FIELD_NAMES} different ones"
        fields, unparsed = parse_email(data)
        for key in _EXPRESSIONS:
            value = fields.get(key, "")
            values = value if isinstance(value, list) else [value]
            if any(len(str(each)) > MAX_EXPRESSION_LENGTH for each in values):
                name = key.replace("_", "-").title()
                return f"has a {name} over the limit of {MAX_EXPRESSION_LENGTH:,} characters"
        self.fields, self.unparsed = fields, tuple(unparsed)
        return None


class RecordComparison(NamedTuple):
    """How a wheel's RECORD differs from its members."""

    unexpected: Collection[Row] = ()
    """The rows that do not give exactly a member's SHA-256 and size. Of repeats, the first."""
    unlisted: Collection[str] = ()
    """The members that have no row, folders included."""
    repeats: Collection[tuple[str, int]] = ()
    """Each path that has several rows, with their number."""
    malformed: str | None = None
    """Why RECORD does not parse, in which case nothing was compared."""


class InspectedWheel(Wheel):
    """A wheel whose members are being scanned. Each fact is worked out when first asked for."""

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
        return _compare_record(self.info_files["RECORD"], self.archive.by_name, self.scanned.sha256)

    @cached_property
    def entry_points(self) -> list[EntryPoint]:
        with suppress(KeyError, ValueError):
            return parse_entry_points(self.info_files["entry_points.txt"])
        return []

    @property
    def scripts(self) -> list[EntryPoint]:
        return [entry for entry in self.entry_points if entry.group in SCRIPT_GROUPS]

    @property
    def all_destinations(self) -> list[str]:
        """`destinations`, and the scripts that installers generate."""
        return [*self.destinations, *(f"<scripts>/{script.name}" for script in self.scripts)]

    @cached_property
    def plugins(self) -> list[DeclaredPlugin]:
        return declared_plugins(self)

    @cached_property
    def importable(self) -> Importable:
        required = [requirement.name for requirement in self.core.requirements.values()]
        return Importable(self.installed, self.read, self.core.project, required)

    @cached_property
    def libraries(self) -> ShippedLibraries:
        return ShippedLibraries(self.archive)


class InspectedSdist:
    """An sdist, read in one pass. Raises `SdistError` if it is damaged or over a limit."""

    def __init__(self, path: Path, size_limit: int | None) -> None:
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
                cause = unsafe(member)
                if cause:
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


def _compare_record(
    data: bytes, members: Mapping[str, Member], sha256: Mapping[str, bytes]
) -> RecordComparison:
    """One pass that keeps no sound row, since a wheel may have 500,000."""
    unlisted = dict(members)
    unexpected: dict[str, Row] = {}
    repeats: Counter[str] = Counter()
    try:
        for path, recorded, size in record_rows(data):
            if "\\" in path:  # PyPI and the installers forgive what some Windows builds write.
                path = path.replace("\\", "/")
            member, digest = unlisted.pop(path, None), sha256.get(path)
            if member is None and (path in members or path in unexpected):
                repeats[path] += 1
            elif not (
                member
                and digest
                and recorded == f"sha256={encode_digest(digest)}"
                and size == str(member.size)
            ):
                unexpected[path] = Row(path, recorded, size)
    except ValueError as error:
        return RecordComparison(malformed=str(error))
    counts = [(path, more + 1) for path, more in repeats.items()]
    return RecordComparison(unexpected.values(), unlisted, counts)


def _parse_tags(texts: list[str]) -> frozenset[Tag]:
    tags: set[Tag] = set()
    for text in texts:
        with suppress(ValueError):
            tags.update(parse_tag(text))
    return frozenset(tags)


def _is_placeholder(value: object) -> bool:
    # Of a repeated field, PyPI looks at the last value alone.
    last = value[-1] if isinstance(value, list) and value else value
    return value in ("", [""]) or str(last).strip() == "UNKNOWN"
