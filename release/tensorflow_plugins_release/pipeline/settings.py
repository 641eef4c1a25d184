"""The settings of `[tool.tfplug.release]`, with the TensorFlows and the globs that they name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

from tensorflow_plugins_loader.runtime.flavours import in_range, is_flavour
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..project import Project, Section
from ..requirements import parse_requirement
from ..versions import satisfies, try_version

DEFAULT_SMOKE_SECONDS = 600

_WILDCARD = re.compile(r"(\*\*/|\*\*|\*|\?|\[[^\]/]+\])")
_WILDCARD_MEANINGS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class ReleaseSettings:
    pythons: tuple[str, ...]
    tensorflows: tuple[TensorFlowChoice, ...]
    exclude: tuple[Glob, ...]
    before_build: str | None
    build_lock: Path | None
    """Its name may hold `{python}`."""
    sdist: bool
    repair: bool
    repair_exclude: tuple[str, ...]
    manylinux: str | None
    smoke: bool
    smoke_timeout: int
    smoke_imports: tuple[str, ...] | None
    smoke_requires: tuple[str, ...]
    smoke_test: str | None
    tag_prefix: str | None

    @classmethod
    def of_project(cls, project: Path, root: Path | None = None) -> ReleaseSettings:
        """A project's settings. Those of a monorepo's `root` hold for the keys that it lacks."""
        keys = ["projects", *(field.name.replace("_", "-") for field in fields(cls))]
        own = Project.read(project).settings("release", keys)
        shared = Project.read(root).settings("release", keys)
        sections = {key: own if key in own.values else shared for key in keys}

        def text(key: str) -> str | None:
            return sections[key].value(key, str)

        def strings(key: str) -> tuple[str, ...]:
            return sections[key].strings(key)

        def is_on(key: str) -> bool:
            return sections[key].value(key, bool) is not False

        lock = text("build-lock")
        chooses_imports = "smoke-imports" in sections["smoke-imports"].values
        return cls(
            pythons=strings("pythons"),
            tensorflows=TensorFlowChoice.parse_all(strings("tensorflows")),
            exclude=_exclude(sections["exclude"]),
            before_build=text("before-build"),
            build_lock=None if lock is None else sections["build-lock"].folder / lock,
            sdist=is_on("sdist"),
            repair=is_on("repair"),
            repair_exclude=strings("repair-exclude"),
            manylinux=text("manylinux"),
            smoke=is_on("smoke"),
            smoke_timeout=_smoke_timeout(sections["smoke-timeout"]),
            smoke_imports=strings("smoke-imports") if chooses_imports else None,
            smoke_requires=_smoke_requires(sections["smoke-requires"]),
            smoke_test=text("smoke-test"),
            tag_prefix=text("tag-prefix"),
        )


@dataclass(frozen=True)
class Glob:
    """One entry of `exclude`. It means what it would in a .gitignore beside the settings."""

    text: str
    pattern: re.Pattern[str]
    """Matches absolute paths with forward slashes."""

    @classmethod
    def parse(cls, text: str, folder: Path) -> Glob:
        """Raises `ValueError` for a negation, or a path that leaves the folder."""
        glob = text.strip().replace("\\", "/")
        parts = [part for part in glob.split("/") if part not in ("", ".")]
        if not parts or ".." in parts or glob.startswith("!"):
            raise ValueError(text)
        pattern = re.escape(folder.as_posix().rstrip("/") + "/")
        if "/" not in glob.rstrip("/"):
            pattern += _WILDCARD_MEANINGS["**/"]
        for piece in _WILDCARD.split("/".join(parts)):
            if _WILDCARD.fullmatch(piece):
                pattern += _WILDCARD_MEANINGS.get(piece) or piece.replace("[!", "[^/", 1)
            else:
                pattern += re.escape(piece)
        pattern += "/.*" if glob.endswith("/") else "(?:/.*)?"
        return cls(text, re.compile(pattern, re.DOTALL))

    def covers(self, path: Path) -> bool:
        """Whether it matches a file, or a folder that holds the file."""
        return self.pattern.fullmatch(path.as_posix()) is not None


@dataclass(frozen=True)
class TensorFlowChoice:
    """A TensorFlow to build against, from `tensorflows` or `--tensorflow`."""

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
        version = try_version(text)
        if version and len(version.release) > 2:
            return cls(text, None, f"=={version}")
        with suppress(ValueError):
            wanted = parse_requirement(text)
            if is_flavour(wanted.name) and not (wanted.extras or wanted.url or wanted.marker):
                return cls(text, wanted.name, str(wanted.specifier))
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
            return satisfies(version, self.specifier) and self.flavour in (None, normalize(flavour))
        sample = try_version(self.specifier.removeprefix("==").removesuffix(".*"))
        return sample is None or in_range(str(sample), claim)

    def __str__(self) -> str:
        return self.text if self.flavour else f"TensorFlow {self.text}"


def _exclude(section: Section) -> tuple[Glob, ...]:
    try:
        return tuple(Glob.parse(text, section.folder) for text in section.strings("exclude"))
    except (ValueError, re.error) as error:
        raise section.invalid("exclude", 'a list of globs, without ".." or "!"') from error


def _smoke_timeout(section: Section) -> int:
    seconds = section.value("smoke-timeout", int)
    if seconds is not None and not 0 < seconds <= 86_400:
        raise section.invalid("smoke-timeout", "from 1 to 86400 seconds")
    return seconds or DEFAULT_SMOKE_SECONDS


def _smoke_requires(section: Section) -> tuple[str, ...]:
    try:
        return tuple(str(parse_requirement(text)) for text in section.strings("smoke-requires"))
    except ValueError as error:
        raise section.invalid("smoke-requires", "a list of requirements") from error
