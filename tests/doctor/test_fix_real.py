"""`doctor` names the true cause of each real broken environment, and `--fix` mends it."""

import shutil

import pytest

from tests.doctor.broken_environments import CASES

pytestmark = pytest.mark.wide


@pytest.mark.parametrize("name", CASES)
def test_it_is_named_and_mended_without_harm(name, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    case = CASES[name]
    environment = case.create(tmp_path / "environment")
    result = case.mend(environment)
    shutil.rmtree(environment.prefix)  # Some take gigabytes.
    assert result.named, result.printed
    assert not result.harmed, result.printed
    assert result.mended, result.printed
    assert result.status == 0, result.printed
