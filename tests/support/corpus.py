"""Published wheels, pinned, that the tests and benchmarks of stamping and verifying share."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from packaging.version import Version

from tensorflow_plugins_release.uv import Uv
from tests.support.downloads import cached, download_wheel


@dataclass(frozen=True)
class Real:
    requirement: str
    module: str | None = None
    """A module whose `__version__` is the project's and is not compiled in."""
    platform: str | None = None

    @property
    def name(self):
        return self.requirement.partition("==")[0]

    def download(self):
        return download_wheel(self.requirement, self.platform)


AWKWARD = (
    # .data folders, directory entries, SBOMs
    Real("ruff==0.17.8"),
    Real("ninja==1.13.2", "ninja"),
    Real("greenlet==3.5.6", "greenlet"),
    Real("pybind11-global==3.1.0"),
    # Nested dist-info folders
    Real("setuptools==84.2.1", "setuptools"),
    # A License header with blank lines
    Real("contourpy==1.3.3", "contourpy"),
    # Upper-case or dotted names, dist-info first
    Real("Jinja2==3.1.2", "jinja2"),
    Real("ruamel.yaml==0.18.6", "ruamel.yaml"),
    Real("PyYAML==6.0.1", "yaml"),
    # CRLF, headers that are not ASCII
    Real("MarkupSafe==2.1.5", platform="win_amd64"),
    Real("tomlkit==0.15.3", "tomlkit"),
    # A build tag, or tags that differ from those in WHEEL
    Real("Pillow==9.4.0", platform="macosx_10_10_x86_64"),
    Real("lightgbm==4.5.0", "lightgbm"),
    # Extras that name the project, lookups of its own distribution
    Real("attrs==23.2.0", "attrs"),
    Real("prompt_toolkit==3.0.51", "prompt_toolkit"),
    # Versioneer, two literals, a tuple, version.py, one module
    Real("dask==2024.8.0", "dask"),
    Real("jax==0.4.35", "jax.version"),
    Real("platformdirs==4.16.0", "platformdirs"),
    Real("tensorboard==2.18.0", "tensorboard"),
    Real("six==1.17.0", "six"),
    # A version that is compiled in
    Real("pydantic-core==2.50.5"),
    # Modes without file-type bits
    Real("protobuf==5.28.3", "google.protobuf"),
)
"""Wheels whose shapes other tools get wrong."""

RECENT = (
    Real("absl-py==2.5.1", "absl"),
    Real("anyio==4.17.0"),
    Real("cachetools==8.0.5", "cachetools"),
    Real("certifi==2026.10.19.post1", "certifi"),
    Real("cffi==2.1.1", "cffi"),
    Real("cleo==2.1.0", "cleo"),
    Real("click==8.5.1"),
    Real("cyclopts==5.11.0", "cyclopts"),
    Real("fastapi==0.170.9", "fastapi"),
    Real("filelock==4.7.0", "filelock"),
    Real("flask==3.1.3"),
    Real("flit-core==4.2.0", "flit_core"),
    Real("fsspec==2026.9.0", "fsspec"),
    Real("h11==0.16.0", "h11"),
    Real("hatchling==1.33.0", "hatchling.__about__"),
    Real("httpx==0.29.0", "httpx"),
    Real("idna==3.22", "idna"),
    Real("iniconfig==2.3.1", "iniconfig._version"),
    Real("joblib==1.6.0", "joblib"),
    Real("kiwisolver==1.5.1"),
    Real("meson-python==0.22.1", "mesonpy"),
    Real("msgpack==1.2.4", "msgpack"),
    Real("narwhals==2.31.0", "narwhals"),
    Real("networkx==3.6.1", "networkx"),
    Real("numpy==2.4.6", "numpy"),
    Real("orjson==3.13.0"),
    Real("packaging==26.4", "packaging"),
    Real("pdm-backend==2.5.0"),
    Real("pip==26.3.1", "pip"),
    Real("pluggy==1.7.0", "pluggy"),
    Real("poetry-core==2.5.0", "poetry.core"),
    Real("psutil==7.2.2", "psutil"),
    Real("pydantic==2.14.4", "pydantic"),
    Real("pygments==2.21.1", "pygments"),
    Real("pyparsing==3.3.4", "pyparsing"),
    Real("pytest==9.2.0", "pytest"),
    Real("python-dateutil==4.0.0", "dateutil"),
    Real("pytz==2026.6", "pytz"),
    Real("rapidfuzz==4.0.1", "rapidfuzz"),
    Real("requests==2.34.2", "requests"),
    Real("rich==15.0.0"),
    Real("rpds-py==2026.9.1"),
    Real("scikit-build-core==1.2.1", "scikit_build_core"),
    Real("sniffio==1.3.1", "sniffio"),
    Real("sqlalchemy==2.1.10", "sqlalchemy"),
    Real("stevedore==5.10.0"),
    Real("tomli==2.5.0"),
    Real("tqdm==4.70.2", "tqdm"),
    Real("typing-extensions==4.16.0"),
    Real("tzdata==2026.6", "tzdata"),
    Real("unearth==0.19.0"),
    Real("urllib3==2.8.1", "urllib3"),
    Real("uv-build==0.14.0"),
    Real("virtualenv==21.19.0", "virtualenv"),
    Real("werkzeug==3.1.9"),
    Real("wrapt==2.5.2", "wrapt"),
    Real("xarray==2026.9.0", "xarray"),
    Real("zipp==4.1.2"),
)
"""Ordinary wheels, built by setuptools, hatchling, flit, poetry, pdm, uv, maturin, meson-python and
scikit-build-core.
"""


def download_all(wheels):
    """The files of these wheels, in order. Never alter them."""
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(Real.download, wheels))


def download_sdist(requirement):
    """The sdist of a pinned requirement. Unlike pip, this builds nothing. Never alter it."""
    name, _, version = requirement.partition("==")

    def download(folder):
        folder.mkdir()
        with Uv.open() as uv:
            files = [file for file in uv.files(name) if file.version == Version(version)]
            uv.client.download(next(f for f in files if f.filename.endswith(".tar.gz")), folder)

    (sdist,) = cached("published-sdists", requirement, download).iterdir()
    return sdist
