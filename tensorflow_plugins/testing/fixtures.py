"""The functions that the fixtures hand to a test.

`run_with_plugin` calls a function in a fresh process, and turns any failure there into a failure of
the test. Each `check_*` function uses it to run one of the `contracts`.
"""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

from .fresh_process import PluginCall, call_fresh, plugin_name

if TYPE_CHECKING:
    from .contracts import Inputs, Op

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

    answer, output = call_fresh(request)
    sys.stderr.write(output)
    if answer.failure is not None:
        pytest.fail(answer.failure, pytrace=False)
    result: T = answer.result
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
    faults = run_with_plugin(plugin, _faults, contract, plugin, *arguments, timeout=timeout)
    if faults:
        heading = f"{plugin} fails the {contract} check:"
        pytest.fail("\n".join([heading, *(f"- {fault}" for fault in faults)]), pytrace=False)


def _faults(contract: str, plugin: str, *arguments: Any) -> list[str]:
    """Run a contract. This is called in the fresh process, because contracts import TensorFlow."""
    from . import contracts

    find_faults = getattr(contracts, f"{contract}_faults")
    return list(find_faults(plugin_name(plugin), *arguments))
