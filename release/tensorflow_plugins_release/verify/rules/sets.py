"""Rules that compare the files of one run with each other.

Of each file, a `Sibling` is kept once it is closed. A rule is given one of them among the others.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.names import normalize

from ...requirements import Requirement, depends_on_environment, extras_in, split_requirement
from ...versions import satisfies
from ...wheels.names import SDIST_ENDING
from ..findings import Violation, Violations, error, listed, warning
from ..inspected import CoreMetadata

_DEPENDENCY_FIELDS = frozenset({"requires_dist", "requires_python", "provides_extra"})
# Each platform may bundle other libraries, and be built by another version of the back end.
_MAY_DIFFER = ("license", "license_files", "metadata_version", "dynamic", "name", "version")
_PEOPLE_AND_PAGE = ("author", "author_email", "maintainer", "maintainer_email", "home_page")


class Sibling(NamedTuple):
    """A wheel or an sdist whose metadata gives its project and version."""

    path: Path
    core: CoreMetadata
    version: Version
    destinations: Sequence[str]
    """Every file that installing a wheel writes, generated scripts included."""

    @property
    def is_sdist(self) -> bool:
        return self.path.name.endswith(SDIST_ENDING)

    @property
    def origins(self) -> set[str]:
        """Who made it and where it lives, as far as its metadata says."""
        fields: Mapping[str, object] = self.core.on_pypi
        stated = [fields[key] for key in _PEOPLE_AND_PAGE if key in fields]
        stated += self.core.on_pypi.get("project_urls", {}).values()
        return {str(each).lower().rstrip("/") for each in stated}


class FileInSet(NamedTuple):
    file: Sibling
    projects: Mapping[str, Sequence[Sibling]]
    """All the files of the run, by project."""
    first_of_version: Sibling
    """The first wheel with this project and version, or this file if there is none."""
    first_to_install: Mapping[str, Sibling]
    """The first wheel that installs each path. Empty if the run has only one project."""
    one_release: bool
    """Whether the caller knows that all the files are released together."""


def each_in_set(siblings: Sequence[Sibling], one_release: bool) -> Iterator[FileInSet]:
    projects = defaultdict(list)
    for each in siblings:
        projects[each.core.project].append(each)
    wheels = [each for each in reversed(siblings) if not each.is_sdist]
    versions = {(wheel.core.project, wheel.version): wheel for wheel in wheels}
    installers = {}
    if len(projects) > 1:
        installers = {path: wheel for wheel in wheels for path in wheel.destinations}
    for each in siblings:
        first = versions.get((each.core.project, each.version), each)
        yield FileInSet(each, projects, first, installers, one_release)


@error("Build all from one commit, and state what differs by platform with markers.")
def differing_dependencies(among: FileInSet) -> Violations:
    """Resolvers such as uv read one file of a version and take its word for all the others."""
    file, first = among.file, among.first_of_version
    if file is first:
        return
    fields = _binding(file, _DEPENDENCY_FIELDS)
    ours, theirs = (set(_dependencies(each.core, fields)) for each in (file, first))
    sides = {"adds": ours - theirs, "lacks": theirs - ours}
    differences = [f"{verb} {listed(lines)}" for verb, lines in sides.items() if lines]
    if differences:
        cause = f"differs from that of {first.path.name}: it {' and '.join(differences)}"
        yield file.core.violation(cause)


@warning("Build all from one commit.")
def differing_metadata(among: FileInSet) -> Violations:
    """An index describes a version by whichever of its files arrives first."""
    file, first = among.file, among.first_of_version
    if file is first:
        return
    ours: Mapping[str, object] = file.core.on_pypi
    theirs: Mapping[str, object] = first.core.on_pypi
    fields = _binding(file, {*ours, *theirs}.difference(_DEPENDENCY_FIELDS, _MAY_DIFFER))
    differing = [field for field in fields if _words(ours.get(field)) != _words(theirs.get(field))]
    if differing:
        names = listed(field.replace("_", "-") for field in differing)
        yield file.core.violation(f"differs from that of {first.path.name} in {names}")


@error('Stamp the files in one call of "tfplug stamp", which moves the pins between them.')
def broken_pin(among: FileInSet) -> Violations:
    """Projects that are released together could not be installed together."""
    file, first = among.file, among.first_of_version
    # The files of one version share their pins, and one of them is enough to report.
    reported = set() if file is first else set(_broken_pins(first, among))
    causes = (cause for cause in _broken_pins(file, among) if cause not in reported)
    return map(file.core.violation, causes)


@error("Keep the file in one project. A namespace package needs no __init__.py.")
def shared_file(among: FileInSet) -> Violations:
    """Installing one project overwrites the other's file, and uninstalling it deletes the file."""
    if not among.first_to_install:
        return
    for path in among.file.destinations:
        first = among.first_to_install[path]
        if first.core.project != among.file.core.project:
            yield Violation(f"is also installed by {first.path.name}", path)


def _broken_pins(file: Sibling, among: FileInSet) -> Iterator[str]:
    # Requirements on one project under different environments are alternatives: one must hold.
    alternatives: dict[object, dict[str, Requirement]] = defaultdict(dict)
    for text, wanted in file.core.requirements.items():
        if wanted.name in among.projects:
            varies = depends_on_environment(wanted.marker)
            key = (wanted.name, extras_in(wanted.marker)) if varies else wanted
            spelled = (split_requirement(text) or wanted).name
            alternatives[key][f"{spelled}{wanted.specifier}"] = wanted
    for pins in alternatives.values():
        pairs = [(pin, other) for pin in pins.values() for other in among.projects[pin.name]]
        if any(satisfies(other.version, pin.specifier) for pin, other in pairs):
            continue
        if among.one_release or any(_released_together(file, *pair) for pair in pairs):
            versions = listed({other.version for _, other in pairs})
            yield f"requires {' or '.join(pins)}, but the wheel given is {versions}"


def _released_together(file: Sibling, pin: Requirement, other: Sibling) -> bool:
    """Whether two files belong to one release, rather than merely lying in one folder."""
    same_nightly = file.version.dev and file.version.dev == other.version.dev
    only_its_suffix_misses = pin.specifier.contains(other.version.base_version)
    if file.core.project == other.core.project or same_nightly or only_its_suffix_misses:
        return True
    if file.origins and other.origins:
        return not file.origins.isdisjoint(other.origins)
    # With no author or page to go by. To cap a newer version is what a stranger would do.
    same_family = len({each.core.project.partition("-")[0] for each in (file, other)}) == 1
    missed = {each.operator for each in pin.specifier if not satisfies(other.version, str(each))}
    return same_family or not (missed <= {"<", "<=", "!="} or extras_in(pin.marker))


def _binding(file: Sibling, fields: Collection[str]) -> list[str]:
    """The fields that the version's wheels must share. An sdist may leave some to the build."""
    if not file.is_sdist:
        return list(fields)
    dynamic = {name.lower().replace("-", "_") for name in file.core.fields.get("dynamic", [])}
    # The parsed names of repeated fields, such as "classifiers", are plurals.
    static = [field for field in fields if dynamic.isdisjoint((field, field.removesuffix("s")))]
    return static if file.core.is_at_least("2.2") else []


def _dependencies(core: CoreMetadata, fields: Collection[str]) -> Iterator[str]:
    """What these fields ask for, spelled alike whichever back end wrote them."""
    if "requires_dist" in fields:
        yield from (str(each._replace(url="")) for each in core.requirements.values())
    if "provides_extra" in fields:
        yield from (f"the extra {normalize(e)}" for e in core.fields.get("provides_extra", []))
    python = sorted("".join(core.fields.get("requires_python", "").split()).split(","))
    if "requires_python" in fields and any(python):
        yield f"Python {','.join(python)}"


def _words(value: object) -> list[str]:
    """A field without the line endings and the order of lines that vary between builders."""
    if isinstance(value, dict):
        value = list(map(str, value.items()))
    return sorted(value) if isinstance(value, list) else str(value or "").split()
