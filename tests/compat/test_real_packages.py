"""Published op packages: compat, doctor and a real load agree, and the advice mends imports."""

import json
import sys

import pytest

from tensorflow_plugins_release.compat import compat
from tests.compat.real_environments import environment_with
from tests.compat.standins import unpack
from tests.support.downloads import download_wheel
from tests.support.environments import Installation
from tests.support.processes import run, tfplug

pytestmark = pytest.mark.wide

# The libraries that each package needs for its ops, as its Python shows. Left out are
# tensorflow-io's for FFmpeg and tensorflow-addons' for CUDA, which load only when they are used.
LIBRARIES = {
    "dm-reverb": ["reverb/libpybind.so", "reverb/cc/ops/*.so"],
    "scann": ["scann/scann_ops/cc/_scann_ops.so"],
    "struct2tensor": ["struct2tensor/ops/*.so"],
    "tensorflow-addons": ["tensorflow_addons/custom_ops/text/*.so"],
    "tensorflow-compression": ["tensorflow_compression/**/*.so"],
    "tensorflow-decision-forests": ["tensorflow_decision_forests/**/*.so"],
    "tensorflow-io": [
        f"tensorflow_io/python/ops/libtensorflow_io{end}.so" for end in ("", "_plugins")
    ],
    "tensorflow-io-gcs-filesystem": ["tensorflow_io_gcs_filesystem/**/*.so"],
    "tensorflow-recommenders-addons": ["tensorflow_recommenders_addons/**/_math_ops.so"],
    "tensorflow-text": ["tensorflow_text/python/ops/_*.so"],
}
GCS = "tensorflow-io-gcs-filesystem==0.37.1"

# For each version of tensorflow-cpu, whether each package loads.
PAIRS = {
    "2.15.1": {
        "dm-reverb==0.14.0": True,
        "struct2tensor==0.46.0": True,
        "tensorflow-addons==0.23.0": True,
        "tensorflow-compression==2.14.1": True,
        "tensorflow-decision-forests==1.8.1": True,
        "tensorflow-io==0.37.1": False,
        "tensorflow-text==2.15.0": True,
        "scann==1.3.5": False,
        GCS: True,
    },
    "2.16.2": {
        "dm-reverb==0.14.0": False,
        "tensorflow-addons==0.23.0": False,
        "tensorflow-io==0.37.1": True,
        "tensorflow-recommenders-addons==0.8.1": False,
        "tensorflow-text==2.16.1": True,
        GCS: True,
    },
    "2.18.1": {
        "scann==1.3.5": True,
        "tensorflow-decision-forests==1.11.0": True,
        "tensorflow-io==0.37.1": False,
        "tensorflow-text==2.19.0": True,
        GCS: True,
    },
    "2.19.1": {
        "scann==1.3.5": False,
        "tensorflow-decision-forests==1.12.0": True,
        "tensorflow-text==2.19.0": False,
        GCS: True,
    },
    "2.20.0": {
        "scann==1.3.5": False,
        "tensorflow-io==0.37.1": False,
        "tensorflow-text==2.18.1": False,
        GCS: True,
    },
    "2.21.0": {"struct2tensor==0.46.0": False, "tensorflow-text==2.21.0": False, GCS: False},
    "2.22.1": {"tensorflow-compression==2.14.1": False, "tensorflow-text==2.22.0": True},
}

LOAD_EACH = """
import ctypes, json, os, pathlib, sys, tensorflow

def loads(library):
    if not os.fork():
        try:
            ctypes.CDLL(library)
        except OSError:
            os._exit(1)
        os._exit(0)
    return os.wait()[1] == 0

for name, patterns in json.loads(sys.argv[2]).items():
    libraries = [path for pattern in patterns for path in pathlib.Path(sys.argv[1]).glob(pattern)]
    assert libraries, name
    print(name, all(map(loads, libraries)))
"""


@pytest.fixture(autouse=True)
def cache():
    """These tests share the session's cache, so that each TensorFlow is read once."""


@pytest.mark.parametrize("tensorflow", PAIRS)
def test_compat_and_doctor_agree_with_a_real_load(tmp_path, tensorflow):
    environment = environment_with(tmp_path / "environment", tensorflow, *PAIRS[tensorflow])
    expected = {pin.partition("==")[0]: loads for pin, loads in PAIRS[tensorflow].items()}
    patterns = json.dumps({name: LIBRARIES[name] for name in expected})
    lines = environment.run("-c", LOAD_EACH, environment.site, patterns).stdout.splitlines()
    loaded = {name: word == "True" for name, word in map(str.split, lines)}

    def ask(command):
        options = ["--python", environment.prefix, "--json"]
        result = tfplug(command, *options, env={"PIP_NO_INDEX": "1"}, status=None)
        return json.loads(result.stdout)

    fits = {verdict["package"]: verdict["fits"] for verdict in ask("compat")["verdicts"]}
    causes = {package["name"]: package["cause"] for package in ask("doctor")["packages"]}
    assert (loaded, fits, causes.keys()) == (expected, expected, expected.keys())
    # With no dependencies installed, an import may stop at a missing one, whatever would link.
    for name, loads in expected.items():
        assert causes[name] in ((None, "import") if loads else ("link", "import")), name


@pytest.mark.parametrize(
    ("tensorflow", "packages", "code", "changes_tensorflow"),
    [
        ("2.20.0", "tensorflow-text==2.18.1", "import tensorflow_text", False),
        ("2.21.0", "tensorflow-text==2.21.0", "import tensorflow_text", False),
        ("2.16.2", "tensorflow-text==2.18.1", "import tensorflow_text", False),
        (
            "2.15.1",
            "tensorflow-decision-forests==1.11.0 tf-keras==2.15.1 "
            "pandas==2.1.4 python-dateutil==2.9.0.post0 pytz==2024.2 ydf==0.8.0",
            "import tensorflow_decision_forests",
            False,
        ),
        ("2.19.1", "tensorflow-text==2.19.0", "import tensorflow_text", True),
        (
            "2.18.1",
            "tensorflow-io==0.37.1",
            "from tensorflow_io.python.ops import core_ops; dir(core_ops)",
            True,
        ),
    ],
)
def test_the_advised_line_mends_the_import(
    tmp_path, tensorflow, packages, code, changes_tensorflow
):
    environment = environment_with(tmp_path / "environment", tensorflow, *packages.split())
    assert "undefined symbol" in environment.run("-c", code, status=1).stderr
    report = json.loads(tfplug("compat", "--python", environment.prefix, "--json", status=1).stdout)
    assert (report["requirement"] in report["install"]) == changes_tensorflow
    pip = [sys.executable, "-m", "pip", "--python", environment.python]
    run(*pip, "install", "--no-compile", *report["install"])
    environment.run("-c", code)
    assert not list(environment.site.glob("tensorflow-*.dist-info"))
    tfplug("compat", "--python", environment.prefix)


def test_what_nothing_defines_is_named():
    folder = Installation.of("tensorflow-cpu==2.21.0").prefix
    (verdict,) = compat(download_wheel("tensorflow-text==2.21.0"), folder).verdicts
    assert {problem.name for problem in verdict.problems} == {"icudt77_dat"}


def test_a_test_library_that_slipped_in_is_mentioned():
    folder = Installation.of("tensorflow-cpu==2.16.2").prefix
    (verdict,) = compat(download_wheel("tensorflow-io==0.37.1"), folder).verdicts
    assert verdict.fits
    assert ["libavro_atds_tests.so" in remark for remark in verdict.remarks] == [True]


def test_intels_extension_is_followed_to_its_libraries():
    folders = [Installation.of(f"tensorflow-cpu=={it}").prefix for it in ("2.15.1", "2.18.1")]
    report = compat(download_wheel("intel-extension-for-tensorflow==2.15.0.0"), folders)
    assert report.plugin == "intel-extension-for-tensorflow-lib 2.15.0.0.0"
    assert [verdict.excluded_by for verdict in report.verdicts] == [
        None,
        "intel-extension-for-tensorflow requires tensorflow~=2.15.0",
    ]
    assert report.verdicts[0].fits


def test_condas_tensorflow_is_judged_as_a_real_load_judges_it(tmp_path):
    conda = Installation.of("conda:2.19")
    for name, pin in [("tensorflow-text", "tensorflow-text==2.19.0"), (GCS.partition("=")[0], GCS)]:
        site = unpack(tmp_path / name, wheel := download_wheel(pin))
        loaded = run(conda.python, "-c", LOAD_EACH, site, json.dumps({name: LIBRARIES[name]}))
        assert loaded.stdout.split() == [name, str(compat(wheel, conda.prefix).ok)]
