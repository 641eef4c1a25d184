"""Projects whose back end takes the version from git tags."""

import pytest

from tensorflow_plugins_release.pipeline import release
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import NIGHTLY, commit, failure, git, scripted_project, write
from tests.support.wheels import make_wheel

PYPROJECT = """
[build-system]
requires = ["hatchling", "hatch-vcs"]
build-backend = "hatchling.build"

[project]
name = "acme"
dynamic = ["version"]

[tool.hatch.version]
source = "vcs"
"""


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "project", {"pyproject.toml": PYPROJECT, "acme.py": ""})


@pytest.mark.parametrize("scheme", [Scheme.release(), NIGHTLY])
def test_a_shallow_clone_without_tags_is_refused(project, tmp_path, scheme):
    commit(commit(project), "v5.0.0")
    git(tmp_path, "clone", "--depth=1", "--no-tags", project.as_uri(), "clone")
    assert "git fetch --unshallow --tags" in str(failure(tmp_path / "clone", "check", scheme))


@pytest.mark.parametrize("scheme", [Scheme.release(), Scheme.release("rc1")])
def test_an_untagged_commit_is_not_released(project, scheme):
    commit(commit(project, "v5.0.0"))
    assert "would be a guess. The last tag is v5.0.0. Tag this" in str(
        failure(project, "check", scheme)
    )


@pytest.mark.parametrize("tags", [[], ["v5.0.0"]])
def test_a_guess_from_another_machine_is_not_released(project, tmp_path, tags):
    commit(commit(project, *tags))
    wheel = make_wheel(tmp_path, version="5.0.1.dev1+g1234abcde")
    assert "git tags" in str(failure(project, "check", Scheme.release(), built=wheel))


def test_a_wheel_built_without_the_tags_is_refused_where_they_are_known(project, tmp_path):
    wheel = make_wheel(tmp_path, version="0.1.dev1+g1234abcde")
    assert "only guessed" in str(failure(commit(project, "v5.0.0"), "check", built=wheel))


def test_a_candidate_is_promoted_without_its_tags(project, tmp_path):
    wheel = make_wheel(tmp_path, version="5.0.0rc1")
    made = release(commit(project), Scheme.release(), built=wheel, smoke=False)
    assert made.manifest.version == "5.0.0"


@pytest.mark.parametrize(
    ("version", "scheme"),
    [("0.0.0", NIGHTLY), ("0+unknown", Scheme.release()), ("1.2+3.g1234abc", Scheme.release())],
)
def test_the_guess_of_a_back_end_that_we_do_not_know_is_refused(tmp_path, version, scheme):
    project = scripted_project(tmp_path, f"make_wheel(folder, version='{version}')")
    assert f"only guessed the version {version}." in str(failure(project, "check", scheme))


@pytest.mark.parametrize(
    ("tag", "later", "scheme", "version"),
    [
        ("v5.0.0rc1", True, NIGHTLY, "5.0.0rc2.dev20250131"),
        ("v5.0.0rc1", False, NIGHTLY, "5.0.0rc2.dev20250131"),
        pytest.param("v5.0.0", False, NIGHTLY, "5.0.1.dev20250131", marks=pytest.mark.wide),
        pytest.param("v5.0.0", False, Scheme.release(), "5.0.0", marks=pytest.mark.wide),
        pytest.param("docs", False, Scheme.explicit("7.0"), "7.0", marks=pytest.mark.wide),
    ],
)
def test_the_version_follows_the_tag(project, tag, later, scheme, version):
    commit(project, *[tag] * (tag != "docs"))
    made = release(commit(project) if later else project, scheme, smoke=False)
    assert [file.name for file in made.files] == [
        f"acme-{version}-py2.py3-none-any.whl",
        f"acme-{version}.tar.gz",
    ]


def test_a_release_on_another_branch_asks_for_a_tag_and_not_a_bump(project, tmp_path):
    commit(commit(project, "v5.0.0"), "v5.1.0")
    git(project, "checkout", "HEAD~")
    wheel = make_wheel(tmp_path, version="5.0.0")
    assert 'Run "git tag v5.2.0.dev0"' in str(failure(project, "check", built=wheel))


@pytest.mark.parametrize(
    "setting",
    [
        'tag-pattern = "acme-(?P<version>.+)"',
        '[tool.versioneer]\ntag_prefix = "acme-"',
        '[tool.tfplug.release]\ntag-prefix = "acme-"',
    ],
)
def test_the_tags_that_give_the_version_are_those_that_are_checked(project, tmp_path, setting):
    commit(write(project, {"pyproject.toml": PYPROJECT + setting}), "acme-v1.0")
    wheel = make_wheel(tmp_path, version="1.1")
    error = failure(project, "check", Scheme.release(), built=wheel)
    assert "tagged acme-v1.0, but the release would be 1.1" in str(error)
