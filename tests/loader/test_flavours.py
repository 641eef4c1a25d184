import os
import sys

import pytest

from tensorflow_plugins_loader.runtime.flavours import (
    TensorFlow,
    _flavours_in,
    find_tensorflow,
    in_range,
)
from tests.loader.support import install


@pytest.mark.parametrize(
    ("version", "specifier", "fits"),
    [
        ("2.22.1", ">=2.15", True),
        ("2.14.0", ">=2.15", False),
        ("2.22.0.dev20270101", ">=2.22", True),
        ("2.22.0.dev20270101", "<2.22", False),
        ("2.22.0-rc1", "==2.22.0", True),
        ("2.22.0+vendor", "~=2.22.0", True),
        ("2.22.0.dev20270101", "==2.22.0.dev20270101", True),
        ("2.22.0.dev20270101", ">=2.22.0.dev20270102", False),
        ("2.23.0.dev20270101", ">=2.22.0.dev0,<2.23", False),
        ("2.23.0.dev20270101", ">=2.23,!=2.24.0rc0", True),
        ("a build of our own", ">=2.15", True),
    ],
)
def test_a_nightly_counts_as_its_release(version, specifier, fits):
    assert in_range(version, specifier) is fits


def test_flavours_are_found_without_an_import(site):
    package = {"tensorflow/__init__.py": "raise SystemExit"}
    install(site, "tensorflow", package, version="2.20.0")
    install(site, "tf-nightly-cpu", package, version="2.23.0.dev1")
    install(site, "tensorflow-text", version="2.20.0")
    os.utime(site / "tensorflow-2.20.0.dist-info", (0, 0))
    nightly = TensorFlow("tf-nightly-cpu", "2.23.0.dev1", site / "tensorflow")
    assert find_tensorflow() == nightly
    assert _flavours_in(site) == [
        nightly,
        TensorFlow("tensorflow", "2.20.0", site / "tensorflow"),
    ]
    assert "tensorflow" not in sys.modules
