"""Rules for what every installer needs of METADATA or PKG-INFO."""

from __future__ import annotations

import re

from tensorflow_plugins_loader.support.names import normalize

from ...requirements import PROJECT_NAME, extras_in, parse_requirement
from ..parsed_metadata import CoreMetadata
from ..rule import Violations, error, listed, warning

REQUIRED_FIELDS = ("Metadata-Version", "Name", "Version")


@error("Correct the project's metadata and build it again.")
def metadata_syntax(core: CoreMetadata) -> Violations:
    """Installers need METADATA in UTF-8, with one valid Metadata-Version, Name and Version."""
    return map(core.violation, [] if core.data is None else _syntax_faults(core, core.data))


@error("Write it on one line, as the dependency specifiers standard has it.")
def requirement_syntax(core: CoreMetadata) -> Violations:
    """pip passes over a wheel with a requirement that it cannot parse."""
    for text in core.fields.get("requires_dist", []):
        if text not in core.requirements:
            yield core.violation(f'requires "{text}": {parse_failure(text)}')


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


def parse_failure(requirement: str) -> str | None:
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
    for field in REQUIRED_FIELDS:
        found = core.fields.get(field.lower().replace("-", "_"))
        if field.lower() in core.unparsed:
            causes.append(f"has more than one {field}")
        elif not valid[field]:
            causes.append(f'has the invalid {field} "{found}"' if found else f"has no {field}")
    return causes
