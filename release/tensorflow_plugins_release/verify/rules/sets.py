"""The wheels of one run against each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from packaging.requirements import Requirement

from tensorflow_plugins_loader.support.names import normalize

from ..markers import depends_on_environment, extras_in
from ..rule import Fault, Faults, error, listed, warning
from ..siblings import Among, Outline

_DEPENDENCY_FIELDS = ("requires_dist", "requires_python", "provides_extra")
# Each platform may bundle other libraries, and be built by another version of the back end.
_MAY_DIFFER = ("license", "license_files", "metadata_version", "dynamic", "name", "version")


@error("Build all from one commit, and state what differs by platform with markers.")
def differing_dependencies(among: Among) -> Faults:
    """Resolvers such as uv read one wheel of a version and take its word for all the others."""
    ours, first = _dependencies(among.wheel), _dependencies(among.first_of_version)
    sides = {"adds": ours - first, "lacks": first - ours}
    if differences := [f"{verb} {listed(lines)}" for verb, lines in sides.items() if lines]:
        cause = f"differs from that of {among.first_of_version.path.name}: it "
        yield Fault(cause + " and ".join(differences), among.wheel.metadata_member)


@warning("Build all from one commit.")
def differing_metadata(among: Among) -> Faults:
    """An index describes a version by whichever of its wheels arrives first."""
    ours: Mapping[str, object] = among.wheel.metadata
    first: Mapping[str, object] = among.first_of_version.metadata
    fields = {*ours, *first}.difference(_DEPENDENCY_FIELDS, _MAY_DIFFER)
    if differing := [f for f in fields if _words(ours.get(f)) != _words(first.get(f))]:
        names = listed(field.replace("_", "-") for field in differing)
        cause = f"differs from that of {among.first_of_version.path.name} in {names}"
        yield Fault(cause, among.wheel.metadata_member)


@error('Stamp the wheels in one call of "tfplug stamp", which moves the pins between them.')
def broken_pin(among: Among) -> Faults:
    """Wheels that are released together could not be installed together."""
    # Requirements on one project under different environments are alternatives: one must hold.
    alternatives: dict[object, list[Requirement]] = defaultdict(list)
    for requirement in among.wheel.requirements:
        project = normalize(requirement.name)
        if project in among.projects:
            varies = depends_on_environment(requirement)
            key = (project, extras_in(requirement)) if varies else str(requirement)
            alternatives[key].append(requirement)
    for requirements in alternatives.values():
        offered = among.projects[normalize(requirements[0].name)]
        versions = {wheel.version for wheel in offered}
        if not any(
            r.specifier.contains(v, prereleases=True) for r in requirements for v in versions
        ):
            wanted = " or ".join(f"{r.name}{r.specifier}" for r in requirements)
            cause = f"requires {wanted}, but the wheel given is {listed(versions)}"
            yield Fault(cause, among.wheel.metadata_member)


@error("Keep the file in one project. A namespace package needs no __init__.py.")
def shared_file(among: Among) -> Faults:
    """Installing one project overwrites the other's file, and uninstalling it deletes the file."""
    for path in among.wheel.destinations:
        first = among.first_to_install.get(path, among.wheel)
        if first.project != among.wheel.project:
            yield Fault(f"is also installed by {first.path.name}", path)


def _dependencies(wheel: Outline) -> set[str]:
    """Spelled alike, whichever back end wrote them."""
    python = sorted("".join(wheel.metadata.get("requires_python", "").split()).split(","))
    return {
        *(
            normalize(r.name) + str(r).removeprefix(r.name).partition("@")[0]
            for r in wheel.requirements
        ),
        *(f"the extra {normalize(extra)}" for extra in wheel.metadata.get("provides_extra", [])),
        *([f"Python {','.join(python)}"] if any(python) else []),
    }


def _words(value: object) -> list[str]:
    """A field without the line endings and the order of lines that vary between builders."""
    if isinstance(value, dict):
        value = list(map(str, value.items()))
    return sorted(value) if isinstance(value, list) else str(value or "").split()
