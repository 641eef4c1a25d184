"""The settings of `[tool.tfplug.release]`."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path

from ..requirements import parse_requirement
from ..settings import Section, read_section
from .tensorflows import TensorFlowChoice

DEFAULT_SMOKE_SECONDS = 600


@dataclass(frozen=True)
class ReleaseSettings:
    pythons: tuple[str, ...]
    tensorflows: tuple[TensorFlowChoice, ...]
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
        own, shared = (read_section(folder, "release", keys) for folder in (project, root))
        of = {key: own if key in own.values else shared for key in keys}

        def text(key: str) -> str | None:
            return of[key].value(key, str)

        def strings(key: str) -> tuple[str, ...]:
            return of[key].strings(key)

        def is_on(key: str) -> bool:
            return of[key].value(key, bool) is not False

        lock, chooses_imports = text("build-lock"), "smoke-imports" in of["smoke-imports"].values
        return cls(
            pythons=strings("pythons"),
            tensorflows=TensorFlowChoice.parse_all(strings("tensorflows")),
            build_lock=None if lock is None else of["build-lock"].folder / lock,
            sdist=is_on("sdist"),
            repair=is_on("repair"),
            repair_exclude=strings("repair-exclude"),
            manylinux=text("manylinux"),
            smoke=is_on("smoke"),
            smoke_timeout=_smoke_timeout(of["smoke-timeout"]),
            smoke_imports=strings("smoke-imports") if chooses_imports else None,
            smoke_requires=_smoke_requires(of["smoke-requires"]),
            smoke_test=text("smoke-test"),
            tag_prefix=own.value("tag-prefix", str),
        )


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
