"""Wheels that each hold one build, joined into one."""

import zipfile
from itertools import permutations

import pytest
from installer.sources import WheelFile

from tensorflow_plugins.cmake.locate_tensorflow import version_range
from tensorflow_plugins_loader.manifest import parse_manifest
from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_release.pipeline.joining import (
    claimed_tensorflows,
    join_builds,
    record_build,
)
from tests.support.templates import compile_library
from tests.support.wheels import make_wheel

PLAIN = '# Our ops.\nlibraries = ["libacme.so"]\ninitialize = "acme:start"\n'


@pytest.fixture
def scratch(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("wheels")


@pytest.fixture
def wheel(scratch):
    def make(manifest, files, platform="linux_x86_64", python="py3-none", **options):
        members = {
            "acme/__init__.py": "def start(): pass\n",
            "acme/plugin.toml": manifest,
            "{dist_info}/entry_points.txt": "[tensorflow_plugins]\nacme = acme\n",
        }
        return make_wheel(scratch(), files=members | files, tag=f"{python}-{platform}", **options)

    return make


@pytest.fixture
def built(wheel, scratch):
    """The wheel of a project that knows nothing of builds. Its library names its TensorFlow."""

    def make(version, files=(), flavour="tensorflow-cpu", manifest=PLAIN, **options):
        tensorflow = f"{flavour}=={version}"
        plain = wheel(manifest, {"acme/libacme.so": tensorflow, **dict(files)}, **options)
        return record_build(plain, tensorflow, scratch())

    return make


def contents(path):
    """Every member, once `installer` has found that RECORD is right."""
    with WheelFile.open(path) as source:
        source.validate_record()
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def builds(path):
    """The range of each build, and what its first library holds."""
    files = contents(path)
    manifest = parse_manifest(files["acme/plugin.toml"], "")
    return [(it.tensorflow, files[f"acme/{it.libraries[0]}"].decode()) for it in manifest.builds]


@pytest.mark.parametrize(
    ("version", "versions"),
    [
        ("2.18.1", "==2.18.*"),
        ("2.23.0rc1", "==2.23.*"),
        ("2.23.0.dev20270101", "==2.23.0.dev20270101"),
    ],
)
def test_plain_libraries_become_a_build_as_cmake_would_record_it(version, versions, built):
    recorded = built(version)

    assert builds(recorded) == [(versions, f"tensorflow-cpu=={version}")]
    assert version_range(version) == versions
    assert claimed_tensorflows(recorded) == [f"tensorflow-cpu=={version}"]
    text = contents(recorded)["acme/plugin.toml"]
    assert text.startswith(b'# Our ops.\ninitialize = "acme:start"\n')


def test_a_manifest_as_windows_saves_it_gives_the_same_build(built):
    manifest = ("\ufeff" + PLAIN.replace("\n", "\r\n").rstrip()).encode()
    assert builds(built("2.18.1", manifest=manifest)) == builds(built("2.18.1"))


def test_a_wheel_with_builds_is_only_checked(built, scratch):
    recorded = built("2.18.1")
    assert record_build(recorded, "tensorflow-cpu==2.18.1", scratch()) == recorded
    with pytest.raises(Error, match=r"built with tensorflow-cpu==2\.22\.1, but .* has no build"):
        record_build(recorded, "tensorflow-cpu==2.22.1", scratch())


def test_a_wheel_with_no_plugin_library_cannot_hold_a_build(wheel, scratch):
    for path in (wheel('initialize = "acme:start"', {}), make_wheel(scratch())):
        with pytest.raises(Error, match=r"no plugin\.toml that lists libraries"):
            record_build(path, "tensorflow-cpu==2.18.1", scratch())


def test_versions_and_flavours_join_the_same_in_any_order(built, scratch):
    parts = [built("2.9.0"), built("2.18.1"), built("2.18.1", flavour="tensorflow")]
    results = [join_builds(order, scratch()) for order in permutations(parts)]

    assert len({joined.read_bytes() for (joined,) in results}) == 1
    assert builds(results[0][0]) == [
        ("==2.18.*", "tensorflow==2.18.1"),
        ("==2.18.*", "tensorflow-cpu==2.18.1"),
        ("==2.9.*", "tensorflow-cpu==2.9.0"),
    ]
    assert {name for name in contents(results[0][0]) if name.endswith(".so")} == {
        "acme/libacme.so",
        "acme/libacme.tensorflow-cpu-2.18.1.so",
        "acme/libacme.tensorflow-cpu-2.9.0.so",
    }


def test_a_joined_wheel_joins_again_and_takes_a_build_once(built, scratch):
    old, middle, new = built("2.15.1"), built("2.18.1"), built("2.22.1")
    (two,) = join_builds([old, middle], scratch())
    (three,) = join_builds([two, new, old], scratch())

    assert contents(three) == contents(*join_builds([old, middle, new], scratch()))


def test_builds_in_folders_of_their_own_keep_their_paths_and_helpers(wheel, scratch):
    def part(minor):
        manifest = f'[[builds]]\ntensorflow = "==2.{minor}.*"\nlibraries = ["{minor}/libacme.so"]'
        return wheel(manifest, {f"acme/{minor}/lib{name}.so": minor for name in ("acme", "helper")})

    (joined,) = join_builds([part("18"), part("22")], scratch())

    assert builds(joined) == [("==2.22.*", "22"), ("==2.18.*", "18")]
    assert contents(joined)["acme/18/libhelper.so"] == b"18"
    assert claimed_tensorflows(joined) == ["==2.22.*", "==2.18.*"]


def test_a_manifest_may_list_every_build_by_hand(wheel, scratch):
    minors = ("18", "22")
    manifest = "".join(
        f'[[builds]]\ntensorflow = "==2.{minor}.*"\nlibraries = ["lib{minor}.so"]\n'
        for minor in minors
    )
    parts = [wheel(manifest, {f"acme/lib{minor}.so": minor}) for minor in minors]

    assert builds(*join_builds(parts, scratch())) == [("==2.18.*", "18"), ("==2.22.*", "22")]


def test_repaired_wheels_give_the_strictest_tag_and_all_that_was_vendored(built, scratch):
    sbom = "acme-1.0.dist-info/sboms/auditwheel.cdx.json"
    strict, loose = "manylinux_2_27_x86_64.manylinux_2_28_x86_64", "manylinux2014_x86_64"
    old = built("2.18.1", {"acme.libs/libz-1.so": "1", sbom: "old"}, platform=strict)
    new = built("2.22.1", {"acme.libs/libz-2.so": "2", sbom: "new"}, platform=loose)

    (joined,) = join_builds([old, new], scratch())

    files = contents(joined)
    assert joined.name == old.name
    assert files["acme-1.0.dist-info/WHEEL"] == contents(old)["acme-1.0.dist-info/WHEEL"]
    assert {"acme.libs/libz-1.so", "acme.libs/libz-2.so"} <= files.keys()
    assert {data for name, data in files.items() if "/sboms/" in name} == {b"old", b"new"}


@pytest.mark.parametrize(
    "difference",
    [
        {"platform": "linux_aarch64"},
        {"platform": "musllinux_1_2_x86_64"},
        {"python": "cp311-cp311"},
    ],
)
def test_other_platforms_and_wheels_without_builds_are_left_alone(difference, built, scratch):
    paths = [built("2.18.1"), built("2.22.1", **difference), *(make_wheel(scratch()) for _ in "ab")]
    assert join_builds(paths, scratch()) == paths


@pytest.mark.parametrize(
    ("difference", "fault"),
    [
        ({"files": {"acme/__init__.py": "edited"}}, "acme/__init__.py differs between"),
        ({"files": {"acme/extra.py": ""}}, "acme/extra.py is in .* but not in"),
        ({"headers": ["Requires-Dist: tensorflow<2.19"]}, "METADATA differs"),
        ({"manifest": PLAIN.replace("start", "other")}, "plugin.toml differs"),
    ],
)
@pytest.mark.parametrize("version", ["2.15.1", "2.22.1"])
def test_files_that_should_be_equal_and_are_not_are_an_error(
    version, difference, fault, built, scratch
):
    folder = scratch()
    with pytest.raises(Error, match=fault):
        join_builds([built("2.18.1"), built(version, **difference)], folder)
    assert not list(folder.iterdir())


def test_two_different_builds_for_one_tensorflow_are_an_error(built, scratch):
    parts = [built("2.18.1"), built("2.18.1", {"acme/libacme.so": "another"})]
    with pytest.raises(Error, match=r"different builds for .*tensorflow-cpu==2\.18\.1"):
        join_builds(parts, scratch())


def test_a_library_that_another_links_to_is_never_renamed(built, scratch):
    needed = compile_library("", name="libacme.so")
    flags = ["-Wl,--no-as-needed", f"-L{needed.parent}", "-lacme"]
    user = {"acme/libuser.so": compile_library("", name="libuser.so", flags=flags).read_bytes()}

    with pytest.raises(Error, match=r"libacme\.so, which acme/libuser\.so links to"):
        join_builds([built("2.18.1", user), built("2.22.1", user)], scratch())


def test_one_library_is_the_build_for_two_versions_only_if_it_uses_the_c_api(built, scratch):
    def parts(source):
        files = {"acme/libacme.so": compile_library(source).read_bytes()}
        return [built(version, files) for version in ("2.18.1", "2.22.1")]

    (joined,) = join_builds(parts('extern "C" void TF_A(); void f() { TF_A(); }'), scratch())
    assert len(claimed_tensorflows(joined)) == 2
    cpp = parts("namespace tensorflow { void a(); } void f() { tensorflow::a(); }")
    with pytest.raises(Error, match="so it was not compiled for each"):
        join_builds(cpp, scratch())
