"""Published wheels, stamped and renamed, then judged by installer, pip and uv."""

import json
import sys
import zipfile
from hashlib import sha256

import pytest
from packaging.version import Version

from tensorflow_plugins_release.stamp import stamp
from tensorflow_plugins_release.versions import Scheme
from tests.stamp.archives import NIGHTLY, assert_sound, stored
from tests.support.corpus import AWKWARD, RECENT, download_all
from tests.support.downloads import cached, download_wheel
from tests.support.environments import find_python
from tests.support.index import LoopbackIndex, isolated
from tests.support.processes import run, uv

pytestmark = pytest.mark.wide

# cffi is refused: see test_much_used.py.
CORPUS = [real for real in AWKWARD + RECENT if real.name != "cffi"]
HERE = [real for real in CORPUS if real.platform is None]

REPORT = """
import importlib, importlib.metadata, json, sys
print(json.dumps({
    name: [
        importlib.metadata.version(name + "-nightly"),
        module and str(importlib.import_module(module).__version__),
    ]
    for name, module in json.loads(sys.argv[1]).items()
}))
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    output = tmp_path_factory.mktemp("stamped")
    stamped = stamp(download_all(CORPUS), NIGHTLY, name="{name}-nightly", output=output)
    return dict(zip(CORPUS, stamped, strict=True))


@pytest.fixture(scope="module")
def python():
    """An interpreter with what those packages need, beside each other, to be imported."""
    needed = [
        *("annotated-doc", "annotated-types", "cloudpickle", "distlib", "docstring-parser"),
        *(
            "httpcore",
            "jaxlib==0.4.35",
            "markdown-it-py",
            "opt-einsum",
            "opentelemetry-api",
            "pandas",
        ),
        *("pyproject-metadata", "python-discovery", "starlette", "toolz", "typing-inspection"),
        *("charset-normalizer", "importlib-metadata", "markupsafe", "pycparser", "wcwidth"),
    ]

    def install(folder):
        uv("venv", "--python", find_python("3.11"), folder)
        uv("pip", "install", "--python", folder, *needed)

    return (
        cached("environments", "imports-" + sha256(repr(needed).encode()).hexdigest()[:8], install)
        / "bin"
        / "python"
    )


@pytest.mark.parametrize("real", CORPUS, ids=lambda real: real.name)
def test_the_record_holds_and_other_members_keep_their_bytes(results, real):
    result = results[real]
    assert_sound(result.output)
    assert result.output.name.split("-")[2:] == result.source.name.split("-")[2:]
    listed = {change.member for change in result.changes}
    pairs = zip(stored(result.source).items(), stored(result.output).values(), strict=True)
    for (name, before), after in pairs:
        assert before[0] == after[0]
        assert before[1] == after[1] or name in listed or name.endswith(".dist-info/RECORD")


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_they_install_over_http_and_report_the_new_version(results, python, tmp_path, installer):
    names = [results[real].name for real in HERE]
    with LoopbackIndex(results[HERE[0]].output.parent) as index:
        options = ["--no-deps", "--target", tmp_path, "--index-url", index.url, *names]
        if installer == "pip":
            pip = [sys.executable, "-m", "pip", "--python", python]
            run(*pip, "install", "--no-cache-dir", "--no-compile", *options, env=isolated())
        else:
            uv("pip", "install", "--no-cache", "--python", python, *options, env=isolated())

    modules = json.dumps({real.name: real.module for real in HERE})
    reported = json.loads(run(python, "-c", REPORT, modules, cwd=tmp_path).stdout)
    expected = {}
    for real in HERE:
        version = f"{Version(real.requirement.partition('==')[2]).base_version}.dev20250131"
        expected[real.name] = [version, real.module and version]
    assert reported == expected
    assert run(tmp_path / "bin" / "ruff", "--version").stdout.startswith("ruff")


def test_tensorflow_becomes_a_nightly(tmp_path):
    renames = {"keras": "keras-nightly"}
    wheel = download_wheel("tensorflow-cpu==2.22.1")
    (result,) = stamp(
        wheel, NIGHTLY, name="tf-nightly", rename_dependencies=renames, output=tmp_path
    )
    assert_sound(result.output)
    assert any("keras-nightly>=" in change.new for change in result.changes)
    assert result.notes == ("Any version that is compiled into its binaries stays as it was.",)


@pytest.mark.parametrize("version", ["1.3.0", "1.3.0.dev20250131"])
@pytest.mark.parametrize(
    "pin",
    [
        "tensorflow-probability==0.25.0",
        "tensorflow-probability==0.12.0rc4",
        "tfp-nightly==0.26.0.dev20261216",
    ],
)
def test_tensorflow_probability_reports_the_new_version(tmp_path, pin, version):
    (result,) = stamp(download_wheel(pin), Scheme.explicit(version), output=tmp_path)
    names = {}
    with zipfile.ZipFile(result.output) as archive:
        exec(archive.read("tensorflow_probability/python/version.py"), names)
    assert names["__version__"] == version
