"""Nightlies of published projects, from their sdists and with no settings."""

import re
import sys
import zipfile

import pytest
from packaging.version import Version

from tensorflow_plugins_release.pipeline import StepError, release
from tensorflow_plugins_release.project.version import NoVersionError, read_version
from tests.pipeline.projects import NIGHTLY, commit
from tests.support.processes import run
from tests.support.real_projects import real_project

pytestmark = pytest.mark.wide

PROJECTS = {
    "setuptools": [
        *("absl-py==2.1.0", "six==1.17.0", "cachetools==5.5.0", "python-dateutil==2.9.0.post0"),
        *("toml==0.10.2", "colorlog==6.9.0", "decorator==5.1.1", "pycodestyle==2.12.1"),
        *("sortedcontainers==2.4.0", "markupsafe==3.0.2", "astunparse==1.6.3", "tabulate==0.9.0"),
        *("pluggy==1.5.0", "zipp==3.21.0", "tqdm==4.67.1", "toolz==1.0.0"),
    ],
    "hatchling": [
        *("filelock==3.16.1", "termcolor==2.5.0", "opt-einsum==3.4.0", "httpcore==1.0.7"),
        *("soupsieve==2.6", "colorama==0.4.6"),
    ],
    "flit": ["idna==3.10", "click==8.1.8", "mdurl==0.1.2", "etils==1.11.0"],
    "poetry": ["tomlkit==0.13.2", "rsa==4.9", "shellingham==1.5.4", "cleo==2.1.0"],
    "pdm": ["findpython==0.6.2", "dep-logic==0.4.10"],
    "meson": ["meson-python==0.17.1"],
    "scikit-build": ["pybind11==3.0.1"],
}
VERSION_IS_COMPUTED = {"soupsieve==2.6"}
NEEDS_A_SETTING = {
    # It imports bs4, which it does not require.
    "soupsieve==2.6": 'smoke-requires = ["beautifulsoup4"]',
    # Its back end computes a pin from the version.
    "pybind11==3.0.1": "sdist = false",
}


def files_of(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = (name for name in archive.namelist() if not name.endswith("/"))
        return {re.sub(r"^[^/]+(?=\.(dist-info|data)/)", "", name) for name in names}


def test_nine_in_ten_need_no_setting():
    count = sum(map(len, PROJECTS.values()))
    assert len({*VERSION_IS_COMPUTED, *NEEDS_A_SETTING}) <= count // 10


@pytest.mark.parametrize("requirement", [it for listed in PROJECTS.values() for it in listed])
def test_a_nightly_has_the_files_that_build_gives(requirement, tmp_path):
    project = real_project(requirement, tmp_path / "source")
    version = Version(requirement.partition("==")[2])
    if requirement in VERSION_IS_COMPUTED:
        with pytest.raises(NoVersionError, match=r"\[tool.tfplug.version\] files"):
            read_version(project)
    else:
        assert read_version(project).agreed() == version
    if requirement in PROJECTS["meson"]:
        commit(project)  # Meson makes an sdist only from a repository.
    if setting := NEEDS_A_SETTING.get(requirement):
        with pytest.raises(StepError, match=setting.partition(" = [")[0]):
            release(project, NIGHTLY)
        with (project / "pyproject.toml").open("a") as file:
            file.write(f"\n[tool.tfplug.release]\n{setting}\n")

    made = release(project, NIGHTLY, output=tmp_path / "nightly")
    assert made.manifest.version == f"{version.base_version}.dev20250131"
    assert len(made.files) == (1 if setting == "sdist = false" else 2)
    assert made.manifest.files[0].smoke_tests

    build = [sys.executable, "-m", "build", "--installer", "uv", "-o", tmp_path / "built", project]
    run(*build, env={"UV_PYTHON_DOWNLOADS": "never"})
    assert files_of(made.files[0]) == files_of(next((tmp_path / "built").glob("*.whl")))
