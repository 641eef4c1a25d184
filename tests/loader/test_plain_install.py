"""A plain install moves nothing that is installed, and works with the oldest dependencies."""

import json

import pytest

from tests.loader import native
from tests.loader.support import install_package, observe, write
from tests.support.environments import Environment, Installation
from tests.support.paths import ROOT
from tests.support.processes import uv
from tests.support.wheels import make_wheel

pytestmark = pytest.mark.wide

OLDEST = ("packaging==23.2", "platformdirs==2.5.0", "rich==13.3.0", "tomlkit==0.11.0")


def installed(environment):
    listing = uv("pip", "list", "--format=json", "--python", environment.python).stdout
    return {package["name"]: package["version"] for package in json.loads(listing)}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """An environment with those versions, and what it held before we were installed."""
    tensorflow = Installation.of("tensorflow-cpu==2.18.1")  # It has nothing of [release].
    environment = Environment(tmp_path_factory.mktemp("old") / "environment")
    uv("venv", "--python", tensorflow.python, environment.prefix)
    install = ("pip", "install", "--python", environment.python)
    write(environment.site / "tensorflow.pth", f"{tensorflow.site}\n")
    uv(*install, *OLDEST)
    before = installed(environment)
    uv(*install, ROOT)
    library = native.witnessed("good")
    install_package(environment.site, "acme", "", library, tensorflow=">=2.15,<3")
    install_package(environment.site, "disabled", tensorflow="<2")
    return environment, before


@pytest.fixture
def tfplug(old, monkeypatch):
    monkeypatch.setenv("TF_PLUGINS_DISABLE", "disabled")
    return old[0].tfplug


def test_nothing_moves(old):
    environment, before = old
    after = installed(environment)
    assert after.items() >= before.items()
    assert after.keys() - before.keys() == {"tensorflow-plugins", "acme", "disabled"}


def test_the_loader_loads_and_checks_ranges(old):
    run = observe(old[0])
    assert run["acme"]["status"] == "loaded"
    assert "it needs TensorFlow <2, and this is 2.18.1" in run.warning("disabled")


def test_doctor_and_list(tfplug):
    assert "acme" in tfplug("doctor").stdout
    assert "libgood.so" in tfplug("list").stdout


def test_new_flags_and_workflow(tfplug, tmp_path):
    tfplug("new", "mine", "--kind", "ops", cwd=tmp_path)
    assert (tmp_path / "mine" / "native" / "exports.map").is_file()
    assert "libtensorflow_cc" in tfplug("flags").stdout
    write(tmp_path / "other" / "pyproject.toml", '[project]\nrequires-python = ">=3.12"')
    assert "release.yml" in tfplug("workflow", "other", cwd=tmp_path).stdout


def test_version_and_stamp(tfplug, tmp_path):
    file = write(tmp_path / "pyproject.toml", '[project]\nname = "acme"\nversion = "1.0"\n')
    tfplug("version", "bump", "minor", cwd=tmp_path)
    assert 'version = "1.1"' in file.read_text()
    wheel = make_wheel(tmp_path / "dist")
    tfplug("stamp", wheel, "--version", "2.0", "-o", "out", cwd=tmp_path)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["acme-2.0-py3-none-any.whl"]
