"""The settings of `[tool.tfplug.release]`."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path

from ..requirements import parse_requirement
from ..settings import read_section


@dataclass(frozen=True)
class ReleaseSettings:
    pythons: tuple[str, ...]
    build_lock: str | None
    sdist: bool
    repair: bool
    repair_exclude: tuple[str, ...]
    manylinux: str | None
    smoke_imports: tuple[str, ...] | None
    smoke_requires: tuple[str, ...]
    smoke_test: str | None
    tag_prefix: str | None

    @classmethod
    def of_project(cls, project: Path) -> ReleaseSettings:
        keys = [field.name.replace("_", "-") for field in fields(cls)]
        section = read_section(project, "release", keys)
        try:
            requires = tuple(map(str, map(parse_requirement, section.strings("smoke-requires"))))
        except ValueError as error:
            raise section.invalid("smoke-requires", "a list of requirements") from error
        chooses_imports = "smoke-imports" in section.values
        return cls(
            pythons=section.strings("pythons"),
            build_lock=section.value("build-lock", str),
            sdist=section.value("sdist", bool) is not False,
            repair=section.value("repair", bool) is not False,
            repair_exclude=section.strings("repair-exclude"),
            manylinux=section.value("manylinux", str),
            smoke_imports=section.strings("smoke-imports") if chooses_imports else None,
            smoke_requires=requires,
            smoke_test=section.value("smoke-test", str),
            tag_prefix=section.value("tag-prefix", str),
        )
