"""Reading packages and TensorFlow builds from wheels, on disk or on the index."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tensorflow_plugins_loader.support.errors import InputError

from ..extra import require_extra
from ..platforms import Platform
from ..progress import Progress
from .declared_ranges import applicable, on_tensorflow
from .examined_packages import Package, from_wheel
from .tensorflow_builds import TensorFlowBuild, known_build, read_build
from .wheel_tags import wheel_platforms, wheel_python

if TYPE_CHECKING:
    from ..index import IndexFile, IndexOptions
    from .index_wheels import IndexWheels

_MAX_STUBS = 3


class WheelReader(ExitStack):
    """Reads wheels within a `with` block. The index client is opened only when it is needed."""

    def __init__(
        self, index: IndexOptions | None, sources: Sequence[str], progress: Progress
    ) -> None:
        super().__init__()
        self._options = index
        self._sources = sources
        self.progress = progress

    @cached_property
    def index(self) -> IndexWheels:
        require_extra("requests", "twine")
        from ..index import IndexClient, project_options
        from .index_wheels import IndexWheels

        options = self._options or project_options(Path.cwd(), self._sources)
        return IndexWheels(self.enter_context(IndexClient(options, self.progress)))

    def package(self, file: IndexFile) -> Package:
        with self.index.fetched(file, self.progress) as path:
            return replace(from_wheel(path, self.progress), origin="index")

    def build(self, wheel: Path | IndexFile, platform: Platform, python: str) -> TensorFlowBuild:
        """Some wheels are stubs that only require another flavour, whose libraries are taken."""
        first = build = self._read(wheel)
        for _ in range(_MAX_STUBS):
            if build.files:
                return replace(
                    build, flavour=first.flavour, version=first.version, requires=first.requires
                )
            covered = wheel_platforms(build.wheel)
            platform = covered[0] if covered and platform not in covered else platform
            if not (required := applicable(on_tensorflow(build.requires), platform, python)):
                break
            python = wheel_python(build.wheel) or python
            build = self._read(self.index.find(required[0], platform, python))
        raise InputError(
            f"{build.wheel} holds no TensorFlow, and requires none on {platform.label}."
        )

    def _read(self, wheel: Path | IndexFile) -> TensorFlowBuild:
        if isinstance(wheel, Path):
            return read_build(wheel, self.progress)
        self.index.require_trusted(wheel)
        # Only a download is checked against the index's hash; a local file is read in place.
        sha256 = wheel.sha256 if wheel.url.startswith("http") else None
        if sha256 and (build := known_build(wheel.filename, sha256)):
            return build
        with self.index.fetched(wheel, self.progress) as path:
            return read_build(path, self.progress, sha256)
