"""A release ships what a build in the checkout ships, but no stale build output."""

import tarfile

import pytest

from tensorflow_plugins_release.pipeline import ignored_files, release
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import (
    NIGHTLY,
    commit,
    copy_of,
    git,
    members,
    pure_project,
    snapshot,
    sources_of,
    write,
)

IGNORE = "*_pb2.py\n*.so\n*.c\n.env\nbuild/\ndist/\ndata/\nstatic/\n*.egg-info\nvenv/\nout/\n"
EXTENSION = "src/acme/_fast.cpython-311-x86_64-linux-gnu.so"


def copied(tmp_path, ignored, settings=""):
    """Which of these ignored files the build is given."""
    project = commit(pure_project(tmp_path / "project", settings, files={".gitignore": IGNORE}))
    sources = sources_of(write(project, dict.fromkeys(ignored, "")))
    assert sources.changes == ()
    return set(snapshot(sources.copy(tmp_path / "copy", 10**9))) & set(ignored)


def test_a_generated_file_that_hatch_declares_is_shipped_and_named(tmp_path):
    settings = '[tool.hatch.build]\nartifacts = ["*_pb2.py"]'
    project = commit(pure_project(tmp_path, settings, files={".gitignore": IGNORE}))
    write(project, {"src/acme/api_pb2.py": "", "src/acme/scratch.c": ""})
    write(project, {"data/README.md": "", "data/acme/__init__.py": ""})  # Namesakes, not shipped.
    made = release(project, Scheme.release())
    assert members(made.files[0]) == {"acme/__init__.py", "acme/api_pb2.py"}
    assert made.notes == ("acme ships files that git ignores: src/acme/api_pb2.py.",)


@pytest.mark.wide
@pytest.mark.parametrize("sdist", ["true", "false"])
def test_setuptools_ships_generated_modules_but_not_those_of_an_old_build(tmp_path, sdist):
    files = {
        ".gitignore": IGNORE,
        "pyproject.toml": '[project]\nname = "acme"\nversion = "1.0"\n'
        f"[tool.tfplug.release]\nsdist = {sdist}",
        "acme/__init__.py": "",
        "acme/notes.txt": "",
    }
    stale = {"build/lib/acme/gone.py": "", "acme.egg-info/SOURCES.txt": "acme/notes.txt\n"}
    project = write(commit(write(tmp_path, files)), {"acme/api_pb2.py": "", **stale})
    assert members(release(project, NIGHTLY).files[0]) == {"acme/__init__.py", "acme/api_pb2.py"}


def test_sources_are_told_from_build_output_environments_and_secrets(tmp_path):
    sources = {
        *("src/acme/api_pb2.py", "src/acme/libdriver.so", "data/table.csv"),
        *("src/acme/static/dist/app.js", "src/acme/static/.well-known", "src/acme/build/a.py"),
    }
    others = {
        *(".env", EXTENSION, "build/lib/acme/gone.py", "build/notes", "dist/acme-1.0.tar.gz"),
        *("src/acme.egg-info/SOURCES.txt", "venv/pyvenv.cfg", "venv/lib/six.py"),
        *("out/CMakeCache.txt", "out/libacme.so", "src/acme/static/__pycache__/a.pyc"),
    }
    assert copied(tmp_path, sources | others) == sources


def test_what_the_build_configuration_names_is_a_source(tmp_path):
    settings = """
[tool.hatch.build]
artifacts = ["*.so", ".env"]
force-include = { "build/bin/tool" = "acme/tool" }
"""
    sources = {EXTENSION, ".env", "build/bin/tool"}
    assert copied(tmp_path, {*sources, "build/lib/acme/gone.py"}, settings) == sources


def test_a_name_that_is_excluded_or_mentioned_by_another_tool_is_not_named(tmp_path):
    settings = """
[tool.ruff]
src = ["build/gen", ".env"]
[tool.hatch.build]
exclude = ["*.so", ".env"]
"""
    assert copied(tmp_path, {EXTENSION, ".env", "build/gen/a.py"}, settings) == set()


def test_a_large_ignored_folder_is_not_copied_and_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(ignored_files, "MAX_IGNORED_FILES", 2)
    package = {f"src/acme/static/{n}" for n in range(3)}
    large = {f"{folder}/{n}" for folder in ("data", "web/data") for n in range(3)}
    assert copied(tmp_path, {*package, EXTENSION, *large}) == package
    project = tmp_path / "project"
    assert list(sources_of(project).left_out) == [
        project / n for n in ("data", EXTENSION, "web/data")
    ]


def test_a_data_set_that_git_lists_file_by_file_is_not_copied_either(tmp_path, monkeypatch):
    monkeypatch.setattr(ignored_files, "MAX_IGNORED_FILES", 2)
    files = {
        ".gitignore": "*.jpg\n*_pb2.py\nnode_modules\ndata/\n",
        "setup.py": 'data = setup(description="Big data", packages=find(exclude=["data"]))',
        "setup.cfg": "[metadata]\nkeywords = data\n",
    }
    project = commit(pure_project(tmp_path / "project", files=files))
    folders = ("data", "samples", "src/acme/web/node_modules")
    write(project, {f"{folder}/{n}.jpg": "" for folder in folders for n in range(3)})
    sources = sources_of(write(project, {"samples/api_pb2.py": ""}))
    assert sources.ignored == {"samples/api_pb2.py"}
    assert sources.left_out == tuple(project / n for n in ("data", "samples/**/*.jpg", folders[2]))
    assert "samples/0.jpg" in sources_of(write(project, {"MANIFEST.in": "graft samples"})).ignored


def with_secrets(project):
    """Ignore files in each way that a fresh clone does not know of."""
    write(commit(write(project, {"src/acme/old.key": ""})), {".gitignore": "*.key\n"})
    git(project, "rm", "--cached", "src/acme/old.key")
    names = ("src/acme/private/token", "src/acme/acme", "src/acme/mine", "src/acme/new.key")
    rules = {"src/acme/private/.gitignore": "*", ".git/info/exclude": "/src/acme/acme\nmine\n"}
    return write(project, dict.fromkeys(names, "") | rules)


def test_what_git_ignores_in_the_checkout_it_ignores_in_the_copy(project, tmp_path):
    with_secrets(write(project, {"MANIFEST.in": "graft src/acme"}))
    copy = copy_of(project, tmp_path / "copy")
    seen = git(copy, "ls-files", "--cached", "--others", "--exclude-standard", "src").split()
    assert [name for name in seen if (copy / name).exists()] == ["src/acme/__init__.py"]


@pytest.mark.wide
@pytest.mark.parametrize("committed", [True, False])
def test_a_back_end_that_asks_git_ships_no_ignored_file(tmp_path, committed):
    pyproject = """
build-system = { requires = ["poetry-core"], build-backend = "poetry.core.masonry.api" }
project = { name = "acme", version = "1.0" }
tool.poetry.packages = [{ include = "acme", from = "src" }]
"""
    project = write(tmp_path, {"pyproject.toml": pyproject, "src/acme/__init__.py": ""})
    if committed:
        with_secrets(project)
    else:
        git(write(project, {".gitignore": "*.key", "src/acme/new.key": ""}), "init")
    wheel, sdist = release(project, NIGHTLY, smoke=False).files
    assert members(wheel) == {"acme/__init__.py"}
    with tarfile.open(sdist) as archive:
        code = [file.name for file in archive if file.isfile() and "/src/" in file.name]
    assert code == ["acme-1.0.dev20250131/src/acme/__init__.py"]


def test_a_generated_file_looks_older_than_its_source(tmp_path):
    assert copied(tmp_path, {"src/acme/fast.c"})
    package = tmp_path / "copy/src/acme"
    assert (package / "fast.c").stat().st_mtime < (package / "__init__.py").stat().st_mtime


def test_an_unpacked_sdist_keeps_its_list_of_files(project, tmp_path):
    write(project, {"PKG-INFO": "", "src/acme.egg-info/SOURCES.txt": ""})
    copy = copy_of(project, tmp_path / "copy")
    assert snapshot(copy) == snapshot(project)
