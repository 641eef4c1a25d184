"""Files that were built elsewhere: variants, their commit, and repair."""

import os
from unittest import mock

import pytest

from tensorflow_plugins_release import sdists
from tensorflow_plugins_release.pipeline import Manifest, release
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import (
    NIGHTLY,
    commit,
    failure,
    git,
    member,
    pure_project,
    scripted_project,
    write,
)
from tests.support.templates import compile_library
from tests.support.wheels import make_wheel


@pytest.fixture
def variants(tmp_path):
    for label in ("cpu", "cu124"):
        make_wheel(tmp_path / "built", version=f"1.2.0+{label}")
    return tmp_path / "built"


@pytest.mark.parametrize(
    ("scheme", "public"), [(NIGHTLY, "1.2.0.dev20250131"), (Scheme.release(), "1.2.0")]
)
def test_each_variant_keeps_its_label_and_has_its_own_test_and_manifest(
    project, variants, scheme, public
):
    made = release(project, scheme, built=variants)
    versions = [f"{public}+cpu", f"{public}+cu124"]
    assert [file.name for file in made.files] == [f"acme-{v}-py3-none-any.whl" for v in versions]
    manifests = [Manifest.read(made.output / f"acme-{v}.manifest.json") for v in versions]
    assert [len(manifest.files[0].smoke_tests) for manifest in manifests] == [1, 1]
    assert manifests[0].released_with == [manifests[1].file_name]


def test_a_broken_variant_is_not_hidden_by_one_that_works(project, variants):
    make_wheel(variants, version="1.2.0+cpu", files={"acme.py": "import mkl"})
    assert "No module named 'mkl'" in str(failure(project, "smoke", built=variants))


def test_variants_are_not_merged(project, variants):
    assert "acme-1.2.0" in str(failure(project, "stamp", NIGHTLY.with_local(""), built=variants))


def test_builds_of_two_commits_are_no_variants(project, tmp_path):
    labels = {"g1234abcd": "py3-none-any", "g5678abcd": "py3-none-win_amd64"}
    built = [make_wheel(tmp_path, version=f"1.2.0.dev3+{a}", tag=b) for a, b in labels.items()]
    assert "several versions" in str(failure(project, "check", built=built))


def test_a_label_alone_changes_nothing_else(tmp_path):
    project = commit(scripted_project(tmp_path, "make_wheel(folder, version='0.3.1rc1')"))
    assert release(project, Scheme.relabel("cu130")).manifest.version == "0.3.1rc1+cu130"


def test_a_commit_is_claimed_only_if_a_manifest_vouches_for_every_file(tmp_path):
    project = commit(scripted_project(tmp_path / "project", "make_wheel(folder)"))

    def commit_of(*built):
        options = {"built": built, "smoke": False, "force": True}
        return release(project, Scheme.release(), **options).manifest.commit

    candidate = release(project, Scheme.release("rc1"), output=tmp_path / "rc", smoke=False)
    stray = make_wheel(tmp_path, version="1.0rc1", tag="py3-none-win_amd64")
    assert commit_of(candidate.output) == git(project, "rev-parse", "HEAD")
    assert commit_of(stray) is None
    assert commit_of(candidate.output, stray) is None


def test_a_file_that_a_promotion_leaves_behind_is_named(project, tmp_path):
    built = [make_wheel(tmp_path, version="1.2.0", tag=f"py3-none-{p}") for p in ("any", "win32")]
    candidate = release(project, Scheme.release("rc1"), built=built, smoke=False)
    final = release(project, Scheme.release(), built=candidate.files[0], smoke=False)
    assert final.notes[0].startswith("acme-1.2.0rc1-py3-none-win32.whl was built with these files")


def test_a_linux_wheel_is_repaired(tmp_path):
    library = compile_library('#include <stdio.h>\nvoid f() { puts("a"); }', language="c")
    files = {"acme/__init__.py": "", "acme/libacme.so": library.read_bytes()}
    wheel = make_wheel(tmp_path, version="1.2.0", files=files, tag="py3-none-linux_x86_64")
    made = release(pure_project(tmp_path / "p"), NIGHTLY, built=wheel)
    assert "manylinux" in made.files[0].name
    assert "auditwheel" in made.manifest.tools
    assert list(made.manifest.inputs) == [wheel.name]


def test_a_wheel_that_excludes_this_python_is_not_tested_on_it(project, tmp_path):
    wheel = make_wheel(tmp_path, version="1.2.0", headers=["Requires-Python: >=3.99"])
    made = release(project, NIGHTLY, built=wheel)
    assert made.manifest.files[0].smoke_tests == []
    assert "was not smoke-tested here: it is for another platform or Python" in made.notes[-1]


RENAMING = """
[tool.tfplug.stamp]
nightly-name = "{name}-nightly"
nightly-dependencies = { keras = "keras-nightly", tensorflow = "tf-nightly" }
"""


def test_a_renamed_nightly_is_promoted_and_keeps_its_commit(tmp_path):
    requires = 'dependencies = ["keras>=3.1"]\noptional-dependencies.tf = ["tensorflow==2.18.0"]'
    code = "from importlib.metadata import version\n__version__ = version('acme')\n"
    project = pure_project(tmp_path / "p", RENAMING, project=requires)
    commit(write(project, {"src/acme/__init__.py": code}))
    nightly = release(project, NIGHTLY, output=tmp_path / "nightly", smoke=False)
    assert nightly.manifest.name == "acme-nightly"
    again = release(project, NIGHTLY, built=nightly.output, output=tmp_path / "again", smoke=False)

    final = release(project, Scheme.release(), built=again.output, smoke=False)
    assert [file.name for file in final.files] == [
        "acme-1.2.0-py3-none-any.whl",
        "acme-1.2.0.tar.gz",
    ]
    assert final.manifest.commit == git(project, "rev-parse", "HEAD")
    assert final.manifest.renamed_requirements == []
    assert "Requires-Dist: keras>=3.1\n" in member(final.files[0], "/METADATA")
    assert member(final.files[0], "__init__.py") == code
    tree = sdists.unpack(final.files[1], tmp_path / "unpacked")
    build_settings = (tree / "pyproject.toml").read_text().partition("[tool.tfplug")[0]
    assert "nightly" not in member(final.files[0], "/METADATA") + build_settings


def test_nightly_dependencies_are_not_undone_by_guessing(tmp_path):
    project = pure_project(tmp_path / "project", RENAMING)
    version, headers = "1.2.0.dev20250131", ["Requires-Dist: tf-nightly"]
    wheel = make_wheel(tmp_path, "acme-nightly", version, headers=headers)
    error = failure(project, "check", Scheme.release(), built=wheel)
    assert "requires tf-nightly, and no manifest beside it says" in str(error)

    wheel = make_wheel(tmp_path, "acme-nightly", version)
    assert release(project, Scheme.release(), built=wheel, smoke=False).manifest.name == "acme"


def test_a_bound_that_a_nightly_lost_stops_its_promotion(tmp_path):
    project = pure_project(tmp_path / "project", RENAMING)
    wheel = make_wheel(tmp_path, version="1.2.0", headers=["Requires-Dist: keras>=3.1rc2"])
    nightly = release(project, NIGHTLY, built=wheel, output=tmp_path / "nightly", smoke=False)
    error = failure(project, "stamp", Scheme.release(), built=nightly.output)
    assert "cannot be made to require keras>=3.1rc2 again" in str(error)


@pytest.mark.parametrize("force", [False, True])
def test_a_later_run_into_one_folder_keeps_the_record_of_earlier_files(tmp_path, force):
    script = "import os; make_wheel(folder, tag=os.environ['TAG'] + '-none-any')"
    project = commit(scripted_project(tmp_path / "project", script))

    def build(tag):
        with mock.patch.dict(os.environ, TAG=tag):
            return release(project, NIGHTLY, output=tmp_path / "out", smoke=False, force=force)

    write(project, {"draft": ""})
    build("py38")
    (project / "draft").unlink()
    build("py39")
    made = build("py310")
    assert Manifest.read(made.output / made.manifest.file_name) == made.manifest
    error = failure(project, "check", Scheme.release(), built=made.output)
    assert "built with uncommitted changes" in str(error)

    assert len(build("py38").manifest.earlier_runs) == 2
    final = release(project, Scheme.release(), built=made.output, smoke=False)
    assert (len(final.files), final.manifest.commit) == (3, git(project, "rev-parse", "HEAD"))
