"""Deciding which smoke tests to run, and what each one imports."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.runtime.flavours import usual_flavour

from ...requirements import required_name
from ...versions import variant_label
from ...wheels.plugins import declared_plugins
from ...wheels.wheel import open_wheel
from ..checks.projects import ReleaseProject
from ..package_files import PackageFile, wheels_for
from ..pythons import Python
from .joining import claimed_tensorflows

_MODULE = re.compile(r"((?:\w+/)*\w+)(?:\.py|\.(?:abi3|cp[\w-]+)\.(?:so|pyd))")
_NOT_THE_PRODUCT = {"test", "tests", "docs", "examples", "benchmarks", "setup", "conftest"}


class SmokeTest(NamedTuple):
    """One environment to test in."""

    project: ReleaseProject
    python: Python
    wheels: tuple[PackageFile, ...]
    siblings: tuple[PackageFile, ...]
    """The other projects' wheels, which are installed only if they are required."""
    tensorflow: str | None
    """One that a wheel has a build for, such as "tensorflow-cpu==2.18.1"."""

    @property
    def place(self) -> str:
        tensorflow = f" with {self.tensorflow}" if self.tensorflow else ""
        return f"on Python {self.python.name}{tensorflow}"

    @property
    def label(self) -> str:
        """Its line in the progress display. The wheel is named where there may be several."""
        wheel = self.wheels[0]
        subject = f" {wheel.name} {wheel.version}" if self.siblings or wheel.version.local else ""
        return f"Smoke-testing{subject} {self.place}"


class SmokeTargets(NamedTuple):
    """What there is to import and load in some wheels."""

    modules: tuple[str, ...]
    plugins: tuple[str, ...]
    """The names of the distributions that declare one."""
    tensorflow_range: str
    toolkit: Path | None
    """The wheel that is this toolkit, under any name. It stands in for the running one."""

    @classmethod
    def of(cls, files: Iterable[PackageFile]) -> SmokeTargets:
        modules: list[str] = []
        plugins, ranges, toolkit = [], [], None
        for file in files:
            with open_wheel(file.path) as wheel:
                modules += (own := top_level_modules(wheel.installed))
                declared = declared_plugins(wheel)
            toolkit = file.path if "tensorflow_plugins_loader" in own else toolkit
            plugins += [file.name] if declared else []
            ranges += [plugin.manifest.tensorflow for plugin in declared if plugin.manifest]
        return cls(tuple(modules), tuple(plugins), ",".join(filter(None, ranges)), toolkit)


def smoke_tests(files: Mapping[ReleaseProject, Sequence[PackageFile]]) -> Iterator[SmokeTest]:
    """A test for each project, Python, label and TensorFlow that a wheel has a build for."""
    for project, own in files.items():
        others = [file for other in files if other is not project for file in files[other]]
        for python in project.pythons if project.settings.smoke else ():
            fitting, offered = wheels_for(python, own), wheels_for(python, others)
            for label in sorted({variant_label(wheel.version) for wheel in fitting}):
                wheels = [w for w in fitting if variant_label(w.version) in (label, "")]
                variant, siblings = _preferring(label, wheels), _preferring(label, offered)
                for tensorflow in _tensorflows_of(variant):
                    yield SmokeTest(project, python, variant, siblings, tensorflow)


def top_level_modules(paths: Iterable[str]) -> tuple[str, ...]:
    """The public modules and packages that are in no other package. A namespace is no package."""
    modules = {
        match[1].removesuffix("/__init__") for match in map(_MODULE.fullmatch, paths) if match
    }
    found = []
    for module in sorted(modules):
        parts = module.split("/")
        nested = any("/".join(parts[:depth]) in modules for depth in range(1, len(parts)))
        if not nested and not any(p.startswith("_") or p in _NOT_THE_PRODUCT for p in parts):
            found.append(".".join(parts))
    return tuple(found)


def _tensorflows_of(wheels: Iterable[PackageFile]) -> Sequence[str | None]:
    """A requirement for each TensorFlow that the wheels have a build for, or else only None."""
    claims = (claim for wheel in wheels for claim in claimed_tensorflows(wheel.path))
    named = [*dict.fromkeys(c if required_name(c) else usual_flavour() + c for c in claims)]
    return named or (None,)


def _preferring(label: str, wheels: Iterable[PackageFile]) -> tuple[PackageFile, ...]:
    """One wheel for each name: that of this label, else the one without a label, else any."""

    def rank(wheel: PackageFile) -> tuple[bool, bool, str]:
        own = variant_label(wheel.version)
        return own == label, not own, own

    return tuple({wheel.name: wheel for wheel in sorted(wheels, key=rank)}.values())
