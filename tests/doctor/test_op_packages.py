"""Packages that load their own libraries into TensorFlow."""

import json
import signal
import subprocess

import pytest

from tests.loader.support import install, is_running, wait_until, write
from tests.support.downloads import download_wheel
from tests.support.environments import Environment, Installation
from tests.support.templates import compile_library
from tests.support.wine import TENSORFLOWS, WindowsEnvironment, compile_dll

_LOAD = """
import os
import tensorflow as tf

def load(name):
    tf.load_op_library(os.path.join(os.path.dirname(__file__), name))
"""
_EAGER = _LOAD + 'load("_ops.so")'
_LAZY = _LOAD + 'def first_use(): load("_ops.so")'
_QUIET = _LOAD + 'try: load("_ops.so")\nexcept tf.errors.NotFoundError: pass'
_CALL = 'extern "C" void *{0}(); void *call_{0}() {{ return {0}(); }}\n'


@pytest.fixture
def library(tensorflow):
    """Compiles a library that links to TensorFlow, and that also calls the named functions."""

    def make(*functions, code="", flags=()):
        source = "".join(map(_CALL.format, ("TF_NewStatus", *functions))) + code
        return compile_library(source, tensorflow, flags=flags)

    return make


def package(environment, name, code, files):
    members = {f"{name}/{path}": content for path, content in files.items()}
    install(environment.site, name, {f"{name}/__init__.py": code, **members})


def doctor(environment, *options, status, **keywords):
    report = json.loads(
        environment.tfplug("doctor", "--json", *options, status=status, **keywords).stdout
    )
    assert report["ok"] == (status == 0)
    return {package["name"]: package for package in report["packages"]}


def verdicts(packages):
    """The cause or status of each package that a test made. TensorFlow may bring one of its own."""
    return {
        name: package["cause"] or package["status"]
        for name, package in packages.items()
        if name != "tensorflow-io-gcs-filesystem"
    }


def test_a_library_that_does_not_link_is_found_however_it_is_loaded(environment, library):
    good, stale = library(), library("TF_Removed")
    package(environment, "good", _EAGER, {"_ops.so": good, "libleftover_test.so": stale})
    package(environment, "choice", _LAZY, {"cpu/_ops.so": good, "cuda/_ops.so": stale})
    package(environment, "unrelated", "", {"_fast.so": compile_library("")})
    for name, code in {"eager": _EAGER, "lazy": _LAZY, "quiet": _QUIET}.items():
        package(environment, name, code, {"_ops.so": stale})
    gpu = library("__cudaRegisterFatBinary")
    package(
        environment, "partly", _EAGER + '; LATER = "_gpu.so"', {"_ops.so": good, "_gpu.so": gpu}
    )
    package(environment, "gpu", _LAZY, {"_ops.so": gpu})
    package(environment, "icu", _EAGER, {"_ops.so": library("icudt77_dat")})
    # It works only in a process that has imported another package first.
    helper = compile_library('extern "C" void *help() { return 0; }')
    opens = "import ctypes; ctypes.CDLL(__path__[0] + '/libhelp.so', ctypes.RTLD_GLOBAL)\n"
    package(
        environment, "helped", opens + _LAZY, {"_ops.so": library("help"), "libhelp.so": helper}
    )
    package(environment, "helpless", _LAZY, {"_ops.so": library("help")})
    driver = compile_library(
        'extern "C" void *drive() { return 0; }', flags=["-Wl,-soname,libx.so"]
    )
    package(environment, "driverless", _LAZY, {"_ops.so": library("drive", flags=[driver])})

    found = doctor(environment, status=1)

    works = dict.fromkeys(["good", "choice", "helped", "partly"], "works")
    assert verdicts(found) == works | dict.fromkeys(
        ["eager", "lazy", "quiet", "icu", "helpless", "gpu", "driverless"], "link"
    )
    for name in ("eager", "lazy", "quiet"):
        assert "lacks a symbol it needs (TF_Removed)" in found[name]["reason"]
        assert f'Run "tfplug compat {name}' in found[name]["reason"]
    assert "icudt77_dat, which none of its libraries defines" in found["icu"]["reason"]
    assert found["partly"]["reason"].startswith("its _gpu.so does not load (it needs the symbol")
    assert "libx.so, which was not found. Install the driver" in found["driverless"]["reason"]
    assert found["choice"]["reason"].startswith("its cuda/_ops.so does not load (TensorFlow")
    assert found["good"]["reason"] is None
    assert found["lazy"]["libraries"] == [str(environment.site / "lazy" / "_ops.so")]


def test_a_healthy_environment_with_builds_passes_without_the_release_extra(environment, library):
    package(environment, "good", _EAGER, {"_ops.so": library()})
    package(environment, "damaged", "", {"_fast.so": library().read_bytes()[:100]})
    builds = {"<2": "old.so", ">=2": "new.so"}
    manifest = "".join(
        f'[[builds]]\ntensorflow = "{versions}"\nlibraries = ["{file}"]\n'
        for versions, file in builds.items()
    )
    kernels = library(code='extern "C" void TF_InitKernel() {}')
    files = {
        "acme/plugin.toml": manifest,
        "acme/old.so": library("TF_Removed"),
        "acme/new.so": kernels,
    }
    install(environment.site, "acme", {"acme/__init__.py": "", **files}, "acme = acme")
    for name in ("xxhash", "isal", "requests", "filelock", "uv"):
        # TensorFlow may import these itself, in its own process.
        absent = f"import sys; sys.argv[1:] == ['doctor'] and sys.modules.update({name}=None)\n"
        (environment.site / f"no_{name}.pth").write_text(absent)

    lines = [" ".join(line.split()) for line in environment.tfplug("doctor").stdout.splitlines()]

    assert "good 1.0 works 1" in lines
    (plugin,) = (line for line in lines if line.startswith("acme"))
    assert plugin.startswith("acme 1.0 loaded kernels build: >=2 ")
    assert not any("damaged" in line for line in lines), "it has nothing to do with TensorFlow"
    assert lines[-1] == "No problems found."


@pytest.mark.wide
def test_other_failures_are_confirmed_in_a_process_of_their_own(environment, library):
    def at_load(statement):
        return library(
            code=f"#include <cstdlib>\nstatic int once = [] {{ {statement}; return 0; }}();"
        )

    good, crash = library(), at_load("abort()")
    clash = 'if (getenv("TAKEN")) abort(); setenv("TAKEN", "{}", 1)'
    pair = {f"{name}.so": at_load(clash.format(name)) for name in ("avx2", "avx512")}
    package(environment, "variants", _LOAD + 'CHOICES = "avx2.so", "avx512.so"', pair)
    first = "import sys; assert 'tensorflow' not in sys.modules\n"
    package(environment, "first", first + _EAGER, {"_ops.so": good})
    package(environment, "needy", "import absent\n" + _EAGER, {"_ops.so": good})
    package(environment, "crasher", _LAZY, {"_ops.so": crash})
    package(environment, "tested", _EAGER, {"_ops.so": good, "libleftover_test.so": crash})
    package(environment, "cut", _EAGER, {"_ops.so": good.read_bytes()[:100]})

    found = doctor(environment, status=1)

    works = dict.fromkeys(["variants", "first", "tested"], "works")
    assert verdicts(found) == works | {"needy": "import", "crasher": "crash", "cut": "link"}
    assert found["first"]["reason"] == "it must be imported before TensorFlow."
    assert "imports absent, which is not installed" in found["needy"]["reason"]
    assert (
        f"died (Aborted) while loading {environment.site}/crasher/_ops.so"
        in found["crasher"]["reason"]
    )
    assert "cut/_ops.so is truncated" in found["cut"]["reason"]


@pytest.mark.wide
def test_a_package_that_hangs_is_blamed_and_no_other(environment, library):
    package(environment, "hanger", "import time; time.sleep(600)", {"_ops.so": library()})
    package(environment, "good", _EAGER, {"_ops.so": library()})

    found = doctor(environment, "--timeout", 40, status=1)

    assert verdicts(found) == {"hanger": "crash", "good": "works"}
    assert "did not end within 40 seconds" in found["hanger"]["reason"]


@pytest.mark.wide
def test_a_signal_ends_it_without_another_try(environment, library, tmp_path):
    # It fails in the fork, and then hangs in its second library.
    pid = tmp_path / "pid"
    hang = f'#include <cstdlib>\nint once = system("echo $$ >> {pid}; exec sleep 600");'
    code = "import os, sys\nif 'tensorflow' in sys.modules: os._exit(1)\nUSES = 'a.so', 'b.so'"
    package(environment, "hanger", code, {"a.so": library(), "b.so": library(code=hang)})

    command = [environment.python, "-m", "tensorflow_plugins", "doctor"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        wait_until(lambda: pid.exists() and pid.read_text())
        process.terminate()
        assert process.wait(100) == 128 + signal.SIGTERM
    (sleeper,) = pid.read_text().split()
    wait_until(lambda: not is_running(int(sleeper)))


def test_packages_are_listed_when_tensorflow_does_not_run(environment, library):
    package(environment, "waiting", _EAGER, {"_ops.so": library()})
    write(environment.site / "tensorflow" / "__init__.py", "raise ImportError")

    assert verdicts(doctor(environment, status=1)) == {"waiting": "unknown"}


@pytest.mark.wide
@pytest.mark.parametrize(("version", "cause"), [("2.18.1", "works"), ("2.20.0", "link")])
def test_real_packages(version, cause, tmp_path):
    environment = Environment.create(
        tmp_path / "environment", Installation.of(f"tensorflow-cpu=={version}")
    )
    environment.install(*map(download_wheel, ["tensorflow-text==2.18.1", "tensorflow-io==0.37.1"]))

    found = doctor(environment, status=1)

    if version == "2.18.1":  # It comes with that TensorFlow, and raises when it is imported.
        assert found["tensorflow-io-gcs-filesystem"]["status"] == "works"
    assert verdicts(found) == {
        "tensorflow-text": cause,
        "tensorflow-io": "link",
    }


@pytest.mark.wide
def test_condas_tensorflow_beside_a_package_that_it_imports_and_does_not_require(tmp_path):
    environment = Environment.create(tmp_path / "environment", Installation.of("conda:2.18"))
    environment.install(download_wheel("tensorflow-io-gcs-filesystem==0.37.1"))

    assert doctor(environment, status=0)["tensorflow-io-gcs-filesystem"]["status"] == "works"


@pytest.mark.wide
def test_on_windows(tmp_path):
    environment = WindowsEnvironment.create(tmp_path / "environment", TENSORFLOWS[-1])
    # Wine lets a DLL load that only lacks a function, so the stale one lacks a whole DLL.
    for name, dll in {"good": "_pywrap_tensorflow_common.dll", "stale": "tensorflow.dll"}.items():
        stand_in = compile_dll("__declspec(dllexport) void TF_NewStatus(void) {}", dll)
        call = "void TF_NewStatus(void); __declspec(dllexport) void call(void) { TF_NewStatus(); }"
        # Op packages name their DLLs .so on Windows too.
        package(environment, name, _LAZY, {"_ops.so": compile_dll(call, flags=[stand_in])})

    found = doctor(environment, "--timeout", "900", status=1, timeout=1800)

    assert verdicts(found) == {"good": "works", "stale": "link"}, found
    assert "a DLL it needs is missing" in found["stale"]["reason"]
