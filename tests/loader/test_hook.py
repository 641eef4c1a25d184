"""The start-up hook, around stand-ins for a TensorFlow of the future."""

import pytest

from tests.loader import native
from tests.loader.support import drop, install_package, observe, write

INIT = """
import os
from tensorflow.python.framework import load_library as _ll
load_library = _ll.load_library
__version__ = "9.0.0"
site = os.path.dirname(os.path.dirname(__file__))
_ll.load_library(os.path.join(site, "tensorflow", "core", "kernels"))
_ll.load_library(os.path.join(site, "tensorflow-plugins"))
_ll.{plug}(os.path.join(site, "tensorflow-plugins"))
"""
LOADING = """
import os
def load_library(location): print("open", os.path.basename(location))
def {plug}(location): print("plug", os.path.basename(location))
"""
STOCK_SCAN = "open kernels\nopen tensorflow-plugins\nplug tensorflow-plugins\n"


def stand_in(environment, plug="load_pluggable_device_library"):
    package = environment.site / "tensorflow"
    write(package / "__init__.py", INIT.format(plug=plug))
    write(package / "python" / "framework" / "load_library.py", LOADING.format(plug=plug))


def test_start_up_imports_no_module_but_ours(bare):
    script = "import sys; print(*sys.modules)"
    with_hook = set(bare.run("-c", script).stdout.split())
    (bare.site / "tensorflow_plugins.pth").unlink()
    assert with_hook - set(bare.run("-c", script).stdout.split()) == {"tensorflow_plugins_loader"}


def test_there_is_one_hook_and_probing_runs_nothing(bare):
    stand_in(bare)
    script = """
import copy, importlib.resources, importlib.util, pkgutil, sys, tensorflow_plugins_loader as hook
hook.install()
before = set(sys.modules)
spec = importlib.util.find_spec("tensorflow")
assert set(sys.modules) - before <= {"tensorflow_plugins_loader.hook", "__future__"}
assert "_ll" in copy.copy(spec.loader).get_source("tensorflow")
assert [type(finder) for finder in sys.meta_path].count(hook.Interceptor) == 1
"""
    assert bare.run("-c", script).stdout == ""


def test_the_api_imports_neither_tensorflow_nor_what_would_alter_the_program(bare):
    install_package(bare.site, "acme")
    script = (
        "import sys; from tensorflow_plugins import *; discover(); print(report(), *sys.modules)"
    )
    report, *modules = bare.run("-c", script).stdout.split()
    assert report == "()"
    assert not {"tensorflow", "tensorflow_plugins_release", "importlib_metadata"} & set(modules)


@pytest.mark.parametrize(
    ("variables", "script"),
    [({"TF_PLUGINS_AUTOLOAD": 0}, ""), ({}, "import os; os.environ['TF_PLUGINS_AUTOLOAD'] = '0'")],
)
def test_autoload_off_leaves_tensorflow_alone(bare, variables, script):
    stand_in(bare)
    install_package(bare.site, "acme", "def initialize(): print('ran')")
    run = observe(bare, f"{script}\nimport tensorflow", env=variables)
    assert (run.stdout, run.stderr, run.outcomes) == (STOCK_SCAN, "", [])


def test_a_tensorflow_that_the_child_cannot_open_still_gets_its_plugins_one_by_one(bare):
    stand_in(bare)
    drop(bare.site, "acme", native.witnessed("good"))
    drop(bare.site, "disabled", native.witnessed("disabled"))
    script = "import tensorflow, tensorflow_plugins as tfp; tfp.load(); tfp.load()"
    run = observe(bare, script, env={"TF_PLUGINS_DISABLE": "disabled", "TF_PLUGINS_STRICT": 1})
    assert run.stdout == "open kernels\nopen libacme.so\nplug libacme.so\n"
    (warning,) = run.stderr.splitlines()
    assert warning.startswith("These plugins were not tried first")
    assert "_pywrap_tensorflow_internal.so: cannot open shared object file" in warning


def test_without_any_call_that_initialises_a_library_only_such_plugins_fail(bare):
    stand_in(bare, "renamed")
    drop(bare.site, "acme", native.witnessed("good"))
    drop(bare.site, "constructor", native.on_open(""))
    install_package(bare.site, "pure", "def initialize(): pass", tensorflow=">=9")
    run = observe(bare)
    assert "plug" not in run.stdout
    assert run.statuses == {"acme": "failed", "constructor": "loaded", "pure": "loaded"}
    assert "TensorFlow 9.0.0 lacks tensorflow.python.framework.load_library." in run.warning("acme")


def test_a_failure_of_discovery_itself_leaves_the_stock_scan(bare):
    stand_in(bare)
    install_package(bare.site, "acme")
    run = observe(bare, "import sys; sys.modules['importlib.metadata'] = None; import tensorflow")
    assert run.stdout == STOCK_SCAN
    assert "could not look for plugins" in run.stderr


def test_uninstalling_while_a_process_runs(bare):
    stand_in(bare)
    script = "import tensorflow_plugins_loader as gone; gone.__path__.clear(); import tensorflow"
    assert bare.run("-c", script).stdout == STOCK_SCAN


def test_an_error_of_tensorflows_own_comes_through(bare):
    write(bare.site / "tensorflow" / "__init__.py", "raise ImportError('its own')")
    drop(bare.site, "acme", native.witnessed("good"))
    result = bare.run("-c", "import tensorflow", status=1)
    assert result.stderr.endswith("ImportError: its own\n")
    assert result.stderr.count("Traceback") == 1


def test_lazy_imports_and_hooks_that_ask_every_finder(bare):
    stand_in(bare)
    script = """
        import importlib.util, sys

        class Polite:
            busy = False
            def find_spec(self, name, path=None, target=None):
                if name == "tensorflow" and not self.busy:
                    self.busy = True
                    return importlib.util.find_spec(name)

        sys.meta_path.insert(1, Polite())
        spec = importlib.util.find_spec("tensorflow")
        spec.loader = importlib.util.LazyLoader(spec.loader)
        module = sys.modules["tensorflow"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        print("lazy")
        seen["version"] = module.__version__
    """
    run = observe(bare, script)
    assert (run.stdout, run.seen) == ("lazy\nopen kernels\n", {"version": "9.0.0"})


def test_load_says_when_there_is_no_tensorflow(bare):
    script = (
        "import sys; from tensorflow_plugins import load\n"
        "sys.path[:] = [p for p in sys.path if not p.endswith('site-packages')]; load()"
    )
    assert "Error: TensorFlow is not installed." in bare.run("-c", script, status=1).stderr
