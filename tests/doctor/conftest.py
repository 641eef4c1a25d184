import sys

import pytest

from tests.support.environments import Environment
from tests.support.processes import uv


@pytest.fixture
def empty(tmp_path):
    """A virtual environment with nothing in it, not even this checkout."""
    uv("venv", "--python", sys.executable, tmp_path / "empty")
    return Environment(tmp_path / "empty")
