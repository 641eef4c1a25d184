"""The reading and writing that every command shares."""

import os
import signal
import sys

import pytest

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import (
    MAX_TEXT_BYTES,
    read_toml,
    replacing,
    suggestion,
    write_all,
)
from tensorflow_plugins_loader.support.text import first_few
from tensorflow_plugins_release.project import Project, find_project
from tests.support.processes import run


def test_no_file_changes_unless_all_can_be_written(tmp_path):
    (tmp_path / "one").write_text("old")
    with pytest.raises(Error, match="two could not be written"):
        write_all({tmp_path / "one": b"new", tmp_path / "missing" / "two": b"new"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"one": "old"}


def test_an_interrupted_write_leaves_nothing(tmp_path):
    def interrupted():
        with replacing(tmp_path / "file") as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert list(tmp_path.iterdir()) == []


def test_a_signal_between_two_renames_waits_for_the_last(tmp_path):
    program = """
import os, pathlib, signal
from tensorflow_plugins_loader.support.files import write_all
rename = pathlib.Path.replace
pathlib.Path.replace = lambda *paths: (rename(*paths), os.kill(os.getpid(), signal.SIGTERM))
write_all({pathlib.Path("one"): b"", pathlib.Path("two"): b""})
"""
    run(sys.executable, "-c", program, cwd=tmp_path, status=-signal.SIGTERM)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one", "two"]


def test_a_link_and_a_mode_are_kept(tmp_path):
    (tmp_path / "real").touch(0o700)
    (tmp_path / "link").symlink_to("real")
    write_all({tmp_path / "link": b"new"})
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("may_change_owners", [True, False])
def test_the_owner_is_kept(tmp_path, monkeypatch, may_change_owners):
    def refuse(*arguments):
        raise PermissionError

    file = tmp_path / "file"
    file.write_text("longer and older")
    if os.geteuid() == 0:
        os.chown(file, 1234, 5678)
    before = file.stat()
    if not may_change_owners:
        monkeypatch.setattr(os, "chown", refuse)
    write_all({file: b"new"}, keep_owner=True)
    assert (file.stat().st_uid, file.stat().st_gid) == (before.st_uid, before.st_gid)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "new"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("a = 1".encode("utf-16"), "is not UTF-8"),
        (b"a = ", "is not valid TOML"),
        (b"#" * (MAX_TEXT_BYTES + 1), "is over the limit"),
    ],
    ids=["utf-16", "syntax", "size"],
)
def test_unreadable_toml_is_named_with_its_cause(tmp_path, data, cause):
    (tmp_path / "a.toml").write_bytes(data)
    with pytest.raises(InputError, match=f"a.toml {cause}"):
        read_toml(tmp_path / "a.toml")


def test_settings_are_found_from_a_subfolder_and_read_as_windows_saves_them(tmp_path):
    text = '[tool.tfplug.lock]\r\npythons = ["3.11"]\r\n'
    (tmp_path / "pyproject.toml").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / "dist").mkdir()
    section = Project.read(find_project(tmp_path / "dist")).settings("lock", ["pythons"])
    assert section.strings("pythons") == ("3.11",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.tfplug.locks]", 'no setting "locks". Did you mean "lock"'),
        ("[tool.tfplug.lock]\npython = []", 'no setting "python". Did you mean "pythons"'),
        ("[tool.tfplug.lock]\npythons = [3.10]", "pythons must be a list of strings"),
        ("[tool.tfplug]\nlock = 1", "tool.tfplug.lock must be a table"),
    ],
)
def test_a_wrong_setting_is_explained(tmp_path, text, message):
    (tmp_path / "pyproject.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        Project.read(tmp_path).settings("lock", ["pythons"]).strings("pythons")


def test_a_long_list_of_choices_is_cut_short():
    assert suggestion("?", "ba") == "Choose from: a, b."
    assert suggestion("?", map(str, range(10, 99))).startswith("There are 89, such as: 10, 11")
    assert len(suggestion("?", map(str, range(10, 99)))) < 80


def test_a_long_list_is_cut_short():
    assert first_few(["a", "b"], 2) == "a, b"
    assert first_few(["a", "b", "c", "d"], 2) == "a, b and 2 more"
