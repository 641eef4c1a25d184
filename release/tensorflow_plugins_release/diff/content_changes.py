"""Changes in a wheel's files and size, and in what its shared libraries need.

Files are compared by the size and CRC in the zip directory, so no member is read for that. The
libraries are read only if one of them differs.
"""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence

from tensorflow_plugins_loader.runtime.libraries import (
    file_name,
    is_library_name,
    is_tensorflow_library,
)

from ..binaries.suppliers import is_runtime_library
from ..inventory import DIST_INFO, Inventory
from ..sizes import format_size
from ..wheels.names import FileName
from .report import Change
from .restamping import Restamping

SMALLEST_SIZE_JUMP = 100_000

_MODULE = re.compile(r"(.*?)(?:/__init__)?(?:\.py|(?:\.[\w-]+)?\.(?:so|pyd))")
_UNUSED_AT_RUN_TIME = re.compile(
    rf"^({DIST_INFO}|test|docs?|examples?|benchmarks?)/|(^|/)(tests|__pycache__)/|\.(dy)?libs/"
    r"|(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$|\.(c|cc|cpp|pyx|md|rst)$"
)
_PRIVATE_NAME = re.compile(r"(^|/)_(?!_)")
_PROGRAM = re.compile(r"(.*/)?(<scripts>|bin)/[^/]*|(.*/)?[a-z][^/.]*(\.sh)?")


def file_changes(old: Inventory, new: Inventory, stamp: Restamping) -> Iterator[Change]:
    lost = sorted(old.items.keys() - new.items.keys())
    missed = _missed(lost, old, new) if lost else set()
    for path in lost:
        yield Change("file", "lost", path, breaking=path in missed)
    for path in sorted(new.items.keys() - old.items.keys()):
        yield Change("file", "gained", path)

    differing = sorted(p for p, item in new.items.items() if old.items.get(p, item) != item)
    edited = {path for path in differing if old.items[path][:2] != new.items[path][:2]}
    edited -= stamp.explained_files(old, new, edited)
    for path in differing:
        if old.items[path].executable and not new.items[path].executable:
            breaking = _PROGRAM.fullmatch(path) is not None and not path.startswith(DIST_INFO)
            yield Change("file", "changed", path, "no longer executable", breaking)
        elif path in edited:
            yield Change("file", "changed", path)


def size_changes(old: Inventory, new: Inventory, max_percent: int) -> Iterator[Change]:
    unpacked = [sum(item.size for item in side.items.values()) for side in (old, new)]
    for subject, (before, after) in (("download", [old.size, new.size]), ("unpacked", unpacked)):
        growth, percent = after - before, 100 * (after - before) / max(before, 1)
        jumped = abs(growth) >= SMALLEST_SIZE_JUMP and abs(percent) > max_percent
        # Stamping alone moves the size by some bytes.
        if jumped or (abs(growth) >= 1000 and format_size(before) != format_size(after)):
            detail = f"{format_size(before)} -> {format_size(after)}, {percent:+,.1f}%"
            if jumped:
                detail += f"; the limit is {max_percent}%"
            yield Change("size", "changed", subject, detail, jumped)


def binary_changes(name: FileName, old: Inventory, new: Inventory) -> Iterator[Change]:
    """What the new wheel's libraries need from outside it, and the old one's did not."""
    if old.libraries == new.libraries:
        return
    before, after = old.needs(), new.needs()
    for path, cause in _only_in(after.unreadable, before.unreadable):
        yield Change("library", "changed", path, f"it {cause}", breaking=path in old.items)
    known = set(map(_loaded_as, (*before.libraries, *new.libraries)))
    for library, user in _only_in(after.libraries, {}):
        if _loaded_as(library) not in known:
            at_hand = is_runtime_library(library) or is_tensorflow_library(library)
            yield Change("library", "newly needed", library, f"by {file_name(user)}", not at_hand)
    highest = _highest_versions(before.symbol_versions)
    for family, (number, version) in _highest_versions(after.symbol_versions).items():
        if family in highest and number > highest[family][0]:
            user = file_name(after.symbol_versions[version])
            breaking = not _tag_covers(name, family, number)
            yield Change("library", "newly needed", version, f"by {user}", breaking)
    for symbol, user in _only_in(after.undefined, before.undefined):
        detail = f"by {file_name(user)}, and nothing defines it"
        yield Change("symbol", "newly needed", symbol, detail, breaking=True)
    for symbol, user in _only_in(after.symbols, {**before.symbols, **after.undefined}):
        yield Change("symbol", "newly needed", symbol, f"by {file_name(user)}")


def _loaded_as(library: str) -> str:
    """A library's name, in one spelling for all that find the same file. Windows ignores case."""
    return file_name(library).lower() if library.lower().endswith((".dll", ".pyd")) else library


def _module(path: str) -> str:
    """What is equal for a module as source, as a package and as an extension of any ABI."""
    match = _MODULE.fullmatch(path)
    return match[1] if match else path


def _missed(lost: Iterable[str], old: Inventory, new: Inventory) -> set[str]:
    """The lost files that users may rely on, and that the new wheel has in no other form."""
    modules, compiled = set(map(_module, new.items)), set(map(_module, new.libraries))
    tops = {module.partition("/")[0] for module in modules}
    paths = sorted(new.items)
    return {
        path
        for path in lost
        if not _UNUSED_AT_RUN_TIME.search(path)
        and _module(path) not in (compiled if is_library_name(path) else modules)
        and not (path.endswith("/__init__.py") and _still_imports(path, old, paths))
        and not (_is_private_source(path) and _module(path).partition("/")[0] in tops)
    }


def _still_imports(init: str, old: Inventory, new_paths: Sequence[str]) -> bool:
    """Without its empty __init__.py, a folder that has other files is a namespace package."""
    folder = init.removesuffix("__init__.py")
    first = bisect(new_paths, folder)
    filled = any(path.startswith(folder) for path in new_paths[first : first + 1])
    return filled and not old.items[init].size


def _is_private_source(path: str) -> bool:
    return path.endswith((".py", ".pyi")) and _PRIVATE_NAME.search(path) is not None


def _only_in(after: dict[str, str], before: dict[str, str]) -> list[tuple[str, str]]:
    """Plain names come before mangled C++ ones, which say less."""
    return sorted(
        ((name, value) for name, value in after.items() if name not in before),
        key=lambda entry: (entry[0].startswith(("_Z", "?")), entry[0]),
    )


def _highest_versions(names: Iterable[str]) -> dict[str, tuple[tuple[int, ...], str]]:
    """For each family, such as "GLIBC", the highest number and that version's name."""
    numbered = []
    for name in names:
        match = re.fullmatch(r".* (\S+)_(\d{1,9}(?:\.\d{1,9})*)", name)
        if match:
            number = tuple(map(int, match[2].split(".")))
            numbered.append((match[1], (number, name)))
    return dict(sorted(numbered))


def _tag_covers(name: FileName, family: str, number: tuple[int, ...]) -> bool:
    """Whether the wheel's tag keeps it off systems that lack this version of a runtime library."""
    glibc = min((platform.release for platform in name.platforms), default=())
    return bool(glibc) and (family != "GLIBC" or number[:2] <= glibc)
