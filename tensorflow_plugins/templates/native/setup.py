"""Compiles native/*.cc into the plugin's library. It honours CXX, CXXFLAGS and LDFLAGS."""

import os
import platform
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, PlatformError

TENSORFLOW_LIBRARIES = ["tensorflow_framework", "tensorflow_cc"]


def words(variable, default=""):
    return shlex.split(os.environ.get(variable) or default)


def macos_architecture():
    """TensorFlow's libraries are for one architecture, even under a universal2 Python."""
    named = re.findall(r"-arch\s+(\w+)", os.environ.get("ARCHFLAGS", ""))
    if len(set(named)) > 1:
        raise PlatformError("ARCHFLAGS names several architectures. Build a wheel for each.")
    return named[0] if named else platform.machine()


def compile_shared(output, *arguments):
    command = [*words("CXX", "c++"), "-shared", "-fPIC", "-o", output, *arguments]
    if sys.platform == "darwin":
        command += ["-arch", macos_architecture()]
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    try:
        subprocess.run(list(map(str, command)), check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise CompileError(f"The C++ compiler failed: {error}") from error


def find_tensorflow():
    spec = find_spec("tensorflow")
    if spec is None or spec.origin is None:
        raise PlatformError("TensorFlow's headers are needed: install it, or build in isolation.")
    return Path(spec.origin).parent


def link_flags(tensorflow, scratch):
    """Name TensorFlow's libraries. They are loaded before any plugin, so no path is recorded."""
    if sys.platform == "darwin":
        return [f"-L{tensorflow}", *(f"-l{name}.2" for name in TENSORFLOW_LIBRARIES)]
    # Linking to the real libraries would record their symbol versions, which older releases of
    # TensorFlow lack. Empty ones of the same names give one binary that loads on all of them.
    stubs = [scratch / f"lib{name}.so.2" for name in TENSORFLOW_LIBRARIES]
    for stub in stubs:
        compile_shared(stub, "-nostdlib", f"-Wl,-soname,{stub.name}", "-xc++", os.devnull)
    return ["-Wl,--push-state,--no-as-needed", *stubs, "-Wl,--pop-state"]


def export_flags():
    """Export only what TensorFlow calls, or its copy of a dependency could replace ours."""
    if sys.platform == "darwin":
        return ["-Wl,-exported_symbols_list,native/exports.macos"]
    return ["-Wl,--version-script=native/exports.map"]


class BuildLibrary(build_ext):
    """Builds a plain shared library: TensorFlow loads it, and Python never imports it."""

    def get_ext_filename(self, fullname):
        return os.path.join(*fullname.split(".")) + ".so"

    def build_extension(self, extension):
        if sys.platform == "win32":
            raise PlatformError("This build script supports Linux and macOS.")
        tensorflow = find_tensorflow()
        compile_shared(
            self.get_ext_fullpath(extension.name),
            *("-std=c++17", "-O2", "-Wall", "-isystem", tensorflow / "include"),
            *words("CXXFLAGS"),
            *extension.sources,
            *link_flags(tensorflow, Path(self.build_temp)),
            *export_flags(),
            *words("LDFLAGS"),
        )


class PlatformWheel(bdist_wheel):
    """One wheel for each platform serves every version of Python."""

    def get_tag(self):
        tag = super().get_tag()[2]
        release = re.match(r"macosx_(\d+)_(\d+)", tag)
        if release:
            architecture = macos_architecture()
            oldest = (11, 0) if architecture == "arm64" else (10, 9)
            major, minor = max(oldest, (int(release[1]), int(release[2])))
            tag = f"macosx_{major}_{minor}_{architecture}"
        return "py3", "none", tag


setup(
    ext_modules=[
        Extension("my_plugin.libmy_plugin", sorted(map(str, Path("native").glob("*.cc"))))
    ],
    cmdclass={"build_ext": BuildLibrary, "bdist_wheel": PlatformWheel},
)
