"""The facts about one wheel that rules go by, each worked out once and only when asked for.

A fact that cannot be had is empty or None, and the one rule that covers its source says why. So a
broken part costs one finding and hides no other.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.metadata import RawMetadata
from packaging.requirements import Requirement
from packaging.tags import Tag, parse_tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..progress import silent
from ..wheels.archive import Archive, ArchiveError, Member, open_archive
from ..wheels.entry_points import EntryPoint, parse_entry_points
from ..wheels.metadata import header_values
from ..wheels.names import WheelName, installed_path, top_folders
from ..wheels.record import MAX_RECORD_BYTES, Row, parse_record
from ..wheels.structure import Fault, survey
from .contents import Contents, Scan
from .metadata import ParsedMetadata, parse_metadata
from .modules import Modules
from .options import VerifyOptions

if TYPE_CHECKING:
    from .linkage import Linkage


@dataclass(frozen=True)
class Wheel:
    path: Path
    archive: Archive
    scan: Scan
    options: VerifyOptions

    @cached_property
    def contents(self) -> Contents:
        """This waits for the scan, so the rules that need it come last."""
        return self.scan.result()

    @cached_property
    def zip_faults(self) -> list[Fault]:
        return survey(self.archive).faults

    @cached_property
    def files(self) -> dict[str, Member]:
        return {name: m for name, m in self.archive.by_name.items() if not name.endswith("/")}

    @cached_property
    def installed(self) -> dict[str, Member]:
        """The files that land in site-packages, by their path there."""
        if not self.data_folders:
            return self.files
        return {path: m for name, m in self.files.items() if (path := installed_path(name))}

    @cached_property
    def destinations(self) -> list[str]:
        """Where each of `files` lands: a path in site-packages, or one such as `<scripts>/acme`."""
        if not self.data_folders:
            return list(self.files)
        return [installed_path(name) or _outside_site_packages(name) for name in self.files]

    def read(self, name: str, limit: int = 1 << 20) -> bytes | None:
        """A small member's content; None if it is absent, damaged or over the limit."""
        with suppress(KeyError, ArchiveError):
            return self.archive.read(self.files[name], limit)
        return None

    @cached_property
    def name(self) -> WheelName | None:
        """The parts of the file name, if installers accept it."""
        with suppress(InputError, InvalidWheelFilename):
            parse_wheel_filename(self.path.name)
            return WheelName.parse(self.path)
        return None

    @cached_property
    def tags(self) -> frozenset[Tag]:
        return parse_wheel_filename(self.path.name)[3] if self.name else frozenset()

    @cached_property
    def data_folders(self) -> list[str]:
        return top_folders(self.files, ".data")

    @cached_property
    def dist_infos(self) -> list[str]:
        return top_folders(self.archive.by_name, ".dist-info")

    @property
    def named_dist_info(self) -> str:
        """The folder that the file name calls for, letter for letter."""
        return f"{self.name.distribution}-{self.name.version}.dist-info" if self.name else ""

    @cached_property
    def dist_info(self) -> str:
        """That folder if it is there, else the first of its kind."""
        if self.named_dist_info in self.dist_infos or not self.dist_infos:
            return self.named_dist_info
        return self.dist_infos[0]

    @property
    def dist_info_agrees(self) -> bool:
        """Whether it has the file name's project and version, in any spelling."""
        project, _, version = self.dist_info.removesuffix(".dist-info").rpartition("-")
        return (
            self.name is not None
            and normalize(project) == normalize(self.name.distribution)
            and version_or_none(version) == Version(self.name.version)
        )

    def info(self, file: str) -> str:
        """The member name of a file in the dist-info folder."""
        return f"{self.dist_info}/{file}"

    @property
    def info_limits(self) -> dict[str, int]:
        """The files of the dist-info folder that are read, and how large each may be."""
        # A file's row in RECORD is about as long as its entry in the zip directory.
        record = min(MAX_RECORD_BYTES, (1 << 20) + 3 * self.archive.directory.size)
        return {
            "METADATA": 4 << 20,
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

    def wheel_headers(self, name: str) -> list[str]:
        return header_values(self.info_files.get("WHEEL", b""), name)

    @cached_property
    def stated_tags(self) -> frozenset[Tag]:
        """Those in WHEEL. A line multiplies out its dotted parts, so a long one is passed over."""
        tags: set[Tag] = set()
        for text in self.wheel_headers("Tag"):
            with suppress(ValueError):
                tags.update(parse_tag(text) if text.count(".") < 20 else ())
        return frozenset(tags)

    @cached_property
    def parsed_metadata(self) -> ParsedMetadata:
        return parse_metadata(self.info_files.get("METADATA", b""))

    @property
    def metadata(self) -> RawMetadata:
        return self.parsed_metadata.fields

    @property
    def project(self) -> str:
        return normalize(self.metadata.get("name", "").strip())

    @cached_property
    def version(self) -> Version | None:
        return version_or_none(self.metadata.get("version", ""))

    @cached_property
    def requirements(self) -> dict[str, Requirement]:
        """Those that parse, by their text."""
        parsed = {}
        for text in self.metadata.get("requires_dist", []):
            with suppress(ValueError, RecursionError):
                parsed[text] = Requirement(text)
        return parsed

    @cached_property
    def record(self) -> list[Row] | None:
        with suppress(KeyError, ValueError):
            rows = parse_record(self.info_files["RECORD"])
            # PyPI and the installers forgive the backslashes that some Windows builds write.
            return [
                r._replace(path=r.path.replace("\\", "/")) if "\\" in r.path else r for r in rows
            ]
        return None

    @cached_property
    def entry_points(self) -> list[EntryPoint]:
        with suppress(KeyError, ValueError):
            return parse_entry_points(self.info_files["entry_points.txt"])
        return []

    @cached_property
    def modules(self) -> Modules:
        return Modules(self)

    @cached_property
    def linkage(self) -> Linkage:
        from .linkage import Linkage

        return Linkage(self.archive)


@contextmanager
def open_wheel(path: Path) -> Iterator[Wheel]:
    """For its facts alone: no member is read until one of them needs it."""
    with open_archive(path) as archive:
        yield Wheel(path, archive, Scan(archive, partial(silent, path.name)), VerifyOptions())


def version_or_none(text: str) -> Version | None:
    with suppress(ValueError):
        return Version(text)
    return None


def _outside_site_packages(name: str) -> str:
    folder, _, rest = name.partition("/")
    scheme, _, path = rest.partition("/")
    # Each project's headers get a folder of their own.
    return f"<{scheme}>/{folder}/{path}" if scheme == "headers" else f"<{scheme}>/{path}"
