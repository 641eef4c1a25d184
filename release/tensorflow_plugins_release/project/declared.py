"""Finding the files of a checkout that declare its version.

Those are the files that the user lists, and the usual ones: the build files, what they name, and
the version modules of the project's own package. Only if none of these declares anything does the
search go further afield. `places` reads each file.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_small, suggestion

from ..source_versions.module_version import is_version_name, states
from ..source_versions.package_version import TEXT_FILES, version_sources
from ..wheels.names import escaped
from .places import WHOLE, Declaration, Place, VersionFile, stated_version
from .reader import NOT_THE_PACKAGE, SOURCE_ROOTS, Project
from .settings import strings_in
from .tags import version_comes_from_tags

_BUILD_FILES = ("pyproject.toml", "setup.cfg", "setup.py")  # The first to declare a version leads.
_PACKAGE_FILES = ("__init__.py", "_version.py", "version.py", "__version__.py", "__about__.py")
_KEYS_THAT_NAME_FILES = (
    "tool.hatch.version.path",
    "tool.pdm.version.path",
    "tool.setuptools.dynamic.version.file",
    "tool.scikit-build.metadata.version.input",
)
_VERSION_PATH = r"""(?i)["'](?!/|\.\.)([\w./-]*(?:version[\w./-]*|__(?:init|about)__\.py))["']"""
_VERSION_ASSIGNMENT = rb"(?mi)^[ \t]*(__version__|_?version(_info)?)[ \t]*(:.*)?=(?!.*,\s*$)"


class NoVersionError(InputError):
    """The sources declare no version that can be read without running them."""


def find_declarations(
    project: Project, entries: Sequence[str] = (), sdist_version: Version | None = None
) -> list[Declaration]:
    """The files that declare the version; none if it comes from git tags. Raises `NoVersionError`.

    `entries` replace the `files` setting. `sdist_version` is that of an unpacked sdist, in which a
    listed file may be missing, and one that was made from git tags counts.
    """
    listed, ignored = _settings(project, entries)
    if not listed and not sdist_version and version_comes_from_tags(project):
        return []  # Any version file in the package is the back end's to write.
    skipped = [*ignored, *(file.path for file in listed if not file.selector)]
    seen = set(map(os.path.realpath, skipped))
    usual = list(_usual_files(project))
    if sdist_version:
        # Cargo.lock and other crates pin the version in Cargo.toml.
        usual = [file for file in usual if file.path.name != "Cargo.toml"]
        listed = [file for file in listed if file.path.is_file()]
    examined = _read_unseen(usual, seen)
    examined += [Declaration(file, read_small(file.path)) for file in listed]
    found = [declaration for declaration in examined if declaration.places]
    if found:
        return _without_wrong_guesses(found)

    for files in _further_files(project):
        with suppress(InputError):
            group = _read_unseen(files, seen)
            examined += group
            found = [declaration for declaration in group if declaration.places]
            if _agree(found, sdist_version):
                if _computing_modules(group):
                    break  # What was found may be another package's version.
                return found
    likely = " or ".join(_computing_modules(examined)[:3])
    hint = f"It may be computed in {likely}. " if likely else ""
    raise NoVersionError(
        f"No version is declared in {project.root.absolute()}. {hint}"
        "Name its file with --file PATH[:NAME], or in [tool.tfplug.version] files."
    )


def places_of(declarations: Iterable[Declaration]) -> tuple[Place, ...]:
    return tuple(dict.fromkeys(place for each in declarations for place in each.places))


def rewritten(declarations: Sequence[Declaration], new: Version, name: str) -> dict[Path, bytes]:
    """The bytes of each of these files once it declares the new version."""
    contents: dict[Path, bytes] = {}
    for declaration in declarations:
        path, current = declaration.file.path, declaration
        if path in contents:  # It is listed twice, with different selectors.
            current = Declaration(declaration.file, contents[path])
        contents[path] = current.with_version(new, name)
    return contents


def _settings(project: Project, entries: Sequence[str]) -> tuple[list[VersionFile], list[Path]]:
    """The files that `[tool.tfplug.version]` lists, and those that it says to ignore."""
    settings = project.settings("version", ("files", "ignore", "spellings"))
    configured, spellings = settings.strings("files"), settings.mapping("spellings")
    for entry, spelling in spellings.items():
        if spelling not in WHOLE:
            raise settings.invalid("spellings", f"a table whose values are {', '.join(WHOLE)}")
        if entry not in configured:
            raise InputError(
                f'{settings.file}: {settings.name}.spellings names "{entry}", which is not '
                f"among the files. {suggestion(entry, configured)}"
            )
    listed = []
    for entry in dict.fromkeys(entries or configured):
        selected = re.fullmatch(r"(.{2,}):([\w.-]+)", entry)  # One letter would be a drive.
        name, selector = selected.groups() if selected else (entry, None)
        path = project.root / name.replace("\\", "/")
        listed.append(VersionFile(path, selector, spellings.get(entry), listed=True))
    return listed, [project.root / name for name in settings.strings("ignore")]


def _read_unseen(files: Iterable[VersionFile], seen: set[str]) -> list[Declaration]:
    """Read those that exist and whose real path is not in `seen`, and add them to it."""
    declarations = []
    for file in files:
        if os.path.isfile(file.path) and os.path.realpath(file.path) not in seen:
            seen.add(os.path.realpath(file.path))
            declarations.append(Declaration(file, read_small(file.path)))
    return declarations


def _usual_files(project: Project) -> Iterator[VersionFile]:
    """The build files, those that they name, and those of the project's own package."""
    yield from (VersionFile(project.root / name) for name in _BUILD_FILES)

    directive, _, target = (project.setup_cfg_option("metadata", "version") or "").partition(":")
    attribute = project.get("tool.setuptools.dynamic.version.attr")
    for dotted_name in strings_in(target.strip() if directive == "attr" else attribute):
        module, _, name = dotted_name.rpartition(".")
        for file in _module_files(project, module.replace(".", "/")):
            yield replace(file, selector=file.selector or _selector(name))

    names = [name for key in _KEYS_THAT_NAME_FILES for name in strings_in(project.get(key))]
    if directive == "file":
        names += target.split()[:1]
    if project.backend == "mesonpy":
        names.append("meson.build")
    if project.backend == "maturin" and not project.get("project.version"):
        names += strings_in(project.get("tool.maturin.manifest-path") or "Cargo.toml")
    yield from (VersionFile(project.root / name) for name in names)

    modules = [escaped(project.name_or_folder), *strings_in(project.get("tool.flit.module.name"))]
    packages = list(project.root.glob("src/*/__init__.py"))
    if len(packages) == 1:
        modules.append(packages[0].parent.name)
    for module in modules:
        yield from _module_files(project, module.replace(".", "/"))


def _further_files(project: Project) -> Iterator[Iterable[VersionFile]]:
    """Where to look if the usual files declare nothing, in groups of falling likelihood."""
    # This joins the strings of `os.path.join("a", "b")` and of `Path("a") / "b"`.
    setup_py = re.sub(r"""["']\)?\s*[,/]\s*["']""", "/", project.setup_py.decode("latin-1"))
    yield [VersionFile(project.root / path) for path in re.findall(_VERSION_PATH, setup_py)]
    if project.name:
        yield _module_files(project, escaped(project.name).replace("_", "/"))  # A namespace.

    inits = (file for root in _source_roots(project) for file in sorted(root.glob("*/__init__.py")))
    packages = [file.parent for file in inits if not NOT_THE_PACKAGE.fullmatch(file.parent.name)]
    # Beside a package of the project's own name, any other is somebody else's.
    own = [folder for folder in packages if folder.name.lower() == escaped(project.name_or_folder)]
    names = (*_PACKAGE_FILES, *TEXT_FILES)
    yield [VersionFile(folder / name) for folder in own or packages for name in names]
    yield [VersionFile(project.root / name) for name in TEXT_FILES]


def _module_files(project: Project, module: str) -> Iterator[VersionFile]:
    """A module, or a package's version modules and the one that `__version__` is taken from."""
    for root in _source_roots(project):
        yield VersionFile(Path(f"{root / module}.py"))
        init = root / module / "__init__.py"
        yield from (VersionFile(root / module / name) for name in _PACKAGE_FILES)
        data = read_small(init) if init.is_file() else b""
        for source in version_sources(f"{module}/__init__.py", data):
            if source.is_whole:
                yield from (VersionFile(root / f, _selector(source.name)) for f in source.files)


def _selector(variable: str) -> str | None:
    """A variable with a usual name needs none, and then the tuples beside it follow it."""
    return None if is_version_name(variable) else variable


def _source_roots(project: Project) -> list[Path]:
    named = [
        *strings_in(project.get("tool.setuptools.package-dir.")),
        *strings_in(project.get("tool.setuptools.packages.find.where")),
    ]
    roots = (project.root / name for name in dict.fromkeys([*SOURCE_ROOTS, *named]))
    return list(filter(Path.is_dir, roots))


def _without_wrong_guesses(found: list[Declaration]) -> list[Declaration]:
    sure = stated_version(places_of(each for each in found if not each.is_guess))
    if sure is None:
        return found
    return [each for each in found if not each.is_guess or stated_version(each.places) == sure]


def _agree(found: list[Declaration], known: Version | None) -> bool:
    """Whether they all state one valid version, which is the known one if there is any."""
    versions = {stated_version(declaration.places) for declaration in found}
    if len(versions) != 1 or None in versions:
        return False
    return known is None or states(str(versions.pop()), known)


def _computing_modules(examined: list[Declaration]) -> list[str]:
    """The modules that assign to a version's name, though no value could be read."""
    unread = (each for each in examined if not each.places and each.file.path.suffix == ".py")
    return [str(each.file.path) for each in unread if re.search(_VERSION_ASSIGNMENT, each.data)]
