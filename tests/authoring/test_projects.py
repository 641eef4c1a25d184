"""New projects, built, installed and run on real TensorFlow. cpp-ops has a file of its own."""

import platform
import runpy
import sys
import zipfile

import pytest
import setuptools
from setuptools.command.bdist_wheel import bdist_wheel

from tensorflow_plugins.scaffold import TEMPLATES, new_project
from tensorflow_plugins_loader.runtime.names import INIT_SYMBOLS
from tests.authoring.test_exports import exports
from tests.support.environments import Environment, Installation
from tests.support.processes import run, tfplug, uv
from tests.support.templates import template_example, template_wheel

PORTABLE = [kind for kind in TEMPLATES if kind != "cpp-ops"]
NATIVE = [kind for kind in PORTABLE if kind != "python"]


@pytest.mark.parametrize("kind", PORTABLE)
def test_a_new_project_passes_its_own_tests(kind, environment, run_pytest, tmp_path):
    environment.tfplug("new", "Zeta.9x", "--kind", kind, cwd=tmp_path)
    project = tmp_path / "Zeta.9x"
    options = ("--no-build-isolation", "--no-index", "--no-cache", "--editable", project)
    strict = {"CXXFLAGS": "-Wextra -Werror"}
    uv("pip", "install", "--python", environment.python, *options, env=strict)

    assert " passed" in run_pytest(project)


@pytest.mark.parametrize("kind", PORTABLE)
def test_a_wheel_holds_the_plugin_alone_under_the_right_tag(kind, tensorflow):
    wheel = template_wheel(kind, tensorflow)
    files = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}

    expected = {"__init__.py", "plugin.toml"} | ({"gradients.py"} if kind == "ops" else set())
    expected |= {f"libacme_{kind}.so"} if kind in NATIVE else set()
    assert files == {f"acme_{kind}/{name}" for name in expected}
    assert ("-py3-none-linux_" if kind in NATIVE else "-py3-none-any") in wheel.name


@pytest.mark.parametrize("kind", NATIVE)
def test_a_library_names_tensorflow_without_a_path_or_symbol_version(kind, tensorflow, tmp_path):
    archive = zipfile.ZipFile(template_wheel(kind, tensorflow))
    library = archive.extract(f"acme_{kind}/libacme_{kind}.so", tmp_path)
    dynamic = run("readelf", "--wide", "--dynamic", "--dyn-syms", library).stdout

    assert "[libtensorflow_framework.so.2]" in dynamic
    assert "[libtensorflow_cc.so.2]" in dynamic
    assert "PATH" not in dynamic
    assert "@tensorflow" not in dynamic
    assert exports(library) <= {symbol for symbols in INIT_SYMBOLS.values() for symbol in symbols}


def test_a_missing_compiler_is_named(tensorflow, tmp_path):
    project = new_project("acme", "ops", tmp_path)
    build = (tensorflow.python, "setup.py", "build_ext")
    result = run(*build, cwd=project, env={"CXX": "absent++"}, status=1)
    assert "The C++ compiler failed" in result.stderr
    assert "absent++" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("python", "machine", "flags", "tag"),
    [
        ("macosx_10_9_universal2", "arm64", "", "macosx_11_0_arm64"),
        ("macosx_14_0_universal2", "arm64", "", "macosx_14_0_arm64"),
        ("macosx_10_13_universal2", "x86_64", "", "macosx_10_13_x86_64"),
        ("macosx_10_13_universal2", "arm64", "-arch x86_64", "macosx_10_13_x86_64"),
        ("linux_aarch64", "aarch64", "", "linux_aarch64"),
    ],
)
def test_the_tag_names_the_architecture_that_is_compiled(
    python, machine, flags, tag, tmp_path, monkeypatch
):
    monkeypatch.setattr(setuptools, "setup", dict)
    monkeypatch.setattr(bdist_wheel, "get_tag", lambda self: ("cp311", "cp311", python))
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setenv("ARCHFLAGS", flags)
    script = runpy.run_path(new_project("acme", "ops", tmp_path) / "setup.py")

    assert script["PlatformWheel"](setuptools.Distribution()).get_tag() == ("py3", "none", tag)


_FILESYSTEM_IN_USE = """
import numpy as np
import tensorflow as tf

gfile, root = tf.io.gfile, "acmefilesystem://"
variable = tf.Variable([1.0, 2.0])
saved = tf.train.Checkpoint(variable=variable).save(root + "run/checkpoint")
variable.assign([0.0, 0.0])
gfile.rename(root + "run", root + "moved")
tf.train.Checkpoint(variable=variable).restore(saved.replace("run", "moved")).assert_consumed()
assert variable.numpy().tolist() == [1.0, 2.0]
assert gfile.glob(root + "mo*") == [root + "moved"]
assert gfile.exists(root + "moved//./x/../checkpoint")

for source, target in [("moved", "moved/inside"), ("moved", "absent/inside"), ("", "root")]:
    with np.testing.assert_raises(tf.errors.OpError):
        gfile.rename(root + source, root + target)
with np.testing.assert_raises(tf.errors.OpError):
    gfile.makedirs(root + "moved/checkpoint/below-a-file")
assert gfile.listdir(root) == ["moved"]

from tensorflow_plugins.testing.contracts import faults_below

assert list(faults_below("on-disk")) == [], "the contract asks more than the local filesystem gives"
"""


def test_the_filesystem_serves_checkpoints_and_awkward_paths(environment, tensorflow):
    environment.install(template_wheel("filesystem", tensorflow))
    environment.run("-c", _FILESYSTEM_IN_USE)


@pytest.mark.wide
@pytest.mark.parametrize("version", ["2.15.1", "2.18.1", "2.20.0", "2.21.0"])
def test_one_wheel_serves_older_and_newer_tensorflow(version, tmp_path):
    """With the filesystem, this crosses the change of `TF_FilesystemOps` in both directions."""
    other, newest = Installation.of(f"tensorflow-cpu=={version}"), Installation.running()
    for number, (builder, runner) in enumerate([(other, newest), (newest, other)]):
        environment = Environment.create(tmp_path / str(number), runner)
        environment.install(*(template_wheel(kind, builder) for kind in PORTABLE))
        script = _FILESYSTEM_IN_USE + "".join(map(template_example, PORTABLE))
        environment.run("-c", script, env={"TF_PLUGINS_STRICT": 1})


@pytest.mark.wide
def test_pip_builds_the_sdist_in_isolation(tmp_path):
    project = new_project("acme-device", "device", tmp_path)
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", project)
    (sdist,) = (project / "dist").iterdir()
    environment = Environment.create(tmp_path / "environment", Installation.running())

    environment.run("-m", "pip", "install", sdist)
    environment.run("-c", template_example("device"))


@pytest.mark.wide
@pytest.mark.parametrize("kind", PORTABLE)
def test_a_new_project_releases_a_nightly_with_no_settings(kind, tmp_path):
    project = new_project("acme", kind, tmp_path)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (["init"], ["add", "."], [*author, "commit", "--message=Start"]):
        run("git", *command, cwd=project)

    tfplug("release", "--nightly", "--date", "20270102", cwd=project)
    (wheel,) = (project / "dist").glob("*.whl")
    assert (
        "-0.1.0.dev20270102-py3-none-" + ("any" if kind == "python" else "manylinux") in wheel.name
    )
    assert run("git", "status", "--porcelain", cwd=project).stdout == ""
