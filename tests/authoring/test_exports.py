"""A plugin exports only what TensorFlow calls, so it keeps its own copy of a dependency."""

import re
import shlex
import zipfile
from fnmatch import fnmatchcase

import pytest

from tensorflow_plugins.flags import CMAKE_FOLDER, LINUX_EXPORTS, MACOS_EXPORTS, build_flags
from tensorflow_plugins.scaffold import new_project
from tensorflow_plugins_loader.runtime.names import INIT_SYMBOLS
from tests.authoring.test_cmake import cmake, configure, stand_in
from tests.authoring.test_flags import flags_command
from tests.loader.support import write
from tests.support.conda import conda_prefix
from tests.support.environments import Environment, Installation
from tests.support.processes import run

_SOURCE = """
namespace tensorflow { inline int& counter() { static int count; return count; } }
extern "C" int ZSTD_versionNumber() { return 1; }
extern "C" void TF_InitKernel() { tensorflow::counter() = ZSTD_versionNumber(); }
"""
_KEPT = {"TF_InitKernel", "_ZZN10tensorflow7counterEvE5count"}


def exports(library):
    return set(
        run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).stdout.split()
    )


def test_both_systems_lists_agree_and_hold_every_init_function():
    linux = re.findall(r"(\S+\*);", LINUX_EXPORTS.read_text())
    _, *macos = MACOS_EXPORTS.read_text().splitlines()
    assert macos == [f"_{pattern}" for pattern in linux]
    for symbols in INIT_SYMBOLS.values():
        for symbol in symbols:
            assert any(fnmatchcase(symbol, pattern) for pattern in linux), symbol


@pytest.mark.parametrize("inputs", ["mine.o", "-Wl,--whole-archive mine.a -Wl,--no-whole-archive"])
def test_the_flags_hide_the_rest_of_an_object_or_an_archive(inputs, tmp_path):
    site = stand_in(tmp_path / "site", "tensorflow-cpu", "2.20.0")
    run("c++", "-c", "-fPIC", write(tmp_path / "mine.cc", _SOURCE), cwd=tmp_path)
    run("ar", "rc", "mine.a", "mine.o", cwd=tmp_path)

    def linked(*options):
        flags = shlex.split(flags_command(site, "--link", *options).stdout)
        run("c++", *inputs.split(), *flags, "-o", "libmine.so", cwd=tmp_path)
        return exports(tmp_path / "libmine.so")

    assert linked() == _KEPT
    assert linked("--export-all") > {*_KEPT, "ZSTD_versionNumber"}


def test_the_cmake_target_hides_the_rest_unless_told_not_to(tmp_path):
    more = """
add_library(helper SHARED mine.cc)
set_target_properties(helper PROPERTIES TENSORFLOW_PLUGINS_EXPORT_ALL ON)
target_link_libraries(helper PUBLIC tensorflow_plugins::tensorflow)
add_library(through_helper MODULE mine.cc)
target_link_libraries(through_helper PRIVATE helper)
"""
    configure(tmp_path, stand_in(tmp_path / "site", "tensorflow-cpu", "2.20.0"), more=more)
    write(tmp_path / "mine.cc", _SOURCE)
    cmake("--build", "build", cwd=tmp_path)

    assert exports(tmp_path / "build" / "libmine.so") == _KEPT
    assert exports(tmp_path / "build" / "libthrough_helper.so") == _KEPT
    assert "ZSTD_versionNumber" in exports(tmp_path / "build" / "libhelper.so")


_USES_ZSTD = """
#include <cstdio>
extern "C" const char* ZSTD_versionString();
extern "C" size_t ZSTD_compress(void*, size_t, const void*, size_t, int);
extern "C" void TF_InitKernel() {
  char packed[64];
  std::printf("%s %zu\\n", ZSTD_versionString(), ZSTD_compress(packed, 64, "text", 4, 1));
}
"""
_CMAKE = """
cmake_minimum_required(VERSION 3.20)
project(mine CXX)
find_package(tensorflow_plugins REQUIRED)
add_library(mine MODULE mine.cc)
target_link_libraries(mine PRIVATE tensorflow_plugins::tensorflow {archive})
"""


@pytest.mark.wide
@pytest.mark.parametrize("way", ["flags", "cmake", "template", "export-all"])
def test_tensorflow_does_not_replace_a_real_static_zstd(way, tmp_path):
    """TensorFlow 2.20 makes its own zstd global. The last case shows the fault."""
    tensorflow = Installation.of("tensorflow-cpu==2.20.0")
    archive = conda_prefix("zstd-static=1.5.2") / "lib" / "libzstd.a"
    source = write(tmp_path / "mine.cc", _USES_ZSTD)
    library = tmp_path / "libmine.so"
    if way == "cmake":
        write(tmp_path / "CMakeLists.txt", _CMAKE.format(archive=archive))
        python = f"-DPython_EXECUTABLE={tensorflow.python}"
        cmake(".", python, f"-Dtensorflow_plugins_DIR={CMAKE_FOLDER}", cwd=tmp_path)
        cmake("--build", ".", cwd=tmp_path)
    elif way == "template":
        project = new_project("mine", "ops", tmp_path)
        write(project / "native" / "cube.cc", source)
        run(tensorflow.python, "setup.py", "bdist_wheel", cwd=project, env={"LDFLAGS": archive})
        (wheel,) = (project / "dist").iterdir()
        write(library, zipfile.ZipFile(wheel).read("mine/libmine.so"))
    else:
        flags = build_flags(tensorflow.site / "tensorflow", export_all=way == "export-all")
        run("c++", source, archive, *flags.compile, *flags.link, "-o", library)

    environment = Environment.create(tmp_path / "environment", tensorflow)
    variables = {"TF_PLUGINS_PATH": library, "TF_PLUGINS_TRUST": "*", "LD_DEBUG": "bindings"}
    result = environment.run("-c", "import tensorflow", env=variables)
    binding = r"libmine\.so \[0\] to \S+/libtensorflow_\S+ \[0\]: normal symbol `(\w+)"
    replaced = re.findall(binding, result.stderr)
    print(way, len(replaced), result.stdout)
    if way == "export-all":
        assert "ZSTD_compress" in replaced
        assert not result.stdout.startswith("1.5.2 ")
    else:
        assert (replaced, result.stdout) == ([], "1.5.2 13\n")
