"""Uploads, each to a server that the test itself runs."""

import re
import sys

import pytest
from twine.utils import DEFAULT_REPOSITORY

from tensorflow_plugins_release.pipeline import StepError, release
from tensorflow_plugins_release.pipeline.publishing import usual_index_urls
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import NIGHTLY, pure_project, snapshot, write
from tests.pipeline.server import Server
from tests.support.index import USER, LoopbackIndex, devpi
from tests.support.processes import run, tfplug
from tests.support.wheels import make_wheel

WHEEL, SDIST = "acme-1.2.0.dev20250131-py3-none-any.whl", "acme-1.2.0.dev20250131.tar.gz"
PASSWORD = "p@ss/word-42"


@pytest.fixture
def built(tmp_path):
    for tag in ("py3-none-any", "py3-none-win_amd64"):
        make_wheel(tmp_path / "built", version="1.2.0", tag=tag)
    return tmp_path / "built"


def test_nothing_is_uploaded_unasked(project, built, server, monkeypatch):
    monkeypatch.setenv("TWINE_REPOSITORY_URL", server.url)
    assert release(project, NIGHTLY, built=built).uploaded == ()
    assert server.uploads == 0


def test_a_second_run_sends_the_rest_even_if_builds_differ(tmp_path, server):
    hook = """
import os
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
class Hook(BuildHookInterface):
    def initialize(self, version, data):
        with open("src/acme/noise", "w") as file:
            file.write(os.urandom(8).hex())
"""
    settings = "[tool.hatch.build.hooks.custom]"
    project = pure_project(tmp_path / "project", settings, files={"hatch_build.py": hook})
    server.accepted_uploads = 1
    with pytest.raises(StepError, match=r"publish step failed.*again to send the rest"):
        release(project, NIGHTLY, publish=server.url)
    assert server.names == [WHEEL]

    server.accepted_uploads = None
    assert release(project, NIGHTLY, publish=server.url).uploaded == (SDIST,)
    assert release(project, NIGHTLY, publish=server.url).uploaded == ()
    assert server.uploads == 2
    assert snapshot(server.folder).items() <= snapshot(project / "dist").items()

    # Once a source has changed, what is in the output folder no longer stands for it.
    write(project, {"README.md": "changed"})
    with pytest.raises(StepError, match="exists and differs"):
        release(project, NIGHTLY, publish=server.url)


def test_a_file_with_other_bytes_stops_the_whole_upload(project, built, server):
    make_wheel(server.folder, version="1.2.0.dev20250131", headers=["Summary: another"])
    before = snapshot(server.folder)
    with pytest.raises(StepError, match=f"already has {WHEEL} with other bytes"):
        release(project, NIGHTLY, built=built, publish=server.url)
    assert snapshot(server.folder) == before


def test_a_404_from_a_listing_that_may_not_exist_is_not_taken_for_no_files(project, built, server):
    make_wheel(server.folder, version="1.2.0.dev20250131", headers=["Summary: another"])
    options = {"built": built, "smoke": False, "check_url": f"{server.url}simple/wrong/place/"}
    with pytest.raises(StepError, match="what the repository holds is unknown"):
        release(project, NIGHTLY, publish=server.url, **options)
    assert server.uploads == 0


def test_the_advice_for_a_second_nightly_in_one_day_works(project, server, tmp_path):
    def publish(code, scheme=NIGHTLY, output=None):
        wheel = make_wheel(tmp_path / "built", version="1.2.0", files={"acme.py": code})
        return release(project, scheme, built=wheel, smoke=False, publish=server.url, output=output)

    publish("first = 1")
    for step, output in {"publish": tmp_path / "fresh", "write": None}.items():
        with pytest.raises(StepError, match=r"add the hour: --date 20250131\d\d\.") as caught:
            publish("second = 2", output=output)
        assert caught.value.step == step
    date = re.search(r"--date (\d+)", str(caught.value))[1]
    assert publish("second = 2", Scheme.nightly(date)).uploaded


@pytest.mark.wide
def test_devpi_which_would_overwrite_a_file_is_not_given_other_bytes(
    project, tmp_path, monkeypatch
):
    def publish(code):
        wheel = make_wheel(tmp_path / "built", version="1.2.0", files={"acme.py": code})
        return release(project, NIGHTLY, built=wheel, smoke=False, publish=url, force=True)

    monkeypatch.setenv("TWINE_USERNAME", USER)
    monkeypatch.setenv("TWINE_PASSWORD", "pw")
    with devpi(tmp_path / "devpi") as url:
        assert publish("first = 1").uploaded == (WHEEL,)
        assert publish("first = 1").uploaded == ()
        with pytest.raises(StepError, match=f"already has {WHEEL} with other bytes"):
            publish("second = 2")


def test_a_repository_from_pypirc_and_a_password_that_is_never_shown(
    project, built, tmp_path, home
):
    def publish(password, status):
        section = f"repository = {private.url}\nusername = releaser\npassword = {password}"
        write(home, {".pypirc": f"[distutils]\nindex-servers = ours\n[ours]\n{section}\n"})
        flags = ["--nightly", "--from", built, "--publish", "ours"]
        # The flag wins over twine's own variable.
        variables = {"TF_PLUGINS_CACHE_DIR": tmp_path / "cache", "TWINE_REPOSITORY_URL": other.url}
        result = tfplug("release", project, *flags, env=variables, status=status)
        logs = b"".join(snapshot(tmp_path / "cache").values()).decode()
        assert "word-4" not in result.stdout + result.stderr + logs
        return result

    with Server(tmp_path / "private", PASSWORD) as private, Server(tmp_path / "other") as other:
        assert "Nothing was uploaded" in publish("wrong-word-41", 1).stderr
        publish(PASSWORD, 0)
        assert "was already uploaded" in publish(PASSWORD, 0).stdout
    assert (private.uploads, other.uploads) == (2, 0)


def test_a_token_in_the_user_name_or_the_path_is_never_shown(project, built, server, tmp_path):
    variables = {
        "TF_PLUGINS_CACHE_DIR": tmp_path / "cache",
        "TWINE_USERNAME": "s3cret-user-token",
        "TWINE_PASSWORD": "x-oauth-basic",
    }
    flags = ["--nightly", "--from", built, "--no-smoke-test", "--check-url", f"{server.url}simple/"]
    for url in (f"{server.url}s3cret-path-token/", "example.invalid/s3cret-path-token/"):
        result = tfplug("release", project, *flags, "--publish", url, env=variables, status=None)
        logs = b"".join(snapshot(tmp_path / "cache").values()).decode()
        assert re.search("twine could not upload|is neither an upload URL", result.stderr)
        assert "s3cret" not in result.stdout + result.stderr + logs


def test_an_index_that_the_repository_falls_back_on_is_not_asked(project, built, tmp_path):
    with LoopbackIndex(tmp_path / "public") as public:
        public.add("acme", "1.2.0.dev20250131", "other")
        with Server(tmp_path / "private", fallback=public.url) as private:
            assert len(release(project, NIGHTLY, built=built, publish=private.url).uploaded) == 2
    assert public.requests == []


def test_the_listing_may_be_elsewhere(project, built, server, tmp_path):
    with LoopbackIndex(server.folder, hashes=False) as listing:
        listing.replies["/simple/"] = lambda handler: handler.send(200)
        options = {"built": built, "publish": server.url, "check_url": listing.url}
        assert len(release(project, NIGHTLY, **options).uploaded) == 2
        assert release(project, NIGHTLY, **options).uploaded == ()
    assert f"/files/{WHEEL}" in listing.requests


@pytest.mark.parametrize(
    ("upload", "listing"),
    [
        ("https://example.org", "https://example.org/simple/"),
        ("https://example.org/legacy/", "https://example.org/simple/"),
        ("https://example.org/feed/pypi/upload", "https://example.org/feed/pypi/simple/"),
        ("http://upload/", "http://upload/simple/"),
    ],
)
def test_the_usual_place_of_the_listing(upload, listing):
    assert usual_index_urls(upload)[0] == listing


def test_pypi_is_listed_where_installers_look():
    # In a child, since importing pip here would switch off setuptools' distutils for other tests.
    code = "from pip._internal.models.index import PyPI; print(PyPI.simple_url)"
    pips_default = run(sys.executable, "-c", code).stdout.strip()
    assert usual_index_urls(DEFAULT_REPOSITORY)[0] == f"{pips_default}/"


def test_another_source_is_another_release_but_another_login_is_not(project, built, tmp_path):
    def is_reused(*sources):
        options = {"built": built, "smoke": False, "publish": tmp_path / "channel"}
        made = release(project, NIGHTLY, sources=sources, **options)
        return "Nothing was rebuilt" in made.notes[0]

    with LoopbackIndex(tmp_path / "index") as index:
        assert not is_reused()
        assert not is_reused(f"numpy={index.url}")
        assert is_reused(f"numpy=http://reader:s3cret@{index.host}/simple/")


def test_the_run_that_publishes_says_what_was_not_tested(project, built, tmp_path):
    first = release(project, NIGHTLY, built=built)
    assert "win_amd64.whl was not smoke-tested here" in first.notes[-1]
    second = release(project, NIGHTLY, built=built, publish=tmp_path / "channel")
    assert second.notes[1:] == first.notes
