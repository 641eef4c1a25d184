"""Pytest fixtures for plugin authors. Each loads a plugin in a fresh process.

Every pytest run in the environment imports this module, so it defines names and nothing more.
PYTEST_DONT_REWRITE
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pytest


@pytest.fixture(scope="session")
def run_with_plugin() -> Callable[..., Any]:
    """`run_with_plugin(plugin, function, *arguments)`: its result, from a fresh process."""
    from .fixtures import run_with_plugin

    return run_with_plugin


@pytest.fixture(scope="session")
def check_device() -> Callable[..., None]:
    """`check_device(plugin, device_type, op, inputs)`: copies are exact; the op runs there."""
    from .fixtures import check_device

    return check_device


@pytest.fixture(scope="session")
def check_filesystem() -> Callable[..., None]:
    """`check_filesystem(plugin, root)`: the filesystem keeps the contract of `tf.io.gfile`."""
    from .fixtures import check_filesystem

    return check_filesystem


@pytest.fixture(scope="session")
def check_gradient() -> Callable[..., None]:
    """`check_gradient(plugin, op, inputs)`: the op's gradient agrees with finite differences."""
    from .fixtures import check_gradient

    return check_gradient
