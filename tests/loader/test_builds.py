"""Plugins with a build for each TensorFlow."""

import sys

import pytest

from tensorflow_plugins import discover
from tensorflow_plugins_loader.planning import make_plan
from tensorflow_plugins_loader.planning.builds import install_line, no_build_reason
from tensorflow_plugins_loader.planning.settings import LoaderSettings
from tensorflow_plugins_loader.plugin import Plugin, PluginBuild
from tensorflow_plugins_loader.runtime.flavours import TensorFlow, pip_commands, tensorflow_in
from tests.loader import native
from tests.loader.support import install, install_builds, observe, tensorflow_release, write
from tests.support import processes


def lacking(symbol):
    return native.plain(f"void {symbol}(void); void TF_InitKernel(void) {{ {symbol}(); }}")


@pytest.fixture(scope="module")
def this(tensorflow):
    return "{}.{}".format(*tensorflow_release(tensorflow))


@pytest.fixture(scope="module")
def run(shared, tensorflow, this):
    site, fits = shared.site, f"=={this}.*"
    abort = native.on_open("abort();")
    echo = native.ops(tensorflow, 'define("Echo"); implement("Echo");', constructor=True)
    builds = [("==2.3.*", abort), (fits, lacking("TF_Gone")), (fits, echo), (">=2", abort)]
    install_builds(site, "echo", *builds, common=native.witnessed("common"))
    install_builds(site, "old", ("==2.3.*", abort), ("==2.14.*", abort), ("==2.9.*", abort))
    install_builds(site, "flavour", (fits, lacking("TF_Other"), f"tensorflow-rocm=={this}.0"))
    absent = native.needing(native.plain("void driver(void) {}", "libabsent.so"))
    install_builds(site, "driver", (fits, absent), (fits, lacking("TF_Third")))
    install_builds(site, "crash", (fits, abort), (fits, native.witnessed("spare")))
    script = "import tensorflow_plugins as tfp; seen['echo'] = float(tfp.ops('echo').echo(5.0))"
    return observe(shared, script)


def test_the_first_build_in_range_that_links_is_loaded(run):
    libraries = [path.rpartition("echo/")[2] for path in run["echo"]["plugin"]["libraries"]]
    assert (libraries, run.seen["echo"]) == (["libcommon.so", "2/libplugin.so"], 5)
    assert len(run.warnings) == 4


def test_with_no_build_in_range_one_message_says_what_to_install(run, this):
    warning = run.warning("old")
    assert f"it was built for TensorFlow 2.3, 2.14 and 2.9, and this is {this}." in warning
    assert warning.endswith(('pip install "tensorflow-cpu==2.14.*"', '"tensorflow==2.14.*"'))


def test_a_build_in_range_that_does_not_link_names_its_flavour(run, this):
    warning = run.warning("flavour")
    assert "but no build links: TensorFlow" in warning
    assert warning.endswith(f" && pip install tensorflow-rocm=={this}.0")


def test_a_missing_driver_or_a_crash_is_not_blamed_on_tensorflow(run):
    assert "it needs libabsent.so, which was not found" in run.warning("driver")
    assert "aborts the process" in run.warning("crash")


RELEASE = PluginBuild("==2.18.*", ("a.so",), "tensorflow-cpu==2.18.1")
NIGHTLY = PluginBuild("==2.23.0.dev1", ("b.so",), "tf_nightly==2.23.0.dev1")


@pytest.mark.parametrize(
    ("builds", "version", "flavours", "line"),
    [
        ([NIGHTLY, RELEASE], "2.15.1", "tensorflow", 'pip install "tensorflow==2.18.*"'),
        ([RELEASE], "2.18.0", "tensorflow-cpu", "pip install tensorflow-cpu==2.18.1"),
        ([RELEASE], "2.18.1", "tensorflow-cpu", None),
        ([NIGHTLY], "2.23.0.dev2", "tf-nightly", "pip install tf-nightly==2.23.0.dev1"),
        (
            [RELEASE],
            "2.23.0.dev1",
            "tf-nightly-cpu",
            'pip uninstall -y tf-nightly-cpu && pip install "tensorflow-cpu==2.18.*"',
        ),
        (
            [RELEASE],
            "2.15.1",
            "tensorflow-intel tensorflow-cpu",
            "pip uninstall -y tensorflow-intel tensorflow-cpu && "
            'pip install "tensorflow-cpu==2.18.*"',
        ),
    ],
)
def test_the_line_never_lets_one_flavour_land_on_another(builds, version, flavours, line):
    assert install_line(builds, version, flavours.split()) == line


def reason_beside(site, *distributions):
    for name in distributions:
        install(site, name, {"tensorflow/__init__.py": ""}, version="2.15.1")
    folder = site / "tensorflow"
    tensorflow = tensorflow_in(folder) or TensorFlow("", "2.15.1", folder)
    plugin = Plugin("acme", "entry point", site, builds=(RELEASE,))
    return make_plan([plugin], LoaderSettings(), tensorflow, {}).settled[0].reason


def test_a_stub_goes_together_with_the_flavour_behind_it(site):
    removal, _ = reason_beside(site, "tensorflow-macos", "tensorflow").split(" && ")
    assert sorted(removal.partition(" -y ")[2].split()) == ["tensorflow", "tensorflow-macos"]


def test_no_line_overwrites_an_in_house_tensorflow(site):
    assert reason_beside(site, "corp-tensorflow").endswith("or build it for this one.")


def test_a_shell_reads_the_line_as_it_was_meant():
    words = ["a==1.0+cpu", "b>=2,!=2.1", "c==1!2.*", "my wheels/$HOME`id`\\.whl", "it's[x].whl"]
    (line,) = pip_commands(words)
    printed = processes.run("sh", "-c", f'pip() {{ printf "%s\\n" "$@"; }}; {line}').stdout
    assert printed.splitlines() == ["install", *words]


def test_a_path_on_windows_gets_the_quotes_that_cmd_knows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        lines = pip_commands([r"dist\acme.whl"])
    assert lines == [r'pip install "dist\acme.whl"']


def test_a_range_that_is_no_single_version_is_shown_as_written():
    builds = [PluginBuild(">=2.20, <2.22", ("a.so",))]
    assert no_build_reason(builds, "2.15.1", ["tensorflow"]) == (
        "it was built for TensorFlow >=2.20, <2.22, and this is 2.15.1. "
        'Run: pip install "tensorflow>=2.20,<2.22"'
    )


def test_an_editable_install_may_keep_the_manifest_apart_from_the_sources(site, tmp_path):
    write(tmp_path / "src" / "acme" / "__init__.py", "")
    sys.path.append(str(tmp_path / "src"))
    manifest = '[[builds]]\ntensorflow = ">=2"\nlibraries = ["a/libx.so"]'
    install(site, "acme", {"acme/plugin.toml": manifest, "acme/a/libx.so": "x"}, "acme = acme")
    assert discover()[0].all_libraries == (site / "acme" / "a" / "libx.so",)
