"""Which files of a project may declare its version: those it lists, and the usual ones."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small, suggestion

from ..settings import read_section
from ..wheels.names import escaped
from .configs import lookup
from .declarations import VersionFile
from .places import WHOLE
from .project_files import BUILD_FILES, BuildFiles
from .version_files import is_version_name, version_imports

SOURCE_ROOTS = ("", "src", "python", "lib")
NOT_THE_PACKAGE = re.compile(
    r"(?i)(tests?|testing|docs?|examples?|benchmarks?|tools|scripts|build)"
)

_PACKAGE_FILES = ("__init__.py", "_version.py", "version.py", "__version__.py", "__about__.py")
_TEXT_FILES = ("VERSION", "VERSION.txt", "version.txt")
_NAMED_FILES = (
    *("tool.hatch.version.path", "tool.pdm.version.path", "tool.setuptools.dynamic.version.file"),
    "tool.scikit-build.metadata.version.input",
)


class VersionSearch:
    """The files to look in, each given out once. `files` replaces the setting of that name."""

    def __init__(self, build: BuildFiles, files: Iterable[str]) -> None:
        self._build = build
        self._project = project = build.project
        settings = read_section(project, "version", ("files", "ignore", "spellings"))
        spellings = settings.mapping("spellings")
        for entry, spelling in spellings.items():
            if spelling not in WHOLE:
                raise settings.invalid("spellings", f"a table whose values are {', '.join(WHOLE)}")
            if entry not in (known := settings.strings("files")):
                raise InputError(
                    f'{settings.file}: {settings.name}.spellings names "{entry}", which is not '
                    f"among the files. {suggestion(entry, known)}"
                )
        entries = dict.fromkeys(tuple(files) or settings.strings("files"))
        self.listed = [_listed(project, entry, spellings.get(entry)) for entry in entries]
        self._seen = {os.path.realpath(file.path) for file in self.listed if not file.selector}
        self._seen.update(os.path.realpath(project / name) for name in settings.strings("ignore"))

    def usual(self) -> list[VersionFile]:
        """The build files, those that they name, and those of the project's own package."""
        build, project = self._build, self._project
        found = self._new(project / name for name in BUILD_FILES)
        if attribute := self._attribute():
            module, _, name = attribute.rpartition(".")
            files = self._new(self._module_files(module.replace(".", "/")))
            found += [
                f._replace(selector=None if is_version_name(name, "") else name) for f in files
            ]
        named = [lookup(build.pyproject, key) for key in _NAMED_FILES]
        named += re.findall(r"^file:\s*(\S+)", build.setup_cfg_option("metadata", "version") or "")
        named.append("meson.build" if build.backend == "mesonpy" else None)
        if build.backend == "maturin" and not lookup(build.pyproject, "project.version"):
            named.append(lookup(build.pyproject, "tool.maturin.manifest-path") or "Cargo.toml")
        names = (name for each in named for name in (each if isinstance(each, list) else [each]))
        found += self._new(project / name for name in names if isinstance(name, str))

        modules = [escaped(build.name or project.absolute().name)]
        if isinstance(flit := lookup(build.pyproject, "tool.flit.module.name"), str):
            modules.append(flit.replace(".", "/"))
        if len(packages := list(project.glob("src/*/__init__.py"))) == 1:
            modules.append(packages[0].parent.name)
        return found + self._new(file for name in modules for file in self._module_files(name))

    def further(self) -> Iterator[list[VersionFile]]:
        """Where to look if the usual files declare nothing, in groups of falling likelihood."""
        project, name = self._project, self._build.name or ""
        code = self._build.setup_py.decode("latin-1")
        # Joins the strings of `os.path.join("a", "b")` and of `Path("a") / "b"`.
        joined = re.sub(r"""["']\)?\s*[,/]\s*["']""", "/", code)
        pattern = r"""(?i)["']([\w./-]*(?:version[\w./-]*|__(?:init|about)__\.py))["']"""
        paths = (path for path in re.findall(pattern, joined) if not path.startswith(("/", "..")))
        yield self._new(project / path for path in paths)
        yield self._new(self._module_files(re.sub(r"[-_.]+", "/", name).lower() or "_"))
        own = escaped(name or project.absolute().name)
        inits = (file for root in self._roots() for file in sorted(root.glob("*/__init__.py")))
        packages = [
            file.parent for file in inits if not NOT_THE_PACKAGE.fullmatch(file.parent.name)
        ]
        # Beside a package of the project's own name, any other is somebody else's.
        packages = [folder for folder in packages if folder.name.lower() == own] or packages
        names = (*_PACKAGE_FILES, *_TEXT_FILES)
        yield self._new(folder / file for folder in packages for file in names)
        yield self._new(project / file for file in _TEXT_FILES)

    def _attribute(self) -> str | None:
        """The dotted name that setuptools is told to read the version from."""
        attribute = lookup(self._build.pyproject, "tool.setuptools.dynamic.version.attr")
        option = self._build.setup_cfg_option("metadata", "version") or ""
        if option.startswith("attr:"):
            return option.removeprefix("attr:").strip()
        return attribute if isinstance(attribute, str) else None

    def _roots(self) -> list[Path]:
        setuptools = lookup(self._build.pyproject, "tool.setuptools")
        where = lookup(setuptools, "packages.find.where")
        named = [lookup(setuptools, "package-dir."), *(where if isinstance(where, list) else ())]
        roots = dict.fromkeys([*SOURCE_ROOTS, *(root for root in named if isinstance(root, str))])
        return [self._project / root for root in roots if (self._project / root).is_dir()]

    def _module_files(self, module: str) -> Iterator[Path]:
        for root in self._roots():
            yield Path(f"{root / module}.py")
            yield from (root / module / name for name in _PACKAGE_FILES)
            if (first := root / module / "__init__.py").is_file():
                imported = version_imports(f"{module}/__init__.py", read_small(first))
                yield from (root / name for name in imported)

    def _new(self, paths: Iterable[Path]) -> list[VersionFile]:
        """Those that exist, and are neither ignored nor found already."""
        found = []
        for path in filter(os.path.isfile, paths):
            if (real := os.path.realpath(path)) not in self._seen:
                self._seen.add(real)
                found.append(VersionFile(path, listed=False))
        return found


def _listed(project: Path, entry: str, spelling: str | None) -> VersionFile:
    selected = re.fullmatch(r"(.{2,}):([\w.-]+)", entry)
    path, selector = selected.groups() if selected else (entry, None)
    return VersionFile(project / path.replace("\\", "/"), selector, spelling)
