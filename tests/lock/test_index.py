"""The client for what uv cannot tell us, and pip's configuration."""

import os
import sys
from contextlib import suppress
from dataclasses import replace

import pytest

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_release.index import (
    IndexClient,
    IndexOptions,
    UnavailableError,
    client,
    pip_options,
    redact,
)
from tensorflow_plugins_release.index.additions import without_logins
from tensorflow_plugins_release.index.pages import Page
from tensorflow_plugins_release.uv import Uv
from tests.lock.conftest import PASSWORD, indexes
from tests.support.index import USER, LoopbackIndex, isolated, sha256
from tests.support.processes import run
from tests.support.wheels import make_wheel


@indexes({"json_pages": True}, {"password": PASSWORD, "hashes": False, "json_pages": False})
def test_lists_hashes_and_downloads(project, index, tmp_path):
    wheel = index.add("My.Pkg", "1.0+cpu", python=">=3.11")
    index.add("My.Pkg", "0.9")
    index.add("my-pkg-extra", "5")
    seen = []
    with Uv.open() as uv:
        old, file = uv.files("my_pkg")
        assert (str(old.version), str(file.version)) == ("0.9", "1.0+cpu")
        assert uv.files("absent") == []
        assert uv.files("MY-PKG") == [old, file]
        assert (file.supports("3.10.9"), file.supports("3.11.0")) == (False, True)
        assert uv.client.sha256(file) == sha256(wheel)
        saved = uv.client.download(file, tmp_path, lambda *step: seen.append(step))
    assert saved.read_bytes() == wheel.read_bytes()
    assert seen[-1][1:] == (wheel.stat().st_size,) * 2
    assert index.requests.count("/simple/my-pkg/") == 1
    assert "s3cr3t" not in f"{file!r} {file.url} {uv!r} {uv.client.options!r}"


def test_a_download_with_another_hash_is_not_kept(index, tmp_path):
    wheel = index.add("a")
    (tmp_path / "out").mkdir()
    with IndexClient() as it:
        (file,) = it.listing(index.url, "a")
        wheel.write_bytes(b"other")
        with pytest.raises(UnavailableError, match="does not have the hash"):
            it.download(file, tmp_path / "out")
    assert not any((tmp_path / "out").iterdir())


def test_files_are_pooled_from_every_kind_of_location(index, tmp_path):
    index.add("a", "1")
    make_wheel(tmp_path / "links", "a", "2")
    (tmp_path / "links" / "a-3.tar.gz").touch()
    (tmp_path / "links" / "a-notes.txt").touch()
    page = tmp_path / "simple" / "a" / "index.html"
    page.parent.mkdir(parents=True)
    page.write_text('<a href="#top">top</a> <a href="../a-4-py3-none-any.whl">a</a>')
    options = IndexOptions(index.url, ((tmp_path / "simple").as_uri(),), (str(tmp_path / "links"),))
    for folder in (tmp_path / "links", page.parent.parent):
        make_wheel(folder, "a", "1")
    page.write_text(f'{page.read_text()} <a href="../a-1-py3-none-any.whl">a</a>')
    with Uv.open(tmp_path, indexes=options) as uv:
        assert {str(file.version) for file in uv.files("a")} == {"1", "2", "3", "4"}
    with Uv.open(tmp_path, indexes=replace(options, no_index=True)) as uv:
        assert {str(file.version) for file in uv.files("a")} == {"1", "2", "3"}


@indexes({"password": PASSWORD})
def test_credentials_come_from_netrc_too_and_a_refusal_says_so(index, tmp_path):
    index.add("a")
    bare = f"http://{index.host}/simple"
    with IndexClient(IndexOptions()) as it:
        with pytest.raises(UnavailableError, match=r"401.*credentials"):
            it.listing(bare, "a")
        (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login {USER} password {PASSWORD}\n")
        assert it.listing(bare, "a")


@indexes({"password": PASSWORD})
def test_credentials_stay_with_their_server(index, tmp_path):
    with LoopbackIndex(tmp_path / "other", password=PASSWORD) as other:
        other.add("a")
        index.moved["/simple/a/"] = f"http://{other.host}/simple/a/"
        with IndexClient() as it, pytest.raises(UnavailableError, match="401"):
            it.listing(index.url, "a")


def test_stay_follows_no_redirect_to_another_server(index, other):
    other.add("a")
    index.moved["/simple/a/"] = f"{other.url}a/"
    with IndexClient() as it:
        assert (it.listing(index.url, "a", stay=True), other.requests) == (None, [])
        assert it.listing(index.url, "a")


def test_a_page_over_the_limit_is_refused(index, monkeypatch):
    index.add("a")
    monkeypatch.setattr(client, "MAX_PAGE_BYTES", 100)
    with IndexClient() as it, pytest.raises(UnavailableError, match="over the limit"):
        it.listing(index.url, "a")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b'{"files": 3}',
        b'{"files": [{"filename": 1}]}',
        b'{"files": [{"filename": "a-1.zip", "url": "a-1.zip", "hashes": "1"}]}',
        b'{"files": [{"filename": "a-1.zip", "url": "a-1.zip", "requires-python": [1]}]}',
        b'{"files": [{"filename": "a-1.zip", "url": "file:///wheels/a-1.zip"}]}',
    ],
)
def test_a_malformed_page_is_an_error(body):
    with pytest.raises(UnavailableError, match=r"not a page|does not serve"):
        Page.parse("https://example.org/a/", "application/json", body).files("a")


def test_html_that_some_parsers_give_up_on_raises_no_other_error():
    with suppress(UnavailableError):
        assert Page.parse("https://example.org/", "text/html", b"<![x y]>").entries == []


def test_pip_configuration_is_read_as_pip_reads_it(tmp_path, monkeypatch):
    files = {
        "machine/pip/pip.conf": "[global]\nindex-url = https://example.org/1\ntimeout = 7\n",
        "home/.pip/pip.conf": "[global]\nindex_url = https://example.org/2\n",
        "home/.config/pip/pip.conf": "[global]\ntrusted-host = x\n[install]\ntrusted-host = y z",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    for name in ("PIP_CONFIG_FILE", "PIP_INDEX_URL", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "machine"))
    monkeypatch.setenv("PIP_FIND_LINKS", f"{tmp_path} {tmp_path}/absent")

    usage = run(sys.executable, "-m", "pip", "install", "--help", env={"COLUMNS": 500}).stdout
    options = pip_options()
    assert options.index_url == "https://example.org/2"
    assert f"(default {options.index_url})" in usage
    assert (options.trusted_hosts, options.timeout) == (("y", "z"), 7)
    assert "(default 7.0 seconds)" in usage
    assert options.find_links == (str(tmp_path),)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    assert pip_options().index_url is None


def test_the_default_index_is_pips(project, monkeypatch):
    usage = run(sys.executable, "-m", "pip", "index", "--help", env=isolated(COLUMNS=500)).stdout
    monkeypatch.delenv("PIP_INDEX_URL")
    with Uv.open() as uv:
        assert f"(default {uv.places.main.given})" in usage


@pytest.mark.parametrize(
    ("setting", "is_set_aside"),
    [("x86_64-manylinux_2_17", False), ("aarch64-manylinux_2_17", True), ("macos", True)],
)
def test_only_another_machines_platform_is_set_aside(project, monkeypatch, setting, is_set_aside):
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    monkeypatch.delenv("UV_NO_CONFIG", raising=False)
    project.write(f"[pip]\npython-platform = '{setting}'", "uv.toml")
    with Uv.open() as uv:
        own = ("--python-platform=x86_64-unknown-linux-gnu",)
        assert uv.platform_options == (own if is_set_aside else ())


def test_cooldowns_that_uv_shows_in_another_form_are_refused(project, monkeypatch):
    monkeypatch.setattr("tensorflow_plugins_release.uv._Runner.shown_settings", "{}")
    options = replace(pip_options(), uploaded_prior_to="2025-01-01")
    with pytest.raises(Error, match="does not show its cooldowns"), Uv.open(indexes=options):
        pass


def test_a_build_gets_the_indexes_without_their_logins():
    variables = {
        "UV_INDEX": "corp=https://me:pw@example.org/simple https://token@example.org/x",
        "UV_INDEX_CORP_PASSWORD": "pw",
        "POETRY_HTTP_BASIC_CORP_USERNAME": "me",
        "UV_FIND_LINKS": "https://example.org/a.html?sig=pw,https://me:pw@example.org/b?sig=pw",
        "PATH": "/bin",
    }
    links = "https://example.org/a.html,https://example.org/b"
    indexes = "corp=https://example.org/simple https://example.org/x"
    assert without_logins(variables) == {
        "UV_INDEX": indexes,
        "UV_FIND_LINKS": links,
        "PATH": "/bin",
    }


@pytest.mark.parametrize(
    "text",
    [
        "https://me:hunter2@example.org/simple",
        "see `https://hunter2@example.org/`",
        "https://me:hunter2@x/y@example.org/simple",
        "https://example.org/a.whl?token=hunter2",
    ],
)
def test_redact(text):
    assert "hunter2" not in redact(text)
    assert "example.org" in redact(text)


@pytest.mark.parametrize("url", ["https://me:hunter2/x@example.org/", "https://me:a hunter2@x.org"])
def test_a_malformed_url_is_refused_without_its_password(url):
    with pytest.raises(InputError, match="Percent-encode") as caught:
        IndexOptions(url)
    assert "hunter2" not in str(caught.value)


def test_a_server_is_verified_unless_it_is_trusted(tmp_path):
    pem = tmp_path / "server.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", pem]
    subject = ["-subj", "/CN=index", "-addext", "subjectAltName=IP:127.0.0.1"]
    pem.write_text(run("openssl", "req", "-x509", *key, *subject).stdout + pem.read_text())

    def versions(url, **options):
        with IndexClient(IndexOptions(url, **options)) as it:
            return it.listing(url, "a")

    with LoopbackIndex(tmp_path / "index", pem=pem) as index:
        index.add("a")
        assert versions(index.url, cert=str(pem))
        assert versions(index.url, trusted_hosts=(index.host,))
        with pytest.raises(UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
            versions(index.url, trusted_hosts=("example.org",))
        with pytest.raises(UnavailableError, match="mismatch"):
            versions(index.url.replace("127.0.0.1", "localhost"), cert=str(pem))
        with pytest.raises(InputError, match=r"absent\.pem"):
            versions(index.url, cert="absent.pem")
