"""What the contracts share: calling an op, comparing, and naming the rule that was broken."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

import tensorflow_plugins
from tensorflow_plugins_loader.support.errors import InputError

from . import Inputs, Op


def broken(label: str, rule: Callable[..., None], *arguments: Any) -> Iterator[str]:
    """Yield the rule's fault, if it has one, so that one run reports them all."""
    try:
        rule(*arguments)
    except AssertionError as error:
        yield f"{label}: {error}"
    except (tf.errors.OpError, LookupError, UnicodeError) as error:
        yield f"{label}: {type(error).__name__}: {error}"


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"{what} gave {found!r:.200}, not {wanted!r:.200}")


def expect_close(what: str, found: Any, wanted: Any, tolerance: float) -> None:
    """Compare arrays. The tolerance is both relative and absolute, and for inexact types only."""
    found, wanted = np.asarray(found), np.asarray(wanted)
    expect(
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


def find_op(plugin: str, op: Op) -> Callable[..., Any]:
    if callable(op):
        return op
    own = op in tensorflow_plugins.require(plugin).registered.ops
    wrappers = tensorflow_plugins.ops(plugin) if own else tf.raw_ops
    if not hasattr(wrappers, op):
        raise InputError(f'There is no op "{op}" in {plugin} or in tf.raw_ops.')
    wrapper: Callable[..., Any] = getattr(wrappers, op)
    return wrapper


def as_tensors(inputs: Inputs) -> dict[str, Any]:
    """The arrays among `inputs`, as tensors on the CPU."""
    with tf.device("CPU"):
        return {name: tf.constant(x) for name, x in inputs.items() if isinstance(x, np.ndarray)}
