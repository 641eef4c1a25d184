"""Everything that a lock's inputs ask for: requirements files, and the project's own dependencies.

A project that is required by its path is replaced by what it requires, so that it is left out of
the lock and no index is ever asked for its name.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ..index.sources import uv_sources
from ..project import PROJECT_FILES, Project
from ..project.dependencies import (
    declared_requirements,
    defining_file,
    dependency_group,
    is_buildable,
    select_extra,
)
from ..requirements import all_of
from ..wheels.names import ARCHIVE_ENDINGS
from .back_end import AskBackEnd, BuiltMetadata, StaleMetadataError, split_by_extra
from .controls import Controls
from .options import LockOptions, shown
from .requirement_files import (
    Contents,
    Directive,
    Line,
    Wanted,
    WantedPath,
    logical_lines,
    parse_line,
    parse_path,
    read_text,
)

_UNHASHABLE = (
    "cannot be locked, since it has no file to hash. Require the URL of an archive of that "
    "commit, as NAME @ URL; or build a wheel, require that by name, and give its folder to "
    "--find-links."
)
_UNNAMED = r"(?!https?://\S*\.whl\b)([./~\\]|[\w+.-]+:|[\w.-]+[/\\])"


@dataclass(frozen=True)
class Inputs:
    requirements: list[Wanted]
    constraints: list[Wanted]
    overrides: list[Wanted]
    directives: list[Directive]
    controls: Controls
    files: set[Path]
    """The real path of each file that requirements were read from."""
    local: dict[str, Path]
    """The projects that are required by their path, and so left out of the lock."""
    records: list[BuiltMetadata]
    python: str
    """The Pythons that the project's back end gave, if it was asked."""

    @property
    def bounds(self) -> list[Wanted]:
        """Everything that limits the version of a pin."""
        return [*self.requirements, *self.constraints, *self.overrides]


def read_files(options: LockOptions) -> Contents:
    """The inputs that are requirements files. Their options choose the indexes."""
    contents = Contents()
    for path in filter(None, [*options.input_files, options.project_file]):
        _require_file(path, options)
        if path != options.project_file:
            contents.read(path)
    return contents


def read_inputs(
    options: LockOptions, contents: Contents, controls: Controls, ask: AskBackEnd
) -> Inputs:
    """Parse what `read_files` gave, and add the requirements of the local projects."""
    listed, constraints, paths = [], [], []
    for text, line, file, is_constraint, is_editable in contents.entries:
        path = None if is_constraint else parse_path(text, line, is_editable)
        if path:
            paths.append(_found(path, line, [options.root, file.parent, Path.cwd()]))
        elif is_editable:
            raise line.error(f"An editable repository or constraint {_UNHASHABLE}")
        elif is_constraint:
            constraints.append(_hashable(text, line, f"-c {options.label(file)}"))
        else:
            listed.append(_hashable(text, line, f"-r {options.label(file)}"))
    overrides = [
        _hashable(text, Line("The overrides", text, []), "--override")
        for text in controls.values("--override")
    ]

    expansion = _Expansion(options, controls.values("--exclude"), ask)
    expansion.add_listed(listed)
    own = expansion.add_own(options.project_file) if options.project_file else None
    for path in paths:
        expansion.add_path(path, ())
    requirements = []
    for wanted in expansion.finish():
        # As in uv, an override replaces every requirement of its name, marker and all.
        replacements = [each for each in overrides if each.name == wanted.name]
        requirements += [each._replace(via=wanted.via) for each in replacements or [wanted]]

    projects = expansion.projects.values()
    files = [path for path, is_constraint in contents.files if not is_constraint]
    files += [path for project in projects for path in (project.file, *project.lists)]
    own = own or expansion.projects.get(options.root)
    return Inputs(
        requirements=requirements,
        constraints=constraints,
        overrides=overrides,
        directives=contents.directives,
        controls=controls,
        files={path.resolve() for path in files},
        local={name: project.path for name, project in sorted(expansion.left_out.items())},
        records=[project.record for project in projects if project.record],
        python=own.record.python if own and own.record else "",
    )


def is_public(url: str) -> bool:
    """Whether a URL is a server's, with no place for a credential: no user part and no query."""
    return re.fullmatch(r"https?://[^@?\s]+", url) is not None


class _LocalProject:
    """A folder, a wheel or an sdist. The back end is asked only for what no file states."""

    def __init__(self, path: Path, ask: AskBackEnd) -> None:
        """`path` may also be a TOML file of any name, which stands for its folder's project."""
        self.project = Project.read(shown(path))
        self.path = path.parent if path.suffix.lower() == ".toml" else path
        self.file = Path(os.path.abspath(defining_file(self.project)))
        self.lists: set[Path] = set()
        """The requirements files that were read for it."""
        self._ask = ask
        self._asked_for: set[str] = set()

    @cached_property
    def name(self) -> str:
        if self.project.get("project") or not is_buildable(self.project):
            return normalize(str(self.project.get("project.name") or ""))
        self._asked_for.add("")
        return self._built.name

    @property
    def record(self) -> BuiltMetadata | None:
        """As much of the back end's answer as was used."""
        if not self._asked_for or not self._built.digest:
            return None
        used = {extra: self._built.requires[extra] for extra in self._asked_for}
        return self._built._replace(requires=used)

    def lines(self, extra: str) -> list[Line]:
        """The requirements of an extra, or the dependencies for ""."""
        place = f"{shown(self.file)}, {f'extra {extra}' if extra else 'dependencies'}"
        declared = declared_requirements(self.project, extra)
        if declared is not None:
            self.lists.update(declared.files)
            lines = [Line(place, text, []) for text in declared.texts]
            for file in declared.files:
                lines += logical_lines(read_text(file), file)
            return lines
        if extra not in self._built.requires and not self._built.is_whole:
            raise StaleMetadataError(f"{self.name}[{extra}]")
        texts = select_extra(self._built.requires, extra, shown(self.file))
        self._asked_for.add(extra)
        return [Line(place, text, []) for text in texts]

    @cached_property
    def _built(self) -> BuiltMetadata:
        if self.path.suffix != ".whl":
            return self._ask(self.path)
        from ..wheels.wheel import open_wheel  # Late: the offline check seldom needs it.

        with open_wheel(self.path) as wheel:
            name = normalize(wheel.name_and_version()[0])
            requirements, extras = wheel.headers("Requires-Dist"), wheel.headers("Provides-Extra")
        try:
            return BuiltMetadata(name, "", split_by_extra(requirements, extras))
        except ValueError as error:
            raise InputError(f"{shown(self.path)} has an invalid requirement. {error}.") from None


class _Expansion:
    """Collects the requirements of the projects that are added to it.

    `markers` are those of the requirements through which a project was reached.
    """

    def __init__(self, options: LockOptions, excluded: list[str], ask: AskBackEnd) -> None:
        self._options = options
        self._excluded = excluded
        self._ask = ask
        self._chosen = [normalize(name) for name in (*options.extras, *options.groups)]
        root = Project.read(options.root)
        self._root_sources = uv_sources(root, self._chosen)
        self._settled = set(map(normalize, root.table("tool.tfplug.lock").mapping("sources")))
        self._taken: dict[tuple[Path, str], list[frozenset[str]]] = {}
        self._found: list[Wanted] = []
        self.projects: dict[Path, _LocalProject] = {}
        self.left_out: dict[str, _LocalProject] = {}
        """The projects that were required by their path, by name."""

    def add_listed(self, requirements: Iterable[Wanted]) -> None:
        """Add the requirements of a requirements file."""
        for wanted in requirements:
            self._add_wanted(wanted, self._root_sources.get(wanted.name, []), ())

    def add_own(self, file: Path) -> _LocalProject:
        """Add the chosen parts of the project that is being locked."""
        options = self._options
        project = self._project(file.parent if file.name in PROJECT_FILES else file)
        if file in options.input_files or options.extras:
            self._add_extras(project, map(normalize, options.extras), ())
        for group in map(normalize, options.groups):
            place = f"{project.project.file}, group {group}"
            lines = [Line(place, text, []) for text in dependency_group(project.project, group)]
            self._add_lines(project, lines, f"{options.label(file)}:{group}", ())
        return project

    def add_path(self, wanted: WantedPath, markers: tuple[str, ...]) -> None:
        project = self._project(wanted.path)
        self._add_extras(project, sorted(wanted.extras), (*markers, wanted.marker))
        if project.name:
            self.left_out[project.name] = project

    def finish(self) -> list[Wanted]:
        """All requirements, with any that names a local project expanded too."""
        while True:
            named = [wanted for wanted in self._found if wanted.name in self.left_out]
            if not named:
                return self._found
            self._found = [wanted for wanted in self._found if wanted.name not in self.left_out]
            for wanted in named:
                project = self.left_out[wanted.name]
                self._add_extras(project, sorted(wanted.extras), (wanted.marker,))

    def _project(self, path: Path) -> _LocalProject:
        if path not in self.projects:
            self.projects[path] = _LocalProject(path, self._ask)
        return self.projects[path]

    def _add_extras(
        self, project: _LocalProject, extras: Iterable[str], markers: tuple[str, ...]
    ) -> None:
        """Add what installing a project with these extras brings, unless that is there already."""
        conditions = frozenset(filter(None, markers))
        for extra in ("", *extras):
            taken = self._taken.setdefault((project.path, extra), [])
            if not any(earlier <= conditions for earlier in taken):
                taken.append(conditions)
                label = self._options.label(project.file)
                self._add_lines(project, project.lines(extra), label, markers)

    def _add_lines(
        self, project: _LocalProject, lines: list[Line], label: str, markers: tuple[str, ...]
    ) -> None:
        sources = uv_sources(project.project, self._chosen)
        for line in lines:
            path = parse_path(line.text, line)
            if path:
                self.add_path(_found(path, line, [project.path]), markers)
                continue
            wanted = _hashable(line.text, line, f"{project.name} ({label})".lstrip())
            if wanted.name == project.name:
                # An extra may be made of other extras.
                self._add_extras(project, sorted(wanted.extras), (*markers, wanted.marker))
            else:
                self._add_wanted(wanted, sources.get(wanted.name, []), markers)

    def _add_wanted(
        self, wanted: Wanted, sources: list[dict[str, object]], markers: tuple[str, ...]
    ) -> None:
        """Add one requirement, given its entries in `[tool.uv.sources]`."""
        if wanted.name in self._excluded:
            return
        by_index = all("index" in source for source in sources)
        # uv is given the sources of the project that is locked, and no other's.
        is_for_uv = not sources or (by_index and sources == self._root_sources.get(wanted.name))
        if is_for_uv or wanted.url or wanted.name in self._settled:
            self._found.append(wanted._replace(marker=all_of(*markers, wanted.marker)))
        elif len(sources) == 1 and sources[0].keys() - {"package"} == {"path"}:
            path = WantedPath(Path(str(sources[0]["path"])), wanted.extras, wanted.marker)
            self.add_path(_found(path, wanted.line, [self._options.root]), markers)
        else:
            raise wanted.line.error(
                f"[tool.uv.sources] takes {wanted.name} from a repository, a URL, a path with a "
                "marker or another project's index, which a lock cannot do. Name one index or "
                'folder for it in the sources setting of [tool.tfplug.lock], or "default".'
            )


def _require_file(path: Path, options: LockOptions) -> None:
    if not options.inputs and not os.path.exists(path):
        raise InputError(
            f"{path.parent} has neither a requirements.in nor a pyproject.toml. "
            "List the requirements in requirements.in, or name the file that has them."
        )
    if os.path.isdir(path):
        raise InputError(
            f"{shown(path)} is a folder. Run the command in it, "
            "or name its requirements.in or pyproject.toml."
        )
    if not os.path.exists(path):
        raise InputError(f"{shown(path)} cannot be read: there is no such file.")


def _hashable(text: str, line: Line, via: str) -> Wanted:
    """Parse a requirement, which must be one that has a file to hash."""
    if re.match(_UNNAMED, text) or (text.endswith(ARCHIVE_ENDINGS) and "/" not in text):
        raise line.error(f"A repository, a bare URL or a constraint's path {_UNHASHABLE}")
    wanted = parse_line(text, line)._replace(via=via)
    if not wanted.url:
        return wanted
    if not wanted.url.startswith(("http://", "https://")):
        raise line.error(f"A repository {_UNHASHABLE}")
    if line.variables or not is_public(wanted.url):
        raise line.error(
            "The URL would be written into the lock, so it may hold no user, query or variable. "
            "Put the credentials in .netrc."
        )
    if not wanted.url.partition("#")[0].endswith(ARCHIVE_ENDINGS):
        raise line.error(f"A URL that is not a wheel or an sdist {_UNHASHABLE}")
    return wanted


def _found(wanted: WantedPath, line: Line, folders: Iterable[Path]) -> WantedPath:
    """With its path made absolute. Where several folders fit, the working one wins, as in pip."""
    candidates = [Path(os.path.abspath(folder / wanted.path)) for folder in folders]
    found = list(filter(_is_installable, candidates))
    if not found:
        line.require_variables()
        raise line.error(
            "There is no project, wheel or sdist at that path. "
            "To lock a built file, require it by name and give its folder to --find-links."
        )
    here = Path(os.path.abspath(wanted.path))
    return wanted._replace(path=here if here in found else found[0])


def _is_installable(path: Path) -> bool:
    if os.path.isfile(path):
        return path.name.endswith(ARCHIVE_ENDINGS)
    return any(os.path.isfile(path / name) for name in PROJECT_FILES)
