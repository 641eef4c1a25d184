"""Initializers, `after`, ranges and variables, on a real import."""

import pytest

from tests.loader import native
from tests.loader.support import install, install_package, observe, plugin_wheel, write
from tests.support.templates import template_wheel


def noting(name, before=""):
    """The code of a package whose initializer notes that it ran."""
    note = f"import __main__; __main__.seen.setdefault('ran', []).append({name!r})"
    return f"{before}\ndef initialize():\n    {note}\n"


FAILURES = {
    "raises": "its initializer raises:initialize raised ValueError (no config).",
    "exits": "its initializer exits:initialize tried to exit Python (0).",
    "syntax": "raised SyntaxError",
    "no-module": "raised ModuleNotFoundError (No module named 'nowhere')",
    "no-function": "raised AttributeError",
    "ping": 'the "after" lists of ping and pong form a cycle',
    "pong": 'the "after" lists of ping and pong form a cycle',
    "after-cycle": "it must load after ping, which failed",
    "after-raises": "it must load after raises, which failed",
    "ancient": "it needs TensorFlow <2, and this is 2.",
    "lost-ops": "lost-ops 1.0 has no ops: lost_ops/plugin.toml is missing, so no library is loaded",
    "bad-toml": "plugin.toml is not valid TOML",
    "bad-points": "entry_points.txt has a line that is not of the form",
}

SCRIPT = """
import logging, sys
sys.path.append({zipped!r})
seen["steps"] = []

class Steps(logging.Handler):
    def emit(self, record):
        if hasattr(record, "plugin"):
            seen["steps"].append(record.plugin)
        elif record.levelno >= logging.WARNING:
            print(record.getMessage(), file=sys.stderr)

logging.getLogger("tensorflow_plugins").addHandler(Steps())
logging.getLogger("tensorflow_plugins").setLevel(logging.DEBUG)

import first.api
seen["after first"] = list(seen["ran"])
seen["spec"] = type(first.__spec__).__module__
import tensorflow as tf
seen["device"] = tf.nn.relu([1.0]).device
"""


@pytest.fixture(scope="module")
def witness(tmp_path_factory):
    return tmp_path_factory.mktemp("witness") / "lines"


@pytest.fixture(scope="module")
def run(shared, tensorflow, witness):
    site = shared.site
    install_package(site, "raises", "def initialize(): raise ValueError('no\\nconfig')")
    install_package(site, "exits", "def initialize(): raise SystemExit(0)")
    install_package(site, "syntax", "def initialize(:")
    install(site, "no-module", {}, "no-module = nowhere:initialize")
    install(site, "no-function", {}, "no-function = json:initialize")
    install_package(site, "ping", noting("ping"), after=["pong"])
    install_package(site, "pong", noting("pong"), after=["ping"])
    install_package(site, "after-cycle", noting("after-cycle"), after=["ping"])
    install_package(site, "after-raises", "", native.witnessed("late"), after=["raises"])
    install_package(site, "ancient", noting("ancient"), tensorflow="<2")
    install(site, "bad-toml", {"bad_toml/plugin.toml": "after = ["}, "bad-toml = bad_toml")
    install(site, "bad-points", {}, "just some words")
    unlisted = native.plain("", "libunlisted.so")
    for name, code in {
        "lost_ops": "import tensorflow_plugins; tensorflow_plugins.ops('lost-ops')",
        "lost_device": "",
        "self_loading": "import ctypes; ctypes.CDLL(__path__[0] + '/lib/libunlisted.so')",
    }.items():
        files = {f"{name}/__init__.py": code, f"{name}/lib/libunlisted.so": unlisted}
        install(site, name, files, f"{name} = {name}")
    (site / "hollow-1.0.dist-info").mkdir()

    eager = "import tensorflow as tf, tensorflow_plugins as tfp; tf.constant(1); tfp.load()"
    install_package(site, "a-eager", noting("a-eager", eager), tensorflow=">=2.15")
    shared.install(template_wheel("device", tensorflow))
    install_package(site, "b-second", noting("b-second"), after=["z-leader", "not-installed"])
    install_package(site, "z-leader", noting("z-leader"))
    install(site, "jax-style", {"jax_style.py": noting("jax-style")}, "jax-style = jax_style")
    install(site, "silent", {"silent.py": ""}, "silent = silent")
    install_package(site, "disabled", noting("disabled"))

    echo = native.ops(tensorflow, 'define("Echo");', constructor=False)
    body = "import tensorflow, tensorflow_plugins\necho = tensorflow_plugins.ops('first').echo\n"
    install_package(site, "first", noting("first", "from .api import echo"), echo)
    write(site / "first" / "api.py", body)
    install_package(site, "after-first", noting("after-first"), after=["first"])

    files = {"z/__init__.py": noting("zipped"), "z/plugin.toml": 'initialize = "z:initialize"'}
    zipped = plugin_wheel(site.parent, "zipped", files, "zipped = z")
    variables = {"TF_PLUGINS_DISABLE": "other, Dis*", "WITNESS": witness}
    return observe(shared, SCRIPT.format(zipped=str(zipped)), env=variables)


@pytest.mark.parametrize("name", FAILURES)
def test_one_warning_names_the_cause(run, name):
    assert FAILURES[name] in run.warning(name)


def test_the_others_run_once(run):
    assert len(run.warnings) == len(FAILURES)
    assert sorted(run.seen["ran"]) == [
        "a-eager",
        "after-first",
        "b-second",
        "first",
        "jax-style",
        "z-leader",
        "zipped",
    ]
    assert run["silent"]["status"] == "loaded"


def test_a_package_whose_library_nothing_loads_is_told_of_its_missing_manifest(run):
    assert "\nlost-device 1.0: lost_device/plugin.toml is missing" in run.stderr
    assert "self_loading/plugin.toml" not in run.stderr
    assert "silent/plugin.toml" not in run.stderr


def test_after_comes_before_names(run):
    ran = run.seen["ran"]
    assert ran.index("a-eager") < ran.index("z-leader") < ran.index("b-second")


def test_a_package_imported_first_is_initialised_as_its_import_ends(run):
    assert run.seen["after first"][-2:] == ["first", "after-first"]
    assert "tensorflow_plugins" not in run.seen["spec"]


def test_an_initializer_that_starts_the_runtime_costs_no_device(run):
    assert run.seen["device"].endswith("ACME_DEVICE:0")


def test_a_library_waits_for_the_initializer_it_follows(run, witness):
    assert len(native.witnesses(witness, "late")) == 1  # The trial alone.


def test_a_disabled_plugin_is_skipped_quietly(run):
    assert run["disabled"]["status"] == "skipped"
    assert run["disabled"]["reason"] == "TF_PLUGINS_DISABLE names it."


def test_the_log_tells_which_plugin_is_running(run):
    assert {"raises", "acme-device", "first"} < set(run.seen["steps"][::2])
    assert set(run.seen["steps"][1::2]) == {None}


def test_keras_imported_first_is_whole_for_initializers(environment):
    install_package(environment.site, "layer", noting("layer", "from keras.layers import Dense"))
    run = observe(environment, "import keras")
    assert (run.statuses, run.seen["ran"]) == ({"layer": "loaded"}, ["layer"])


def test_a_package_that_is_imported_first_and_breaks(environment):
    body = """
import tensorflow, tensorflow_plugins as tfp, __main__
try:
    tfp.require("follower")
except tfp.PluginError as error:
    __main__.seen["early"] = str(error)
import absent
"""
    install_package(environment.site, "broken", noting("broken", body))
    install_package(environment.site, "follower", after=["broken"])
    script = """
        try:
            import broken
        except ImportError as error:
            seen["error"] = error.name
    """
    run = observe(environment, script)
    assert run.seen["error"] == "absent"
    assert "follower is still waiting" in run.seen["early"]
    assert "No module named 'absent'" in run.warning("broken")
    assert "it must load after broken" in run.warning("follower")
