"""Which files of a package, and which variables in them, may hold the project's version."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator

from ..wheels.names import escaped, installed_path

_VERSION_MODULES = frozenset(
    [
        *("version", "_version", "__version", "__version__", "_version_meson"),
        *("about", "_about", "__about__", "_meta", "__meta__", "_metadata", "__pkginfo__"),
    ]
)
_TEXT_FILES = frozenset(["VERSION", "VERSION.txt", "version.txt"])
_USUAL = _TEXT_FILES | {f"{module}.py" for module in ("__init__", *_VERSION_MODULES)}
_VENDORED = frozenset(
    ["vendor", "vendors", "vendored", "third_party", "thirdparty", "extern", "external", "bundled"]
)
_VERSION_NAMES = frozenset(
    [
        *("version", "versionstr", "versionstring", "versioninfo", "versiontuple", "versionjson"),
        *("fullversion", "shortversion", "releaseversion", "packageversion"),
    ]
)


def is_version_name(name: str, project: str) -> bool:
    """Whether a variable of that name is the project's version, not that of something in it."""
    word = name.lower().replace("_", "")
    return word in _VERSION_NAMES or word == f"{escaped(project).replace('_', '')}version"


def version_files(member_names: Iterable[str], project: str) -> list[str]:
    """Of a wheel's members: top-level modules, and each top-level package's version files.

    Beneath a namespace, the top-level package is the first with an `__init__.py`, or the one that
    the project is named after.
    """
    endings = (".py", *_TEXT_FILES)
    folders: dict[str, list[tuple[str, str]]] = {}
    own = escaped(project)
    for name in _candidates(member_names, own):
        if name.endswith(endings) and (path := installed_path(name)):
            folder, _, file = path.rpartition("/")
            folders.setdefault(folder, []).append((file, name))
    packages = {folder for folder, files in folders.items() if "__init__.py" in dict(files)}
    found = []
    for folder, files in folders.items():
        parent, _, last = folder.rpartition("/")
        if not folder:
            found += [name for _, name in files]
        elif _is_top_level(folder, packages, own):
            found += [name for file, name in files if file in _USUAL]
        elif last in _VERSION_MODULES and _is_top_level(parent, packages, own):
            found += [name for file, name in files if file == "__init__.py"]
        if folder not in packages:
            found += [
                name for file, name in files if folder and _spells(f"{folder}/{file[:-3]}", own)
            ]
    return list(dict.fromkeys(found))


def imported_version_files(name: str, data: bytes, member_names: Collection[str]) -> list[str]:
    """The members of a wheel from which that member imports `__version__`."""
    path = installed_path(name) or name
    files = (name.removesuffix(path) + file for file in version_imports(path, data))
    return [file for file in files if file in member_names]


def version_imports(path: str, data: bytes) -> Iterator[str]:
    """The paths in its own package from which the module at `path` may import `__version__`."""
    package = posixpath.dirname(path)
    pattern = r"from +(\.?)([\w.]+) +import *(?:\([^()]*|[^()\n]{0,400})\b__version__\b(?! +as)"
    text = data.decode("latin-1") if package and b"__version__" in data else ""
    for relative, module in re.findall(pattern, text):
        stem = posixpath.join(package if relative else "", module.replace(".", "/"))
        if stem.startswith(f"{package}/") and not _is_vendored(stem):
            yield from (f"{stem}.py", f"{stem}/__init__.py")


def _candidates(names: Iterable[str], own: str) -> list[str]:
    """Rule out most members by their file name alone, since a wheel may have 100,000."""
    words = own.split("_")
    wanted = {*map(str.lower, _USUAL), *(f"{'_'.join(words[n:])}.py" for n in range(len(words)))}
    return [
        name
        for name in names
        if name.rpartition("/")[2].lower() in wanted or "/" not in name or ".data/" in name
    ]


def _is_top_level(folder: str, packages: Collection[str], own: str) -> bool:
    if _spells(folder, own):
        return True
    parts = folder.split("/")
    if any("/".join(parts[:depth]) in packages for depth in range(1, len(parts))):
        return False
    is_package = folder in packages or len(parts) == 1
    return is_package and all(map(str.isidentifier, parts)) and not _is_vendored(folder)


def _spells(path: str, own: str) -> bool:
    return path.replace("/", "_").lower() == own


def _is_vendored(path: str) -> bool:
    return any(part.strip("_").lower() in _VENDORED for part in path.split("/"))
