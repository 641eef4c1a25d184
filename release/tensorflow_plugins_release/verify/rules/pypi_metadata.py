"""What PyPI refuses in METADATA, though installers would not."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator
from email.utils import getaddresses
from urllib.parse import urlsplit

from packaging.metadata import ExceptionGroup, InvalidMetadata, Metadata

from ...requirements import parse_requirement
from ..parsed_metadata import CoreMetadata
from ..rule import Violations, error
from .installers import REQUIRED_FIELDS, parse_failure

_CORRECT = "Correct the project's metadata and build it again."
_METADATA_VERSIONS = ("1.0", "1.1", "1.2", "2.1", "2.2", "2.3", "2.4", "2.5")
_SUMMARY_LENGTH, _LABEL_LENGTH = 512, 32
_BLANK_IN_MARKDOWN = r"""[ \t]*| {0,3}\[[^\]]+\]:[ \t]*\S+([ \t]+["'(].*["')])?[ \t]*"""
_ADDRESS = r"[^\s@]+@([^\s@._]+\.)+(?!(arpa|invalid|local|localhost|onion|test|\d+)$)[^\s@._]+"


@error(
    "Drop the label with \"tfplug stamp --local ''\", or check it with --target private.",
    pypi_only=True,
)
def local_version(core: CoreMetadata) -> Violations:
    """PyPI refuses a version with a local part."""
    if core.version and core.version.local:
        yield core.violation(f"gives the local version {core.version}")


@error("Require it by name and version.", pypi_only=True)
def url_requirement(core: CoreMetadata) -> Violations:
    """PyPI refuses a dependency on a URL."""
    related = [*core.fields.get("provides_dist", []), *core.fields.get("obsoletes_dist", [])]
    parsed = (parse_requirement(text) for text in related if not parse_failure(text))
    for requirement in (*core.requirements.values(), *parsed):
        if requirement.url:
            yield core.violation(f"refers to {requirement.name} by URL")


@error(_CORRECT, pypi_only=True)
def metadata_field(core: CoreMetadata) -> Violations:
    """PyPI and twine refuse a field that is unknown, malformed or newer than Metadata-Version."""
    known_version = core.fields.get("metadata_version", "")
    if not re.fullmatch(r"[12]\.\d+", known_version):
        return  # metadata-syntax reports that.
    causes = [
        f'has the unknown, repeated or malformed field "{field}"'
        for field in core.unparsed
        if field.title() not in REQUIRED_FIELDS
    ]
    if "name" in core.fields and "name" not in core.on_pypi and core.project:
        causes.append('has the Name "UNKNOWN", which PyPI takes for none')
    if known_version not in _METADATA_VERSIONS:
        causes.append(f"has Metadata-Version {known_version}, which PyPI does not take")
    for text in (
        *core.fields.get("provides_dist", []),
        *core.fields.get("obsoletes_dist", []),
    ):
        if failure := parse_failure(text):
            causes.append(f'refers to "{text}": {failure}')
    causes += (f"is not valid: {problem}" for problem in _invalid_fields(core))
    yield from (core.violation(cause) for cause in sorted(causes))


@error("Correct or remove it. For a new one, update trove-classifiers.", pypi_only=True)
def classifier(core: CoreMetadata) -> Violations:
    """PyPI refuses a classifier that is not on its list, as those under "Private ::" never are."""
    if stated := core.on_pypi.get("classifiers"):
        from trove_classifiers import classifiers, deprecated_classifiers

        for text in sorted(set(stated) - classifiers):
            kind = "deprecated" if text in deprecated_classifiers else "unknown"
            yield core.violation(f'has the {kind} classifier "{text}"')


@error("Keep License-Expression alone.", pypi_only=True)
def license_conflict(core: CoreMetadata) -> Violations:
    """PyPI refuses License beside License-Expression, which replaces it."""
    if core.on_pypi.get("license") and core.on_pypi.get("license_expression"):
        yield core.violation("has both License and License-Expression")


@error(
    "Shorten the description key of the project, and move the rest to the README.", pypi_only=True
)
def summary_length(core: CoreMetadata) -> Violations:
    """PyPI refuses a summary over 512 characters."""
    if (length := len(core.on_pypi.get("summary", ""))) > _SUMMARY_LENGTH:
        yield core.violation(f"has a summary of {length:,} characters")


@error("Use a whole http or https URL, under a short label.", pypi_only=True)
def project_url(core: CoreMetadata) -> Violations:
    """PyPI refuses a link that is not http or https, and a label over 32 characters."""
    metadata = core.on_pypi
    plain = {"Home-page": metadata.get("home_page"), "Download-URL": metadata.get("download_url")}
    links = [(label, url) for label, url in plain.items() if url]
    for label, url in (*links, *metadata.get("project_urls", {}).items()):
        if not 0 < len(label) <= _LABEL_LENGTH:
            yield core.violation(f'has the URL label "{label}", of {len(label)} characters')
        if not _is_web_address(url):
            yield core.violation(f'gives "{url}" as its {label}')


@error("Correct or remove the address.", pypi_only=True)
def email_address(core: CoreMetadata) -> Violations:
    """PyPI refuses an author's or maintainer's address that could not receive mail."""
    for text in (core.on_pypi.get("author_email"), core.on_pypi.get("maintainer_email")):
        address = _sole_address(text or "")
        if address and not re.fullmatch(_ADDRESS, address.lower()):
            yield core.violation(f'has the email address "{address}"')


@error(
    "Correct or remove the README, or declare its content type if it is Markdown.", pypi_only=True
)
def description(core: CoreMetadata) -> Violations:
    """PyPI refuses a description that does not render; with no type it is reStructuredText."""
    text = core.on_pypi.get("description")
    content_type = core.on_pypi.get("description_content_type", "text/x-rst").strip().lower()
    failure = None
    if not text or not content_type.startswith(("text/x-rst", "text/markdown")):
        return  # Plain text always renders.
    if not text.strip(string.whitespace):
        failure = "it is only white space"
    elif content_type.startswith("text/x-rst"):
        from ..description import render_failure  # Late: docutils takes long to import.

        failure = render_failure(text)
    elif all(re.fullmatch(_BLANK_IN_MARKDOWN, line) for line in text.splitlines()):
        failure = "it has only link definitions"
    if failure:
        yield core.violation(f"has a description that does not render: {failure}")


def sent_license_files(core: CoreMetadata) -> list[str]:
    """The License-File values that PyPI gets. Before metadata 2.4, twine drops them."""
    return core.on_pypi.get("license_files", []) if core.is_at_least("2.4") else []


def _invalid_fields(core: CoreMetadata) -> Iterator[str]:
    fields = core.fields.copy()
    # These have rules of their own, which hold for a private index too.
    fields.update({"name": "name", "version": "1"})
    if "requires_dist" in fields:
        fields["requires_dist"] = []
    if "requires_python" in fields:
        fields["requires_python"] = ""
    if fields["metadata_version"] not in _METADATA_VERSIONS:
        fields["metadata_version"] = _METADATA_VERSIONS[-1]
    if not sent_license_files(core):
        fields.pop("license_files", None)
    try:
        Metadata.from_raw(fields)
    except ExceptionGroup as group:
        yield from (str(each) for each in group.exceptions if isinstance(each, InvalidMetadata))


def _sole_address(text: str) -> str | None:
    """The address in a field that holds only one. PyPI does not check a list of them."""
    try:
        addresses = getaddresses([text]) if len(text) < 1000 else []
    except RecursionError:
        return text
    return addresses[0][1] if len(addresses) == 1 else None


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018 - it raises for a port that is no number
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and " " not in parts.netloc
