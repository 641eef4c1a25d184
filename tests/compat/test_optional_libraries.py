"""Libraries that fail to link while their package works."""

from dataclasses import replace

import pytest

from tensorflow_plugins_release.compat import compat
from tests.compat.standins import (
    FRAMEWORK,
    LACKING,
    op_wheel,
    plugin_wheel,
    tensorflow_wheel,
    unpack,
)
from tests.compat.test_linking import LIBC
from tests.compat.toolchain import Lib

GOOD = Lib("_ops.so", ("start",), ("TF_NewStatus",), (FRAMEWORK,))
BAD = Lib("libchecks.so", ("check",), ("TF_AssignVariable",), (FRAMEWORK,))
FOR_GPU = replace(BAD, imports=("strlen", "cudaMalloc"), needs=(FRAMEWORK, LIBC))


@pytest.fixture(params=["wheel", "installed"])
def verdict(request, tmp_path, site, index):
    """The verdict on a wheel beside a TensorFlow, and the same once it is installed."""

    def judge(wheel, library=LACKING, version="2.18.0"):
        build = tensorflow_wheel(tmp_path, library, version=version)
        if request.param == "installed":
            unpack(site, wheel)
        (found,) = compat(wheel if request.param == "wheel" else "acme", build).verdicts
        return found

    return judge


def shipping(folder, files, library=BAD, path="acme/libchecks.so"):
    return op_wheel(
        folder, "acme", "1.0", GOOD, files={path: library.build().read_bytes(), **files}
    )


def test_a_library_that_is_never_loaded_is_only_mentioned(tmp_path, verdict):
    found = verdict(shipping(tmp_path, {}))
    assert found.fits
    assert found.remarks == ("acme/libchecks.so does not link, but acme never loads it.",)


@pytest.mark.parametrize(
    "files",
    [
        {"acme/late.py": 'load("libchecks.so")'},
        {"acme/late.py": 'load(library_named("checks"))'},
        {"acme/late.py": 'glob("**/*.so")'},
        {"acme/late.py": 'load(f"lib{name}_ops.so")'},
        {"acme/late.py": 'load(name + ".so")'},
        {"acme/late.py": " " * ((1 << 20) - 3) + "checks"},
        {"acme/_ops.so": GOOD.build().read_bytes() + b"libchecks.so\0"},
        {"acme/__init__.py": "load_everything()"},
    ],
)
def test_a_library_that_may_be_loaded_counts(tmp_path, verdict, files):
    assert not verdict(shipping(tmp_path, files)).fits


def test_an_extension_module_counts_though_nothing_imports_it(tmp_path, verdict):
    assert not verdict(shipping(tmp_path, {}, path="acme/checks.abi3.so")).fits


def test_one_name_in_several_folders_is_a_choice(tmp_path, verdict):
    found = verdict(shipping(tmp_path, {}, path="acme/newer/_ops.so"))
    assert found.fits
    assert found.remarks == ("acme/newer/_ops.so does not link, but another of that name does.",)


def test_no_library_is_passed_over_unless_another_links(tmp_path, verdict):
    helper = Lib("_ops.so", ("start",)).build().read_bytes()
    assert not verdict(shipping(tmp_path, {"acme/_ops.so": helper})).fits


def test_ops_for_a_gpu_are_only_mentioned_while_others_link(tmp_path, verdict):
    found = verdict(shipping(tmp_path, {"acme/late.py": "checks"}, FOR_GPU))
    assert found.fits
    assert "has no GPU runtime, so acme cannot use the ops in libchecks.so" in found.remarks[0]


@pytest.mark.parametrize(
    ("symbol", "uses", "fits"),
    [
        ("_ZN4host4PairEv", (), True),
        ("_ZN4absl4PairEv", (), False),
        ("_ZN4host4PairEv", (FRAMEWORK,), False),
    ],
)
def test_a_plugin_for_another_program_is_only_mentioned(tmp_path, verdict, symbol, uses, fits):
    core = replace(GOOD, name="libcore.so")
    guest = replace(BAD, imports=("start", symbol), needs=(core, *uses))
    files = {"acme/late.py": "checks", "acme/libcore.so": core.build().read_bytes()}
    found = verdict(shipping(tmp_path, files, guest))
    assert found.fits == fits
    assert found.remarks == ("acme/libchecks.so links only inside another program.",) * fits


def test_a_package_that_is_all_for_a_gpu_does_not_fit(tmp_path, verdict):
    assert not verdict(op_wheel(tmp_path, "acme", "1.0", FOR_GPU)).fits


MANIFEST = """
[[builds]]
tensorflow = "==2.18.*"
libraries = ["a/libfirst.so"]
[[builds]]
tensorflow = "==2.18.*"
libraries = ["b/libsecond.so"]
[[builds]]
tensorflow = "==2.22.*"
libraries = ["c/libthird.so"]
"""


@pytest.mark.parametrize(
    ("library", "version", "missing"),
    [
        (FRAMEWORK, "2.18.0", []),
        (LACKING, "2.18.0", []),
        (replace(FRAMEWORK, exports=("TF_Other",)), "2.18.0", ["TF_AssignVariable"]),
        (FRAMEWORK, "2.22.0.dev20270101", []),
        (LACKING, "2.22.1", ["TF_AssignVariable"]),
        (FRAMEWORK, "2.15.1", ["a build for this TensorFlow; it has builds for 2.18 and 2.22"]),
    ],
)
def test_the_first_build_in_range_that_links_decides(tmp_path, verdict, library, version, missing):
    libraries = {"a/libfirst.so": BAD, "b/libsecond.so": GOOD, "c/libthird.so": BAD}
    files = {f"acme/{path}": lib.build().read_bytes() for path, lib in libraries.items()}
    files |= {"acme/plugin.toml": MANIFEST, "acme/__init__.py": ""}
    files["{dist_info}/entry_points.txt"] = "[tensorflow_plugins]\nacme = acme\n"
    found = verdict(plugin_wheel(tmp_path, files=files), library, version)
    assert list(map(str, found.problems)) == missing
