"""The copy that a release is built in: how it compares with the commit, and the two settings."""

import os
import tarfile

import pytest

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_release.channel import add_to_channel
from tensorflow_plugins_release.pipeline import StepError, release
from tensorflow_plugins_release.pipeline.settings import Glob
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import (
    NIGHTLY,
    commit,
    copy_of,
    failure,
    git,
    member,
    members,
    pure_project,
    scripted_project,
    snapshot,
    sources_of,
    write,
)
from tests.support.wheels import make_wheel

FINAL = Scheme.release()
SHIP_DATA = """
files = {file.as_posix(): file.read_text() for file in Path("data").rglob("*") if file.is_file()}
make_wheel(folder, files=files)
"""


def data_project(folder, settings=""):
    """Its wheel holds whatever the build finds under data/."""
    project = scripted_project(folder, SHIP_DATA, f"smoke = false\n{settings}")
    return write(project, {"data/a.txt": "a\n", "data/deep/b.txt": "b\n"})


def add_submodule(repository, library, path):
    git(repository, "-c", "protocol.file.allow=always", "submodule", "add", library, path)
    return commit(repository)


def lose_a_submodule(project):
    library = commit(write(project.parent / "library", {"c.txt": ""}))
    git(add_submodule(project, library, "data/lost"), "submodule", "deinit", "--all")


def lose_by_sparse_checkout(project):
    commit(write(project, {"data/lost/c.txt": ""}))
    git(project, "sparse-checkout", "set", "data/deep")


def lose_under_assume_unchanged(project):
    commit(write(project, {"data/lost/c.txt": ""}))
    git(project, "update-index", "--assume-unchanged", "data/lost/c.txt")
    (project / "data/lost/c.txt").unlink()


@pytest.mark.parametrize(
    ("lose", "advice"),
    [
        (lose_a_submodule, "git submodule update --init"),
        (lose_by_sparse_checkout, "git sparse-checkout disable"),
        (lose_under_assume_unchanged, "Restore them"),
    ],
)
def test_files_that_are_missing_in_silence_are_refused_unless_excluded(tmp_path, lose, advice):
    project = commit(data_project(tmp_path / "project"))
    lose(project)
    assert git(project, "status", "--porcelain") == ""
    for scheme in (NIGHTLY, FINAL):
        message = str(failure(project, "check", scheme))
        assert "lacks files of the commit: data/lost/" in message
        assert advice in message

    made = release(commit(data_project(project, 'exclude = ["data/lost"]')), FINAL)
    assert members(made.files[0]) == {"data/a.txt", "data/deep/b.txt"}
    assert not made.manifest.uncommitted_changes


def test_a_nightly_may_lack_a_file_only_once_git_knows_that_it_is_gone(tmp_path):
    project = commit(data_project(tmp_path))
    (project / "data/a.txt").unlink()
    assert '"git rm"' in str(failure(project, "check"))
    git(project, "rm", "data/a.txt")
    assert release(project, NIGHTLY).manifest.uncommitted_changes


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_status_hides_is_an_uncommitted_change(tmp_path, mark):
    project = commit(data_project(tmp_path))
    git(project, "update-index", mark, "data/a.txt")
    write(project, {"data/a.txt": "z\n"})
    assert "uncommitted changes: data/a.txt." in str(failure(project, "check", FINAL))
    assert release(project, NIGHTLY).manifest.uncommitted_changes


def test_an_edit_in_a_submodule_counts_though_git_is_set_to_ignore_it(tmp_path):
    library = commit(write(tmp_path / "library", {"c.txt": ""}))
    project = add_submodule(commit(data_project(tmp_path / "project")), library, "data/lib")
    git(project, "config", "submodule.data/lib.ignore", "all")
    assert sources_of(project).changes == ()
    assert sources_of(write(project, {"data/lib/c.txt": "edited"})).changes == ("data/lib/c.txt",)
    commit(project / "data/lib")
    assert sources_of(project).changes == ("data/lib/c.txt",)


def test_line_endings_and_modes_that_git_disregards_are_no_changes(tmp_path):
    commit(data_project(tmp_path / "first"))
    settings = ["--config=core.autocrlf=true", "--config=core.ignoreStat=true"]
    git(tmp_path, "clone", *settings, "first", "second")
    project = tmp_path / "second"
    git(project, "config", "core.fileMode", "false")
    (project / "data/a.txt").chmod(0o777)
    assert (project / "data/a.txt").read_bytes() == b"a\r\n"
    assert sources_of(project).changes == ()
    assert (copy_of(project, tmp_path / "copy") / "data/a.txt").stat().st_mode & 0o777 == 0o644
    assert sources_of(write(project, {"data/a.txt": "z"})).changes == ("data/a.txt",)


def test_a_file_that_was_committed_against_its_attributes_is_no_change(tmp_path):
    project = write(data_project(tmp_path), {"run.bat": b"echo\r\n"})
    os.utime(project / "run.bat", (10**9, 10**9))  # Old enough for git to trust its index.
    commit(write(commit(project), {".gitattributes": "*.bat text"}))
    assert git(project, "ls-files", "--eol", "run.bat").startswith("i/crlf")
    assert sources_of(project).changes == ()


def test_a_sparse_monorepo_needs_only_the_project_and_what_it_links_to(tmp_path):
    project = data_project(tmp_path / "acme")
    git(commit(write(tmp_path, {"other/c.txt": ""})), "sparse-checkout", "set", "acme")
    sources = sources_of(project)
    assert (sources.missing, sources.missing_from_project) == (("other/c.txt",), [])
    made = release(project, FINAL, output=tmp_path / "out")
    assert "outside its folder, which the checkout lacks: other/c.txt" in made.notes[0]
    (project / "data/linked").symlink_to("../../other")
    assert "lacks files of the commit: other/c.txt" in str(failure(project, "check"))


def test_a_source_that_is_edited_during_the_release_is_not_passed_off_as_checked(tmp_path):
    project = commit(data_project(tmp_path / "project"))
    sources = sources_of(project)
    write(project, {"data/a.txt": "edited"})
    with pytest.raises(Error, match=r"data/a\.txt has changed since the release began"):
        sources.copy(tmp_path / "copy", 10**9)


@pytest.mark.parametrize("state", ["untracked", "ignored", "tracked", "no git"])
def test_a_channel_is_never_a_source(tmp_path, state):
    project = data_project(tmp_path / "project")
    write(project, {".gitignore": "site\n" if state == "ignored" else ""})
    if state != "no git":
        commit(project)
    add_to_channel(project / "data/site", make_wheel(tmp_path, version="0.1"))
    if state == "tracked":
        commit(project)
        add_to_channel(project / "data/site", make_wheel(tmp_path, version="0.2"))
    made = release(project, FINAL)
    assert members(made.files[0]) == {"data/a.txt", "data/deep/b.txt"}
    assert not made.manifest.uncommitted_changes


def test_a_new_mode_is_a_new_source(tmp_path):
    project = data_project(tmp_path / "project")
    first = release(project, NIGHTLY)
    (project / "data/a.txt").chmod(0o755)
    second = release(project, NIGHTLY, publish=tmp_path / "channel")
    assert first.manifest.fingerprint != second.manifest.fingerprint
    assert not [note for note in second.notes if "Nothing was rebuilt" in note]


def test_exclude_means_what_a_gitignore_would(tmp_path):
    names = ["a_test.py", "p/a_test.py", "p/a.py", "p/tests/x.py", "tests/x.py", "tests.py"]
    names += ["docs", "p/docs/deep/i.md", "p/q/r/b1.c", "p/b2.c", "p/[x].c", "A B/é.txt"]
    git(write(tmp_path, dict.fromkeys(names, "")), "init")
    globs = ["*_test.py", "/*_test.py", "tests", "/tests/", "docs/", "p/*.py", "p/**/*.c", "p/**"]
    globs += ["**/deep", "b[0-1].c", "b[!1].c", "?.py", "A B", "p/docs/*", "*"]
    for text in globs:
        by_git = git(tmp_path, "ls-files", "-zoi", f"--exclude={text}").split("\0")[:-1]
        glob = Glob.parse(text, tmp_path)
        assert {name for name in names if glob.covers(tmp_path / name)} == set(by_git), text


def test_exclude_and_before_build_shape_the_wheel_and_the_sdist(tmp_path):
    generate = """
import hatchling, pathlib
assert not pathlib.Path("src/acme/a_test.py").exists()
for name in ("made.py", "made_test.py", "api_pb2.py"):
    pathlib.Path("src/acme", name).write_text("")
pathlib.Path("README.md").write_text("generated")
"""
    pyproject = """
build-system = { requires = ["hatchling", "hatch-vcs"], build-backend = "hatchling.build" }
project = { name = "acme", dynamic = ["version"] }
tool.hatch.version.source = "vcs"
[tool.tfplug.release]
before-build = 'python "make api.py" && echo done'
exclude = ["*_test.py"]
"""
    files = {"pyproject.toml": pyproject, "make api.py": generate, "src/acme/a_test.py": ""}
    files[".gitignore"] = "*_pb2.py"
    project = commit(pure_project(tmp_path / "project", files=files), "v1.2.0")
    before = snapshot(write(project, {"src/acme/draft_test.py": ""}))

    made = release(project, FINAL, output=tmp_path / "out", smoke=False)
    assert "before-build made files that no wheel holds: src/acme/api_pb2.py." in made.notes[0]
    wheel, sdist = made.files
    assert wheel.name == "acme-1.2.0-py2.py3-none-any.whl"
    assert members(wheel) == {"acme/__init__.py", "acme/made.py"}
    with tarfile.open(sdist) as archive:
        code = {file.name.rpartition("/")[2] for file in archive if "/src/acme/" in file.name}
    assert code == {"__init__.py", "made.py"}
    assert snapshot(project) == before


def test_a_failing_before_build_is_shown(tmp_path):
    error = failure(data_project(tmp_path, 'before-build = "echo no protoc; exit 3"'), "build")
    assert "before-build failed on Python" in str(error)
    assert "(exit status 3):\n  no protoc" in str(error)


def test_a_glob_that_matches_nothing_is_named(tmp_path):
    made = release(data_project(tmp_path, 'exclude = ["a.txt", "*_tset.py"]'), NIGHTLY)
    assert member(made.files[0], ".txt") == "b\n"
    assert made.notes[0] == '"*_tset.py" under exclude matches none of the sources.'


@pytest.mark.wide
def test_a_back_end_that_packs_the_commit_cannot_bring_back_an_excluded_file(tmp_path):
    pyproject = """
build-system = { requires = ["meson-python"], build-backend = "mesonpy" }
project = { name = "acme", version = "1.0" }
tool.tfplug.release.exclude = ["notes.txt"]
"""
    files = {"pyproject.toml": pyproject, "meson.build": "project('acme')", "notes.txt": ""}
    with pytest.raises(StepError, match=r"put notes\.txt into the sdist despite exclude"):
        release(commit(write(tmp_path, files)), NIGHTLY)


def test_the_copy_has_what_git_has_and_would_have(tmp_path):
    library = commit(write(tmp_path / "library", {"library.h": ""}))
    files = {"README.md": "top", "removed.txt": ""}
    root = write(tmp_path / "root", files)
    project = pure_project(root / "acme")
    (project / "NOTES").symlink_to(root / "README.md")
    git(commit(root), "-c", "protocol.file.allow=always", "submodule", "add", library, "acme/lib")
    commit(root, "v1.0")
    (root / "removed.txt").unlink()
    write(root, {".git/info/exclude": "*.key\n"})
    write(root, {"acme/new.py": "", "acme/upload.key": "", "acme/out/a.whl": "", "stray": ""})
    before = snapshot(root)

    sources = sources_of(project, project / "out")
    copy = sources.copy(tmp_path / "copy", 10**9)
    assert sources.changes == ("removed.txt", "acme/new.py")
    assert set(snapshot(copy)) == {
        *("NOTES", "README.md", "lib/library.h", "new.py"),
        *("pyproject.toml", "src/acme/__init__.py"),
    }
    assert (copy / "NOTES").resolve() == tmp_path / "copy/README.md"
    assert git(copy, "describe", "--tags") == "v1.0"
    assert snapshot(root) == before


def test_without_git_the_copy_leaves_out_environments_and_old_builds(project, tmp_path):
    sources = set(snapshot(project)) | {"src/acme/build/__init__.py"}
    litter = ["env/pyvenv.cfg", "build/lib/a.py", "dist/a.whl", "src/a.egg-info/x", "__pycache__/a"]
    write(project, dict.fromkeys([*litter, "src/acme/build/__init__.py"], ""))
    assert set(snapshot(copy_of(project, tmp_path / "copy"))) == sources


@pytest.mark.parametrize("how", ["shallow", "worktree"])
def test_the_copy_of_other_kinds_of_checkout_is_clean_and_at_the_commit(project, tmp_path, how):
    commit(commit(project), "v1.2.0")
    other = tmp_path / "other"
    if how == "shallow":
        git(tmp_path, "clone", "--depth=1", "--branch=v1.2.0", project.as_uri(), other)
    else:
        git(project, "worktree", "add", "--detach", other)
        commit(project)
    copy = copy_of(other, tmp_path / "copy")
    assert git(copy, "describe", "--tags", "--dirty") == "v1.2.0"


def test_a_submodules_ignored_and_untracked_files_count_as_any_others(tmp_path):
    inner = commit(write(tmp_path / "inner", {".gitignore": "*_pb2.py\n.env\n"}))
    library = add_submodule(commit(write(tmp_path / "library", {"c.txt": ""})), inner, "inner")
    project = add_submodule(commit(data_project(tmp_path / "project")), library, "data/lib")
    git(project, "-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
    git(project, "config", "submodule.data/lib.ignore", "all")
    write(project, {".git/modules/data/lib/info/exclude": "mine\n"})
    write(project / "data/lib", dict.fromkeys(["inner/y_pb2.py", "inner/.env", "mine"], ""))
    made = release(project, FINAL, output=tmp_path / "final")
    assert made.notes[0] == "project ships files that git ignores: data/lib/inner/y_pb2.py."
    assert not members(made.files[0]) & {"data/lib/inner/.env", "data/lib/mine"}

    write(project, {"data/lib/new.txt": ""})
    message = str(failure(project, "check", FINAL))
    assert message.endswith("changes: data/lib/new.txt. Commit, ignore or remove them.")
    assert "data/lib/new.txt" in members(release(project, NIGHTLY).files[0])


@pytest.mark.parametrize("is_declared", [True, False])
def test_keeping_the_version_makes_a_release_only_of_a_final_one(tmp_path, is_declared):
    def uncommitted(version):
        table = f'[project]\nname = "acme"\nversion = "{version}"' * is_declared
        script = f"make_wheel(folder, version='{version}')"
        return write(commit(scripted_project(tmp_path / version, script, table)), {"new": ""})

    same = Scheme("local", "")
    assert release(uncommitted("0.1.0.dev0"), same, smoke=False).manifest.uncommitted_changes
    assert "uncommitted changes: new." in str(failure(uncommitted("0.1.0"), "check", same))
