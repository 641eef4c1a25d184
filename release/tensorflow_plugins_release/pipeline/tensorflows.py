"""The TensorFlows that a release is built against, as `--tensorflow` names them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from tensorflow_plugins_loader.runtime.flavours import in_range, is_flavour
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..requirements import parse_requirement
from ..versions import try_version


class TensorFlowChoice(NamedTuple):
    text: str
    """As the user wrote it."""
    flavour: str | None
    """None leaves the flavour to the project's build requirements."""
    specifier: str

    @classmethod
    def parse(cls, text: str) -> TensorFlowChoice:
        """Read "2.18", "2.18.1", or a requirement such as "tf-nightly-cpu"."""
        if re.fullmatch(r"[0-9]+\.[0-9]+(\.\*)?", text):
            return cls(text, None, f"=={text.removesuffix('.*')}.*")
        if (version := try_version(text)) and len(version.release) > 2:
            return cls(text, None, f"=={version}")
        with suppress(ValueError):
            name, extras, specifier, url, marker = parse_requirement(text)
            if is_flavour(name) and not (extras or url or marker):
                return cls(text, name, str(specifier))
        raise InputError(
            f"{text!r} names no TensorFlow. Write a version such as 2.18 or 2.18.1, or a "
            "requirement such as tf-nightly-cpu."
        )

    @classmethod
    def parse_all(cls, texts: Iterable[str]) -> tuple[TensorFlowChoice, ...]:
        return tuple(map(cls.parse, dict.fromkeys(texts)))

    def is_met_by(self, claim: str) -> bool:
        """Whether a build is for this choice. `claim` is "tensorflow-cpu==2.18.1", or a range."""
        flavour, _, version = claim.partition("==")
        if is_flavour(flavour):
            in_choice = SpecifierSet(self.specifier).contains(version, prereleases=True)
            return in_choice and self.flavour in (None, normalize(flavour))
        sample = try_version(self.specifier.removeprefix("==").removesuffix(".*"))
        return sample is None or in_range(str(sample), claim)

    def __str__(self) -> str:
        return self.text if self.flavour else f"TensorFlow {self.text}"


def pinned_tensorflow(installed: Mapping[str, str]) -> str | None:
    """The TensorFlow among an environment's versions, such as "tensorflow-cpu==2.18.1"."""
    return next((f"{name}=={installed[name]}" for name in installed if is_flavour(name)), None)
