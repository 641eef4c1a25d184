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
