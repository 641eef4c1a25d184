"""An op's registered gradient is the slope of what its kernel computes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tensorflow_plugins_loader.support.errors import InputError

from . import Inputs, Op
from .expectations import as_tensors, broken, expect_close, find_op

# Any factor but 1 shows a gradient that ignores what flows into it.
_UPSTREAM = 2.0


def faults(plugin: str, op: Op, inputs: Inputs, tolerance: float | None) -> Iterator[str]:
    tensors = as_tensors(inputs)
    function = partial(find_op(plugin, op), **{**inputs, **tensors})
    varied = [name for name, x in tensors.items() if x.dtype.is_floating and inputs[name].size]
    if not varied:
        raise InputError("There is nothing to vary: give an input as a NumPy array of floats.")
    for name in varied:
        yield from broken(f"input {name}", _gradient, function, name, tensors[name], tolerance)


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
    expect_close(what, registered / _UPSTREAM, measured / _UPSTREAM, tolerance)
