"""Secrets, waits, certificates and logins."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_release.index import (
    IndexClient,
    IndexOptions,
    host_of,
    redact,
    secrets_in,
)
from tensorflow_plugins_release.index.options import local_path
from tests.lock.conftest import PASSWORD, indexes
from tests.support.index import USER, LoopbackIndex
from tests.support.processes import run, tfplug

TOKEN = "t0ken-in-the-path"


@pytest.mark.parametrize("way", ["flag", "variable", "pip's configuration", "sources"])
def test_a_token_in_a_path_is_never_shown_or_written(project, index, monkeypatch, resolver, way):
    index.token = TOKEN
    wheel = index.add("a")
    index.add("b", "1", "a>5")
    flags = [resolver, *["-i", index.url] * (way == "flag")]
    monkeypatch.setenv("PIP_INDEX_URL", index.url if "pip" in way else project.folder.as_uri())
    monkeypatch.setenv("TOKEN", TOKEN)
    url = index.url.replace(TOKEN, "${TOKEN}")
    if way == "sources":
        project.write(f"[tool.tfplug.lock.sources]\na = '{url}'\nb = '{url}'", "pyproject.toml")
    line = f"--index-url {url}\n" * (way == "variable")
    project.write(f"{line}b\n")
    printed = project.refuse(*flags)
    project.write(f"{line}a\n")
    printed += project.lock(*flags).text + project.refuse(*flags, "--pylock", status=2)
    index.broken[f"/files/{wheel.name}"] = 410
    printed += project.refuse(*flags, "--check", "--online", "--json")
    index.broken["/simple/a/"] = 401
    printed += project.refuse(*flags)
    assert "401" in printed
    assert TOKEN not in printed + str(project.snapshot())


def test_a_pylock_file_has_a_path_that_the_project_shows_already(project, index):
    index.token = "team"
    index.add("a")
    project.write(f"--index-url {index.url}\na\n")
    project.lock("--pylock")
    written = project.read("pylock.toml")
    assert f"{index.host}/team/files/" in written
    project.write("a\n")
    project.lock("--pylock", "-i", index.url)
    assert project.read("pylock.toml") == written


@indexes({"password": TOKEN})
def test_a_password_that_comes_back_in_a_link_is_not_written(project, index):
    index.token = TOKEN
    index.add("a")
    index.moved["/simple/a/"] = f"/{TOKEN}/simple/a/page"
    project.write("a\n")
    url = f"http://{USER}:{TOKEN}@{index.host}/simple"
    assert TOKEN not in project.refuse("--pylock", "-i", url, status=2)


@pytest.mark.parametrize(
    "url",
    [f"me:{TOKEN}@example.org/simple", f"{TOKEN}@example.org/x", f"example.org/{TOKEN}/simple"],
)
def test_a_url_with_no_scheme_is_refused_by_its_host(project, monkeypatch, url):
    project.write("a\n")
    messages = [project.refuse(flag, url, status=2) for flag in ("-i", "--extra-index-url", "-f")]
    messages.append(project.refuse(f"--source=a={url}", status=2))
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", url)
    messages.append(project.refuse(status=2))
    assert [it for it in messages if TOKEN in it or "example.org" not in it] == []


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("https://me:pw@example.org:8443/t0ken/simple?key=1", "https://example.org:8443"),
        ("https://me:p/w@example.org/simple", "https://example.org"),
        ("https://example.org/a@t0ken/simple", "https://example.org"),
        ("intranet/t0ken/simple", "intranet"),
        ("/srv/wheels", "/srv/wheels"),
        ("../wheels", "../wheels"),
    ],
)
def test_host_of(location, shown):
    assert host_of(location) == shown


def test_the_secrets_of_a_url_are_masked_wherever_they_stand():
    url = f"https://us%2Fer:word@example.org/{TOKEN}/legacy/"
    text = f"us/er sent word to /{TOKEN}/x, as me:pw@example.org/simple in /opt/python@3.11/bin"
    expected = "**** sent **** to /****/x, as ****@example.org/simple in /opt/python@3.11/bin"
    assert redact(text, secrets_in(url)) == expected


def test_a_file_url_keeps_the_host_of_a_share():
    assert local_path("file://host/share/our%20wheels") == Path("//host/share/our wheels")
    assert local_path("file://localhost/srv/wheels") == Path("/srv/wheels")


def first_times(count, reply):
    """A reply for that many requests, after which the index answers."""
    left = iter(range(count))
    return lambda handler: next(left, None) is not None and (reply(handler) or True)


def busy(handler):
    handler.send(429, headers={"Retry-After": 3600})


def test_a_busy_index_is_asked_again_without_its_long_wait(index):
    index.add("a")
    index.replies["/simple/a/"] = first_times(1, busy)
    with IndexClient() as client:
        assert client.listing(index.url, "a")


def test_a_stall_ends(index):
    release = threading.Event()
    index.replies["/simple/a/"] = lambda handler: release.wait(60)
    with IndexClient(IndexOptions(timeout=0.1)) as client:
        with pytest.raises(Error, match="timed out"):
            client.listing(index.url, "a")
        release.set()


@pytest.mark.parametrize(
    ("number", "where"),
    [
        (signal.SIGINT, "a stalled page"),
        pytest.param(signal.SIGTERM, "Retry-After", marks=pytest.mark.wide),
        pytest.param(signal.SIGTERM, "a stalled download", marks=pytest.mark.wide),
    ],
)
@indexes({"hashes": False})
def test_a_signal_ends_a_wait(project, index, resolver, number, where, tmp_path):
    wheel = index.add("a")
    asked, release = threading.Event(), threading.Event()

    def reply(handler):
        asked.set()
        busy(handler) if where == "Retry-After" else release.wait(600)

    index.replies[f"/files/{wheel.name}" if "download" in where else "/simple/a/"] = reply
    project.write("a\n")
    (tmp_path / "temporary").mkdir()
    variables = {**os.environ, "PIP_TIMEOUT": "600", "TMPDIR": str(tmp_path / "temporary")}
    command = [sys.executable, "-m", "tensorflow_plugins", "lock", resolver]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE) as process:
        try:
            assert asked.wait(120)
            process.send_signal(number)
            # Far above what it takes, and below the three waits of Retry-After.
            assert b"Traceback" not in process.communicate(timeout=20)[1]
        finally:
            process.kill()
            release.set()
    assert process.returncode in (128 + number, -number)
    assert list((tmp_path / "temporary").glob("tfplug-*")) == []
    assert not (project.folder / "requirements_lock.txt").exists()


@pytest.mark.parametrize("framed", [True, False])
def test_a_truncated_page_is_not_believed(index, framed):
    def cut_short(handler):
        handler.send_response(200)
        if framed:
            handler.send_header("Content-Length", "9999")
        handler.end_headers()
        handler.wfile.write(b'<html><a href="/files/a-1-py3-none-any.whl">a</a>')
        handler.close_connection = True

    index.replies["/simple/a/"] = cut_short
    with IndexClient() as client, pytest.raises(Error, match=r"cut short|could not be read"):
        client.listing(index.url, "a")


@indexes({"metadata": False})
@pytest.mark.parametrize("ranges", [True, False])
def test_metadata_is_read_from_a_wheel_where_it_is_not_served(index, ranges):
    index.ranges = ranges
    files = {"{dist_info}/METADATA": "Name: a\n", "a.bin": os.urandom(600_000)}
    wheel = index.add("a", files={"first.bin": os.urandom(300_000), **files})
    with IndexClient() as client:
        assert client.metadata(*client.listing(index.url, "a")) == b"Name: a\n"
    assert index.requests.count(f"/files/{wheel.name}") == (3 if ranges else 2)


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """A folder with an authority's certificate, and a server's key and certificate beside it."""
    folder = tmp_path_factory.mktemp("company")
    (folder / "authorities").mkdir()
    new = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    authority = ["-subj", "/CN=company", "-keyout", "ca.key", "-out", "authorities/ca.pem"]
    run("openssl", *new, *authority, "-addext", "keyUsage=keyCertSign", cwd=folder)
    server = [
        "-subj",
        "/CN=index",
        "-keyout",
        "key",
        "-CA",
        "authorities/ca.pem",
        "-CAkey",
        "ca.key",
    ]
    uses = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    certificate = run("openssl", *new, *server, *uses, cwd=folder).stdout
    (folder / "server.pem").write_text(certificate + (folder / "key").read_text())
    run("openssl", "rehash", "authorities", cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("variable", "path"),
    [
        ("REQUESTS_CA_BUNDLE", "authorities/ca.pem"),
        ("PIP_CERT", "authorities"),
        # These two move the system's store, for OpenSSL.
        ("SSL_CERT_DIR", "authorities"),
        pytest.param("SSL_CERT_FILE", "authorities/ca.pem", marks=pytest.mark.wide),
        pytest.param("CURL_CA_BUNDLE", "authorities/ca.pem", marks=pytest.mark.wide),
        pytest.param("PIP_CERT", "authorities/ca.pem", marks=pytest.mark.wide),
    ],
)
def test_what_pip_trusts_is_trusted(
    project, company, tmp_path, monkeypatch, resolver, variable, path
):
    monkeypatch.delenv("UV_TLS_CA_STORE")
    with LoopbackIndex(tmp_path / "index", pem=company / "server.pem") as index:
        index.add("a")
        project.write(f"-i {index.url}\na\nb @ {index.links_url}{index.add('b').name}\n")
        assert "certificate" in project.refuse(resolver).lower()
        monkeypatch.setenv(variable, str(company / path))
        project.lock(resolver)
    assert len(project.pins()) == 2


@pytest.mark.wide
def test_threads_of_a_new_process_may_all_connect_at_once(project, company, tmp_path):
    with LoopbackIndex(tmp_path / "index", pem=company / "server.pem") as index:
        names = [f"p{number}" for number in range(12)]
        for name in names:
            index.add(name)
        project.write("\n".join(names))
        variables = {"PIP_CERT": company / "authorities/ca.pem", "PIP_EXTRA_INDEX_URL": index.url}
        tfplug("lock", env=variables)
    assert len(project.pins()) == len(names)


@indexes({"password": PASSWORD})
def test_a_user_in_the_url_has_its_password_in_netrc(project, index, tmp_path, resolver):
    index.add("a")
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login {USER} password {PASSWORD}\n")
    project.write("a\n")
    project.lock(resolver, "-i", f"http://{USER}@{index.host}/simple")
    assert project.pins() == ["a==1.0"]


@indexes({"password": PASSWORD})
def test_a_stale_netrc_does_not_spoil_a_redirect(project, index, tmp_path, resolver):
    index.add("a")
    index.moved["/simple/a/"] = "/simple/a"
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login old password stale\n")
    project.write("a\n")
    project.lock(resolver)
    assert project.pins() == ["a==1.0"]


def test_a_proxy_serves_the_index_and_not_the_guard(project, index, other, resolver):
    index.add("a")
    wheel = f"/files/{index.add('a').name}"
    for path in ("/simple/a/", wheel, f"{wheel}.metadata"):

        def forward(handler, path=path):
            handler.path = path
            handler.server = index._server
            handler.do_GET()
            handler.close_connection = True

        other.replies[f"http://index.invalid{path}"] = forward
    project.write("a\n")
    proxy = {"PIP_PROXY": f"http://{other.host}", "NO_PROXY": None, "no_proxy": None}
    tfplug("lock", resolver, "-i", "http://index.invalid/simple", "-f", ".", env=proxy)
    assert project.pins() == ["a==1.0"]
    assert all(path.startswith("http://index.invalid/") for path in other.requests)
