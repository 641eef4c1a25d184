"""The cpp-ops template, from `tfplug new` to one wheel for several TensorFlows."""

import json
import shutil
import zipfile

import pytest

from tests.support.environments import Environment, Installation
from tests.support.processes import run, tfplug, uv
from tests.support.templates import build_tools

pytestmark = pytest.mark.wide

_USE = """
import sys
import tensorflow as tf

def check(function, dtype):
    x = tf.constant([[-2.0, 0.5, 3.0]], dtype)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    assert y.dtype == dtype
    assert y.numpy().tolist() == [[-8.0, 0.125, 27.0]]
    assert tape.gradient(y, x).numpy().tolist() == [[12.0, 0.75, 27.0]]

# Saved by an earlier process, and loaded before the plugin's package is asked for.
for folder in sys.argv[2:]:
    check(tf.saved_model.load(folder).cube, tf.float32)

from acme import cube

for dtype in (tf.float32, tf.float64):
    check(cube, dtype)
    check(tf.function(cube), dtype)
model = tf.Module()
model.cube = tf.function(lambda x: cube(x), input_signature=[tf.TensorSpec([None, 3])])
tf.saved_model.save(model, sys.argv[1])
"""


def test_an_editable_install_passes_the_projects_own_tests(environment, run_pytest, tmp_path):
    environment.tfplug("new", "Zeta.9x", "--kind", "cpp-ops", cwd=tmp_path)
    project = tmp_path / "Zeta.9x"
    options = ("--no-build-isolation", "--no-index", "--no-cache", "--editable", project)
    strict = {**build_tools(), "CXXFLAGS": "-Wextra -Werror"}
    uv("pip", "install", "--python", environment.python, *options, env=strict)

    assert "3 passed" in run_pytest(project)


@pytest.fixture
def uv_cache(tmp_path):
    """An empty cache for uv, which unpacks each wheel that it downloads into a new folder there."""
    yield tmp_path / "uv"
    shutil.rmtree(tmp_path / "uv", ignore_errors=True)


def test_two_commands_and_a_commit_make_one_wheel_for_two_tensorflows(uv_cache, tmp_path):
    def release(*options):
        command = ("release", "--tensorflow", "2.18", "--tensorflow", "2.22", *options)
        tfplug(*command, cwd=project, env={"UV_CACHE_DIR": uv_cache}, timeout=1800)
        return set(uv_cache.glob("archive-*/*/tensorflow_cpu-*.dist-info"))

    tfplug("new", "acme", "--kind", "cpp-ops", cwd=tmp_path)
    project = tmp_path / "acme"
    author = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (["init"], ["add", "."], [*author, "commit", "--message=Start"]):
        run("git", *command, cwd=project)
    downloaded = release()
    assert len(downloaded) == 2

    (wheel,) = (project / "dist").glob("*.whl")
    (manifest,) = (json.loads(file.read_text()) for file in (project / "dist").glob("*.json"))
    (entry,) = (file for file in manifest["files"] if file["name"] == wheel.name)
    tested = sorted(test["tensorflow"].rpartition(".")[0] for test in entry["smoke_tests"])
    assert tested == ["tensorflow-cpu==2.18", "tensorflow-cpu==2.22"]
    assert "-py3-none-manylinux" in wheel.name
    assert sum(name.endswith(".so") for name in zipfile.ZipFile(wheel).namelist()) == 2

    environments = {}
    for version in ("2.15.1", "2.18.1", "2.22.1"):
        tensorflow = Installation.of(f"tensorflow-cpu=={version}")
        environments[version] = Environment.create(tmp_path / version, tensorflow)
        environments[version].install(wheel)
        fits = version != "2.15.1"
        folder = tensorflow.site / "tensorflow"
        tfplug("compat", wheel, "--tensorflow", folder, status=0 if fits else 1)

    saved = []
    for version in ("2.18.1", "2.18.1", "2.22.1", "2.22.1"):
        saved.append(tmp_path / f"model-{len(saved)}")
        result = environments[version].run("-c", _USE, saved[-1], *saved[:-1])
        assert "was not loaded" not in result.stderr
    report = environments["2.18.1"].tfplug("doctor").stdout
    assert "build: ==2.18.*" in report
    assert "No problems found." in report

    survived = environments["2.15.1"].run("-c", "import tensorflow as tf; print(int(tf.add(1, 2)))")
    (warning,) = (line for line in survived.stderr.splitlines() if "was not loaded" in line)
    assert survived.stdout == "3\n"
    assert all(part in warning for part in ("acme", "2.18", "2.22", "pip install"))

    # Into another folder, so that it has to build and test again.
    assert release("-o", tmp_path / "again") == downloaded
    assert (tmp_path / "again" / wheel.name).read_bytes() == wheel.read_bytes()
