"""What each kind of plugin must do. A module's `faults(plugin, ...)` yields each broken rule."""

from collections.abc import Callable, Mapping
from typing import Any

Op = str | Callable[..., Any]
"""The name of an op, such as "Relu", or a function defined at the top of a module."""
Inputs = Mapping[str, Any]
"""An op's keyword arguments. NumPy arrays become tensors, and the rest is passed as it is."""
