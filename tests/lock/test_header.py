"""What a later run takes from a lock's header, beside its own flags and the settings."""

import pytest

PYPROJECT = """
[project]
name = "p"
dependencies = ["base"]
optional-dependencies.gpu = ["cuda"]
"""
PYTHONS = ("--python=3.11", "--python=3.12")


@pytest.fixture(autouse=True)
def _published(project, index):
    for name in ("base", "cuda", "sphinx"):
        index.add(name, "1")
    project.write(PYPROJECT, "pyproject.toml")


def configure(project, *settings):
    project.write("\n".join([PYPROJECT, "[tool.tfplug.lock]", *settings]), "pyproject.toml")


def test_another_index_flag_does_not_stand_in_for_the_locks(project, index, other):
    other.add("corp", "1")
    project.write("corp\n")
    (project.folder / "wheels").mkdir()
    project.lock("--extra-index-url", other.url)
    index.add("corp", "9")
    assert "locked with --extra-index-url" in project.refuse("-Pcorp", "-fwheels", status=2)


def test_the_header_forgets_no_index_flag(project, index):
    (project.folder / "wheels").mkdir()
    project.lock("--extra-index-url", index.url)
    project.lock("-fwheels")
    assert "again: --extra-index-url --find-links\n" in project.read()
    assert "unchanged" in project.lock("-fwheels", "--extra-index-url", index.url).out


@pytest.mark.parametrize("inputs", [[], ["requirements.in"]], ids=["bare", "named"])
def test_a_subfolders_input_has_its_own_lock(project, monkeypatch, inputs):
    configure(project, "output = 'requirements.txt'", "extras = ['gpu']")
    project.write("base\n")
    project.lock(*inputs)
    monkeypatch.chdir(project.write("sphinx\n", "docs/requirements.in").parent)
    project.lock(*inputs)
    assert project.pins("requirements.txt") == ["base==1", "cuda==1"]
    assert project.pins("docs/requirements_lock.txt") == ["sphinx==1"]


def test_a_control_adds_to_the_command_of_each_lock(project, index):
    project.lock(*PYTHONS, "--extra=gpu", "--platform=linux", "--exclude=x")
    files = project.snapshot().keys()
    index.add("base", "2")
    project.lock("--upgrade", "--exclude=y")
    assert project.snapshot().keys() == files
    for name in ("requirements_lock_3_11.txt", "requirements_lock_3_12.txt"):
        assert project.pins(name) == ["base==2", "cuda==1"]
        assert "--platform linux-x86_64 --exclude x --exclude y\n" in project.read(name)


@pytest.mark.parametrize("setting", ["platforms = ['linux']", "inputs = ['pyproject.toml']"])
def test_each_lock_keeps_its_controls_until_the_input_is_named(project, index, setting):
    index.add("base", "2")
    configure(project, setting, "pythons = ['3.11', '3.12']")
    project.lock()
    project.lock("--python=3.12", "--override=base==1")
    project.run("--check")
    assert project.lock("--upgrade").out.count("unchanged") == 2
    assert "--override base==1 before" in project.lock("pyproject.toml", "--upgrade").out
    assert project.pins("requirements_lock_3_12.txt") == ["base==2"]


@pytest.mark.parametrize("text", ["sphinx\n", "-e .\nsphinx\n"])
def test_the_projects_lock_is_not_replaced_by_another_inputs(project, text):
    project.lock()
    project.write(text, "docs.in")
    assert "is the lock of pyproject.toml" in project.refuse("docs.in", status=2)
    project.lock("pyproject.toml", "docs.in")
    project.lock("docs.in", "-o", "requirements_lock.txt")


@pytest.mark.parametrize(
    ("deleted", "kept", "message"),
    [
        ("extras = ['gpu']", "", "cuda was removed"),
        ("platforms = ['linux']", "", "not for Python >=3.10 on any platform"),
        ("platforms = ['linux']", "extras = ['gpu']", "not for Python >=3.10 on any platform"),
    ],
)
def test_a_deleted_setting_no_longer_applies(project, deleted, kept, message):
    configure(project, kept)
    project.lock()
    without = project.read()
    configure(project, deleted, kept)
    project.lock()
    configure(project, kept)
    assert message in project.refuse("--check")
    project.lock()
    assert project.read() == without


def test_a_flag_stays_in_the_command_where_its_setting_is_set_aside(project):
    configure(project, "extras = ['gpu']")
    project.write("sphinx\n", "docs.in")
    project.lock("docs.in", "--extra=gpu")
    assert "tfplug lock docs.in --extra gpu\n" in project.read()


def test_a_lock_may_have_the_platforms_of_its_command(project):
    project.lock("--platform=linux", "-o", "lock.txt")
    project.run("--check", "-o", "lock.txt")


@pytest.mark.parametrize("narrow", [">=3.10.12", ">=3.10,<3.12.4", ">=3.10,!=3.11.2"])
def test_a_range_that_gains_a_patch_release_needs_a_new_lock(project, narrow):
    project.write(f"{PYPROJECT}requires-python = '{narrow}'", "pyproject.toml")
    project.lock()
    project.edit(narrow, ">=3.10,<3.13", "pyproject.toml")
    assert "not for Python" in project.refuse("--check")


def test_an_input_outside_the_project_is_found_again(project):
    project.write("base\n")
    project.write("sphinx\n", "../common.in")
    project.lock("requirements.in", "../common.in")
    assert "unchanged" in project.lock().out


def test_so_is_the_input_of_a_lock_outside_its_folder(project, monkeypatch):
    (project.folder / "pyproject.toml").unlink()
    monkeypatch.chdir(project.write("base\n", "in/base.in").parent)
    project.lock("base.in", "-o", "../requirements_lock.txt")
    monkeypatch.chdir(project.folder)
    assert "unchanged" in project.lock().out


def test_a_login_in_uvs_settings_is_not_in_their_digest(project, index):
    project.write(f"index-url = 'http://me:old@{index.host}/simple'", "uv.toml")
    project.lock()
    project.edit("me:old", "you:new", "uv.toml")
    project.run("--check")
    project.edit("/simple", "/other", "uv.toml")
    assert "settings for uv have changed" in project.refuse("--check")
