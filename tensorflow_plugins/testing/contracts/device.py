"""A device keeps the bytes that it is given, and really runs the ops that are placed on it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

import tensorflow_plugins

from . import Inputs, Op
from .expectations import as_tensors, broken, expect, expect_close, find_op

# Empty, under a word, off every alignment, and over a staging buffer; two alike, to show overlap.
_SIZES = (0, 1, 3, 1021, 1021, (4 << 20) + 1)


def faults(
    plugin: str, device_type: str, op: Op, inputs: Inputs, tolerance: float
) -> Iterator[str]:
    # Otherwise TensorFlow runs an op that has no kernel on the CPU, and says nothing.
    tf.config.set_soft_device_placement(False)
    own = tensorflow_plugins.require(plugin).registered.devices
    devices = [device.name for device in tf.config.list_logical_devices(device_type)]
    if device_type not in own or not devices:
        yield f"listing: it offers no {device_type} device (its types: {', '.join(own) or 'none'})"
        return
    function = partial(find_op(plugin, op), **inputs)
    for previous, device in zip(["CPU", *devices], devices, strict=False):
        yield from broken(f"copies to {device}", _copies, ["CPU", device])
        if previous != "CPU":
            yield from broken(f"copies from {previous} to {device}", _copies, [previous, device])
        for mode, call in (("eagerly", function), ("in tf.function", tf.function(function))):
            rule = partial(_placement, call, as_tensors(inputs), device, tolerance)
            yield from broken(f"placement on {device}, {mode}", rule)


def _copies(route: list[str]) -> None:
    random = np.random.default_rng(0)
    originals = [random.integers(256, size=size, dtype=np.uint8) for size in _SIZES]
    with tf.device("CPU"):
        tensors = [tf.constant(original) for original in originals]
    for device in route:
        with tf.device(device):
            tensors = [tf.identity(tensor) for tensor in tensors]
    for tensor, original in zip(tensors, originals, strict=True):
        _expect_on("a copy", tensor.backing_device, route[-1])
        expect_close(f"a copy of {original.size} bytes", tensor.numpy(), original, 0)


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
        expect_close("the result, against the CPU's,", result, reference, tolerance)


def _expect_on(what: str, found: str, device: str) -> None:
    expect(f"the device of {what}", found[found.rfind("/") :], device)
