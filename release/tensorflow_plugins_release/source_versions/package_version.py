"""Which files of a package state its version, and the edits that make them state a new one.

`version_files` picks the usual files by name, and `version_sources` leads from a module's
`__version__` to the variables and modules that it is made from. `version_edits` then does three
things:

1. It restates each constant that holds the old version (see `module_version`).
2. If `__version__` is computed from such a constant, the computation gives way to a literal. No
   expression is evaluated, so its form does not matter.
3. Code that splits the version into numbers is given the release number alone.
"""

from __future__ import annotations

import ast
import builtins
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from packaging.version import Version

from ..wheels.names import escaped, installed_path
from .module_version import is_version_name, restate, states, unwrapped
from .python_source import (
    PYTHON_SUFFIXES,
    Edit,
    ParsedModule,
    dotted_name,
    names_in,
    parse_with_inputs,
    reading,
    string_value,
)

TEXT_FILES = ("VERSION", "VERSION.txt", "version.txt")

_VERSION_MODULES = {
    *("version", "_version", "__version", "__version__", "_version_meson"),
    *("about", "_about", "__about__", "_meta", "__meta__", "_metadata", "__pkginfo__"),
}
_USUAL_FILES = {*TEXT_FILES, "__init__.py", *(f"{module}.py" for module in _VERSION_MODULES)}
_VENDORED = r"(?i)(^|/)_*(vendor(s|ed)?|third_?party|extern(al)?|bundled)_*(/|$)"
_VERSION_ALONE = r"\A\W*v?(?P<alone>\d[\w.!+-]*)\s*\Z"
_NAMED_VERSION = r"""\b(?P<name>\w+)["']?[:= \t]+["']?v?(?P<named>\d[\w.!+-]*)"""
_ANY_ASSIGNMENT = rb"__version__ *(:[^=\n]{0,80}|\+)?=(?!=)"
_LITERAL_ASSIGNMENT = rb"""(?m)^__version__(: str)? = ["'][\w.!+-]+["'][ \t\r]*(#|$)"""
_DIGIT_CHECKS = ("isdigit", "isdecimal", "isnumeric")


class VersionSource(NamedTuple):
    """A variable or function that a module's `__version__` is made from."""

    name: str
    files: tuple[str, ...]
    """The paths at which the module that defines it may lie."""
    is_whole: bool
    """Whether `__version__` is just another name for it."""


def version_files(member_names: Iterable[str], project: str) -> list[str]:
    """Of a wheel's members: top-level modules, and each top-level package's version files.

    Beneath a namespace, the top-level package is the first with an `__init__.py`, or the one that
    the project is named after.
    """
    own = escaped(project)
    paths = {name: installed_path(name) or "" for name in _likely_members(member_names, own)}
    packages = {posixpath.dirname(path) for path in paths.values() if path.endswith("/__init__.py")}

    def is_top_level(folder: str) -> bool:
        if _spells(folder, own):
            return True
        parts = folder.split("/")
        if any("/".join(parts[:depth]) in packages for depth in range(1, len(parts))):
            return False
        is_package = folder in packages or len(parts) == 1
        return is_package and all(map(str.isidentifier, parts)) and not re.search(_VENDORED, folder)

    def holds_version(path: str) -> bool:
        folder, _, file = path.rpartition("/")
        parent, _, last = folder.rpartition("/")
        if not folder or (folder not in packages and _spells(path.removesuffix(".py"), own)):
            return True
        if file == "__init__.py" and last in _VERSION_MODULES and is_top_level(parent):
            return True
        return file in _USUAL_FILES and is_top_level(folder)

    readable = (name for name, path in paths.items() if path.endswith((".py", *TEXT_FILES)))
    return [name for name in readable if holds_version(paths[name])]


def imported_version_files(name: str, data: bytes, member_names: Collection[str]) -> list[str]:
    """The members of a wheel from which that member takes or makes its `__version__`."""
    path = installed_path(name) or name
    sources = version_sources(path, data)
    files = (name.removesuffix(path) + file for source in sources for file in source.files)
    return [file for file in files if file in member_names]


def computes_version(name: str, data: bytes) -> bool:
    """Whether a module assigns `__version__` anything but a string or another name."""
    if not version_sources(installed_path(name) or name, data):
        return False
    module = parse_with_inputs(data, ["__version__"])
    values = (module.resolved(value) for _, value, _ in module.bindings.get("__version__", []))
    return any(not dotted_name(value) and not string_value(value) for value in values)


@lru_cache(maxsize=32)  # Each file is asked twice: for more files, and then for its edits.
def version_sources(path: str, data: bytes) -> tuple[VersionSource, ...]:
    """What the module at `path` makes its `__version__` from, within its own package."""
    if not path.endswith(PYTHON_SUFFIXES) or b"__version__" not in data:
        return ()
    if re.search(_LITERAL_ASSIGNMENT, data) and len(re.findall(_ANY_ASSIGNMENT, data)) == 1:
        return ()  # The usual case needs no parsing.
    with reading(path):
        module = parse_with_inputs(data, ["__version__"])
    sources = []
    values = [assignment.value for assignment in module.bindings.get("__version__", [])]
    for value in (ast.Name("__version__"), *values, *map(module.resolved, values)):
        for node in ast.walk(value):
            for name, files in _own_definitions(module, node, path):
                sources.append(VersionSource(name, files, is_whole=node is value))
    return tuple(dict.fromkeys(sources))


def version_edits(
    files: Mapping[str, bytes], old: Version, new: Version, project: str
) -> dict[str, list[Edit]]:
    """The edits for each of a wheel's members, by name. One that is not Python is read as text."""
    edits: dict[str, list[Edit]] = {name: [] for name in files}
    if str(new) == str(old):
        return edits
    paths = {name: installed_path(name) or name for name in files}
    sources = [source for name in files for source in version_sources(paths[name], files[name])]
    restated = {}
    for name, data in files.items():
        if name.endswith(PYTHON_SUFFIXES):
            used = {source.name for source in sources if paths[name] in source.files}
            with reading(name):
                restated[name] = restate(data, old, new, project, used - {"__version__"})
        else:
            edits[name] = _text_edits(data, old, new, project)

    # One module may compute with what another states, so names count across the package.
    strings = {name for found in restated.values() for name in found.strings}
    constants = strings | {name for found in restated.values() for name in found.numbers}
    if _is_numeric(old) and _is_numeric(new) and len(old.release) == len(new.release):
        # What gave the old version gives the new, unless a string was only a part of it.
        constants = {name for name in strings if not is_version_name(name, project)}
    for name, found in restated.items():
        data, own = files[name], found.strings | found.numbers
        aliases = {each.name for each in sources if each.is_whole and paths[name] in each.files}
        with reading(name):
            edits[name] += found.edits
            edits[name] += _literal_edits(paths[name], data, aliases, constants, own, old, new)
            edits[name] += _numeric_read_edits(data, strings, old, new)
    return edits


def _likely_members(names: Iterable[str], own: str) -> Iterator[str]:
    """Rule out most members by their file name alone, since a wheel may have 100,000."""
    words = own.split("_")
    modules = (f"{'_'.join(words[start:])}.py" for start in range(len(words)))
    wanted = {*map(str.lower, _USUAL_FILES), *modules}
    for name in names:
        if name.rpartition("/")[2].lower() in wanted or "/" not in name or ".data/" in name:
            yield name


def _spells(path: str, own: str) -> bool:
    return path.replace("/", "_").lower() == own


def _own_definitions(
    module: ParsedModule, node: ast.AST, path: str
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """For a name such as `consts.RELEASE`: its last part, and the files that may define it.

    Nothing for what is built in, vendored or imported from another package.
    """
    origins = module.origins(node)
    if not origins and isinstance(node, ast.Name) and not hasattr(builtins, node.id):
        yield node.id, (path,)
        if node.id != "__version__" and node.id not in module.bindings:
            origins = {star.replace("*", node.id) for star in module.imports.get("*", ())}
    for origin in sorted(origins):
        *parents, name = origin.lstrip(".").split(".")
        levels = len(origin) - len(origin.lstrip("."))
        stem = "/".join([*path.split("/")[:-levels], *parents] if levels else parents)
        in_package = stem.partition("/")[0] == path.partition("/")[0]
        if in_package and not re.search(_VENDORED, stem):
            yield name, (f"{stem}.py", f"{stem}/__init__.py")


def _literal_edits(
    path: str,
    data: bytes,
    aliases: set[str],
    constants: set[str],
    restated_here: set[str],
    old: Version,
    new: Version,
) -> list[Edit]:
    """Assign a literal wherever one of `aliases` is computed from one of the restated `constants`.

    Numbers have no room for a suffix, and code may append the old suffix once more.
    """
    constants = {name for name in constants if name.encode() in data}
    if not constants or not any(name.encode() in data for name in aliases):
        return []
    module = parse_with_inputs(data, aliases, ["version", "import *", *constants])
    for name, value, _ in reversed(module.assignments):
        if name in aliases and isinstance(value, ast.Name):
            aliases = aliases | {value.id}
    assigned = [value for name, value, _ in module.assignments if name in aliases]
    if _is_numeric(old) and all(isinstance(value, ast.Name | ast.Constant) for value in assigned):
        return []
    # A variable of this module that was not restated only shares its name with one that was.
    inputs = constants - (module.bindings.keys() - restated_here)

    def uses_inputs(node: ast.AST) -> bool:
        used = (name for part in ast.walk(node) for name, _ in _own_definitions(module, part, path))
        return not inputs.isdisjoint(used)

    functions = [node for node in module.statements if isinstance(node, ast.FunctionDef)]
    inputs |= {function.name for function in functions if uses_inputs(function)}
    edits = []
    literals = set() if _is_numeric(old) else constants & restated_here
    for name, value, _ in module.assignments:
        if not uses_inputs(value):
            continue
        inputs.add(name)
        text = unwrapped(value)
        # `consts.RELEASE` follows what it names, but `version_info.text` is computed.
        is_computed = not isinstance(text, ast.Name | ast.Attribute | ast.Tuple | ast.List)
        is_property = isinstance(text, ast.Attribute) and uses_inputs(text.value)
        prefix = _leading_word(module.text(text))
        # Text such as "api/v1" is made from the version, but is not the version.
        if name in aliases and (is_computed or is_property) and prefix in ("", "v"):
            edits.append(module.replace(text, f'"{prefix}{new}"'))
            literals.add(name)
    return edits + [
        module.replace(suffix, '""') for suffix in _appended(module, literals & aliases)
    ]


def _leading_word(expression: str) -> str:
    """The letters with which an expression's text starts, if it opens with a string."""
    match = re.match(r"""f?["']([A-Za-z]+)""", expression)
    return match[1] if match else ""


def _appended(module: ParsedModule, names: set[str]) -> Iterator[ast.expr]:
    """What `+=` adds to these names."""
    for node in module.module_level():
        match node:
            case ast.AugAssign(ast.Name(name), ast.Add(), suffix) if name in names:
                yield suffix


def _numeric_read_edits(data: bytes, strings: set[str], old: Version, new: Version) -> list[Edit]:
    """Give the release number alone to code that splits the version's text into numbers.

    `int()` would fail on the last part of `1.2.0.dev20250131`, and so would unpacking it.
    """
    variables = {"__version__", *strings}
    receivers = (*variables, f'{old.base_version}"')
    calls = [f"{receiver}.{method}(" for receiver in receivers for method in ("split", "replace")]
    if not any(call.encode() in data for call in calls):
        return []
    module = ParsedModule(data, calls)
    edits = []
    for reader in filter(_expects_numbers, module.nodes()):
        for node, count in _split_texts(reader):
            # In a comparison, such a literal may stand for a version that is compiled in.
            is_compared = isinstance(reader, ast.Compare)
            from_earlier_stamp = string_value(node) == old.base_version and not is_compared
            would_break = _is_numeric(old, count) and not _is_numeric(new, count)
            if from_earlier_stamp or (would_break and dotted_name(node) in variables):
                edits.append(module.replace(node, f'"{new.base_version}"'))
    return edits


def _expects_numbers(node: ast.AST) -> bool:
    """Whether a statement unpacks a value or uses `int`, and does not check for digits."""
    if not isinstance(node, ast.Assign | ast.AnnAssign | ast.Return | ast.Compare):
        return False
    unpacks = False
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple):
        unpacks = not any(isinstance(item, ast.Starred) for item in node.targets[0].elts)
    names = names_in(node)
    return (unpacks or "int" in names) and names.isdisjoint(_DIGIT_CHECKS)


def _split_texts(reader: ast.AST) -> Iterator[tuple[ast.expr, int | None]]:
    """What a statement splits at its dots, and how many of the parts it uses; None for all."""
    counts: dict[ast.AST, int] = {}
    for node in ast.walk(reader):
        match node:
            case ast.Subscript(value, ast.Constant(int(index))):
                counts[value] = index + 1
            case ast.Subscript(value, ast.Slice(upper=ast.Constant(int(count)))):
                counts[value] = count
            case ast.Call(ast.Attribute(text, "split" | "replace"), [ast.Constant("."), *_]):
                yield text, counts.get(node)


def _is_numeric(version: Version, count: int | None = None) -> bool:
    """Whether the first `count` parts between its dots, or all of them, are numbers."""
    return all(map(str.isdigit, str(version).split(".")[:count]))


def _text_edits(data: bytes, old: Version, new: Version, project: str) -> list[Edit]:
    """For a file that holds only the version, or lines such as `#define ACME_VERSION "1.0"`."""
    edits = []
    for match in re.finditer(f"{_VERSION_ALONE}|{_NAMED_VERSION}", data.decode("latin-1"), re.A):
        group = "alone" if match["alone"] else "named"
        is_ours = match["alone"] or is_version_name(match["name"], project)
        if is_ours and states(match[group], old):
            edits.append(Edit(*match.span(group), str(new)))
    return edits
