"""Rules that compare the wheels of one run with each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from tensorflow_plugins_loader.support.names import normalize

from ...requirements import Requirement, depends_on_environment, extras_in, split_requirement
from ..rule import Violation, Violations, error, listed, warning
from ..siblings import Sibling, WheelInSet

_DEPENDENCY_FIELDS = ("requires_dist", "requires_python", "provides_extra")
# Each platform may bundle other libraries, and be built by another version of the back end.
_MAY_DIFFER = ("license", "license_files", "metadata_version", "dynamic", "name", "version")


@error("Build all from one commit, and state what differs by platform with markers.")
def differing_dependencies(among: WheelInSet) -> Violations:
    """Resolvers such as uv read one wheel of a version and take its word for all the others."""
    ours, first = _dependencies(among.wheel), _dependencies(among.first_of_version)
    sides = {"adds": ours - first, "lacks": first - ours}
    if differences := [f"{verb} {listed(lines)}" for verb, lines in sides.items() if lines]:
        cause = f"differs from that of {among.first_of_version.path.name}: it "
        yield among.wheel.core.violation(cause + " and ".join(differences))


@warning("Build all from one commit.")
def differing_metadata(among: WheelInSet) -> Violations:
    """An index describes a version by whichever of its wheels arrives first."""
    ours: Mapping[str, object] = among.wheel.core.fields
    first: Mapping[str, object] = among.first_of_version.core.fields
    fields = {*ours, *first}.difference(_DEPENDENCY_FIELDS, _MAY_DIFFER)
    if differing := [f for f in fields if _words(ours.get(f)) != _words(first.get(f))]:
        names = listed(field.replace("_", "-") for field in differing)
        cause = f"differs from that of {among.first_of_version.path.name} in {names}"
        yield among.wheel.core.violation(cause)


@error('Stamp the wheels in one call of "tfplug stamp", which moves the pins between them.')
def broken_pin(among: WheelInSet) -> Violations:
    """Wheels that are released together could not be installed together."""
    # Requirements on one project under different environments are alternatives: one must hold.
    alternatives: dict[object, dict[str, Requirement]] = defaultdict(dict)
    for text, wanted in among.wheel.core.requirements.items():
        if wanted.name in among.projects:
            varies = depends_on_environment(wanted.marker)
            key = (wanted.name, extras_in(wanted.marker)) if varies else wanted
            spelled = (split_requirement(text) or wanted).name
            alternatives[key][f"{spelled}{wanted.specifier}"] = wanted
    for pins in alternatives.values():
        offered = [wheel for pin in pins.values() for wheel in among.projects[pin.name]]
        versions = {wheel.core.version for wheel in offered if wheel.core.version}
        if not any(
            pin.specifier.contains(v, prereleases=True) for pin in pins.values() for v in versions
        ):
            cause = f"requires {' or '.join(pins)}, but the wheel given is {listed(versions)}"
            yield among.wheel.core.violation(cause)


@error("Keep the file in one project. A namespace package needs no __init__.py.")
def shared_file(among: WheelInSet) -> Violations:
    """Installing one project overwrites the other's file, and uninstalling it deletes the file."""
    for path in among.wheel.destinations:
        first = among.first_to_install.get(path, among.wheel)
        if first.core.project != among.wheel.core.project:
            yield Violation(f"is also installed by {first.path.name}", path)


def _dependencies(wheel: Sibling) -> set[str]:
    """A wheel's dependencies, spelled alike whichever back end wrote them."""
    python = sorted("".join(wheel.core.fields.get("requires_python", "").split()).split(","))
    return {
        *(str(each._replace(url="")) for each in wheel.core.requirements.values()),
        *(f"the extra {normalize(extra)}" for extra in wheel.core.fields.get("provides_extra", [])),
        *([f"Python {','.join(python)}"] if any(python) else []),
    }


def _words(value: object) -> list[str]:
    """A field without the line endings and the order of lines that vary between builders."""
    if isinstance(value, dict):
        value = list(map(str, value.items()))
    return sorted(value) if isinstance(value, list) else str(value or "").split()
