"""The functions that the fixtures hand to a test. Each does its work in a fresh process."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

import pytest

from ..fresh import call_fresh
from .contracts import Inputs, Op
from .single_plugin import PluginCall, plugin_name, serve

TIMEOUT = 300.0

T = TypeVar("T")
PluginArgument = str | os.PathLike[str]
"""The name of an installed plugin, or the path of a library."""


def run_with_plugin(
    plugin: PluginArgument, function: Callable[..., T], *arguments: Any, timeout: float = TIMEOUT
) -> T:
    """Return `function(*arguments)`, called where TensorFlow has loaded just this plugin.

    The test fails if the plugin does not load, or the function raises, crashes or takes too long.
    """
    __tracebackhide__ = True
    modules = (getattr(value, "__module__", "") for value in (function, *arguments))
    files = {module: getattr(sys.modules.get(module), "__file__", None) for module in modules}
    request = PluginCall(os.fspath(plugin), files, _pickled(function, arguments), timeout)

    ended = call_fresh(serve, request, variables=os.environ, timeout=timeout)
    sys.stderr.write(ended.output)
    if ended.value is None:
        problem = f"The process for {plugin} {ended.problem}. Its output is in stderr."
        pytest.fail(problem, pytrace=False)
    if ended.value.failure:
        pytest.fail(ended.value.failure, pytrace=False)
    result: T = ended.value.result
    return result


def _pickled(function: Callable[..., Any], arguments: tuple[Any, ...]) -> bytes:
    __tracebackhide__ = True
    try:
        return pickle.dumps((function, arguments))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise TypeError(
            f"This cannot be sent to another process ({error}). Use functions that are defined at "
            "the top of a module, and plain data or NumPy arrays."
        ) from None


def check_device(
    plugin: PluginArgument,
    device_type: str,
    op: Op,
    inputs: Inputs,
    *,
    tolerance: float = 1e-5,
    timeout: float = TIMEOUT,
) -> None:
    """Fail unless each such device copies exactly, and itself runs `op` as the CPU does."""
    __tracebackhide__ = True
    _check(plugin, "device", timeout, device_type, op, dict(inputs), tolerance)


def check_filesystem(plugin: PluginArgument, root: str, *, timeout: float = TIMEOUT) -> None:
    """Fail unless `tf.io.gfile` works in a new directory below `root`, which is then removed."""
    __tracebackhide__ = True
    _check(plugin, "filesystem", timeout, root)


def check_gradient(
    plugin: PluginArgument,
    op: Op,
    inputs: Inputs,
    *,
    tolerance: float | None = None,
    timeout: float = TIMEOUT,
) -> None:
    """Fail unless the gradient for each floating-point array agrees with finite differences."""
    __tracebackhide__ = True
    _check(plugin, "gradient", timeout, op, dict(inputs), tolerance)


def _check(plugin: PluginArgument, contract: str, timeout: float, *arguments: Any) -> None:
    __tracebackhide__ = True
    plugin = os.fspath(plugin)
    if faults := run_with_plugin(plugin, _faults, contract, plugin, *arguments, timeout=timeout):
        heading = f"{plugin} fails the {contract} check:"
        pytest.fail("\n".join([heading, *(f"- {fault}" for fault in faults)]), pytrace=False)


def _faults(contract: str, plugin: str, *arguments: Any) -> list[str]:
    """Run a contract. This is called in the fresh process, because contracts import TensorFlow."""
    module = import_module(f".contracts.{contract}", __package__)
    return list(module.faults(plugin_name(plugin), *arguments))
