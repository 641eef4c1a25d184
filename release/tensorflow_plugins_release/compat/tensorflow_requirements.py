"""The requirements that a distribution has on flavours of TensorFlow."""

from __future__ import annotations

from collections.abc import Iterable

from tensorflow_plugins_loader.runtime.flavours import FLAVOURS
from tensorflow_plugins_loader.support.errors import InputError

from ..platforms import Platform
from ..requirements import Requirement, parse_requirement, required_name


def on_tensorflow(requirements: Iterable[str]) -> tuple[str, ...]:
    return tuple(text for text in requirements if required_name(text) in FLAVOURS)


def applicable(requirements: Iterable[str], platform: Platform) -> list[Requirement]:
    """The requirements that an install with no extras follows on that platform."""
    found = []
    for text in requirements:
        from packaging.markers import Marker

        try:
            requirement = parse_requirement(text)
            if not requirement.marker or Marker(requirement.marker).evaluate(platform.values):
                found.append(requirement)
        except ValueError as error:
            raise InputError(f"The requirement {text!r} in the metadata is not valid.") from error
    return found
