"""What every installer needs of METADATA."""

from __future__ import annotations

import re

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tensorflow_plugins_loader.support.names import normalize

from ...requirements import PROJECT_NAME
from ..markers import extras_in
from ..rule import Fault, Faults, error, listed, warning
from ..wheel import Wheel

REQUIRED_FIELDS = ("Metadata-Version", "Name", "Version")


@error("Correct the project's metadata and build it again.")
def metadata_syntax(wheel: Wheel) -> Faults:
    """Installers need METADATA in UTF-8, with one valid Metadata-Version, Name and Version."""
    data = wheel.info_files.get("METADATA")
    if data is not None:
        yield from (Fault(cause, wheel.info("METADATA")) for cause in _syntax_faults(wheel, data))


@error("Write it on one line, as the dependency specifiers standard has it.")
def requirement_syntax(wheel: Wheel) -> Faults:
    """pip passes over a wheel with a requirement that it cannot parse."""
    for text in wheel.metadata.get("requires_dist", []):
        if text not in wheel.requirements:
            yield Fault(f'requires "{text}": {parse_failure(text)}', wheel.info("METADATA"))


@error("Indent the later lines of a field such as License, so that no blank line ends the headers.")
def stranded_requirement(wheel: Wheel) -> Faults:
    """Installers stop reading at the first blank line, and so install no dependencies."""
    # A README may quote such a line. Its content type, which comes late, shows whole headers.
    if wheel.metadata.keys().isdisjoint({"requires_dist", "description_content_type"}):
        stranded = re.findall(r"(?m)^Requires-Dist: (.*\S)", wheel.metadata.get("description", ""))
        if stranded:
            cause = f"has requirements below the end of its headers: {listed(stranded)}"
            yield Fault(cause, wheel.info("METADATA"))


@warning("Declare the extra, or correct its name in the marker.")
def undeclared_extra(wheel: Wheel) -> Faults:
    """pip installs nothing for an extra that no Provides-Extra line declares."""
    used = {extra for r in wheel.requirements.values() for extra in extras_in(r)}
    for extra in sorted(used - set(map(normalize, wheel.metadata.get("provides_extra", [])))):
        yield Fault(f'has requirements for the undeclared extra "{extra}"', wheel.info("METADATA"))


@error("Correct requires-python, or leave this wheel out of the release.")
def requires_python(wheel: Wheel) -> Faults:
    """No Python can install a wheel whose Requires-Python is malformed or excludes its own tag."""
    text = wheel.metadata.get("requires_python", "")
    try:
        allowed = SpecifierSet(text)
    except ValueError:
        yield Fault(f'has the malformed Requires-Python "{text}"', wheel.info("METADATA"))
        return
    # Other tags, such as py3 and cp39-abi3, stand for every later version too.
    exact = [re.fullmatch(r"cp(\d)(\d{1,3})[a-z]*", tag.abi) for tag in wheel.tags]
    versions = (f"{m[1]}.{m[2]}.{micro}" for m in exact if m for micro in range(40))
    if exact and all(exact) and not any(map(allowed.contains, versions)):
        built = listed({tag.interpreter for tag in wheel.tags})
        yield Fault(f"requires Python {text}, but the wheel is for {built}", wheel.info("METADATA"))


def parse_failure(requirement: str) -> str | None:
    """Why a requirement does not parse, if it does not."""
    if "\n" in requirement:
        return "it is folded over several lines"
    try:
        Requirement(requirement)
    except (ValueError, RecursionError) as failure:
        return str(failure).partition("\n")[0]
    return None


def _syntax_faults(wheel: Wheel, data: bytes) -> list[str]:
    try:
        if data.decode().startswith("\ufeff"):
            return ["starts with a byte order mark, which hides every header"]
    except UnicodeDecodeError as failure:
        return [f"is not UTF-8 at byte {failure.start:,}"]
    if wheel.parsed_metadata.excess:
        return [wheel.parsed_metadata.excess]
    valid = {
        "Metadata-Version": re.fullmatch(r"[12]\.\d+", wheel.metadata.get("metadata_version", "")),
        "Name": re.fullmatch(PROJECT_NAME, wheel.metadata.get("name", "")),
        "Version": wheel.version,
    }
    causes = []
    for field in REQUIRED_FIELDS:
        found = wheel.metadata.get(field.lower().replace("-", "_"))
        if field.lower() in wheel.parsed_metadata.unparsed:
            causes.append(f"has more than one {field}")
        elif not valid[field]:
            causes.append(f'has the invalid {field} "{found}"' if found else f"has no {field}")
    return causes
