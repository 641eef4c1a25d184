"""The CMake package, in projects that owe nothing to the template."""

import json
import os
import shlex
import sys
import sysconfig

import pytest

from tensorflow_plugins.flags import CMAKE_FOLDER, build_flags
from tensorflow_plugins_loader.manifest import parse_manifest
from tensorflow_plugins_loader.plugin import PluginBuild
from tests.loader.support import install, write
from tests.support.processes import run
from tests.support.templates import compile_library

_PROJECT = """
cmake_minimum_required(VERSION 3.5...3.12)
project(existing CXX)
add_library(mine SHARED mine.cc)

find_package(tensorflow_plugins REQUIRED)
target_link_libraries(mine PRIVATE tensorflow_plugins::tensorflow)
"""
_HELLO = """
#include <cstdio>
#include "tensorflow/c/c_api.h"
extern "C" void TF_InitKernel() { std::printf("Hello from %s\\n", TF_Version()); }
"""
_PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])


def cmake(*arguments, env=None, **options):
    return run("cmake", *arguments, env={"PATH": _PATH, **(env or {})}, **options)


def configure(folder, site, *options, more="", status=0):
    """Configure the project for a Python that has nothing but the folder `site`."""
    write(folder / "CMakeLists.txt", _PROJECT + more)
    write(folder / "mine.cc", "")
    python = write(folder / "python", f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    python.chmod(0o755)
    options += (f"-DPython_EXECUTABLE={python}", f"-Dtensorflow_plugins_DIR={CMAKE_FOLDER}")
    return cmake("-B", "build", *options, cwd=folder, env={"PYTHONPATH": site}, status=status)


def stand_in(site, flavour, version):
    """The shape of an installed TensorFlow. Importing it is an error."""
    files = {"tensorflow/__init__.py": "raise SystemExit('imported')", "tensorflow/include/x.h": ""}
    for name in ("libtensorflow_framework.so.2", "libtensorflow_cc.so.2"):
        files[f"tensorflow/{name}"] = compile_library("", name=name, flags=[f"-Wl,-soname,{name}"])
    install(site, flavour, files, version=version)
    return site


@pytest.mark.wide
def test_two_lines_build_a_plugin_with_the_flags_of_tfplug_flags(environment, tensorflow, tmp_path):
    write(tmp_path / "CMakeLists.txt", _PROJECT)
    write(tmp_path / "mine.cc", _HELLO)
    options = ["-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    options += ["-DCMAKE_CXX_STANDARD=11", "-DCMAKE_CXX_EXTENSIONS=OFF"]
    options += [
        f"-DPYTHON_EXECUTABLE={tensorflow.python}",
        f"-Dtensorflow_plugins_DIR={CMAKE_FOLDER}",
    ]
    cmake("-B", "build", *options, cwd=tmp_path)
    cmake("--build", "build", cwd=tmp_path)

    (compiled,) = json.loads((tmp_path / "build" / "compile_commands.json").read_text())
    flags = build_flags(tensorflow.site / "tensorflow")
    assert set(flags.compile) <= set(shlex.split(compiled["command"]))
    plugin = {"TF_PLUGINS_PATH": tmp_path / "build" / "libmine.so", "TF_PLUGINS_STRICT": 1}
    assert "Hello from 2." in environment.run("-c", "import tensorflow", env=plugin).stdout


@pytest.mark.parametrize(
    ("flavour", "version", "versions"),
    [
        ("tensorflow-cpu", "2.18.1", "==2.18.*"),
        ("tf-nightly", "2.23.0.dev20270101", "==2.23.0.dev20270101"),
    ],
)
def test_installing_records_the_tensorflow(flavour, version, versions, tmp_path):
    site = stand_in(tmp_path / "a site", flavour, version)
    text = 'initialize = "acme:start"  # Not $<CONFIG>; nor ${this}, @that@ or \\n'
    write(tmp_path / "plugin.toml", text)
    more = """
    add_library(second MODULE mine.cc)
    tensorflow_plugins_install(TARGETS mine second DESTINATION ns/acme MANIFEST plugin.toml)
    """
    configure(tmp_path, site, more=more.replace("\n    ", "\n"))
    cmake("--build", "build", cwd=tmp_path)
    cmake("--install", "build", "--prefix", "out", cwd=tmp_path)

    package = tmp_path / "out" / "ns" / "acme"
    libraries = tuple(f"{flavour}-{version}/lib{name}.so" for name in ("mine", "second"))
    manifest = parse_manifest((package / "plugin.toml").read_bytes(), "")
    assert manifest.builds == (PluginBuild(versions, libraries, f"{flavour}=={version}"),)
    assert (package / "plugin.toml").read_text().startswith(f"{text}\n")
    assert "PATH" not in run("readelf", "--dynamic", package / libraries[0]).stdout


@pytest.mark.parametrize("fault", ["not installed", "over each other", "so.2 is missing"])
def test_a_tensorflow_that_cannot_be_built_against_is_explained(fault, tmp_path):
    site = tmp_path / "site"
    if fault != "not installed":
        stand_in(site, "tensorflow-cpu", "2.18.1")
    if fault == "over each other":
        stand_in(site, "tensorflow", "2.22.1")
    if fault == "so.2 is missing":
        (site / "tensorflow" / "libtensorflow_cc.so.2").unlink()

    assert fault in " ".join(configure(tmp_path, site, status=1).stderr.split())


def test_an_activated_environment_needs_no_option(plain_install, tmp_path):
    write(tmp_path / "CMakeLists.txt", _PROJECT)
    write(tmp_path / "mine.cc", "")
    site = stand_in(tmp_path / "site", "tensorflow-cpu", "2.18.1")
    active = {"PATH": f"{plain_install.python.parent}{os.pathsep}{_PATH}", "PYTHONPATH": site}

    assert "tensorflow-cpu==2.18.1" in cmake("-B", "build", cwd=tmp_path, env=active).stdout
    assert str(plain_install.prefix) in (tmp_path / "build" / "CMakeCache.txt").read_text()
