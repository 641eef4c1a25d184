"""An environment seen from outside, and which one is examined."""

import json
import sys
from dataclasses import replace

import pytest
from packaging.markers import default_environment

from tensorflow_plugins import InputError
from tensorflow_plugins.cli import main
from tensorflow_plugins_release import environment as module
from tensorflow_plugins_release.environment import choose_environment, running_environment
from tests.loader.support import install, install_package, write


def test_a_folder_and_its_interpreter_are_the_same_environment(empty, tmp_path, monkeypatch):
    write(tmp_path / "json.py", "raise SystemExit('the working folder was imported')")
    write(empty.site / "noisy.pth", "import sys; print('hello')")
    monkeypatch.chdir(tmp_path)

    environment = choose_environment(empty.prefix)

    assert environment == choose_environment(empty.python)
    assert (environment.prefix, environment.site_packages) == (empty.prefix, empty.site)
    assert not environment.distributions
    assert environment.markers["python_version"] == default_environment()["python_version"]
    assert environment.markers.keys() == default_environment().keys()


def test_each_distribution_tells_where_it_came_from(empty):
    urls = {"archive": "archive_info", "folder": "dir_info", "git": "vcs_info"}
    for name, key in urls.items():
        install(empty.site, name, {"{dist_info}/direct_url.json": json.dumps({key: {}})})
    for name in ("index", "conda", "system"):
        install(empty.site, name, {"{dist_info}/INSTALLER": "pip\n"})
    (empty.site / "system-1.0.dist-info" / "RECORD").unlink()
    listing = {"name": "conda", "files": ["lib/python3/site-packages/conda-1.0.dist-info/METADATA"]}
    write(empty.prefix / "conda-meta" / "conda-1.0-0.json", json.dumps(listing))

    found = choose_environment(empty.prefix).distributions

    assert {name: each.origin for name, each in found.items()} == {name: name for name in found}
    assert len(found) == 6


@pytest.mark.parametrize(
    ("given", "words"),
    [("absent", "does not exist"), (".", "not a Python environment"), ("text", "cannot be run")],
)
def test_what_is_no_environment_is_refused(given, words, tmp_path):
    write(tmp_path / "text", "")
    with pytest.raises(InputError, match=words):
        choose_environment(tmp_path / given)


def test_the_default_is_our_own_with_tensorflow_and_else_the_active_one(
    tensorflow, empty, tmp_path, monkeypatch
):
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setenv("VIRTUAL_ENV", str(empty.prefix))
    assert str(choose_environment().prefix) == sys.prefix

    tool = replace(running_environment(), prefix=tmp_path / "tool", tensorflow_folder=None)
    monkeypatch.setattr(module, "running_environment", lambda: tool)
    assert str(choose_environment()).startswith(f"{empty.prefix} (Python 3.")
    assert str(choose_environment()).endswith(", active by VIRTUAL_ENV)")

    monkeypatch.delenv("VIRTUAL_ENV")
    assert choose_environment() is tool

    write(tool.prefix / "uv-receipt.toml", "")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(empty.python.parent))
    assert choose_environment().prefix == empty.prefix
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="--python PATH"):
        choose_environment()


def test_list_shows_the_plugins_of_another_environment(empty, capsys):
    install_package(empty.site, "acme", "def initialize(): pass")

    assert main(["list", "--python", str(empty.prefix)]) == 0

    printed = capsys.readouterr()
    assert "acme:initialize" in printed.out
    assert f"Environment: {empty.prefix}" in printed.err
