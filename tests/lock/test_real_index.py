"""A TensorFlow-sized input, on the index that this machine is configured with."""

import shutil
import sys

import pytest

from tests.lock.workloads import PYTHONS, TENSORFLOW
from tests.support.environments import find_python
from tests.support.processes import run, tfplug, uv

pytestmark = pytest.mark.wide


@pytest.fixture(scope="module", autouse=True)
def _only_loopback():
    """These tests do use the machine's configuration."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensorflow")
    (folder / "requirements.in").write_text(TENSORFLOW)
    tfplug("lock", *(f"--python={python}" for python in PYTHONS), cwd=folder)
    tfplug("lock", "--check", cwd=folder)
    return folder


@pytest.mark.parametrize("python", PYTHONS)
def test_each_lock_is_what_uv_gives_alone_and_installs(folder, tmp_path, python):
    lock = folder / f"requirements_lock_{python.replace('.', '_')}.txt"
    interpreter = find_python(python)
    uv("venv", "--python", interpreter, tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv"]
    run(*pip, "install", "--require-hashes", "--no-compile", "-r", lock)
    run(*pip, "check")

    flags = ["--python", interpreter, "--no-header", "--no-annotate", "--refresh"]
    alone = uv("pip", "compile", "requirements.in", *flags, cwd=folder).stdout.split()
    frozen = uv("pip", "freeze", "--python", tmp_path / "venv").stdout.split()
    assert sorted(frozen) == sorted(alone)
    assert len(alone) >= 40
    shutil.rmtree(tmp_path / "venv")


PROJECTS = {
    "setup.py": """
from setuptools import setup
setup(name="acme", version="1", python_requires=">=3.11", install_requires=["six==1.17.0"],
      extras_require={"test": ["iniconfig==2.0.0; os_name == 'nt'"]})
""",
    "setup.cfg": """
[metadata]
name = acme
version = 1
[options]
python_requires = >=3.11
install_requires = six==1.17.0
[options.extras_require]
test =
    iniconfig==2.0.0; os_name == 'nt'
""",
    "pyproject.toml": """
[build-system]
requires = ["poetry-core==2.1.3"]
build-backend = "poetry.core.masonry.api"
[tool.poetry]
name = "acme"
version = "1"
extras.test = ["iniconfig"]
[tool.poetry.dependencies]
python = ">=3.11"
six = "~1.17.0"
iniconfig = { version = "2.0.0", optional = true, markers = "os_name == 'nt'" }
""",
}


@pytest.mark.parametrize("name", PROJECTS)
def test_real_back_ends(project, name):
    project.write(PROJECTS[name], name)
    project.write("", "acme/__init__.py")
    if name == "setup.cfg":
        project.write("import setuptools; setuptools.setup()", "setup.py")
    project.lock("--extra=test")
    assert project.pins() == ["iniconfig==2.0.0 ; os_name == 'nt'", "six==1.17.0"]
    assert "# Target: Python >=3.11 on" in project.read()
    project.edit("1.17.0", "1.16.0", name)
    assert "no record" in project.refuse("--check", "--extra=test")
