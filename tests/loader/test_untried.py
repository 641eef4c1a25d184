"""Loading without a trial: trusted plugins, no child process, and a changed TensorFlow."""

import pytest

from tests.loader import native
from tests.loader.support import drop, install_builds, install_package, observe, write
from tests.support.environments import Environment
from tests.support.templates import template_example, template_wheel

NO_PYTHON = "import sys; sys.frozen, sys.base_exec_prefix, sys.executable = True, '/no', '/no/app'"
GONE = "void TF_Gone(void); void TF_InitKernel(void) { TF_Gone(); }"
ECHO = 'define("Echo"); implement("Echo");'


@pytest.fixture(scope="module")
def run(shared, tensorflow):
    site = shared.site
    shared.install(*(template_wheel(kind, tensorflow) for kind in ("device", "filesystem")))
    drop(site, "symbol", native.plain(GONE))
    drop(site, "disabled", native.on_init("abort();"))
    (site / "tensorflow-plugins" / "libdangling.so").symlink_to("gone.so")
    echo = native.ops(tensorflow, ECHO, constructor=True)
    install_builds(site, "echo", (">=2", native.plain(f"{GONE}\n")), (">=2", echo))
    script = "\n".join([NO_PYTHON, *map(template_example, ("device", "filesystem"))]) + (
        "\nimport tensorflow_plugins as tfp; tfp.load()"
        "\nseen['echo'] = float(tfp.ops('echo').echo(5.0))"
    )
    return observe(shared, script, env={"TF_PLUGINS_DISABLE": "disabled"})


def test_it_is_said_once_with_the_cause(run):
    (line,) = (line for line in run.stderr.splitlines() if "were not tried first" in line)
    assert "acme-device, acme-filesystem, echo, symbol." in line
    assert "could not be started (this application has no Python interpreter)" in line


def test_link_errors_are_caught_and_variables_hold(run):
    assert "lacks a symbol it needs (TF_Gone)" in run.warning("symbol")
    assert "which is missing" in run.warning("dangling")
    assert run["disabled"]["status"] == "skipped"


def test_what_was_registered_is_still_known(run):
    assert (run["echo"]["kinds"], run.seen["echo"]) == (["kernels", "ops"], 5)
    assert run["acme-device"]["registered"]["devices"] == ["ACME_DEVICE"]
    assert run["acme-filesystem"]["registered"]["schemes"] == ["acmefilesystem"]


def test_a_trusted_plugin_runs_in_this_process_only(environment, tmp_path):
    site = environment.site
    install_package(site, "one-shot", "", native.witnessed("shot"))
    install_package(site, "follower", "", native.witnessed("follower"), after=["one-shot"])
    drop(site, "abort", native.on_init("abort();"))
    variables = {"WITNESS": tmp_path / "witness", "TF_PLUGINS_TRUST": "other, One_*"}
    run = observe(environment, "import os, tensorflow; seen['pid'] = os.getpid()", env=variables)
    assert run.statuses == {"abort": "failed", "one-shot": "loaded", "follower": "loaded"}
    for word in ("shot", "follower"):
        assert native.witnesses(tmp_path / "witness", word) == [run.seen["pid"]]
    assert "were not tried first" not in run.stderr


LOSE_NAMES = """
import sys, tensorflow, tensorflow_plugins as tfp
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.eager import context
from tensorflow.python.framework import _pywrap_python_op_gen
del _pywrap_python_op_gen.GetPythonWrappers, pywrap_tf_session.TF_GetAllOpList
del sys.modules["tensorflow.python.pywrap_tfe"].TF_ListPluggablePhysicalDevices
del context.Context.reinitialize_physical_devices
sys.path.append({folder!r})
tfp.load()
try:
    tfp.ops("echo")
except tfp.PluginError as error:
    seen["ops"] = str(error)
"""


def test_a_missing_private_name_costs_only_its_feature(tensorflow, tmp_path):
    environment = Environment.create(tmp_path / "environment", tensorflow)
    site = tmp_path / "site-packages"
    install_package(site, "echo", "", native.ops(tensorflow, ECHO, constructor=False))
    install_package(site, "board", "", native.device(tensorflow, "BOARD"))
    drop(site, "abort", native.on_init("abort();"))
    run = observe(environment, LOSE_NAMES.format(folder=str(site)))
    assert run.statuses == {"abort": "failed", "board": "loaded", "echo": "loaded"}
    assert "lacks tensorflow.python.framework._pywrap_python_op_gen.GetPy" in run.seen["ops"]


def test_a_scan_that_cannot_be_held_back_leaves_the_other_plugins_working(bare):
    scan = "import ctypes, sys; ctypes.CDLL(__path__[0] + '-plugins/libacme.so')"
    write(bare.site / "tensorflow" / "python" / "__init__.py", "")
    write(
        bare.site / "tensorflow" / "__init__.py",
        f"from . import python\n__version__ = '9.0'\nload_library = id\n{scan}",
    )
    drop(bare.site, "acme", native.witnessed("good"))
    install_package(bare.site, "pure", "def initialize(): print('ran')")
    run = observe(bare)
    assert (run.statuses, run.stdout) == ({"acme": "loaded", "pure": "loaded"}, "ran\n")
    (warning,) = run.stderr.splitlines()
    assert "acme. TensorFlow 9.0 lacks tensorflow.python.framework.load_library" in warning
