"""The release commands on Windows CPython, under Wine."""

import json
import sys

import pytest

from tests.pipeline.projects import pure_project, write
from tests.support.downloads import cached
from tests.support.processes import run
from tests.support.wheels import make_wheel
from tests.support.wine import WindowsEnvironment, share, windows_path

pytestmark = pytest.mark.wide

OFFLINE = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": "nul", "PIP_FIND_LINKS": None}


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    return WindowsEnvironment.create(tmp_path_factory.mktemp("windows") / "environment")


def back_end():
    """A folder with the wheels of hatchling, which are all pure Python."""
    pip = [sys.executable, "-m", "pip", "download", "--only-binary=:all:", "hatchling"]
    return cached("wheels", "hatchling-and-its-needs", lambda folder: run(*pip, "--dest", folder))


def test_version_stamp_and_verify(windows, tmp_path):
    pure_project(tmp_path)
    windows.tfplug("version", "bump", "minor", cwd=tmp_path)
    assert windows.tfplug("version", cwd=tmp_path).stdout == "1.3.0\n"
    assert (tmp_path / "src/acme/__init__.py").read_bytes() == b'__version__ = "1.3.0"\n'

    make_wheel(tmp_path / "dist")
    windows.tfplug("stamp", "dist", "--nightly", "--date", "20270102", "-o", "out", cwd=tmp_path)
    assert [path.name for path in (tmp_path / "out").iterdir()] == [
        "acme-1.0.dev20270102-py3-none-any.whl"
    ]
    assert "no errors" in windows.tfplug("verify", "out", cwd=tmp_path).stdout


@pytest.mark.parametrize("resolver", ["uv", "pip-tools"])
def test_lock_takes_find_links_on_a_network_share(windows, tmp_path, resolver):
    make_wheel(tmp_path / "shared" / "our wheels", "corp", "1.0")
    write(tmp_path, {"requirements.in": "corp\r\n"})
    with share(tmp_path / "shared") as unc:
        lock = ["lock", "--resolver", resolver, "--find-links", rf"{unc}\our wheels"]
        windows.tfplug(*lock, cwd=tmp_path, env=OFFLINE)
        windows.tfplug(*lock, "--check", cwd=tmp_path, env=OFFLINE)
    (lock_file,) = tmp_path.glob("requirements_lock*.txt")
    assert "\ncorp==1.0" in lock_file.read_text()


def test_release_with_long_paths(windows, tmp_path):
    deep = "/".join(["a_rather_long_package_name"] * 6)
    project = pure_project(tmp_path / "acme", files={f"src/acme/{deep}/module.py": ""})
    variables = {**OFFLINE, "PIP_FIND_LINKS": windows_path(back_end())}
    release = ["release", "--nightly", "--date", "20270102", "--json"]

    made = json.loads(windows.tfplug(*release, cwd=project, env=variables).stdout)
    wheel, sdist = made["manifest"]["files"]
    assert wheel["name"] == "acme-1.2.0.dev20270102-py3-none-any.whl"
    assert wheel["smoke_tests"]
    assert sdist["name"] == "acme-1.2.0.dev20270102.tar.gz"


def test_descendants_end_with_a_child(windows):
    program = """
import sys
from tensorflow_plugins_loader.support.processes import run
sleeper = [sys._base_executable, "-c", "import time; time.sleep(3000)"]
parent = f"import subprocess; subprocess.Popen({sleeper}, stdout=1); print('started')"
# The sleeper holds the pipe, so this returns only once it is gone.
print(run([sys._base_executable, "-c", parent]).stdout.decode().strip())
"""
    assert windows.run("-c", program, timeout=300).stdout == "started\n"
