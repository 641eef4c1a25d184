"""Packages that refuse to load unless `__version__` equals the version compiled into a binary.

Stamping cannot change a binary. So a plain check that runs on import, as Pillow's does, is given
the version that the binary was built with. A package with any other such check, as cffi and
cryptography have, is refused.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError

from ..source_versions.python_source import Edit, ParsedModule, dotted_name, names_in
from ..wheels.names import installed_path
from .plan import Move

_NEAR = 100  # characters


def import_check_edits(data: bytes, binaries: Collection[str], built: Version) -> list[Edit]:
    """Put the old version into each `if __version__ != compiled: raise` that runs on import."""
    if not (re.search(rb"__version__.{0,80}!=", data) or re.search(rb"!= *__version__", data)):
        return []
    module = ParsedModule(data, ["__version__"], definitions=False)
    extensions = {binary.rpartition("/")[2].partition(".")[0] for binary in binaries}
    aliases = re.findall(r"\b(\w+) as (\w+)", data.decode("latin-1"))
    extensions |= {alias for name, alias in aliases if name in extensions}

    def may_be_compiled(node: ast.expr) -> bool:
        is_other_attribute = isinstance(node, ast.Attribute) and node.attr != "__version__"
        return is_other_attribute or not names_in(node).isdisjoint(extensions)

    edits = []
    for statement in module.module_level():
        match statement:
            case ast.If(ast.Compare(left, [ast.NotEq()], [right]), [*_, ast.Raise()]):
                for ours, theirs in ((left, right), (right, left)):
                    if may_be_compiled(theirs):
                        uses = _uses(ours, ["__version__"])
                        edits += [module.replace(use, f'"{built}"') for use in uses]
    return edits


def refuse_remaining_checks(
    names: Collection[str],
    read: Callable[[str], bytes],
    restamped: Mapping[str, bytes],
    native_files: Collection[str],
    chunks: Callable[[str], Iterable[bytes]],
    move: Move,
) -> None:
    """Raise if a module compares the restamped version with one that a native file holds.

    Only packages in which a file was restamped are read, so TensorFlow's modules never are.
    """
    packages = {_package(name) for name in restamped if name.endswith(".py")}
    if not packages or not native_files or move.new_version == move.old_version:
        return
    for name in names:
        if not name.endswith(".py") or "/tests/" in name or _package(name) not in packages:
            continue
        line = _enforcing_line(restamped.get(name) or read(name), _package(name))
        if line is None:
            continue
        built = move.old_version.base_version.encode()
        for file in native_files:
            if _holds(chunks(file), built):
                raise InputError(
                    f"{name}:{line} fails unless the package's version is the one in {file}, "
                    f'which stamping cannot change. Run "tfplug version set {move.new_version}" '
                    "before building instead."
                )
        return


def _enforcing_line(data: bytes, package: str) -> int | None:
    """The line of a check that raises unless the package's `__version__` equals some variable."""
    if b"__version__" not in data:
        return None
    text = data.decode("latin-1")
    ours = _names_for_version(text, package)
    # Parsing is slow, and few modules compare any of these names.
    offsets = (use.start() for name in ours for use in re.finditer(re.escape(name), text))
    if not any(re.search("[!=]=", text[max(at - _NEAR, 0) : at + _NEAR]) for at in offsets):
        return None
    try:
        module = ParsedModule(data, ours)
    except InputError:
        return None  # A module that is too large to parse is generated data.
    for left, right in _enforced_comparisons(module):
        one_side_is_ours = bool(_uses(left, ours)) != bool(_uses(right, ours))
        if one_side_is_ours and names_in(left) and names_in(right):
            return left.lineno
    return None


def _names_for_version(text: str, package: str) -> set[str]:
    """How a module may spell the package's `__version__`: itself, an alias, or a parameter."""
    names = set()
    for use in re.finditer(r"__version__(?: as (\w+))?", text):
        line = text[max(use.start() - _NEAR, 0) : use.start()].rpartition("\n")[2]
        owner = re.split(r"[^\w.]", line)[-1]
        imported = re.match(r"\s*from (\w+)", line)
        origin = imported[1] if imported else owner.partition(".")[0]
        if origin not in ("", package):
            continue
        names.add(use[1] or f"{owner}__version__")
        call = re.search(r"(\w+)\($", line.removesuffix(owner))
        if call:
            names.update(re.findall(rf"def {call[1]}\(\s*(\w+)", text))
    return names


def _enforced_comparisons(module: ParsedModule) -> Iterator[tuple[ast.expr, ast.expr]]:
    """The sides of each `==` and `!=` in an `assert`, or in an `if` that raises."""
    for node in module.nodes():
        if not isinstance(node, ast.Assert | ast.If):
            continue
        if any(isinstance(part, ast.Raise) for part in ast.walk(node)) or type(node) is ast.Assert:
            for part in ast.walk(node.test):
                match part:
                    case ast.Compare(left, [ast.NotEq() | ast.Eq()], [right]):
                        yield left, right


def _uses(node: ast.expr, names: Collection[str]) -> list[ast.expr]:
    parts = (part for part in ast.walk(node) if isinstance(part, ast.expr))
    return [part for part in parts if dotted_name(part) in names]


def _package(name: str) -> str:
    return (installed_path(name) or name).partition("/")[0].removesuffix(".py")


def _holds(chunks: Iterable[bytes], text: bytes) -> bool:
    tail = b""
    for chunk in chunks:
        if text in tail + chunk:
            return True
        tail = chunk[-len(text) :]
    return False
