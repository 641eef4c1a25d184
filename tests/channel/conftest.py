import time

import pytest


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


@pytest.fixture
def set_day(monkeypatch):
    """Moves this process's clock to noon on a day of January 2027."""
    return lambda day: monkeypatch.setattr(time, "time", lambda: 1798718400 + day * 86400)
