"""`Project`: what a checkout's files state, and which folder is the project."""

import pytest

from tensorflow_plugins_release.project import Project, find_project, find_workspace
from tests.pipeline.projects import write


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": "\ufeff[project]\r\nname = 'Acme'\r\nrequires-python = '>=3.9'\r\n"},
        {"setup.cfg": "[metadata]\nname = Acme\n[options]\npython_requires = >=3.9\n"},
        {"setup.py": "NAME = 'Acme'\nsetuptools.setup(name=NAME, python_requires='>=3.9')"},
    ],
)
def test_each_build_file_gives_the_name_and_the_pythons(tmp_path, files):
    project = Project.read(write(tmp_path, files))
    assert (project.name, project.requires_python) == ("Acme", ">=3.9")


def test_what_only_running_setup_py_would_tell_is_unknown(tmp_path):
    setup = "name = 'acme'\nif nightly:\n    name = 'acme-nightly'\nsetup(name=name)"
    assert Project.read(write(tmp_path, {"setup.py": setup})).name is None


def test_a_changed_file_is_read_again(tmp_path):
    for name in ("one", "two"):
        write(tmp_path, {"pyproject.toml": f"project.name = '{name}'"})
        assert Project.read(tmp_path).name == name


def test_the_nearest_project_may_have_only_a_setup_py(tmp_path):
    write(tmp_path, {"pyproject.toml": "", "old/setup.py": "", "old/dist/a": "", "docs/a": ""})
    assert find_project(tmp_path / "old/dist") == tmp_path / "old"
    assert find_project(tmp_path / "docs") == tmp_path


def test_a_workspace_has_its_members_but_not_those_it_excludes(tmp_path):
    files = {f"packages/{name}/pyproject.toml": "" for name in "ab"}
    files["pyproject.toml"] = "[tool.uv.workspace]\nmembers = ['packages/*']\nexclude = ['*/b']"
    write(tmp_path, files)
    assert find_workspace(tmp_path / "packages/a").workspace_members == (tmp_path / "packages/a",)
    assert find_workspace(tmp_path / "packages/b") is None
