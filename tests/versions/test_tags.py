"""Versions that a build back end reads from git tags."""

import json

import pytest
from packaging.version import Version

from tensorflow_plugins.cli import main
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.project.tags import NoTagError, release_tags
from tensorflow_plugins_release.project.version import bump_version, read_version, set_version
from tensorflow_plugins_release.stamp import stamp
from tests.pipeline.projects import NIGHTLY, commit, git, snapshot, write
from tests.support.processes import uv

PROJECT = '[project]\nname = "acme"\ndynamic = ["version"]\n'
SETUP = "from setuptools import setup\n{}\nsetup(name='acme', packages=['acme'], {})\n"


def project(requires, backend="setuptools.build_meta", tables="", **files):
    system = f'[build-system]\nrequires = {requires.split()}\nbuild-backend = "{backend}"\n'
    named = {name.replace("_", "."): text for name, text in files.items()}
    return {"pyproject.toml": system + tables, "acme/__init__.py": "", **named}


SCM = project("setuptools setuptools-scm", tables=f"{PROJECT}[tool.setuptools_scm]\n")
TOOLS = {
    "setuptools-scm": SCM,
    "use_scm_version": project(
        "setuptools setuptools-scm", setup_py=SETUP.format("", "use_scm_version=True")
    ),
    "hatch-vcs": project(
        "hatchling hatch-vcs", "hatchling.build", f'{PROJECT}[tool.hatch.version]\nsource = "vcs"'
    ),
    "pdm": project("pdm-backend", "pdm.backend", f'{PROJECT}[tool.pdm.version]\nsource = "scm"'),
    "poetry": project(
        "poetry-core poetry-dynamic-versioning",
        "poetry_dynamic_versioning.backend",
        '[tool.poetry]\nname = "acme"\nversion = "0.0.0"\ndescription = ""\nauthors = []\n'
        "[tool.poetry-dynamic-versioning]\nenable = true",
    ),
    "versioneer": project(
        "setuptools versioneer",
        setup_py=SETUP.format(
            "import versioneer",
            "version=versioneer.get_version(), cmdclass=versioneer.get_cmdclass()",
        ),
        setup_cfg="[versioneer]\nVCS = git\nversionfile_source = acme/_version.py\ntag_prefix = v",
    ),
    "git-versioning": project(
        "setuptools setuptools-git-versioning",
        tables=f"{PROJECT}[tool.setuptools-git-versioning]\nenabled = true",
    ),
}


def shown(folder):
    return str(read_version(folder).agreed())


@pytest.mark.parametrize("tool", TOOLS)
def test_the_tag_is_the_version(tmp_path, tool):
    generated = {"acme/_version.py": "__version__ = '0.1.dev1'"}
    assert shown(commit(write(tmp_path, TOOLS[tool] | generated), "v1.2.0")) == "1.2.0"


@pytest.mark.wide
@pytest.mark.parametrize("tool", TOOLS)
def test_the_back_end_agrees(tmp_path, tool):
    folder = commit(write(tmp_path / "p", TOOLS[tool] | {".gitignore": "*.egg-info"}), "v1.2.0rc1")
    version = shown(folder)
    uv("build", "--no-build-logs", folder, "-o", tmp_path / "dist")
    assert [wheel.name.split("-")[1] for wheel in tmp_path.glob("dist/*.whl")] == [version]

    # Its stamped sdist must forget the tag.
    if tool in ("use_scm_version", "poetry", "versioneer"):
        with pytest.raises(InputError, match="might not rebuild"):
            stamp(tmp_path / "dist", NIGHTLY, output=tmp_path / "stamped")
    else:
        wheel, sdist = stamp(tmp_path / "dist", NIGHTLY, output=tmp_path / "stamped")
        uv("build", "--wheel", "--no-build-logs", sdist.output, "-o", tmp_path / "rebuilt")
        assert (tmp_path / "rebuilt" / wheel.output.name).is_file()


@pytest.mark.parametrize(
    ("tags", "at_tag", "later"),
    [
        ("v1.2.0", "1.2.0", "1.2.1.dev2"),
        ("v5.0.0rc1", "5.0.0rc1", "5.0.0rc2.dev2"),
        ("v5.0.0 v5.0.0rc1", "5.0.0", "5.0.1.dev2"),
        ("v2.0.dev0", "2.0.dev0", "2.0.dev2"),
        ("1.2.post1 deployed", "1.2.post1", "1.2.post2.dev2"),
        ("release-1.2", "1.2", "1.3.dev2"),
        ("acme-v1.2 other-v7.0", "1.2", "1.3.dev2"),
    ],
)
def test_commits_after_a_tag_lead_to_the_next_version(tmp_path, tags, at_tag, later):
    assert shown(commit(write(tmp_path, SCM), *tags.split())) == at_tag
    assert shown(commit(commit(tmp_path))) == later


def test_the_nearest_tag_of_this_branch_counts(tmp_path):
    commit(commit(write(tmp_path, SCM), "v2024.1"), "v1.0")
    commit(tmp_path, "v3.0")
    git(tmp_path, "checkout", "--quiet", "v1.0")
    assert shown(tmp_path) == "1.0"
    assert release_tags(tmp_path, None, at_head=True) == {Version("1.0"): "v1.0"}
    assert len(release_tags(tmp_path, None)) == 3


@pytest.mark.parametrize(
    "setting",
    ["tag_regex = '^core/(?P<version>.+)$'", "[tool.tfplug.release]\ntag-prefix = 'core/'"],
)
def test_a_setting_chooses_among_the_tags(tmp_path, setting):
    files = SCM | {"pyproject.toml": SCM["pyproject.toml"] + setting}
    write(tmp_path / "core", files)
    commit(commit(tmp_path, "core/1.4"), "v9.0")
    assert shown(tmp_path / "core") == "1.5.dev1"


def test_without_a_tag_the_error_says_how_to_get_one(tmp_path):
    origin = write(tmp_path / "origin", SCM)
    with pytest.raises(NoTagError, match="this is no git checkout"):
        shown(origin)
    git(origin, "init", "--quiet")
    for _ in ("before the first commit", "after it"):
        with pytest.raises(NoTagError, match="git tag"):
            shown(origin)
        commit(origin)
    commit(commit(origin, "v1.0"))
    git(tmp_path, "clone", "--quiet", "--depth=1", "--no-tags", origin.as_uri(), "shallow")
    with pytest.raises(NoTagError, match="git fetch --unshallow --tags"):
        shown(tmp_path / "shallow")


def test_an_sdist_an_archive_and_a_variable_need_no_tag(tmp_path, monkeypatch):
    assert shown(write(tmp_path / "a", SCM | {"PKG-INFO": "Name: acme\nVersion: 1.5\n"})) == "1.5"
    archive = write(tmp_path / "b", SCM | {".git_archival.txt": "describe-name: v1.5-3-gabc1234\n"})
    assert shown(archive) == "1.6.dev3"
    monkeypatch.setenv("SETUPTOOLS_SCM_PRETEND_VERSION_FOR_ACME", "7.0")
    assert shown(archive) == "7.0"


def test_a_tool_that_is_only_listed_does_not_decide(tmp_path):
    tables = f'{PROJECT}[tool.setuptools.dynamic]\nversion.attr = "acme.version.__version__"'
    files = project("setuptools setuptools-scm", tables=tables)
    commit(write(tmp_path, files | {"acme/version.py": '__version__ = "0.12.8"'}), "v0.1")
    assert shown(tmp_path) == "0.12.8"


def test_such_a_version_is_checked_but_not_changed(tmp_path, capsys):
    commit(write(tmp_path, SCM), "v1.2.0")
    assert main(["version", "check", "--json", f"--project={tmp_path}"]) == 0
    tag = json.loads(capsys.readouterr().out)["tag"]
    assert tag == {"name": "v1.2.0", "version": "1.2.0", "distance": 0}
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=r'"git tag v1\.3\.0"'):
        bump_version("minor", tmp_path)
    with pytest.raises(InputError, match=r'"git tag v2\.0"'):
        set_version("2.0", tmp_path)
    assert snapshot(tmp_path) == before
