import json
import shlex
import sys
from pathlib import Path

import pytest

from tensorflow_plugins.flags import build_flags
from tensorflow_plugins_loader.support.errors import Error
from tests.support.paths import SOURCE_ROOTS
from tests.support.processes import run

# One function from each of TensorFlow's two libraries.
_C_API = """
#include "tensorflow/c/c_api.h"
extern "C" const char* version() { TF_DeleteStatus(TF_NewStatus()); return TF_Version(); }
"""
_CPP_API = """
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
using namespace tensorflow;
struct Same : OpKernel {
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override {
    OP_REQUIRES(context, context->input(0).dims() == 1, absl::InvalidArgumentError("no vector"));
    context->set_output(0, context->input(0));
  }
};
REGISTER_OP("Same").Input("x: float").Output("y: float");
REGISTER_KERNEL_BUILDER(Name("Same").Device(DEVICE_CPU), Same);
"""


def test_the_flags_link_in_any_order_and_agree_with_tensorflows_own(environment, tmp_path):
    (tmp_path / "plugin.cc").write_text(_C_API)
    flags = shlex.split(environment.tfplug("flags", "--export-all").stdout)
    strict = ("-Wl,--as-needed", "-Wl,--no-undefined")
    run("c++", *strict, *flags, "plugin.cc", "-o", "libplugin.so", cwd=tmp_path)

    script = """
import ctypes, json, tensorflow as tf
version = ctypes.CDLL("./libplugin.so").version
version.restype = ctypes.c_char_p
assert version().decode() == tf.__version__
print(json.dumps(tf.sysconfig.get_compile_flags() + tf.sysconfig.get_link_flags()))
"""
    own = json.loads(environment.run("-c", script, cwd=tmp_path).stdout)
    assert {flag.replace("--std", "-std").removeprefix("-I") for flag in own} <= set(flags)


@pytest.mark.wide
def test_the_flags_build_an_op_in_the_cpp_api(environment, tmp_path):
    (tmp_path / "same.cc").write_text(_CPP_API)
    for option, step in (("--compile", "-c same.cc"), ("--link", "same.o -o libsame.so")):
        flags = shlex.split(environment.tfplug("flags", option).stdout)
        strict = ("-Wall", "-Wextra", "-Werror")  # TensorFlow's own headers do not pass these.
        run("c++", *step.split(), *flags, *strict, cwd=tmp_path)

    script = "import tensorflow as tf; print(tf.load_op_library('./libsame.so').same([2.]).numpy())"
    assert environment.run("-c", script, cwd=tmp_path).stdout == "[2.]\n"


@pytest.fixture
def package(tmp_path):
    """The shape of TensorFlow's package, at an awkward path. Importing it is an error."""
    folder = tmp_path / "it's $HOME" / "tensorflow"
    (folder / "include").mkdir(parents=True)
    (folder / "__init__.py").write_text("raise SystemExit('imported')")
    for name in ("libtensorflow_framework.so.2", "libtensorflow_cc.so.2"):
        (folder / name).touch()
    return folder


def flags_command(folder, *options, status=0):
    """Runs with no site-packages, so that `folder` alone decides which TensorFlow there is."""
    path = ":".join(map(str, (folder, *SOURCE_ROOTS)))
    command = (sys.executable, "-S", "-m", "tensorflow_plugins", "flags", *options)
    return run(*command, env={"PYTHONPATH": path}, status=status)


def test_every_form_gives_the_same_words_without_an_import(package):
    def words(*options):
        return shlex.split(flags_command(package.parent, *options).stdout)

    report = json.loads(flags_command(package.parent, "--json").stdout)

    assert report["tensorflow"] == str(package)
    assert report["compile"][:2] == ["-isystem", f"{package}/include"]
    assert f"-L{package}" in report["link"]
    assert words("--compile") == report["compile"]
    assert words("--link") == report["link"]
    assert words() == report["compile"] + report["link"]


def test_without_tensorflow_nothing_reaches_the_compiler(tmp_path):
    result = flags_command(tmp_path, status=1)
    assert "TensorFlow is not installed" in result.stderr
    assert result.stdout == ""


def test_the_cmake_folder_needs_no_tensorflow(tmp_path):
    folder = Path(flags_command(tmp_path, "--cmake-dir").stdout.strip())
    assert (folder / "tensorflow_plugins-config.cmake").is_file()


def test_a_missing_library_is_named(package):
    (package / "libtensorflow_cc.so.2").unlink()
    with pytest.raises(Error, match=r"lacks libtensorflow_cc\.so\.2"):
        build_flags(str(package))
