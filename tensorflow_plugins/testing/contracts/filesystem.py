"""A filesystem behaves, through `tf.io.gfile`, as the local one does.

Each rule gets an empty directory of its own.
"""

from __future__ import annotations

import random
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import tensorflow as tf

import tensorflow_plugins

from .expectations import broken, expect

gfile = tf.io.gfile


def faults(plugin: str, root: str) -> Iterator[str]:
    schemes = tensorflow_plugins.require(plugin).registered.schemes
    if root.startswith(tuple(f"{scheme}://" for scheme in schemes)):
        yield from faults_below(root)
    else:
        yield f"{root} is not on its filesystem (its schemes: {', '.join(schemes) or 'none'})"


def faults_below(root: str) -> Iterator[str]:
    root = root if root.endswith("/") else f"{root}/"
    # The other rules copy files, and TensorFlow's copy never ends if it is not told where to.
    first = list(broken("reads past the end", _in_new_folder, _reads_past_the_end, root))
    if first:
        yield f"{first[0]} (the other rules were not run)"
        return
    for label, rule in _RULES.items():
        yield from broken(label, _in_new_folder, rule, root)


def _in_new_folder(rule: Callable[[str], None], root: str) -> None:
    folder = f"{root}tfplug-{uuid.uuid4().hex}"
    gfile.makedirs(folder)
    try:
        rule(folder)
    finally:
        with suppress(tf.errors.OpError):  # It would hide the rule's fault; removal has its own.
            gfile.rmtree(folder)


def _writing(folder: str) -> None:
    path = f"{folder}/a file"
    data = random.Random(0).randbytes((1 << 20) + 1)  # More than TensorFlow's read buffer.
    _write(path, data)
    expect("the length in stat", gfile.stat(path).length, len(data))
    expect("reading it back", _read(path), data)
    _write(path, b"short")
    expect("reading after it was overwritten", _read(path), b"short")
    _write(path, b"er", "ab")
    expect("reading after an append", _read(path), b"shorter")
    gfile.copy(path, f"{folder}/copy")
    _write(path, b"")
    expect("reading an emptied file", _read(path), b"")
    expect("reading a copy made before that", _read(f"{folder}/copy"), b"shorter")


def _missing_files(folder: str) -> None:
    path = f"{folder}/missing"
    expect("exists", gfile.exists(path), False)
    expect("isdir", gfile.isdir(path), False)
    _expect_error("reading", tf.errors.NotFoundError, _read, path)
    _expect_error("stat", tf.errors.NotFoundError, gfile.stat, path)
    _expect_error("remove", tf.errors.NotFoundError, gfile.remove, path)
    _expect_error("rename", tf.errors.NotFoundError, gfile.rename, path, f"{folder}/other")
    expect("listdir after these failures", gfile.listdir(folder), [])


def _reads_past_the_end(folder: str) -> None:
    path = f"{folder}/lines"
    _write(path, b"one\ntwo\n")
    with gfile.GFile(path, "rb") as file:
        file.seek(4)
        expect("reading 100 bytes from offset 4", file.read(100), b"two\n")
        expect("reading at the end", file.read(100), b"")
    # GFile forgives a short read that reports TF_OK. A dataset then never ends.
    lines = list(tf.data.TextLineDataset(path).take(3).as_numpy_iterator())
    expect("a dataset, which needs TF_OUT_OF_RANGE at the end,", lines, [b"one", b"two"])


def _rename(folder: str) -> None:
    old, new, other = (f"{folder}/{name}" for name in ("old", "new", "other"))
    _write(old, b"moved")
    gfile.rename(old, new)
    expect("exists for the old name", gfile.exists(old), False)
    expect("reading the new name", _read(new), b"moved")
    _write(other, b"to be replaced")
    gfile.rename(new, other, overwrite=True)
    expect("reading a file that was renamed over", _read(other), b"moved")


def _listing(folder: str) -> None:
    _make_tree(folder)
    expect("listdir", _names(gfile.listdir(folder)), ["a.txt", "b.txt", "c.csv", "sub", "sub.txt"])
    expect("listdir of a subdirectory", _names(gfile.listdir(f"{folder}/sub")), ["d.txt", "deep"])
    expect("isdir for a directory", gfile.isdir(f"{folder}/sub"), True)
    expect("isdir for a file", gfile.isdir(f"{folder}/a.txt"), False)


def _globs(folder: str) -> None:
    _make_tree(folder)
    for pattern, matches in {
        "*.txt": ["a.txt", "b.txt", "sub.txt"],
        "?.csv": ["c.csv"],
        "[ac].*": ["a.txt", "c.csv"],
        "*/*.txt": ["sub/d.txt"],
        "sub/deep/e.txt": ["sub/deep/e.txt"],
        "*.png": [],
    }.items():
        found = (path.removeprefix(f"{folder}/") for path in gfile.glob(f"{folder}/{pattern}"))
        expect(f"glob of {pattern}", sorted(found), matches)


def _removal(folder: str) -> None:
    _make_tree(folder)
    gfile.remove(f"{folder}/a.txt")
    gfile.rmtree(f"{folder}/sub")
    for path, wanted in {"a.txt": False, "sub/deep/e.txt": False, "sub.txt": True}.items():
        expect(f"exists for {path}", gfile.exists(f"{folder}/{path}"), wanted)


_RULES = {
    "writing": _writing,
    "missing files": _missing_files,
    "rename": _rename,
    "listing": _listing,
    "globs": _globs,
    "removal": _removal,
}


def _make_tree(folder: str) -> None:
    gfile.makedirs(f"{folder}/sub/deep")
    for path in ("a.txt", "b.txt", "c.csv", "sub.txt", "sub/d.txt", "sub/deep/e.txt"):
        _write(f"{folder}/{path}", b"x")


def _names(entries: list[str]) -> list[str]:
    """Object stores end a directory's name with a slash."""
    return sorted(entry.removesuffix("/") for entry in entries)


def _write(path: str, data: bytes, mode: str = "wb") -> None:
    with gfile.GFile(path, mode) as file:
        file.write(data)


def _read(path: str) -> Any:
    with gfile.GFile(path, "rb") as file:
        return file.read()


def _expect_error(what: str, wanted: type, action: Callable[..., Any], *arguments: str) -> None:
    try:
        action(*arguments)
    except tf.errors.OpError as error:
        expect(what, type(error).__name__, wanted.__name__)
    else:
        expect(what, "no error", wanted.__name__)
