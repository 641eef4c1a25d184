"""Published plugins and TensorFlow wheels, and real loads."""

import re

import pytest

from tensorflow_plugins_release.binaries.reader import read_file
from tensorflow_plugins_release.compat import compat
from tests.compat.standins import unpack
from tests.support.downloads import download_wheel
from tests.support.environments import Environment, Installation
from tests.support.processes import run
from tests.support.templates import compile_library, template_wheel

pytestmark = pytest.mark.wide

MAC, WINDOWS = "macosx_12_0_arm64", "win_amd64"
ZENTF = "zentf==2.21.0.0"
ITEX = "intel-extension-for-tensorflow-lib==2.15.0.0.0"
DIRECTML = "tensorflow-directml-plugin==0.4.0.dev230202"
NEWEST = "2.22.1"
KINDS = ("device", "ops", "filesystem", "optimizer", "profiler", "python")

OPEN_EACH = """
import ctypes, sys, tensorflow
for library in sys.argv[1:]:
    try:
        ctypes.CDLL(library)
        print(True)
    except OSError:
        print(False)
"""
REPORT = """
import tensorflow, tensorflow_plugins
for outcome in tensorflow_plugins.report():
    print(outcome.name, outcome.status)
"""


@pytest.fixture(autouse=True)
def cache():
    """These tests share the session's cache, so that each large wheel is read once."""


@pytest.mark.parametrize(
    ("plugin", "tensorflow_requirement", "platform", "missing"),
    [
        (ZENTF, "tensorflow-cpu==2.21.0", None, None),
        (ZENTF, "tensorflow-cpu==2.22.1", None, "absl::lts_20250814::"),
        (ITEX, "tensorflow-cpu==2.15.1", None, None),
        (ITEX, "tensorflow-cpu==2.22.1", None, "the library _pywrap_tensorflow_internal.so"),
        ("tensorflow-metal==1.1.0", "tensorflow==2.17.1", MAC, None),
        ("tensorflow-metal==1.1.0", "tensorflow==2.18.0", MAC, "tsl::internal::LogMessage::"),
        ("tensorflow-metal==1.2.0", "tensorflow==2.18.0", MAC, None),
        ("tensorflow-metal==1.2.0", "tensorflow==2.20.0", MAC, "TF_AssignVariable"),
    ],
)
def test_published_plugins(plugin, tensorflow_requirement, platform, missing):
    wheels = (download_wheel(name, platform) for name in (plugin, tensorflow_requirement))
    (verdict,) = compat(*wheels).verdicts
    assert verdict.fits == (missing is None)
    assert verdict.fits or any(str(problem).startswith(missing) for problem in verdict.problems)


def test_directml_against_a_windows_stub():
    plugin = download_wheel(DIRECTML, WINDOWS, "3.10")
    report = compat(plugin, download_wheel("tensorflow-cpu==2.15.1", WINDOWS, "3.10"))
    (verdict,) = report.verdicts
    assert report.libraries == ("tensorflow-plugins/tfdml_plugin.dll",)
    assert verdict.wheel.startswith("tensorflow_intel-2.15.1-cp310")
    assert ["LogMessageFatal@internal@tensorflow" in str(p) for p in verdict.problems] == [True] * 2


@pytest.mark.parametrize("version", ["2.15.1", "2.18.1", "2.20.0", NEWEST])
def test_agrees_with_real_loads(tmp_path, version):
    requirement = f"tensorflow-cpu=={version}"
    build, newest = download_wheel(requirement), Installation.of(f"tensorflow-cpu=={NEWEST}")
    environment = Environment.create(tmp_path / "environment", Installation.of(requirement))

    def fits(plugin):
        return compat(plugin, build).verdicts[0].fits

    def calling(symbol, linked_with):
        source = f"void {symbol}(void); void use(void) {{ {symbol}(); }}"
        return compile_library(source, linked_with, language="c")

    # Each of these links on some of the versions and not on others.
    probes = [
        calling("TF_NewStatus", newest),
        calling("TF_NewStatus", None),
        calling("TF_AssignVariable", Installation.of("tensorflow-cpu==2.15.1")),
        calling("TF_VLog", Installation.of("tensorflow-cpu==2.15.1")),
    ]
    opened = environment.run("-c", OPEN_EACH, *probes).stdout.split()
    assert [str(fits(probe)) for probe in probes] == opened
    assert set(opened) == {"True", "False"}

    for kind in KINDS:
        environment.install(wheel := template_wheel(kind, newest))
        assert fits(wheel)
    outcomes = environment.run("-c", REPORT).stdout.splitlines()
    assert sorted(outcomes) == sorted(f"acme-{kind} loaded" for kind in KINDS)


def test_every_symbol_of_a_real_library_is_read_as_nm_reads_it(tmp_path):
    path = unpack(tmp_path, download_wheel(ZENTF)) / "tensorflow-plugins" / "libamdcpu_plugin.so"
    listed = re.findall(r"^.{16} (\w) ([^@\n]+)@*(.*)$", run("nm", "-D", path).stdout, re.MULTILINE)
    (library,) = read_file(path)
    imports = {
        (name, version or None, kind != "U") for kind, name, version in listed if kind in "Uwv"
    }
    exports = [name for kind, name, _ in listed if kind not in "Uwv"]
    assert {(symbol.name, symbol.version, symbol.weak) for symbol in library.imports} == imports
    assert len(exports) == len(library.exports.digests) > 10_000
    assert all(map(library.exports.has, exports))
