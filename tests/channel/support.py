"""A static web server, and a reader of a channel's pages that owes nothing to our code."""

import hashlib
import io
import json
import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tensorflow_plugins.release import add_to_channel, list_channel
from tests.support.wheels import make_wheel

JSON_TYPE = "application/vnd.pypi.simple.v1+json"


def publish(site, name, *versions, **options):
    """Add a wheel of each version, one at a time, and return the last."""
    for version in versions:
        wheel = make_wheel(site.with_name("built"), name, version, **options)
        add_to_channel(site, wheel)
    return wheel


def held(site):
    return list(map(str, list_channel(site)))


def make_sdist(folder, name, version, headers=()):
    lines = ["Metadata-Version: 2.2", f"Name: {name}", f"Version: {version}", *headers]
    data = "\n".join(lines).encode()
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(folder / f"{name}-{version}.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo(f"{name}-{version}/PKG-INFO")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return folder / f"{name}-{version}.tar.gz"


def snapshot(site):
    """The bytes of each file that is served."""
    paths = (path.relative_to(site) for path in site.rglob("*") if path.is_file())
    return {p.as_posix(): (site / p).read_bytes() for p in paths if not p.parts[0].startswith(".")}


def drop_packages(site):
    """Leave what a CI job fetches from a bucket."""
    for pattern in ("*.whl", "*.tar.gz", "*.metadata"):
        for path in site.rglob(pattern):
            path.unlink()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.anchors, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "a":
            self.anchors.append(dict(attributes))

    def handle_data(self, data):
        self.text += data


def check_links(site):
    """Follow every link from the top, check every hash, and return the names of the files."""
    names = set()
    if (site / "index.html").exists():
        assert all((site / it["href"]).is_file() for it in Page(site / "index.html").anchors)
    if (root := site / "simple" / "index.html").exists():
        assert all((root.parent / it["href"] / root.name).is_file() for it in Page(root).anchors)
    for page in site.glob("simple/*/index.html"):
        for anchor in Page(page).anchors:
            url, _, digest = anchor["href"].partition("#sha256=")
            _check_file(page, url, digest, anchor.get("data-core-metadata", "")[len("sha256=") :])
            names.add(unquote(url))
    for page in site.glob("simple/*/index.json"):
        for file in json.loads(page.read_text())["files"]:
            metadata = file.get("core-metadata", {}).get("sha256")
            _check_file(page, file["url"], file["hashes"]["sha256"], metadata)
    return names


def _check_file(page, url, digest, metadata_digest):
    for name, expected in ((unquote(url), digest), (f"{unquote(url)}.metadata", metadata_digest)):
        if expected:
            assert hashlib.sha256((page.parent / name).read_bytes()).hexdigest() == expected


@contextmanager
def serving(folder, *, negotiate=False):
    """Serve a folder as a bucket does. `negotiate` gives index.json to those who ask for JSON."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder))
    server.negotiate, server.paths = negotiate, []
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class _Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        self.path = self.path.replace("+", "%20")  # as S3 does
        if self.server.negotiate and self.path.endswith("/"):
            self.path += "index.json" * (JSON_TYPE in self.headers.get("Accept", ""))
        self.server.paths.append(unquote(self.path))
        return super().send_head()

    def guess_type(self, path):
        return JSON_TYPE if path.endswith("index.json") else super().guess_type(path)

    def end_headers(self):
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *arguments):
        pass
