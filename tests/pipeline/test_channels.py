"""`--publish DIR`."""

import json

import pytest

from tensorflow_plugins_release.pipeline import release
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import NIGHTLY, commit, failure, installed, pure_project, snapshot
from tests.support.processes import tfplug
from tests.support.wheels import make_wheel


def night(project, day, *modules, options=()):
    wheel = make_wheel(project.parent / "built", version="1.2.0", files=dict.fromkeys(modules, ""))
    flags = ["--nightly", "--date", f"202501{day}", "--no-smoke-test", "--publish", "./channel"]
    return tfplug("release", project, *flags, *options, "--from", wheel, cwd=project.parent).stdout


def test_nightlies_are_added_compared_and_pruned(tmp_path):
    project = pure_project(tmp_path / "project", "[tool.tfplug.channel]\nkeep = 2")
    assert "uploaded" in night(project, 11, "a.py", "b.py")
    assert "was already uploaded" in night(project, 11, "a.py", "b.py")
    assert "! file lost: b.py" in night(project, 12, "a.py")
    assert "Pruned acme 1.2.0.dev20250111" in night(project, 13, "a.py")

    result = json.loads(night(project, 14, "a.py", options=["--json"]))
    assert result["diff"]["ok"] is True
    assert [path for path in result["pruned"] if path.endswith("dev20250112-py3-none-any.whl")]
    index = (tmp_path / "channel/simple").as_uri()
    assert installed(index, "acme", tmp_path / "site", "--pre") == "acme-1.2.0.dev20250114"


def test_the_gate_stops_a_breaking_night_before_anything_is_written(tmp_path):
    settings = "[tool.tfplug.diff]\ngate = true\n"
    project, channel = pure_project(tmp_path / "project", settings), tmp_path / "channel"
    night(project, 11, "a.py", "b.py", options=["-o", tmp_path / "first"])
    before = snapshot(channel)
    wheel = make_wheel(tmp_path, version="1.2.0", files={"a.py": ""})
    error = failure(project, "diff", built=wheel, smoke=False, publish=channel)
    assert "file lost: b.py" in str(error)
    assert snapshot(channel) == before

    pure_project(project, f'{settings}accept = ["file:b.py"]')
    assert release(project, NIGHTLY, built=wheel, smoke=False, publish=channel).uploaded


def test_a_channel_in_the_checkout_is_no_source_and_takes_what_pypi_would_not(project):
    commit(project)
    for scheme in (Scheme.release("rc1").with_local("cpu"), Scheme.release()):
        made = release(project, scheme, smoke=False, publish=project / "site")
        assert made.uploaded == tuple(file.name for file in made.files)
    assert made.files[1].stat().st_size < 1000


@pytest.mark.parametrize("name", ["site", "site/"])
def test_a_folder_that_exists_needs_no_dot(project, tmp_path, monkeypatch, name):
    (tmp_path / "site").mkdir()
    monkeypatch.chdir(tmp_path)
    wheel = make_wheel(tmp_path / "built", version="1.2.0")
    release(project, NIGHTLY, built=wheel, smoke=False, publish=name)
    assert (tmp_path / "site/simple/acme/index.html").is_file()
