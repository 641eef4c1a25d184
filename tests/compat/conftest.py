import venv
from dataclasses import replace

import pytest

from tensorflow_plugins.cli import main
from tensorflow_plugins_release import environment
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
    """The site-packages of an empty virtual environment, which tfplug takes for its own."""
    venv.create(tmp_path / "venv", symlinks=True)
    empty = environment.read_environment(tmp_path / "venv")
    own = replace(empty, is_running=True)

    def as_it_is_now():
        folder = empty.site_packages / "tensorflow"
        return replace(own, tensorflow_folder=folder if folder.is_dir() else None)

    monkeypatch.setattr(environment, "running_environment", as_it_is_now)
    monkeypatch.syspath_prepend(empty.site_packages)
    monkeypatch.setenv("VIRTUAL_ENV", str(empty.prefix))
    return empty.site_packages


@pytest.fixture
def tfplug_compat(capsys):
    """Run the command in this process, assert its exit status, and return what it printed."""

    def call(*arguments, status=0):
        returned = main(["compat", *map(str, arguments)])
        printed = capsys.readouterr()
        assert returned == status, printed
        return printed

    return call
