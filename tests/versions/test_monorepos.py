"""Changing versions in a repository of several projects."""

import json

import pytest

from tensorflow_plugins.cli import main
from tensorflow_plugins_release.project.version import bump_version, set_version
from tests.pipeline.projects import snapshot, write

ROOT = '[tool.tfplug.release]\nprojects = ["core", "packages/*"]\n'
CORE = '[project]\nname = "acme-core"\nversion = "{}"\n'
SDK = """\
[project]
name = "acme-sdk"
version = "{sdk}"
description = "For acme-core==1.2.0 and later"
dependencies = [
  "Acme_Core[fast] == {core}; python_version > '3'",  # "acme-core==1.2.0"
  "acme-core-extras==1.2.0",
]
optional-dependencies = {{ old = ["acme-core==1.1"], all = ["acme-sdk[old]=={sdk}"] }}
"""


def monorepo(core="1.2.0", sdk="0.5.0"):
    return {
        "pyproject.toml": f'{ROOT}[dependency-groups]\ndev = ["acme-sdk=={sdk}"]\n',
        "core/pyproject.toml": CORE.format(core),
        "packages/sdk/pyproject.toml": SDK.format(core=core, sdk=sdk),
        "packages/notes/README": "No project",
    }


def texts(folder):
    return {name: data.decode() for name, data in snapshot(folder).items()}


def test_a_bump_at_the_root_moves_every_project_and_every_pin(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(write(tmp_path, monorepo()))
    assert main(["version", "bump", "minor", "--dry-run", "--json"]) == 0
    projects = json.loads(capsys.readouterr().out)["projects"]
    assert [(p["project"], p["new"]) for p in projects] == [
        ("core", "1.3.0"),
        ("packages/sdk", "0.6.0"),
    ]
    assert texts(tmp_path) == monorepo()
    assert main(["version", "bump", "minor"]) == 0
    assert texts(tmp_path) == monorepo("1.3.0", "0.6.0")
    assert main(["version", "check"]) == 0
    capsys.readouterr()
    assert main(["version"]) == 0
    assert capsys.readouterr().out.split()[2:] == ["core", "1.3.0", "packages/sdk", "0.6.0"]


def test_a_bump_in_one_project_moves_the_pins_on_it(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, monorepo()) / "core")
    assert main(["version", "bump", "patch"]) == 0
    assert texts(tmp_path) == monorepo("1.2.1")


def test_one_project_that_cannot_change_stops_all(tmp_path):
    files = monorepo() | {"packages/sdk/acme_sdk.py": "__version__ = '0.4'"}
    assert main(["version", "bump", "minor", f"--project={write(tmp_path, files)}"]) == 1
    assert texts(tmp_path) == files


def test_a_project_that_is_missing_is_an_error(tmp_path, capsys):
    assert main(["version", f"--project={write(tmp_path, {'pyproject.toml': ROOT})}"]) == 2
    assert 'names "core", but no such folder' in capsys.readouterr().err


POETRY = "[tool.poetry.dependencies]\nacme-core = {}\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("file", "template", "before", "after"),
    [
        ("pyproject.toml", "project.dependencies = ['acme-core{}']\n", "~=1.2.0", "~=2.0.0"),
        ("pyproject.toml", "project.dependencies = ['acme-core{}']\n", ">=1.0", ">=1.0"),
        ("pyproject.toml", "project.dependencies = ['acme-core{}']\n", ">=1,<2", ">=1,<=2.0.0"),
        ("pyproject.toml", "build-system.requires = ['acme-core ({})']\n", "==1.2", "==2.0.0"),
        ("pyproject.toml", POETRY, '"1.2.0"', '"2.0.0"'),
        ("pyproject.toml", POETRY, '"^1.1"', '"^2.0.0"'),
        ("pyproject.toml", POETRY, '"^0.9"', '"^0.9"'),
        ("pyproject.toml", POETRY, '"*"', '"*"'),
        ("pyproject.toml", POETRY, '{ version = "==1.2.0" }', '{ version = "==2.0.0" }'),
        ("setup.py", "setup(install_requires=['acme-core=={}'])\n", "1.2.0", "2.0.0"),
        ("setup.cfg", "[options]\ninstall_requires =\n    acme-core=={}\n", "1.2.0", "2.0.0"),
        ("setup.cfg", "[options]\ninstall_requires = acme-core=={}\n", "1.2.0", "2.0.0"),
        ("requirements.txt", "six\nacme-core=={}  # ours\n", "1.2.0", "2.0.0"),
        ("requirements.txt", "acme-core=={}\nsix==1 --hash=sha256:0\n", "1.2.0", "1.2.0"),
    ],
)
def test_each_way_to_write_a_pin(tmp_path, file, template, before, after, newline):
    files = {
        "pyproject.toml": "tool.uv.workspace.members = ['*']",
        "core/pyproject.toml": CORE.format("1.2.0"),
        "sdk/pyproject.toml": "tool.setuptools.dynamic.dependencies.file = 'requirements.txt'",
        f"sdk/{file}": template.format(before).replace("\n", newline),
    }
    set_version("2.0.0", write(tmp_path, files) / "core")
    assert texts(tmp_path)[f"sdk/{file}"] == template.format(after).replace("\n", newline)


def test_a_project_that_the_root_does_not_list_stands_alone(tmp_path):
    files = monorepo() | {"examples/pyproject.toml": CORE.format("1.2.0")}
    change = bump_version("patch", write(tmp_path, files) / "examples")
    assert change.files == (tmp_path / "examples/pyproject.toml",)
