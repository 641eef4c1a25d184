"""Small wheels laid out as TensorFlow's and plugins' are."""

import importlib
import sys
import zipfile
from dataclasses import replace

from tests.compat.toolchain import LINUX, MACOS, WINDOWS, Lib
from tests.support.wheels import make_wheel

PYTHON = f"cp3{sys.version_info.minor}"
PLATFORM_TAGS = {
    LINUX: "manylinux_2_27_x86_64",
    "aarch64-linux-none": "manylinux_2_27_aarch64",
    MACOS: "macosx_12_0_arm64",
    WINDOWS: "win_amd64",
}

FRAMEWORK = Lib("libtensorflow_framework.so.2", ("TF_NewStatus", "TF_AssignVariable"))
CC = Lib("libtensorflow_cc.so.2", ("TF_Version",), needs=(FRAMEWORK,))
LACKING = replace(FRAMEWORK, exports=("TF_NewStatus",))
PLUGIN = Lib("libacme.so", ("TF_InitKernel",), FRAMEWORK.exports, (FRAMEWORK,))


def tensorflow_wheel(
    folder,
    *libraries,
    version="2.18.0",
    name="tensorflow-cpu",
    runtime=None,
    global_symbols=False,
    target=LINUX,
    python=PYTHON,
    requires=(),
):
    """A TensorFlow whose main extension module, `runtime`, brings `libraries`."""
    suffix, origin = ("pyd" if target == WINDOWS else "so"), "@loader_path"
    runtime = runtime or Lib(f"_pywrap_tensorflow_internal.{suffix}", ("PyInit",))
    runtime = replace(
        runtime, needs=libraries, rpath=f"{origin if target == MACOS else '$ORIGIN'}/.."
    )
    files = {f"tensorflow/{lib.name}": lib.build(target).read_bytes() for lib in libraries}
    files[f"tensorflow/python/{runtime.name}"] = runtime.build(target).read_bytes()
    files["tensorflow/__init__.py"] = ""
    if global_symbols:
        files["tensorflow/python/pywrap_dlopen_global_flags.py"] = ""
    tag = f"{python}-{python}-{PLATFORM_TAGS[target]}"
    return make_wheel(folder, name, version, files, headers=_requiring(requires), tag=tag)


def plugin_wheel(folder, *libraries, target=LINUX, files=None, python="py3-none", **options):
    """The wheel "acme", with these libraries in the plugin folder."""
    built = {f"tensorflow-plugins/{lib.name}": lib.build(target).read_bytes() for lib in libraries}
    tag = f"{python}-{PLATFORM_TAGS[target]}"
    return make_wheel(folder, files={**built, **(files or {})}, tag=tag, **options)


def op_wheel(folder, name, version, library, *requires, files=None, **options):
    """A package whose Python loads one op library."""
    package = name.replace("-", "_")
    own = {
        f"{package}/__init__.py": 'ops = tf.load_op_library(here / "_ops.so")',
        f"{package}/_ops.so": library.build().read_bytes(),
    }
    options = {
        "headers": _requiring(requires),
        "tag": f"py3-none-{PLATFORM_TAGS[LINUX]}",
        **options,
    }
    return make_wheel(folder, name, version, {**own, **(files or {})}, **options)


def _requiring(requirements):
    return [f"Requires-Dist: {requirement}" for requirement in requirements]


def unpack(site, *wheels):
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)
    importlib.invalidate_caches()
    return site
