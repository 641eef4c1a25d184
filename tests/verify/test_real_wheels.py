"""Published wheels, the templates' wheels, and TensorFlow's own libraries."""

import pytest

from tensorflow_plugins_loader.runtime.libraries import CC, library_defining
from tensorflow_plugins_release.stamp import stamp
from tensorflow_plugins_release.verify import VerifyOptions, verify
from tensorflow_plugins_release.versions import Scheme
from tests.support.corpus import AWKWARD, RECENT, download_all, download_sdist
from tests.support.downloads import download_wheel
from tests.support.processes import run
from tests.support.templates import template_wheel

from .builders import PRIVATE, rules


@pytest.mark.wide
def test_recent_wheels_have_no_errors():
    wheels = download_all(RECENT)

    assert len(wheels) >= 50
    assert [str(error) for wheel in wheels for error in verify(wheel).errors] == []


@pytest.mark.wide
def test_recent_sdists_agree_with_their_wheels():
    left_out = ("certifi", "numpy", "uv-build")  # One has no sdist, and two are large.
    releases = [
        (r.download(), download_sdist(r.requirement)) for r in RECENT if r.name not in left_out
    ]

    found = [(f.wheel.name, f.rule) for files in releases for f in verify(files).findings]

    # Two back ends build tomli, and only one of them states Import-Name.
    assert found == [("tomli-2.5.0.tar.gz", "differing-metadata")]


@pytest.mark.wide
def test_unrelated_wheels_in_one_call_have_no_broken_pins():
    wheels = download_all([*AWKWARD, *RECENT])

    def pins(**options):
        findings = verify(wheels, VerifyOptions(**options)).findings
        return [str(finding) for finding in findings if finding.rule == "broken-pin"]

    assert pins() == []
    assert pins(one_release=True) != []


@pytest.mark.wide
def test_older_wheels_install_though_pypi_would_refuse_some_today():
    wheels = dict(zip((real.name for real in AWKWARD), download_all(AWKWARD), strict=True))

    refused = {(name, e.rule) for name, wheel in wheels.items() for e in verify(wheel).errors}

    assert [wheel for wheel in wheels.values() if not verify(wheel, PRIVATE).ok] == []
    capitals = ("Jinja2", "MarkupSafe", "Pillow", "PyYAML", "ruamel.yaml")
    assert refused == {("attrs", "metadata-field"), *((n, "normalized-name") for n in capitals)}


@pytest.mark.wide
def test_stamped_real_wheels_have_no_errors(tmp_path):
    # cffi compares its version with a compiled one, so it cannot be stamped.
    for wheel in download_all([real for real in (*AWKWARD, *RECENT) if real.name != "cffi"]):
        (result,) = stamp(wheel, Scheme.nightly("20250131"), name="{name}-n", output=tmp_path)

        assert verify(result.output, VerifyOptions(ignore=("metadata-field",))).errors == ()


@pytest.mark.wide
@pytest.mark.parametrize(
    ("requirement", "platform", "expected"),
    [
        ("tensorflow-cpu==2.22.1", None, ["foreign-script", "size-limit"]),
        ("zentf==2.21.0.0", None, ["shared-plugin-init", "tag-drift"]),
        ("tensorflow-metal==1.2.0", "macosx_12_0_arm64", ["shared-plugin-init"]),
        ("intel-extension-for-tensorflow-lib==2.15.0.0.0", None, ["size-limit"]),
        ("tensorflow-text==2.21.0", None, ["undefined-symbol"]),
        ("tensorflow-text==2.21.1", None, []),
        ("tensorflow-addons==0.23.0", None, []),
        ("ctranslate2==4.5.0", None, ["executable-stack"]),
        ("pydantic-ai==2.33.0", None, []),
    ],
)
def test_tensorflow_its_plugins_and_known_faults(requirement, platform, expected):
    assert rules(download_wheel(requirement, platform)) == expected


@pytest.mark.parametrize("kind", ["device", "ops", "filesystem", "optimizer", "profiler", "python"])
def test_a_templates_wheel_lacks_only_its_repair(kind, tensorflow, tmp_path):
    wheel = template_wheel(kind, tensorflow)
    (nightly,) = stamp(wheel, Scheme.nightly("20250131"), output=tmp_path)

    assert rules(wheel) == rules(nightly.output) == ([] if kind == "python" else ["platform-tag"])


def test_what_is_taken_to_be_only_in_the_cc_library_is_not_in_the_framework(tensorflow):
    framework = tensorflow.site / "tensorflow" / "libtensorflow_framework.so.2"
    listing = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", framework).stdout
    exports = [line.partition("@")[0] for line in listing.splitlines()]

    assert "TF_NewStatus" in exports
    assert [name for name in exports if library_defining(name) == CC] == []
