"""Builds that are taken from the user's index."""

import tempfile

import pytest

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_release.compat import compat
from tensorflow_plugins_release.index import IndexOptions
from tests.compat.standins import FRAMEWORK, LACKING, PLUGIN, plugin_wheel, tensorflow_wheel, unpack
from tests.compat.toolchain import MACOS, WINDOWS, Lib
from tests.support.processes import tfplug


@pytest.fixture
def plugin(tmp_path):
    return plugin_wheel(tmp_path, PLUGIN)


@pytest.fixture(autouse=True)
def installed(tmp_path, site):
    """A function that installs stand-ins for some flavours. Until then no TensorFlow is found."""

    def install(*names):
        unpack(site, *(tensorflow_wheel(tmp_path, FRAMEWORK, name=name) for name in names))

    return install


def publish(index, version, library=FRAMEWORK, name="tensorflow", **traits):
    return tensorflow_wheel(index.folder, library, version=version, name=name, **traits)


def check(index, plugin, *builds, **options):
    return compat(plugin, builds, index=IndexOptions(index.url), **options)


def table(report):
    return {verdict.version: verdict.fits for verdict in report.verdicts}


def downloads(index):
    return [path for path in index.requests if path.endswith(".whl")]


def test_takes_the_newest_patch_of_each_supported_release(index, plugin):
    for version in ("2.14.1", "2.15.0", "2.15.1", "2.19.0", "2.21.0rc0"):
        publish(index, version)
    publish(index, "2.18.0", LACKING)
    publish(index, "2.20.0", LACKING)
    publish(index, "2.20.1", target=MACOS)
    index.yanked.add(publish(index, "2.19.1").name)
    labels = set()
    report = check(index, plugin, progress=lambda label, done, total: labels.add(label))
    assert table(report) == {"2.15.1": True, "2.18.0": False, "2.19.0": True, "2.20.0": False}
    assert report.requirement == "tensorflow==2.19.0"
    assert {f"Downloading {report.verdicts[0].wheel}", "Reading tensorflow 2.15.1"} < labels


def test_adds_the_patch_that_the_plugin_pins(index, tmp_path):
    for version in ("2.18.0", "2.18.1", "2.18.2", "2.19.0"):
        publish(index, version)
    plugin = plugin_wheel(tmp_path, PLUGIN, headers=["Requires-Dist: tensorflow==2.18.1"])
    report = check(index, plugin)
    assert list(table(report)) == ["2.18.1", "2.18.2", "2.19.0"]
    assert report.requirement == "tensorflow==2.18.1"


def test_a_survey_fails_only_if_nothing_fits(index, plugin):
    publish(index, "2.20.0", LACKING)
    arguments = ["compat", plugin, "--flavour", "tensorflow"]
    assert "does not fit" in tfplug(*arguments, env=index.environment(), status=1).stdout
    publish(index, "2.18.0")
    assert "pip install tensorflow==2.18.0" in tfplug(*arguments, env=index.environment()).stdout


def test_each_wheel_is_downloaded_once_and_not_kept(index, plugin, tmp_path, monkeypatch):
    (scratch := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    publish(index, "2.18.0")
    assert check(index, plugin) == check(index, plugin)
    assert len(downloads(index)) == 1
    assert not [*scratch.iterdir(), *(tmp_path / "cache").rglob("*.whl")]


@pytest.mark.parametrize("place", ["hashes", "no hashes", "folder"])
def test_a_wheel_rebuilt_under_its_name_is_read_again(index, plugin, place):
    index.hashes = place == "hashes"
    local = IndexOptions(find_links=(str(index.folder),), no_index=True)
    options = local if place == "folder" else IndexOptions(index.url)
    for library, fits in [(FRAMEWORK, True), (LACKING, False)]:
        publish(index, "2.18.0", library)
        assert table(compat(plugin, index=options)) == {"2.18.0": fits}


@pytest.mark.parametrize(
    ("build", "version"),
    [
        ("tensorflow", "2.19.0"),
        ("TensorFlow<2.19", "2.18.1"),
        ("tensorflow==2.18.2", "2.18.2"),
        ("2.18", "2.18.1"),
        ("2.18.0", "2.18.0"),
        ("tf-nightly", "2.23.0.dev20270101"),
    ],
)
def test_a_requirement_chooses_as_pip_would(index, plugin, monkeypatch, tmp_path, build, version):
    for published in ("2.18.0", "2.18.1", "2.19.0", "2.20.0rc1"):
        publish(index, published)
    index.yanked.add(publish(index, "2.18.2").name)
    publish(index, "2.23.0.dev20270101", name="tf-nightly")
    (tmp_path / "tensorflow").mkdir()
    monkeypatch.chdir(tmp_path)
    assert table(check(index, plugin, build)) == {version: True}


@pytest.mark.parametrize(
    ("present", "requires", "flavour"),
    [
        ([], [], "tensorflow"),
        (["tensorflow-cpu"], ["Requires-Dist: tensorflow"], "tensorflow-cpu"),
        (["tensorflow-cpu-aws", "tensorflow"], [], "tensorflow"),
        (["tf-nightly-cpu"], [], "tensorflow-cpu"),
        ([], ["Requires-Dist: tensorflow_cpu"], "tensorflow-cpu"),
    ],
)
def test_speaks_of_the_users_flavour(index, tmp_path, installed, present, requires, flavour):
    installed(*present)
    publish(index, "2.18.0")
    publish(index, "2.18.0", name="tensorflow-cpu")
    report = check(index, plugin_wheel(tmp_path, PLUGIN, headers=requires))
    assert report.requirement == f"{flavour}==2.18.0"
    assert sorted(report.uninstall) == ([] if present == [flavour] else sorted(present))


def test_suggests_a_build_that_the_plugins_python_can_install(index, tmp_path):
    plugin = plugin_wheel(tmp_path, PLUGIN, python="cp39-cp39")
    publish(index, "2.22.0", python="cp310")
    publish(index, "2.22.0", python="cp313")
    assert "is for Python 3.10, not 3.9" in check(index, plugin).warnings[0]
    publish(index, "2.20.0", python="cp39")
    publish(index, "2.20.0", LACKING, python="cp310")
    report = check(index, plugin)
    assert table(report) == {"2.20.0": True, "2.22.0": True}
    assert (report.requirement, report.warnings) == ("tensorflow==2.20.0", ())


def test_a_stub_is_followed_to_the_wheel_with_the_libraries(index, tmp_path, installed):
    installed("tensorflow-cpu")
    runtime = Lib("_pywrap_tensorflow_internal.pyd", ("TF_NewStatus",))
    library = Lib("acme.dll", ("TF_InitKernel",), runtime.exports, (runtime,))
    plugin = plugin_wheel(tmp_path, library, target=WINDOWS)
    stub = index.add(
        "tensorflow",
        "2.15.1",
        "tensorflow-macos==2.15.1; platform_system == 'Darwin' and platform_machine == 'arm64'",
        "tensorflow-intel==2.15.1; platform_system == 'Windows'",
        tag="cp311-cp311-win_amd64",
    )
    real = tensorflow_wheel(
        index.folder, name="tensorflow-intel", version="2.15.1", runtime=runtime, target=WINDOWS
    )
    for report in (check(index, plugin), check(index, plugin, stub)):
        assert (report.requirement, report.verdicts[0].wheel) == ("tensorflow==2.15.1", real.name)


def test_stubs_that_lead_nowhere_are_refused(index, plugin):
    index.add("tensorflow", "2.18.0", "tensorflow-cpu")
    index.add("tensorflow-cpu", "2.18.0", "tensorflow")
    with pytest.raises(InputError, match="holds no TensorFlow"):
        check(index, plugin)


def test_a_plugin_is_fetched_for_this_platform_or_else_its_own(index):
    publish(index, "2.18.0")
    publish(index, "2.19.0", target=MACOS)
    plugin_wheel(index.folder, PLUGIN, target=MACOS, version="2.0")
    assert check(index, "acme").platform == "macos-arm64"
    with pytest.raises(InputError, match="for linux-x86_64, only for macos-arm64"):
        check(index, "acme", platform="linux-x86_64")
    plugin_wheel(index.folder, PLUGIN)
    assert table(check(index, "acme>=1")) == {"2.18.0": True}
    assert table(check(index, "acme>=1", platform="macos-arm64")) == {"2.19.0": True}


def test_what_the_index_lacks_is_never_passed_over(index, plugin):
    with pytest.raises(InputError, match="no supported release of tensorflow for linux-x86_64"):
        check(index, plugin)
    with pytest.raises(InputError, match="not a file or an installed package"):
        check(index, "acme")
    with pytest.raises(InputError, match="no wheels of tf-nightly"):
        check(index, plugin, "tf-nightly")
    publish(index, "2.18.0")
    index.broken[f"/files/{publish(index, '2.19.0').name}"] = 404
    with pytest.raises(Error, match=r"tensorflow-2\.19\.0"):
        check(index, plugin)


def test_a_universal_wheel_of_before_apple_silicon_is_not_for_it(index):
    index.add("acme", "1.0", tag="py3-none-macosx_10_9_universal")
    assert check(index, "acme", platform="macos-x86_64").plugin == "acme 1.0"
    with pytest.raises(InputError, match="for macos-arm64, only for macos-x86_64"):
        check(index, "acme", platform="macos-arm64")


def test_a_wheel_for_another_kind_of_python_is_passed_over(index):
    publish(index, "2.18.0")
    plugin_wheel(index.folder, PLUGIN, python="cp39-abi3")
    plugin_wheel(index.folder, python="pp311-pypy311_pp73")
    assert check(index, "acme==1.0").libraries == ("tensorflow-plugins/libacme.so",)
