"""The modules and plugins of a wheel that its smoke test imports."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...wheels.plugins import declared_plugins
from ...wheels.wheel import open_wheel

_MODULE = re.compile(r"((?:\w+/)*\w+)(?:\.py|\.(?:abi3|cp[\w-]+)\.(?:so|pyd))")
_NOT_THE_PRODUCT = {"test", "tests", "docs", "examples", "benchmarks", "setup", "conftest"}


@dataclass(frozen=True)
class SmokeTargets:
    modules: tuple[str, ...]
    is_plugin: bool
    tensorflow_ranges: tuple[str, ...]

    @classmethod
    def of(cls, path: Path) -> SmokeTargets:
        with open_wheel(path) as wheel:
            plugins = declared_plugins(wheel)
            ranges = (plugin.manifest.tensorflow for plugin in plugins if plugin.manifest)
            modules = top_level_modules(wheel.installed)
            return cls(modules, bool(plugins), tuple(filter(None, ranges)))


def top_level_modules(paths: Iterable[str]) -> tuple[str, ...]:
    """The public modules and packages that are in no other package; a namespace is none."""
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
