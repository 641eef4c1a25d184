"""`tfplug workflow`, up to the files that it writes. tests/project/test_workflows.py runs them."""

import pytest
import yaml

from tensorflow_plugins.cli import main
from tensorflow_plugins.scaffold import new_project
from tensorflow_plugins.workflow import add_workflow
from tensorflow_plugins_loader.support.errors import InputError
from tests.authoring.test_new import contents
from tests.loader.support import write

PYPROJECT = '[project]\nname = "acme"\nversion = "1.0"\n'


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "acme" / "pyproject.toml", PYPROJECT).parent


def test_any_project_gets_the_templates_files_once(project, tmp_path, monkeypatch, capsys):
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")
    assert main(["workflow"]) == 0
    assert f"Wrote {project}/.github/workflows/release.yml\n" in capsys.readouterr().out
    template = new_project("other", "python", tmp_path)
    assert contents(project / ".github") == contents(template / ".github")

    lock = project / ".github" / "toolkit_lock.txt"
    lock.write_bytes(lock.read_bytes().replace(b"\n", b"\r\n"))  # As git checks it out on Windows.
    assert main(["workflow"]) == 0
    assert capsys.readouterr().out == "The project has this workflow already.\n"


@pytest.mark.parametrize("file", ["workflows/release.yml", "toolkit.in", "toolkit_lock.txt"])
def test_a_file_in_the_way_stops_all_writing(file, project, capsys):
    write(project / ".github" / file, "mine")
    assert main(["workflow", str(project)]) == 2
    assert f"{file} exists, with other contents" in capsys.readouterr().err
    assert contents(project / ".github") == {file: "mine"}


def test_another_name_goes_beside_an_existing_workflow(project):
    write(project / ".github/workflows/release.yml", "mine")
    assert main(["workflow", str(project), "--name", "nightly.yaml"]) == 0
    files = contents(project / ".github/workflows")
    assert files["release.yml"] == "mine"
    assert "build" in yaml.safe_load(files["nightly.yaml"])["jobs"]


@pytest.mark.parametrize(
    ("file", "text", "pythons"),
    [
        ("pyproject.toml", '[project]\nrequires-python = ">=3.12"', "3.12 3.13"),
        ("pyproject.toml", '[project]\nrequires-python = ">=3.14"', "3.14"),
        ("pyproject.toml", '[tool.tfplug.release]\npythons = ["3.12"]', ""),
        ("setup.cfg", "[options]\npython_requires = >=3.10.4,<3.11", "3.10"),
        ("setup.py", "from setuptools import setup\nsetup(python_requires='<3.12')", "3.11 3.10"),
    ],
)
def test_it_builds_only_on_the_pythons_that_the_project_supports(file, text, pythons, tmp_path):
    write(tmp_path / file, text)
    workflow, *_ = add_workflow(tmp_path)
    assert yaml.safe_load(workflow.read_text())["jobs"]["build"]["env"]["PYTHONS"] == pythons


@pytest.mark.parametrize(
    ("pyproject", "name", "cause"),
    [
        (None, "release.yml", "is no project"),
        (PYPROJECT, "../release.yml", "cannot name a workflow"),
        ('[tool.tfplug.release]\ntag-prefix = "$(v)"', "release.yml", "tag-prefix"),
        (PYPROJECT, "release", "cannot name a workflow"),
        (PYPROJECT + 'requires-python = "<3"', "release.yml", "requires Python <3"),
    ],
)
def test_what_would_not_work_is_refused(pyproject, name, cause, tmp_path):
    if pyproject:
        write(tmp_path / "pyproject.toml", pyproject)
    with pytest.raises(InputError, match=cause):
        add_workflow(tmp_path, name=name)
    assert not (tmp_path / ".github").exists()
