"""A package index on the loopback interface, serving the files of a folder."""

import base64
import email
import hashlib
import html
import json
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import requests
from packaging.utils import canonicalize_name

from tests.support.downloads import cached
from tests.support.processes import run, uv
from tests.support.wheels import make_wheel

USER = "reader"
# Tests hide these, but a judge is installed from the machine's own index.
_MACHINE = {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "SSL_"))}


def isolated(**variables):
    """Variables for `run(env=...)` that hide this machine's pip and uv configuration."""
    hidden = {name: None for name in os.environ if name.startswith(("PIP_", "UV_"))}
    quiet = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_PYTHON_DOWNLOADS": "never"}
    return {**hidden, **quiet, "PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1", **variables}


class LoopbackIndex:
    """Serves `folder` inside a `with` block; files may come and go meanwhile.

    `hashes`, `json_pages` and `metadata` (PEP 658) switch off what simpler indexes lack.
    `pem` is a file with a key and its certificate, to serve HTTPS with.
    `requests` collects the paths asked for. Paths in `broken` answer with the given status, and
    those in `moved` redirect to the given URL. `replies` maps a path to a function that answers it,
    given the handler, or returns False to leave that to the index. `uploaded` maps a file's name to
    its time, and `listed` to hashes in place of its own. `missing` is the status of what is not
    there, and `token` a secret first segment of its paths.
    """

    def __init__(
        self, folder, *, password=None, hashes=True, json_pages=True, metadata=True, pem=None
    ):
        self.folder = folder
        self.password = password
        self.hashes = hashes
        self.json_pages = json_pages
        self.metadata = metadata
        self.pem = pem
        self.yanked = set()
        self.broken = {}
        self.moved = {}
        self.replies = {}
        self.uploaded = {}
        self.listed = {}
        self.missing = 404
        self.token = ""
        self.ranges = True
        self.page_headers = {}
        self.requests = []
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.index = self
        if self.pem:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.pem)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    @property
    def url(self):
        """The index's URL, with its credentials."""
        login = f"{USER}:{quote(self.password, safe='')}@" if self.password else ""
        token = f"/{self.token}" if self.token else ""
        return f"{'https' if self.pem else 'http'}://{login}{self.host}{token}/simple/"

    @property
    def links_url(self):
        """A page of every file, for --find-links."""
        return self.url.replace("/simple/", "/files/")

    def environment(self, **variables):
        """Variables for `run(env=...)` that make this the only index that pip is set to use."""
        return isolated(PIP_INDEX_URL=self.url, **variables)

    def add(self, name, version="1.0", *requires, python=None, **options):
        """Publish a small wheel with these dependencies. `options` go to `make_wheel`."""
        headers = [f"Requires-Dist: {requirement}" for requirement in requires]
        extras = {extra for line in requires for extra in re.findall(r"extra == '(.+?)'", line)}
        headers += [f"Provides-Extra: {extra}" for extra in sorted(extras)]
        headers += [f"Requires-Python: {python}"] if python else []
        return make_wheel(self.folder, name, version, headers=headers, **options)

    def entries(self, project=None):
        for file in sorted(self.folder.iterdir()):
            if project in (None, canonicalize_name(re.split(r"-(?=\d)", file.name)[0])):
                yield self._entry(file)

    def _entry(self, file):
        metadata = _metadata(file)
        return {
            "filename": file.name,
            "url": f"{'../..' if self.token else ''}/files/{quote(file.name)}",
            "hashes": self.listed.get(file.name, {"sha256": sha256(file)} if self.hashes else {}),
            **({"upload-time": self.uploaded[file.name]} if file.name in self.uploaded else {}),
            "requires-python": email.message_from_bytes(metadata)["Requires-Python"],
            "core-metadata": bool(metadata) and self.metadata,
            "yanked": file.name in self.yanked,
        }


def judge(requirement, program):
    """A program of an independent tool, in an environment of its own that is made once."""

    def install(folder):
        variables = {**isolated(), "PIP_CONFIG_FILE": None, "XDG_CONFIG_HOME": None, **_MACHINE}
        uv("venv", "--python", sys.executable, folder)
        pip = [sys.executable, "-m", "pip", "--python", folder]
        run(*pip, "install", requirement, env=variables)

    return cached("judges", requirement, install) / "bin" / program


@contextmanager
def devpi(folder):
    """A real devpi with no mirror. Yields its index's URL, to which USER may upload with "pw"."""
    server = judge("devpi-server==6.22.0", "devpi-server")
    run(server.with_name("devpi-init"), "--serverdir", folder, "--no-root-pypi", "--root-passwd=pw")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    root = f"http://127.0.0.1:{port}"
    command = [
        server,
        "--serverdir",
        folder,
        "--host=127.0.0.1",
        f"--port={port}",
        "--offline-mode",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not _listens(port):
                assert process.poll() is None, "devpi did not start"
                time.sleep(0.1)
            with requests.Session() as session:
                session.trust_env = False
                session.headers["Accept"] = "application/json"
                session.auth = ("root", "pw")
                session.put(f"{root}/{USER}", json={"password": "pw"}).raise_for_status()
                index = {"bases": [], "acl_upload": [USER]}
                session.put(f"{root}/{USER}/dev", json=index).raise_for_status()
            yield f"{root}/{USER}/dev/"
        finally:
            process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _metadata(file):
    if file.suffix != ".whl":
        return b""
    with zipfile.ZipFile(file) as wheel:
        names = (name for name in wheel.namelist() if re.fullmatch(r"[^/]+-info/METADATA", name))
        return wheel.read(next(names))


def _anchor(entry):
    fragment = "".join(f"#{name}={digest}" for name, digest in entry["hashes"].items())
    attributes = f'href="{entry["url"]}{fragment}"'
    if entry["requires-python"]:
        attributes += f' data-requires-python="{html.escape(entry["requires-python"])}"'
    attributes += ' data-core-metadata="true"' * entry["core-metadata"]
    if "upload-time" in entry:
        attributes += f' data-upload-time="{entry["upload-time"]}"'
    attributes += ' data-yanked=""' * entry["yanked"]
    return f"<a {attributes}>{entry['filename']}</a><br>\n"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError, ssl.SSLError):
            super().handle()

    def do_GET(self):
        index = self.server.index
        path = unquote(self.path.partition("?")[0])
        path = path.removeprefix(f"/{index.token}") if index.token else path
        index.requests.append(path)
        login = base64.b64encode(f"{USER}:{index.password}".encode()).decode()
        _, area, name, *_ = (*path.split("/"), "")
        if index.password and self.headers["Authorization"] != f"Basic {login}":
            self.send(401, headers={"WWW-Authenticate": 'Basic realm="index"'})
        elif path in index.replies and index.replies[path](self) is not False:
            return
        elif path in index.broken:
            self.send(index.broken[path])
        elif path in index.moved:
            self.send(303, headers={"Location": index.moved[path]})
        elif area == "simple" and (entries := list(index.entries(name))):
            self._send_page(name, entries, index.json_pages and "json" in self.headers["Accept"])
        elif path == "/files/":
            self._send_page("", index.entries(), as_json=False)
        elif area == "files" and (file := index.folder / name.removesuffix(".metadata")).is_file():
            self._send_file(_metadata(file) if name.endswith(".metadata") else file.read_bytes())
        else:
            self.send(index.missing)

    do_HEAD = do_GET  # noqa: N815

    def _send_page(self, name, entries, as_json):
        if as_json:
            body = json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": entries})
        else:
            body = f"<!DOCTYPE html><html><body>\n{''.join(map(_anchor, entries))}</body></html>"
        kind = "application/vnd.pypi.simple.v1+json" if as_json else "text/html"
        self.send(200, body.encode(), {"Content-Type": kind, **self.server.index.page_headers})

    def _send_file(self, data):
        headers = {"Accept-Ranges": "bytes", "Content-Type": "application/octet-stream"}
        wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"] or "")
        if not (wanted and self.server.index.ranges):
            return self.send(200, data, headers)
        start = int(wanted[1]) if wanted[1] else max(0, len(data) - int(wanted[2]))
        end = min(len(data), int(wanted[2]) + 1) if all(wanted.groups()) else len(data)
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(data)}"
        return self.send(206, data[start:end], headers)

    def send(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
