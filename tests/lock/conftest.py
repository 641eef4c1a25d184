import io
import re
import shutil
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tensorflow_plugins.cli import main
from tests.support.index import LoopbackIndex, isolated
from tests.support.processes import uv

PASSWORD = "s3cr3t/p@ss"


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


class Project:
    """The working folder, in which `tfplug lock` runs in this process."""

    def __init__(self, folder, capsys):
        self.folder = folder
        self._capsys = capsys

    def write(self, text, name="requirements.in"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def read(self, name="requirements_lock.txt"):
        return (self.folder / name).read_text()

    def edit(self, old, new, name="requirements_lock.txt"):
        """Replace what a pattern matches, which must be something."""
        text, count = re.subn(old, new, self.read(name))
        assert count
        self.write(text, name)

    def pins(self, name="requirements_lock.txt"):
        lines = self.read(name).splitlines()
        return [line.removesuffix(" \\") for line in lines if line[:1].isalpha()]

    def hashes(self, name="requirements_lock.txt"):
        return set(re.findall(r"--hash=sha256:(\w+)", self.read(name)))

    def snapshot(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def run(self, *arguments, status=0):
        outcome = Outcome(main(["lock", *map(str, arguments)]), *self._capsys.readouterr())
        assert outcome.status in ((1, 2) if status is None else (status,)), outcome.text
        return outcome

    def lock(self, *arguments):
        """Lock, and require that what was written passes the check."""
        outcome = self.run(*arguments)
        changing = re.compile(r"-U|--upgrade|--accept-hashes=|-P")
        self.run(*(word for word in arguments if not changing.match(str(word))), "--check")
        return outcome

    def refuse(self, *arguments, status=1):
        """Run, expecting a failure that changes nothing, and return all that was printed."""
        before = self.snapshot()
        outcome = self.run(*arguments, status=status)
        assert self.snapshot() == before
        return outcome.text


@pytest.fixture(scope="session")
def uv_cache(tmp_path_factory):
    """A cache in which uv knows this interpreter and no more. Asking it is half of a small lock."""
    folder = tmp_path_factory.mktemp("uv-cache")
    uv(
        "pip",
        "compile",
        "-",
        "--python",
        sys.executable,
        env=isolated(UV_CACHE_DIR=folder),
        input="",
    )
    return folder


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch, tmp_path, uv_cache):
    """Hide the machine's configuration. Until a test names an index, it is an empty folder."""
    (tmp_path / "no-index").mkdir()
    shutil.copytree(uv_cache, tmp_path / "uv-cache")
    variables = isolated(
        PIP_INDEX_URL=(tmp_path / "no-index").as_uri(),
        UV_NO_CONFIG=None,
        # uv parses these at each start. A test of certificates sets its own.
        SSL_CERT_FILE=None,
        SSL_CERT_DIR=None,
        REQUESTS_CA_BUNDLE=None,
        CURL_CA_BUNDLE=None,
        UV_TLS_CA_STORE="bundled",
        UV_NO_SYSTEM_CONFIG="1",
        UV_CACHE_DIR=tmp_path / "uv-cache",
        PIP_CACHE_DIR=tmp_path / "pip-cache",
        PIP_TOOLS_CACHE_DIR=tmp_path / "pip-tools-cache",
        NETRC=tmp_path / "netrc",
        XDG_CONFIG_HOME=tmp_path / "config",
        TF_PLUGINS_CACHE_DIR=tmp_path / "cache",
    )
    for name, value in variables.items():
        if value is None:
            monkeypatch.delenv(name, raising=False)
        else:
            monkeypatch.setenv(name, str(value))


@pytest.fixture
def index(request, tmp_path, monkeypatch):
    """The index that pip is configured with. Parametrize it indirectly with its options."""
    with LoopbackIndex(tmp_path / "index", **getattr(request, "param", {})) as served:
        monkeypatch.setenv("PIP_INDEX_URL", served.url)
        yield served


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return Project(Path.cwd(), capsys)


@pytest.fixture
def other(tmp_path):
    """A second index, which nothing is configured with."""
    with LoopbackIndex(tmp_path / "other") as served:
        yield served


@pytest.fixture(params=["uv", pytest.param("pip-tools", marks=pytest.mark.wide)])
def resolver(request):
    return f"--resolver={request.param}"


def add_sdist(index, name, version, files=None):
    """Publish an sdist. Unless `files` replace it, its PKG-INFO needs no build."""
    metadata = f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"
    path = index.folder / f"{name}-{version}.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for member, text in (files or {"PKG-INFO": metadata}).items():
            entry = tarfile.TarInfo(f"{name}-{version}/{member}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return path


def indexes(*options):
    return pytest.mark.parametrize("index", options, indirect=True, ids=lambda it: "-".join(it))
