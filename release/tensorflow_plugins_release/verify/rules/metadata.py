"""Rules for METADATA and PKG-INFO: first what every installer needs, then what PyPI refuses.

PyPI's were read from the source of warehouse, as of August 2026. It drops a field that is empty or
"UNKNOWN" before it checks anything, so they go by `CoreMetadata.on_pypi`.
"""

from __future__ import annotations

import io
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from email.utils import getaddresses
from functools import lru_cache
from urllib.parse import urlsplit

from packaging.metadata import ExceptionGroup, InvalidMetadata, Metadata
from trove_classifiers import classifiers, deprecated_classifiers

from tensorflow_plugins_loader.support.names import normalize

from ...requirements import PROJECT_NAME, extras_in, parse_requirement
from ..findings import Violations, error, listed, warning
from ..inspected import CoreMetadata

_REQUIRED_FIELDS = ("Metadata-Version", "Name", "Version")
_CORRECT = "Correct the project's metadata and build it again."
_METADATA_VERSIONS = ("1.0", "1.1", "1.2", "2.1", "2.2", "2.3", "2.4", "2.5")
_SUMMARY_LENGTH, _LABEL_LENGTH = 512, 32
_BLANK_IN_MARKDOWN = r"""[ \t]*| {0,3}\[[^\]]+\]:[ \t]*\S+([ \t]+["'(].*["')])?[ \t]*"""
_ADDRESS = r"[^\s@]+@([^\s@._]+\.)+(?!(arpa|invalid|local|localhost|onion|test|\d+)$)[^\s@._]+"
_MAX_RST_LENGTH = 1_000_000
# What can still fail once a text has parsed: a role that names a lexer, and an embedded image.
_NEEDS_RENDERING = (":language:", ":loading:")


@error(_CORRECT)
def metadata_syntax(core: CoreMetadata) -> Violations:
    """Installers need METADATA in UTF-8, with one valid Metadata-Version, Name and Version."""
    if core.data is not None:
        yield from map(core.violation, _syntax_faults(core, core.data))


@error("Write it on one line, as the dependency specifiers standard has it.")
def requirement_syntax(core: CoreMetadata) -> Violations:
    """pip passes over a wheel with a requirement that it cannot parse."""
    for text in core.fields.get("requires_dist", []):
        if text not in core.requirements:
            yield core.violation(f'requires "{text}": {_parse_failure(text)}')


@error("Indent the later lines of a field such as License, so that no blank line ends the headers.")
def stranded_requirement(core: CoreMetadata) -> Violations:
    """Installers stop reading at the first blank line, and so install no dependencies."""
    # A README may quote such a line. Its content type, which comes late, shows whole headers.
    if core.fields.keys().isdisjoint({"requires_dist", "description_content_type"}):
        stranded = re.findall(r"(?m)^Requires-Dist: (.*\S)", core.fields.get("description", ""))
        if stranded:
            cause = f"has requirements below the end of its headers: {listed(stranded)}"
            yield core.violation(cause)


@warning("Declare the extra, or correct its name in the marker.")
def undeclared_extra(core: CoreMetadata) -> Violations:
    """pip installs nothing for an extra that no Provides-Extra line declares."""
    used = {extra for r in core.requirements.values() for extra in extras_in(r.marker)}
    for extra in sorted(used - set(map(normalize, core.fields.get("provides_extra", [])))):
        yield core.violation(f'has requirements for the undeclared extra "{extra}"')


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
    parsed = (parse_requirement(text) for text in related if not _parse_failure(text))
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
        if field.title() not in _REQUIRED_FIELDS
    ]
    if "name" in core.fields and "name" not in core.on_pypi and core.project:
        causes.append('has the Name "UNKNOWN", which PyPI takes for none')
    if known_version not in _METADATA_VERSIONS:
        causes.append(f"has Metadata-Version {known_version}, which PyPI does not take")
    for text in (
        *core.fields.get("provides_dist", []),
        *core.fields.get("obsoletes_dist", []),
    ):
        failure = _parse_failure(text)
        if failure:
            causes.append(f'refers to "{text}": {failure}')
    causes += (f"is not valid: {problem}" for problem in _invalid_fields(core))
    yield from (core.violation(cause) for cause in sorted(causes))


@error("Correct or remove it. For a new one, update trove-classifiers.", pypi_only=True)
def classifier(core: CoreMetadata) -> Violations:
    """PyPI refuses a classifier that is not on its list, as those under "Private ::" never are."""
    for text in sorted(set(core.on_pypi.get("classifiers", [])) - classifiers):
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
    length = len(core.on_pypi.get("summary", ""))
    if length > _SUMMARY_LENGTH:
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
        failure = render_failure(text)
    elif all(re.fullmatch(_BLANK_IN_MARKDOWN, line) for line in text.splitlines()):
        failure = "it has only link definitions"
    if failure:
        yield core.violation(f"has a description that does not render: {failure}")


def sent_license_files(core: CoreMetadata) -> list[str]:
    """The License-File values that PyPI gets. Before metadata 2.4, twine drops them."""
    return core.on_pypi.get("license_files", []) if core.is_at_least("2.4") else []


@lru_cache(maxsize=8)  # The wheels of one version share their description.
def render_failure(text: str) -> str | None:
    """The first complaint of PyPI's renderer about a text in reStructuredText, if it has one."""
    # Imported here: docutils takes longer to import than a small wheel takes to check.
    from docutils.core import publish_doctree  # type: ignore[import-untyped, unused-ignore]
    from docutils.utils import SystemMessage  # type: ignore[import-untyped, unused-ignore]
    from readme_renderer.rst import SETTINGS, render

    if len(text) > _MAX_RST_LENGTH:
        return f"it is over the limit of {_MAX_RST_LENGTH:,} characters for reStructuredText"
    quiet = {"warning_stream": io.StringIO(), "_disable_config": True}
    parse_only = {**SETTINGS, **quiet, "syntax_highlight": "none", "smart_quotes": False}
    messages = io.StringIO()
    try:
        # Parsing settles most texts, in under half the time of highlighting and writing HTML.
        if not any(option in text for option in _NEEDS_RENDERING):
            with suppress(SystemMessage):
                document = publish_doctree(text, settings_overrides=parse_only)
                if any(node.tagname in ("paragraph", "section") for node in document.children):
                    return None
        if render(text, stream=messages) is not None:
            return None
    except Exception as failure:  # docutils lets out what it does not expect, as on deep nesting.
        return f"the renderer fails with {type(failure).__name__}"
    return messages.getvalue().partition("\n")[0].replace("<string>:", "line ").rstrip(".")


def _parse_failure(requirement: str) -> str | None:
    """Why a requirement does not parse, if it does not."""
    if "\n" in requirement:
        return "it is folded over several lines"
    try:
        parse_requirement(requirement)
    except ValueError as failure:
        return str(failure)
    return None


def _syntax_faults(core: CoreMetadata, data: bytes) -> list[str]:
    try:
        if data.decode().startswith("\ufeff"):
            return ["starts with a byte order mark, which hides every header"]
    except UnicodeDecodeError as failure:
        return [f"is not UTF-8 at byte {failure.start:,}"]
    if core.excess:
        return [core.excess]
    valid = {
        "Metadata-Version": re.fullmatch(r"[12]\.\d+", core.fields.get("metadata_version", "")),
        "Name": re.fullmatch(PROJECT_NAME, core.fields.get("name", "")),
        "Version": core.version,
    }
    causes = []
    for field in _REQUIRED_FIELDS:
        found = core.fields.get(field.lower().replace("-", "_"))
        if field.lower() in core.unparsed:
            causes.append(f"has more than one {field}")
        elif not valid[field]:
            causes.append(f'has the invalid {field} "{found}"' if found else f"has no {field}")
    return causes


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
