"""The smoke test's time limit, its switch, and its advice."""

import json

import pytest

from tensorflow_plugins_release.pipeline import StepError, release
from tests.pipeline.projects import NIGHTLY, failure, pure_project, use_only
from tests.support.index import LoopbackIndex
from tests.support.processes import tfplug
from tests.support.wheels import make_wheel


def wheel_of(folder, code, *headers):
    return make_wheel(folder, version="1.2.0", files={"acme.py": code}, headers=headers)


def test_an_import_that_hangs_is_ended(tmp_path):
    project = pure_project(tmp_path / "project", "[tool.tfplug.release]\nsmoke-timeout = 1")
    wheel = wheel_of(tmp_path, "import time; time.sleep(600)")
    message = str(failure(project, "smoke", built=wheel))
    assert "still running after 1 s" in message
    assert "smoke-timeout gives it more seconds" in message


def test_a_failure_names_the_settings_that_help(project, tmp_path, monkeypatch):
    message = str(failure(project, "smoke", built=wheel_of(tmp_path, "import a_driver")))
    assert all(key in message for key in ("smoke-requires", "smoke-imports", "smoke = false"))
    with LoopbackIndex(tmp_path / "index") as index:
        use_only(index, monkeypatch)
        wheel = wheel_of(tmp_path, "", "Requires-Dist: unpublished")
        message = str(failure(project, "smoke", built=wheel))
    assert all(text in message for text in ("unpublished", "smoke-requires", "--no-smoke-test"))


@pytest.mark.parametrize(("setting", "flags"), [("smoke = false", []), ("", ["--no-smoke-test"])])
def test_a_skipped_test_is_recorded(tmp_path, setting, flags):
    project = pure_project(tmp_path / "project", f"[tool.tfplug.release]\n{setting}")
    wheel = wheel_of(tmp_path, "import a_driver")
    made = json.loads(
        tfplug("release", project, "--nightly", "--json", *flags, "--from", wheel).stdout
    )
    assert made["manifest"]["smoke_skipped"] is True
    assert made["manifest"]["files"][0]["smoke_tests"] == []
    assert "the test is turned off" in made["notes"][-1]


def test_the_time_limit_is_recorded(project, tmp_path):
    manifest = release(project, NIGHTLY, built=wheel_of(tmp_path, "")).manifest
    assert (manifest.smoke_skipped, manifest.smoke_timeout) == (False, 600)


def test_untested_files_are_not_published_by_a_run_that_should_test(project, tmp_path, server):
    wheel = wheel_of(tmp_path, "import a_driver")
    release(project, NIGHTLY, built=wheel, smoke=False)
    with pytest.raises(StepError, match="a_driver"):
        release(project, NIGHTLY, built=wheel, publish=server.url)
    assert server.uploads == 0


def test_a_version_that_stamping_did_not_reach_is_refused(project, tmp_path):
    files = {"acme/__init__.py": "from .consts import *", "acme/release.txt": "0.2.1"}
    files["acme/consts.py"] = (
        "import pathlib\n"
        "globals()['__version_' + '_'] = pathlib.Path(__file__).with_name('release.txt')"
        ".read_text()[::-1]\n"
        "__all__ = ['__version_' + '_']\n"
    )
    wheel = make_wheel(tmp_path, version="1.2.0", files=files)
    message = str(failure(project, "smoke", built=wheel))
    assert 'acme.__version__ is "1.2.0", but the wheel is 1.2.0.dev20250131' in message


def test_the_advice_for_a_version_in_another_module_works(project, tmp_path):
    files = {"acme/__init__.py": "from . import consts\n__version__ = consts.RELEASE\n"}
    wheel = make_wheel(
        tmp_path, version="1.2.0", files=files | {"acme/consts.py": "RELEASE = '1.2.0'"}
    )
    check = "smoke-test = \"import acme; assert acme.__version__ == '1.2.0.dev20250131'\""
    settings = (
        f'[tool.tfplug.release]\n{check}\n[tool.tfplug.stamp]\nversion-files = ["acme/consts.py"]'
    )
    assert (
        release(pure_project(project, settings), NIGHTLY, built=wheel).manifest.files[0].smoke_tests
    )


def test_a_version_that_never_agreed_is_no_fault(project, tmp_path):
    wheel = wheel_of(tmp_path, "globals()['__version_' + '_'] = '7.1'")
    assert release(project, NIGHTLY, built=wheel).manifest.files[0].smoke_tests


def with_entry_point(folder, group, code, extra=""):
    files = {"acme/__init__.py": "", "acme/cli.py": f"{code}\ndef main(): pass\n"}
    files["{dist_info}/entry_points.txt"] = f"[{group}]\nacme = acme.cli:main {extra}\n"
    headers = ["Provides-Extra: cli", 'Requires-Dist: Click-Help; extra == "cli"']
    return make_wheel(folder, version="1.2.0", files=files, headers=headers)


@pytest.mark.parametrize(
    ("group", "code"),
    [
        ("console_scripts", "import acme.commands.run"),
        ("console_scripts", "import undeclared"),
        ("pytest11", "import acme.commands.run"),
    ],
)
def test_an_entry_point_that_crashes_is_refused(project, tmp_path, group, code):
    error = failure(project, "smoke", built=with_entry_point(tmp_path, group, code))
    assert f'The entry point "acme" in {group} cannot be loaded: No module named' in str(error)


@pytest.mark.parametrize(
    ("group", "code", "extra", "note"),
    [
        ("console_scripts", "import anything", "[cli]", None),
        ("console_scripts", "import click_help", "", "needs click_help"),
        ("pytest11", "import pytest", "", "needs pytest"),
    ],
)
def test_an_entry_point_may_need_an_extra_or_its_host(project, tmp_path, group, code, extra, note):
    made = release(project, NIGHTLY, built=with_entry_point(tmp_path, group, code, extra))
    expected = f'The entry point "acme" in {group} {note}, so it was not tested.'
    assert list(made.notes) == ([expected] if note else [])


def test_a_dependency_does_not_bring_the_release_that_a_nightly_stands_in_for(
    tmp_path, monkeypatch
):
    project = pure_project(
        tmp_path / "project", '[tool.tfplug.stamp]\nnightly-name = "acme-nightly"'
    )
    wheel = make_wheel(tmp_path, version="1.2.0", headers=["Requires-Dist: framework"])
    with LoopbackIndex(tmp_path / "index") as index:
        index.add("framework", "1.0", "acme")
        index.add("acme", "1.1.0")
        use_only(index, monkeypatch)
        made = release(project, NIGHTLY, built=wheel)
        release(project, NIGHTLY, built=made.output, output=tmp_path / "again")
    assert "/simple/framework/" in index.requests
    assert not [path for path in index.requests if "acme" in path]
