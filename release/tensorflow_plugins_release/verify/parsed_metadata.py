"""A wheel's METADATA or an sdist's PKG-INFO, parsed within limits that keep the parsers quick."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cached_property
from typing import cast

from packaging.metadata import RawMetadata, parse_email
from packaging.version import Version

from tensorflow_plugins_loader.support.names import normalize

from ..requirements import Requirement, parse_requirement
from .rule import Violation

MAX_METADATA_BYTES = 4 << 20
MAX_FIELDS = 20_000
MAX_FIELD_NAMES = 200
MAX_EXPRESSION_LENGTH = 4000

_EXPRESSIONS = (
    *("version", "requires_python", "requires_dist", "provides_dist", "obsoletes_dist"),
    *("description_content_type", "license_expression"),
)


class CoreMetadata:
    """What cannot be parsed is left out, and the one rule that covers it says why."""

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
        self.version = version_or_none(self.fields.get("version", ""))
        self.requirements: dict[str, Requirement] = {}
        """Those that parse, by their text."""
        for text in self.fields.get("requires_dist", []):
            with suppress(ValueError):
                self.requirements[text] = parse_requirement(text)

    @cached_property
    def on_pypi(self) -> RawMetadata:
        """The fields without those that PyPI drops on upload: empty ones, and "UNKNOWN" ones."""
        kept = {key: value for key, value in self.fields.items() if not _is_placeholder(value)}
        return cast(RawMetadata, kept)

    def is_at_least(self, metadata_version: str) -> bool:
        stated = version_or_none(self.fields.get("metadata_version", ""))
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


def version_or_none(text: str) -> Version | None:
    with suppress(ValueError):
        return Version(text)
    return None


def _is_placeholder(value: object) -> bool:
    # Of a repeated field, PyPI looks at the last value alone.
    last = value[-1] if isinstance(value, list) and value else value
    return value in ("", [""]) or str(last).strip() == "UNKNOWN"
