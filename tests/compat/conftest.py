import importlib

import pytest

from tensorflow_plugins.cli import main
from tensorflow_plugins_release.compat import environment
from tests.support.index import LoopbackIndex, isolated


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The folder of cached exports, empty at the start of each test."""
    monkeypatch.setenv("TF_PLUGINS_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "exports"


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An empty index, and the only one that pip is set to use."""
    with LoopbackIndex(tmp_path / "index") as index:
        for name, value in isolated(PIP_INDEX_URL=index.url).items():
            monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, value)
        yield index


@pytest.fixture
def site(tmp_path, monkeypatch):
    """An empty site-packages at the front of `sys.path`."""
    (folder := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(folder)
    return folder


@pytest.fixture
def no_tensorflow(monkeypatch):
    """Hide the TensorFlow beside which the tests run."""
    monkeypatch.setattr(environment, "tensorflow_folder", lambda: None)


@pytest.fixture
def tfplug_compat(capsys):
    """Run the command in this process, assert its exit status, and return what it printed."""

    def call(*arguments, status=0):
        importlib.invalidate_caches()
        returned = main(["compat", *map(str, arguments)])
        printed = capsys.readouterr()
        assert returned == status, printed
        return printed

    return call
