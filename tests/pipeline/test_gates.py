"""What the check step refuses. Nothing here gets as far as a build."""

import sys

import pytest

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.pipeline import StepError, release
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import NIGHTLY, commit, git, pure_project, write
from tests.support.processes import tfplug
from tests.support.templates import edit_project
from tests.support.wheels import make_wheel


def refusal(project, scheme, **options):
    with pytest.raises(StepError) as caught:
        release(project, scheme, **options)
    assert caught.value.step == "check"
    assert not (project / "dist").exists()
    return str(caught.value)


@pytest.mark.parametrize("scheme", [Scheme.release(), Scheme.explicit("1.2.0rc1")])
@pytest.mark.parametrize("name", ["README.md", "src/acme/forgotten.py"])
def test_a_release_refuses_uncommitted_changes(project, scheme, name):
    write(commit(project), {name: "# changed\n"})
    assert f"uncommitted changes: {name}." in refusal(project, scheme)
    git(project, "add", name)
    assert f"uncommitted changes: {name}." in refusal(project, scheme)


def test_an_edit_outside_the_project_counts_since_the_build_may_read_it(tmp_path):
    project = pure_project(tmp_path / "python")
    write(commit(write(tmp_path, {"core.cc": ""})), {"core.cc": "edited", "notes.txt": ""})
    assert "uncommitted changes: core.cc." in refusal(project, Scheme.release())
    (built := project / "built").mkdir()
    made = release(project, Scheme.release(), built=make_wheel(built, version="1.2.0"), smoke=False)
    assert made.manifest.version == "1.2.0"


def test_a_repository_with_no_commit_has_only_uncommitted_changes(project):
    git(project, "init")
    assert "uncommitted changes: README.md" in refusal(project, Scheme.release())


def test_a_repository_that_git_cannot_read_is_not_taken_for_none(project):
    (commit(project) / ".git/HEAD").write_text("garbled")
    assert "not a git repository" in refusal(project, Scheme.release())


@pytest.mark.parametrize(
    ("tag", "scheme", "message"),
    [
        ("v1.3.0", Scheme.release(), "tagged v1.3.0, but the release would be 1.2.0"),
        ("1.2.0rc1", Scheme.release(), "tagged 1.2.0rc1, but the release would be 1.2.0."),
        ("v1.2.0", Scheme.release("rc1"), "the release would be 1.2.0rc1"),
        ("v1.3.0", Scheme.explicit("1.3.0"), "the project's version is 1.2.0"),
        ("v1.2.0", NIGHTLY, '"tfplug version bump patch"'),
        ("v1.2.0rc1", NIGHTLY, '"tfplug version set 1.2.0rc2.dev0"'),
        ("v1.2.7", NIGHTLY, '"tfplug version bump minor"'),
        ("v3.1", NIGHTLY, '"tfplug version set 3.1.1"'),
    ],
)
def test_tags_that_disagree(project, tag, scheme, message):
    git(commit(project), "tag", "--annotate", "--message", "A release", tag)
    assert message in refusal(project, scheme)


def test_a_version_that_another_commit_was_released_as(project):
    commit(commit(project, "v1.2.0"))
    assert "v1.2.0 names another commit" in refusal(project, Scheme.release())


@pytest.mark.parametrize(
    ("tags", "prefix", "scheme"),
    [
        (["v1.2.0rc1", "v1.2.0"], None, Scheme.release()),
        (["v1.2-rc.1"], None, Scheme.release("rc1")),
        (["20250131", "docs-2.0", "v9.0.dev1", "vendor", "v1.1.9"], None, NIGHTLY),
        (["v9.0", "other/v9.0", "acme/v1.2.0"], "acme/v", Scheme.release()),
    ],
)
def test_tags_that_are_no_obstacle(project, tmp_path, tags, prefix, scheme):
    settings = "" if prefix is None else f'[tool.tfplug.release]\ntag-prefix = "{prefix}"'
    commit(pure_project(project, settings), *tags)
    made = release(project, scheme, built=make_wheel(tmp_path, version="1.2.0"), smoke=False)
    assert made.manifest.version == str(scheme.apply("1.2.0"))


def test_the_advice_after_a_candidate_leads_to_nightlies_and_then_the_final(project, tmp_path):
    advised = refusal(commit(project, "v1.2.0rc1"), NIGHTLY).split('"')[1].split()
    tfplug(*advised[1:], cwd=project)
    wheel = make_wheel(tmp_path, version=advised[-1])
    versions = [
        release(commit(project), scheme, built=wheel, smoke=False).manifest.version
        for scheme in (NIGHTLY, Scheme.release("rc2"), Scheme.release())
    ]
    assert versions == ["1.2.0rc2.dev20250131", "1.2.0rc2", "1.2.0"]


def test_a_candidate_that_another_commit_has_leads_to_the_next_one(project):
    commit(commit(project, "v1.2.0rc1"))
    assert "give --suffix rc2" in refusal(project, Scheme.release("rc1"))


def test_versions_that_disagree(project):
    write(project, {"src/acme/__init__.py": '__version__ = "1.1.0"\n'})
    assert '__version__ is "1.1.0", not "1.2.0"' in refusal(project, NIGHTLY)


def test_a_stale_lock(project):
    lock = f"six==1.17.0 --hash=sha256:{'0' * 64}\n"
    write(project, {"requirements.in": "six\nattrs\n", "requirements_lock.txt": lock})
    assert "attrs" in refusal(project, NIGHTLY)


def test_a_lock_is_checked_by_the_command_in_its_header(project, tmp_path):
    pure_project(project, project='optional-dependencies.test = ["corp"]')
    links = make_wheel(tmp_path / "links", "corp").parent
    flags = ["--extra", "test", "--platform", "linux", "--no-index", "--find-links", links]
    tfplug("lock", *flags, cwd=project)
    options = {"built": make_wheel(tmp_path, version="1.2.0"), "smoke": False}
    assert release(project, NIGHTLY, output=tmp_path / "out", **options).manifest.locks

    pure_project(project, project='optional-dependencies.test = ["corp", "other"]')
    assert "other" in refusal(project, NIGHTLY, **options)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ("python = ['3.11']", {}, 'Did you mean "pythons"'),
        ("smoke-requires = ['--index-url=x']", {}, "a list of requirements"),
        ("", {"pythons": ["3.99"]}, "Python 3.99 was not found"),
        ("exclude = ['../docs']", {}, "a list of globs, without"),
        ("exclude = ['!keep.py']", {}, "a list of globs, without"),
        ("exclude = ['[z-a]']", {}, "a list of globs, without"),
        ("before-build = ['make']", {}, "before-build must be a string"),
        ("smoke-timeout = 0", {}, "from 1 to 86400 seconds"),
        ("", {"tensorflows": ["numpy"]}, "'numpy' names no TensorFlow"),
        ("", {"publish": "example.invalid/legacy/"}, "is neither an upload URL nor"),
        ("", {"publish": "nowhere"}, "nowhere is neither an upload URL nor"),
        ("", {"built": "gone.whl"}, "gone.whl does not exist"),
    ],
)
def test_wrong_usage(tmp_path, settings, options, message):
    pure_project(tmp_path, f"[tool.tfplug.release]\n{settings}")
    with pytest.raises(InputError, match=message):
        release(tmp_path, NIGHTLY, **options)


@pytest.mark.parametrize("pythons", [[], [sys.executable]])
def test_requires_python_is_checked_before_the_build(project, pythons):
    edit_project(project, {"pyproject.toml": (">=3.10", ">=3.99")})
    assert "acme requires Python >=3.99" in refusal(project, NIGHTLY, pythons=pythons)


def test_files_from_elsewhere_must_be_one_release_of_this_version(project, tmp_path):
    old = make_wheel(tmp_path / "old", version="1.1.0")
    one = make_wheel(tmp_path / "one", version="1.2.0")
    other = make_wheel(tmp_path / "other", version="1.2.0", headers=["Summary: other"])
    assert "the project declares 1.2.0" in refusal(project, NIGHTLY, built=old)
    assert "several versions: 1.1.0, 1.2.0" in refusal(project, NIGHTLY, built=[old, one])
    assert "differ" in refusal(project, NIGHTLY, built=[one, other])
