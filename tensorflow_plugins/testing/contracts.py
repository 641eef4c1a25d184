"""What a device, a gradient and a filesystem must do: the checks behind the `check_*` fixtures.

Each `*_faults` function yields one line for each rule that the plugin breaks, so that one run
reports them all. This module imports TensorFlow, so only a fixture's fresh process imports it.
"""

from __future__ import annotations

import random
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

import tensorflow_plugins
from tensorflow_plugins_loader.support.errors import InputError

gfile = tf.io.gfile

Op = str | Callable[..., Any]
"""The name of an op, such as "Relu", or a function defined at the top of a module."""
Inputs = Mapping[str, Any]
"""An op's keyword arguments. NumPy arrays become tensors, and the rest is passed as it is."""

# Empty, under a word, off every alignment, and over a staging buffer; two alike, to show overlap.
_SIZES = (0, 1, 3, 1021, 1021, (4 << 20) + 1)
# Any factor but 1 shows a gradient that ignores what flows into it.
_UPSTREAM = 2.0


# Devices


def device_faults(
    plugin: str, device_type: str, op: Op, inputs: Inputs, tolerance: float
) -> Iterator[str]:
    """A device keeps the bytes that it is given, and really runs the ops placed on it."""
    # Otherwise TensorFlow runs an op that has no kernel on the CPU, and says nothing.
    tf.config.set_soft_device_placement(False)
    own = tensorflow_plugins.require(plugin).registered.devices
    devices = [device.name for device in tf.config.list_logical_devices(device_type)]
    if device_type not in own or not devices:
        yield f"listing: it offers no {device_type} device (its types: {', '.join(own) or 'none'})"
        return
    function = partial(_find_op(plugin, op), **inputs)
    for previous, device in zip(["CPU", *devices], devices, strict=False):
        yield from _broken(f"copies to {device}", _copies, ["CPU", device])
        if previous != "CPU":
            yield from _broken(f"copies from {previous} to {device}", _copies, [previous, device])
        for mode, call in (("eagerly", function), ("in tf.function", tf.function(function))):
            rule = partial(_placement, call, _as_tensors(inputs), device, tolerance)
            yield from _broken(f"placement on {device}, {mode}", rule)


def _copies(route: list[str]) -> None:
    generator = np.random.default_rng(0)
    originals = [generator.integers(256, size=size, dtype=np.uint8) for size in _SIZES]
    with tf.device("CPU"):
        tensors = [tf.constant(original) for original in originals]
    for device in route:
        with tf.device(device):
            tensors = [tf.identity(tensor) for tensor in tensors]
    for tensor, original in zip(tensors, originals, strict=True):
        _expect_on("a copy", tensor.backing_device, route[-1])
        _expect_close(f"a copy of {original.size} bytes", tensor.numpy(), original, 0)


def _placement(
    call: Callable[..., Any], tensors: dict[str, Any], device: str, tolerance: float
) -> None:
    with tf.device(device):
        results = tf.nest.flatten(call(**tensors))
    for result in results:
        _expect_on("the op", result.device, device)
    try:
        with tf.device("CPU"):
            references = tf.nest.flatten(call(**tensors))
    except (tf.errors.NotFoundError, tf.errors.InvalidArgumentError):
        return  # The op has no CPU kernel to compare with.
    for result, reference in zip(results, references, strict=True):
        _expect_close("the result, against the CPU's,", result, reference, tolerance)


def _expect_on(what: str, found: str, device: str) -> None:
    _expect(f"the device of {what}", found[found.rfind("/") :], device)


# Gradients


def gradient_faults(plugin: str, op: Op, inputs: Inputs, tolerance: float | None) -> Iterator[str]:
    """An op's registered gradient is the slope of what its kernel computes."""
    tensors = _as_tensors(inputs)
    function = partial(_find_op(plugin, op), **{**inputs, **tensors})
    varied = [name for name, x in tensors.items() if x.dtype.is_floating and inputs[name].size]
    if not varied:
        raise InputError("There is nothing to vary: give an input as a NumPy array of floats.")
    for name in varied:
        yield from _broken(f"input {name}", _gradient, function, name, tensors[name], tolerance)


def _gradient(function: Callable[..., Any], name: str, x: Any, tolerance: float | None) -> None:
    def outputs(value: Any) -> Any:
        floats = [y for y in tf.nest.flatten(function(**{name: value})) if y.dtype.is_floating]
        if not floats:
            raise InputError("The op has no floating-point output to differentiate.")
        return _UPSTREAM * tf.concat([tf.reshape(tf.cast(y, x.dtype), [-1]) for y in floats], 0)

    (registered,), (measured,) = tf.test.compute_gradient(outputs, [x])
    if not np.isfinite(measured).all():
        raise AssertionError("the op is not finite around these values, so choose others")
    if tolerance is None:
        tolerance = 1e-4 if x.dtype == tf.float64 else 1e-2
    what = "the Jacobian [output, input], against finite differences,"
    _expect_close(what, registered / _UPSTREAM, measured / _UPSTREAM, tolerance)


# Filesystems


def filesystem_faults(plugin: str, root: str) -> Iterator[str]:
    """A filesystem behaves, through `tf.io.gfile`, as the local one does."""
    schemes = tensorflow_plugins.require(plugin).registered.schemes
    if root.startswith(tuple(f"{scheme}://" for scheme in schemes)):
        yield from faults_below(root)
    else:
        yield f"{root} is not on its filesystem (its schemes: {', '.join(schemes) or 'none'})"


def faults_below(root: str) -> Iterator[str]:
    """Run each rule of a filesystem in an empty directory of its own."""
    root = root if root.endswith("/") else f"{root}/"
    # The other rules copy files, and TensorFlow's copy never ends if it is not told where to.
    first = list(_broken("reads past the end", _in_new_folder, _reads_past_the_end, root))
    if first:
        yield f"{first[0]} (the other rules were not run)"
        return
    for label, rule in _FILESYSTEM_RULES.items():
        yield from _broken(label, _in_new_folder, rule, root)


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
    _expect("the length in stat", gfile.stat(path).length, len(data))
    _expect("reading it back", _read(path), data)
    _write(path, b"short")
    _expect("reading after it was overwritten", _read(path), b"short")
    _write(path, b"er", "ab")
    _expect("reading after an append", _read(path), b"shorter")
    gfile.copy(path, f"{folder}/copy")
    _write(path, b"")
    _expect("reading an emptied file", _read(path), b"")
    _expect("reading a copy made before that", _read(f"{folder}/copy"), b"shorter")


def _missing_files(folder: str) -> None:
    path = f"{folder}/missing"
    _expect("exists", gfile.exists(path), False)
    _expect("isdir", gfile.isdir(path), False)
    _expect_error("reading", tf.errors.NotFoundError, _read, path)
    _expect_error("stat", tf.errors.NotFoundError, gfile.stat, path)
    _expect_error("remove", tf.errors.NotFoundError, gfile.remove, path)
    _expect_error("rename", tf.errors.NotFoundError, gfile.rename, path, f"{folder}/other")
    _expect("listdir after these failures", gfile.listdir(folder), [])


def _reads_past_the_end(folder: str) -> None:
    path = f"{folder}/lines"
    _write(path, b"one\ntwo\n")
    with gfile.GFile(path, "rb") as file:
        file.seek(4)
        _expect("reading 100 bytes from offset 4", file.read(100), b"two\n")
        _expect("reading at the end", file.read(100), b"")
    # GFile forgives a short read that reports TF_OK. A dataset then never ends.
    lines = list(tf.data.TextLineDataset(path).take(3).as_numpy_iterator())
    _expect("a dataset, which needs TF_OUT_OF_RANGE at the end,", lines, [b"one", b"two"])


def _rename(folder: str) -> None:
    old, new, other = (f"{folder}/{name}" for name in ("old", "new", "other"))
    _write(old, b"moved")
    gfile.rename(old, new)
    _expect("exists for the old name", gfile.exists(old), False)
    _expect("reading the new name", _read(new), b"moved")
    _write(other, b"to be replaced")
    gfile.rename(new, other, overwrite=True)
    _expect("reading a file that was renamed over", _read(other), b"moved")


def _listing(folder: str) -> None:
    _make_tree(folder)
    _expect("listdir", _names(gfile.listdir(folder)), ["a.txt", "b.txt", "c.csv", "sub", "sub.txt"])
    _expect("listdir of a subdirectory", _names(gfile.listdir(f"{folder}/sub")), ["d.txt", "deep"])
    _expect("isdir for a directory", gfile.isdir(f"{folder}/sub"), True)
    _expect("isdir for a file", gfile.isdir(f"{folder}/a.txt"), False)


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
        _expect(f"glob of {pattern}", sorted(found), matches)


def _removal(folder: str) -> None:
    _make_tree(folder)
    gfile.remove(f"{folder}/a.txt")
    gfile.rmtree(f"{folder}/sub")
    for path, wanted in {"a.txt": False, "sub/deep/e.txt": False, "sub.txt": True}.items():
        _expect(f"exists for {path}", gfile.exists(f"{folder}/{path}"), wanted)


_FILESYSTEM_RULES = {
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
        _expect(what, type(error).__name__, wanted.__name__)
    else:
        _expect(what, "no error", wanted.__name__)


# What the checks share


def _broken(label: str, rule: Callable[..., None], *arguments: Any) -> Iterator[str]:
    """Yield the rule's fault, if it has one, so that one run reports them all."""
    try:
        rule(*arguments)
    except AssertionError as error:
        yield f"{label}: {error}"
    except (tf.errors.OpError, LookupError, UnicodeError) as error:
        yield f"{label}: {type(error).__name__}: {error}"


def _expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"{what} gave {found!r:.200}, not {wanted!r:.200}")


def _expect_close(what: str, found: Any, wanted: Any, tolerance: float) -> None:
    """Compare arrays. The tolerance is both relative and absolute, and for inexact types only."""
    found = np.asarray(found)
    wanted = np.asarray(wanted)
    _expect(
        f"the shape and type of {what}", (found.shape, found.dtype), (wanted.shape, wanted.dtype)
    )
    dtype = tf.as_dtype(wanted.dtype)
    if dtype.is_floating or dtype.is_complex:
        wide = complex if dtype.is_complex else float  # NumPy cannot compare bfloat16 and its kin.
        wrong = ~np.isclose(
            found.astype(wide), wanted.astype(wide), rtol=tolerance, atol=tolerance, equal_nan=True
        )
    else:
        wrong = np.asarray(found != wanted)
    if wrong.any():
        first = tuple(map(int, np.argwhere(wrong)[0]))
        raise AssertionError(
            f"{what} is wrong in {wrong.sum()} of {wrong.size} places; "
            f"at {list(first)} it is {found[first]}, not {wanted[first]}"
        )


def _find_op(plugin: str, op: Op) -> Callable[..., Any]:
    if callable(op):
        return op
    own = op in tensorflow_plugins.require(plugin).registered.ops
    wrappers = tensorflow_plugins.ops(plugin) if own else tf.raw_ops
    if not hasattr(wrappers, op):
        raise InputError(f'There is no op "{op}" in {plugin} or in tf.raw_ops.')
    wrapper: Callable[..., Any] = getattr(wrappers, op)
    return wrapper


def _as_tensors(inputs: Inputs) -> dict[str, Any]:
    """The arrays among `inputs`, as tensors on the CPU."""
    with tf.device("CPU"):
        return {name: tf.constant(x) for name, x in inputs.items() if isinstance(x, np.ndarray)}
