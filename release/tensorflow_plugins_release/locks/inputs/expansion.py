"""Replacing local projects by what they require, so that no index is ever asked for one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from tensorflow_plugins_loader.support.names import normalize

from ...requirements import all_of
from ..options import PROJECT_FILES, LockOptions
from .built import BuiltMetadata
from .lines import Line
from .local_project import LocalProject
from .paths import PathRequirement, parse_path, uv_path, uv_sources
from .wanted import Wanted, parse_wanted

_Markers = tuple[str, ...]


class Expansion:
    """Collects `requirements` from the projects that are added to it."""

    def __init__(
        self, options: LockOptions, excluded: Collection[str], ask: Callable[[Path], BuiltMetadata]
    ) -> None:
        self._options = options
        self._excluded = excluded
        self._ask = ask
        self._taken: set[tuple[Path, str, frozenset[str]]] = set()
        self._found: list[Wanted] = []
        self.projects: dict[Path, LocalProject] = {}
        self.left_out: dict[str, LocalProject] = {}
        """The projects that were required by their path, by name."""

    def add_own(self, file: Path) -> LocalProject:
        """Add the chosen parts of the project that is being locked."""
        options = self._options
        project = self._project(file.parent if file.name in PROJECT_FILES else file)
        if file in options.input_files or options.extras:
            self._add_extras(project, map(normalize, options.extras), ())
        for group in map(normalize, options.groups):
            label = f"{options.label(file)}:{group}"
            self._add_lines(project, project.group(group), label, ())
        return project

    def add_path(self, required: PathRequirement, markers: _Markers = ()) -> None:
        project = self._project(required.path)
        self._add_extras(project, sorted(required.extras), (*markers, required.marker))
        if project.name:
            self.left_out[project.name] = project

    def requirements(self, listed: Iterable[Wanted]) -> list[Wanted]:
        """These and the projects' own, with any that names a local project expanded too."""
        self._found[:0] = listed
        while named := [it for it in self._found if it.name in self.left_out]:
            self._found = [it for it in self._found if it.name not in self.left_out]
            for wanted in named:
                self._add_extras(
                    self.left_out[wanted.name], sorted(wanted.extras), (wanted.marker,)
                )
        return self._found

    def _project(self, path: Path) -> LocalProject:
        if path not in self.projects:
            self.projects[path] = LocalProject(path, self._ask)
        return self.projects[path]

    def _add_extras(self, project: LocalProject, extras: Iterable[str], markers: _Markers) -> None:
        """Add what installing a project with these extras brings, where all `markers` hold."""
        where = frozenset(filter(None, markers))
        for extra in ("", *extras):
            if not any(it[:2] == (project.path, extra) and it[2] <= where for it in self._taken):
                self._taken.add((project.path, extra, where))
                label = self._options.label(project.file)
                self._add_lines(project, project.lines(extra), label, markers)

    def _add_lines(
        self, project: LocalProject, lines: list[Line], label: str, markers: _Markers
    ) -> None:
        sources = uv_sources(project.path, self._options.root)
        for line in lines:
            if required := parse_path(line.text, line, [project.path]):
                self.add_path(required, markers)
                continue
            wanted = parse_wanted(line.text, line, f"{project.name} ({label})".lstrip())
            if wanted.name == project.name:
                # An extra may be made of other extras.
                self._add_extras(project, sorted(wanted.extras), (*markers, wanted.marker))
            elif wanted.name in self._excluded:
                continue
            elif wanted.name in sources and not wanted.url:
                self.add_path(uv_path(wanted, *sources[wanted.name]), markers)
            else:
                self._found.append(wanted._replace(marker=all_of(*markers, wanted.marker)))
