"""`diff NAME[==VERSION] dist`, which takes the old side from the user's index."""

import json

import pytest

from tensorflow_plugins import InputError
from tensorflow_plugins.cli import main
from tensorflow_plugins.release import diff
from tests.channel.support import make_sdist
from tests.diff.support import changes_of, files
from tests.support.index import LoopbackIndex, isolated
from tests.support.wheels import make_wheel

WINDOWS = "py3-none-win_amd64"


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An index with several releases of acme, and a folder `dist` that has lost a file."""
    published = tmp_path / "published"
    for version in ("1.0", "1.1", "1.2", "2.0rc1"):
        make_wheel(published, version=version, **files("acme/__init__.py", "acme/ops.py"))
    make_sdist(published, "acme", "0.9")
    make_wheel(tmp_path / "dist", version="1.3", **files("acme/__init__.py"))
    monkeypatch.chdir(tmp_path)
    with LoopbackIndex(published) as server:
        server.yanked.add("acme-1.2-py3-none-any.whl")
        for name, value in isolated(PIP_INDEX_URL=server.url, UV_NO_CACHE="1").items():
            if value is None:
                monkeypatch.delenv(name)
            else:
                monkeypatch.setenv(name, value)
        yield server


@pytest.mark.parametrize(
    ("old", "version"), [("Acme", "1.1"), ("acme==1.0", "1.0"), ("acme == 1.2", "1.2")]
)
def test_the_last_release_or_the_pinned_one(index, old, version):
    result = diff(old, "dist")

    assert [wheel.old for wheel in result.wheels] == [f"acme-{version}-py3-none-any.whl"]
    assert changes_of(result) == ["! file lost: acme/ops.py"]


def test_the_command_with_uv_s_index(index, monkeypatch, capsys):
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)

    assert main(["diff", "acme", "dist", "--json"]) == 1

    assert json.loads(capsys.readouterr().out)["wheels"][0]["old"] == "acme-1.1-py3-none-any.whl"


def test_a_wheel_with_no_counterpart_is_lost_and_is_not_downloaded(index, tmp_path):
    for tag in (WINDOWS, "py3-none-macosx_11_0_arm64"):
        make_wheel(index.folder, "native", tag=tag, **files("native.py"))
    make_wheel(tmp_path / "dist", "native-nightly", "1.1.dev1", tag=WINDOWS, **files("native.py"))

    result = diff("native", "dist")

    assert changes_of(result) == ["! wheel lost: native-1.0-py3-none-macosx_11_0_arm64.whl"]
    assert not any(path.endswith("arm64.whl") for path in index.requests)


def test_a_folder_is_never_taken_for_a_name(index, tmp_path):
    make_wheel(tmp_path / "acme", version="0.1", **files("acme/__init__.py"))

    assert diff("acme", "dist").ok
    assert index.requests == []


@pytest.mark.parametrize(
    ("old", "cause"),
    [
        ("old", "old does not exist, and no new wheel"),
        ("builds/old", "does not exist"),
        ("acme==7", "Your index has no acme 7"),
        ("acme==0.9", "only an sdist"),
        ("acme==x", "not a valid version"),
    ],
)
def test_what_cannot_be_compared(index, old, cause):
    with pytest.raises(InputError, match=cause):
        diff(old, "dist")
