"""Each rule, on small made-up packages that are really imported.

`broken_environments.py` has published packages for the same rules.
"""

import json
import shutil
import socket
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tensorflow_plugins.cli import main
from tensorflow_plugins.doctor import diagnose
from tensorflow_plugins_release.environment import read_environment
from tests.support.templates import compile_library
from tests.support.wheels import make_wheel

TENSORFLOW = """
from types import SimpleNamespace as Space
__version__ = "2.22.1"
keras = Space(layers=Space(Dense=None))
def add(one, other): return Space(numpy=int)
"""


def unpack(site, name, files, version="1.0", requires=()):
    """Install a distribution. A string for `files` is the code of its one package."""
    if isinstance(files, str):
        files = {f"{name}/__init__.py": files}
    files = {path: f.read_bytes() if isinstance(f, Path) else f for path, f in files.items()}
    headers = [f"Requires-Dist: {requirement}" for requirement in requires]
    wheel = make_wheel(site.parent / "wheels", name, version, files, headers=headers)
    zipfile.ZipFile(wheel).extractall(site)


def only_finding(environment, **options):
    (finding,) = diagnose(environment.python, **options).findings
    return finding


def test_the_problem_comes_first_and_names_both_sides_once(empty, capsys):
    unpack(empty.site, "base", "", "3.0")
    unpack(empty.site, "middle", "from base import removed", requires=["base"])
    unpack(empty.site, "app", "import middle", requires=["middle"])
    unpack(empty.site, "tool", "import middle", requires=["middle"])

    assert main(["doctor", "--python", str(empty.prefix)]) == 1

    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == (
        "app 1.0 does not work: middle 1.0 asks for something that base 3.0 does not have. "
        "Try another version of middle or base."
    )
    assert lines[1].startswith("  import app: ImportError: cannot import name 'removed'")
    assert lines[2] == "  This also breaks tool."
    assert lines[4].startswith(f"Environment:    {empty.prefix} (Python 3.")
    assert lines[-2].startswith("1 problem found.")
    assert lines[-1] == f"To look for a fix, run: tfplug doctor --fix --python {empty.prefix}"

    assert main(["doctor", "--python", str(empty.prefix), "--json", "--ignore", "App"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert {"ok", "tensorflow", "hook", "outcomes", "fingerprint", "packages"} < report.keys()
    (finding,) = report["findings"]
    assert report["problems"] == [finding["message"]]
    assert (finding["distributions"], finding["suspects"][:2]) == (["tool"], ["base", "middle"])


def test_what_does_no_harm_is_a_note_and_a_pass_says_what_was_checked(empty, capsys, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    unpack(empty.site, "pinned", "import lean", requires=["lean<1", "unused; extra == 'x'"])
    unpack(empty.site, "lean", {"lean/__init__.py": "", "lean/tests/__init__.py": ""})
    shutil.rmtree(empty.site / "lean" / "tests")
    unpack(empty.site, "one", {"space/__init__.py": "# one"})
    unpack(empty.site, "two", {"space/__init__.py": "# two"})
    unpack(empty.site, "gui", "import os; os.environ['DISPLAY']")
    unpack(empty.site, "gpu", "raise OSError('libcuda.so.1: cannot open shared object file')")
    unpack(empty.site, "sloppy", {"thing.py": "", "tests/__init__.py": "1/0", "tests/a.py": ""})

    assert main(["doctor", "--python", str(empty.python)]) == 0

    assert capsys.readouterr().out.partition("Notes:\n")[2].splitlines() == [
        "  gpu 1.0 was not checked: it needs a GPU driver.",
        "  gui 1.0 was not checked: it needs a display.",
        "  Files are missing from lean, and no import has missed them.",
        "  two 1.0 has replaced space/__init__.py of one 1.0.",
        "  pinned 1.0 requires lean<1, and lean 1.0 is installed.",
        "",
        "Checked:",
        "  the files and requirements of 7 distributions",
        "  the import of 6 modules",
        "",
        "No problems found.",
    ]


def test_imports_stay_offline_and_write_nothing_here(empty, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        call = f"import socket; socket.socket().connect({server.getsockname()})"
        unpack(empty.site, "caller", call)
        unpack(empty.site, "messy", "import sys; open('litter', 'w'); assert not sys.stdin.read()")
        monkeypatch.chdir(tmp_path)
        before = set(tmp_path.rglob("*"))

        diagnosis = diagnose(empty.python)

        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert set(tmp_path.rglob("*")) == before
    assert (diagnosis.ok, diagnosis.imported) == (True, ("messy",))
    assert "uses the network" in diagnosis.notes[0]


def test_a_crash_or_an_exit_is_blamed_on_its_package_and_the_rest_are_still_tried(empty):
    unpack(empty.site, "crasher", "import os; os.abort()")
    unpack(empty.site, "fine", "")
    unpack(empty.site, "leaver", "import os; print('no licence'); os._exit(0)")
    unpack(empty.site, "spoiler", "import sys; sys.modules['colorsys'] = None")
    unpack(empty.site, "victim", "import colorsys")

    diagnosis = diagnose(empty.python)

    crash, leave = diagnosis.findings
    assert (crash.distributions, crash.error) == (("crasher",), "the process died (Aborted)")
    assert leave.error == "the process exited with status 0, after printing: no licence"
    assert diagnosis.imported == ("fine", "spoiler", "victim")


def test_an_earlier_import_does_not_rescue_a_package(empty):
    unpack(
        empty.site, "early", "import os, sys; os.environ['HELP'] = '1'; sys.modules['gone'] = os"
    )
    unpack(empty.site, "late", "import os; os.environ['HELP']")
    unpack(empty.site, "needy", "import gone", requires=["gone-dist>=2"])

    late, needy = diagnose(empty.python).findings

    assert late.distributions == ("late",)
    assert (needy.cause, needy.requirements) == ("requirement", ("gone-dist>=2",))


def test_an_error_inside_a_call_names_the_caller_too(empty):
    unpack(empty.site, "base", "def __getattr__(name): raise AttributeError('removed in 2')", "2.0")
    unpack(empty.site, "app", "import base; base.float_", requires=["base"])
    assert only_finding(empty).suspects == ("base", "app")


def test_of_two_that_share_a_package_the_one_with_more_is_kept(empty):
    unpack(
        empty.site, "mongo", {"mongo/__init__.py": "from bson import A", "bson/__init__.py": "A=1"}
    )
    unpack(empty.site, "bson", "")
    finding = only_finding(empty)
    assert (finding.uninstall, finding.reinstall) == (("bson",), ("mongo",))


def test_a_name_comes_from_metadata_and_is_never_guessed(empty):
    unpack(empty.site, "guesser", "import yaml")
    unpack(empty.site, "namer", "import tf_keras", requires=["tf-keras>=2.16; extra == 'tf'"])

    guesser, namer = diagnose(empty.python).findings

    assert "imports yaml, which is not installed" in guesser.message
    assert guesser.requirements == ()
    assert namer.requirements == ("tf-keras>=2.16",)


def test_an_import_that_succeeds_as_an_empty_package_is_a_failure(empty):
    unpack(empty.site, "opencv", {"cv2/__init__.py": "", "cv2/data.bin": ""})
    unpack(empty.site, "app", "import cv2; cv2.imread", requires=["opencv"])
    (empty.site / "cv2" / "__init__.py").unlink()

    finding = only_finding(empty)

    assert (finding.cause, finding.reinstall) == ("damaged-files", ("opencv",))
    assert finding.distributions == ("opencv", "app")


def test_a_shared_package_works_without_the_init_that_a_neighbour_took_with_it(empty):
    unpack(empty.site, "vendor-maths", {"vendor/__init__.py": "", "vendor/maths/__init__.py": ""})
    (empty.site / "vendor/__init__.py").unlink()
    assert diagnose(empty.python).ok

    (empty.site / "vendor/maths/__init__.py").unlink()
    assert only_finding(empty).reinstall == ("vendor-maths",)


def test_a_lost_or_changed_file_is_found_below_the_top_level(empty):
    files = {"lost/__init__.py": "", "lost/a/__init__.py": "from . import b", "lost/a/b.py": ""}
    unpack(empty.site, "lost", files)
    (empty.site / "lost" / "a" / "b.py").unlink()
    unpack(empty.site, "edited", "")
    (empty.site / "edited" / "__init__.py").write_text("def cut(")

    edited, lost = diagnose(empty.python).findings

    assert (edited.reinstall, lost.reinstall) == (("edited",), ("lost",))
    assert lost.checks == ("import lost.a",)


def test_an_overwritten_library_is_a_problem_though_the_import_works(empty):
    for name, code in {"runtime-gpu": "int gpu;", "runtime": "int cpu;"}.items():
        unpack(empty.site, name, {"rt/__init__.py": "", "rt/lib.so": compile_library(code)})

    finding = only_finding(empty)

    assert finding.message.startswith("runtime 1.0 was installed over runtime-gpu 1.0")
    assert (finding.uninstall, finding.reinstall) == ((), ()), "the user must choose"
    assert diagnose(empty.python, ignore=["runtime-gpu"]).ok


def test_a_gpu_build_is_never_given_up_for_the_one_that_overwrote_it(empty):
    gpu, cpu = compile_library("int gpu;"), compile_library("int cpu;")
    unpack(empty.site, "runtime-gpu", {"rt/__init__.py": "", "rt/lib.so": gpu, "rt/cuda.so": gpu})
    unpack(empty.site, "runtime", {"rt/__init__.py": "", "rt/lib.so": cpu})
    finding = only_finding(empty)
    assert (finding.uninstall, finding.reinstall) == (("runtime",), ("runtime-gpu",))

    unpack(empty.site, "app", "", requires=["runtime"])
    assert only_finding(empty).uninstall == ()


def test_a_library_is_linked_against_the_distribution_that_supplies_it(empty):
    def engine(function):
        code = f"namespace engine {{ void start() {{}} void {function}() {{}} }}"
        return compile_library(code, name="libengine.so", flags=["-Wl,-soname,libengine.so"])

    opens = "import ctypes; ctypes.CDLL(__path__[0] + '/libengine.so')"
    unpack(
        empty.site,
        "engine",
        {"engine/__init__.py": opens, "engine/libengine.so": engine("present")},
    )
    for name, function in {"stale": "removed", "fresh": "present"}.items():
        calls = f"void start(); void {function}(); void call() {{ start(); {function}(); }}"
        code = f"namespace engine {{ {calls} }}"
        library = compile_library(code, flags=[engine(function)])
        unpack(
            empty.site, name, {f"{name}/__init__.py": "LATER = 'ops.so'", f"{name}/ops.so": library}
        )

    finding = only_finding(empty)

    assert (finding.cause, finding.suspects) == ("link", ("stale", "engine"))
    assert "engine 1.0 lacks a symbol it needs (engine::removed())" in finding.message


@pytest.mark.parametrize(
    ("requires", "cause", "words"),
    [
        ([], "link", "net 1.0 lacks a symbol it needs (netSimulate)"),
        (["net==2.0"], "requirement", "requires net==2.0, and net 1.0 is installed"),
    ],
)
def test_of_several_suppliers_the_one_with_the_nearest_symbols_is_blamed(
    empty, requires, cause, words
):
    def library(name, *functions):
        code = "".join(f"void {function}() {{}}" for function in functions)
        return compile_library(code, name=name, flags=[f"-Wl,-soname,{name}"], language="c")

    suppliers = {
        "maths": library("libmaths.so", "mathsAdd"),
        "net": library("libnet.so", "netSend"),
    }
    for name, path in suppliers.items():
        unpack(empty.site, name, {f"{name}/{path.name}": path})
    calls = "void mathsAdd(), netSend(), netSimulate(); void f() { mathsAdd(); netSend(); }"
    flags = [*suppliers.values(), "-Wl,-rpath,$ORIGIN/../maths:$ORIGIN/../net"]
    core = compile_library(f"{calls} void g() {{ netSimulate(); }}", flags=flags, language="c")
    opens = "import ctypes; ctypes.CDLL(__path__[0] + '/core.so')"
    files = {"engine/__init__.py": opens, "engine/core.so": core}
    unpack(empty.site, "engine", files, requires=requires)
    unpack(empty.site, "app", {"app.py": "import engine"})

    finding = only_finding(empty)

    assert (finding.cause, set(finding.distributions)) == (cause, {"engine", "app"})
    assert words in finding.message


def test_a_library_that_another_one_opens_is_the_one_that_is_blamed(empty):
    def library(name, code, *needs):
        paths = [f"-Wl,-rpath,$ORIGIN/../{each.stem.removeprefix('lib')}" for each in needs]
        flags = [f"-Wl,-soname,lib{name}.so", *needs, *paths]
        return compile_library(code, name=f"lib{name}.so", flags=flags, language="c")

    jit = library("jit", "void jitOpen() {}")
    sparse = library("sparse", "void jitOpen(), jitNew(); void mul() { jitOpen(); jitNew(); }", jit)
    engine = library("engine", "void mul(); void run() { mul(); }", sparse)
    unpack(empty.site, "jit", {"jit/libjit.so": jit})
    unpack(empty.site, "sparse", {"sparse/libsparse.so": sparse})
    opens = "import ctypes; ctypes.CDLL(__path__[0] + '/libengine.so')"
    unpack(empty.site, "engine", {"engine/__init__.py": opens, "engine/libengine.so": engine})

    finding = only_finding(empty)

    assert finding.suspects == ("sparse", "jit")
    assert "engine" in finding.distributions


def test_with_an_unmet_requirement_the_extension_modules_are_tried(empty):
    def extension(name, *flags):
        code = f"""#include <Python.h>
            static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "{name}"}};
            PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModule_Create(&module); }}"""
        flags = [f"-I{sysconfig.get_path('include')}", "-Wl,--no-as-needed", *flags]
        return {f"gui/{name}.abi3.so": compile_library(code, flags=flags, language="c")}

    toolkit = compile_library("", name="libkit.so.2", flags=["-Wl,-soname,libkit.so.2"])
    files = {"gui/__init__.py": "", **extension("core", toolkit)}
    unpack(empty.site, "gui", files, requires=["kit>=2", "other"])
    unpack(empty.site, "kit", {"kit/libkit.so.1": compile_library("")})
    assert only_finding(empty).requirements == ("kit>=2",)

    # A vendored copy says nothing of the package.
    vendored = {"ide/__init__.py": "", "ide/_vendor/core.abi3.so": files["gui/core.abi3.so"]}
    unpack(empty.site, "ide", vendored, requires=["kit>=2"])
    # Beside one that works, it is an optional part.
    unpack(empty.site, "gui", files | extension("plain"), requires=["kit>=2"])
    assert diagnose(empty.python).ok


def test_generated_code_is_tried_unless_it_is_private_or_has_an_older_variant(empty):
    check = "def ValidateProtobufRuntimeVersion(domain, major, *rest): assert major <= 5"
    unpack(empty.site, "protobuf", {"protobuf/__init__.py": check}, "5.29.6")
    generated = "from protobuf import *\nValidateProtobufRuntimeVersion(None,\n {}, 1, 0)"
    new, old = generated.format(6), generated.format(5)
    unpack(empty.site, "meta", {"meta/__init__.py": "", "meta/a_pb2.py": new})
    unpack(empty.site, "sdk", {"sdk/__init__.py": "", "sdk/_sandbox/a_pb2.py": new})
    unpack(
        empty.site,
        "both",
        {"both/__init__.py": "", "both/v6/a_pb2.py": new, "both/v5/a_pb2.py": old},
    )

    finding = only_finding(empty)

    assert (finding.cause, finding.suspects) == ("protobuf", ("meta", "protobuf"))
    assert "protobuf 6.1.0 or later, and protobuf 5.29.6" in finding.message
    assert finding.requirements == ()

    # Only the pin of a package that it breaks tells where it should go.
    unpack(empty.site, "user", "import meta.a_pb2", requires=["meta>=2"])
    unpack(empty.site, "bystander", "", requires=["meta<1"])
    assert only_finding(empty).requirements == ("meta>=2",)


def test_an_import_that_fails_only_after_tensorflow(empty):
    unpack(empty.site, "tensorflow", TENSORFLOW, "2.22.1")
    unpack(empty.site, "triton", "import os, sys\nif 'tensorflow' in sys.modules: os.abort()")

    finding = only_finding(empty)

    assert (finding.cause, finding.checks) == ("import-order", ("import tensorflow, triton",))
    assert "Import triton before tensorflow" in finding.message
    assert only_finding(empty, only=finding.distributions) == finding
    assert diagnose(empty.python, ignore=["tensorflow"]).ok


def test_two_flavours_over_each_other_explain_the_broken_import(empty):
    unpack(empty.site, "tensorflow", "", "2.22.1")
    unpack(empty.site, "tensorflow-cpu", {"tensorflow/__init__.py": "raise ImportError"}, "2.21.0")

    diagnosis = diagnose(empty.python)

    (problem,) = diagnosis.problems
    assert f'"uv pip uninstall --python {empty.python} tensorflow tensorflow-cpu"' in problem
    assert diagnosis.fingerprint is None


def test_a_stub_and_the_distribution_behind_it_are_one_flavour(empty):
    unpack(empty.site, "tensorflow", "", "2.15.1", requires=["tensorflow-intel==2.15.1"])
    unpack(empty.site, "tensorflow-intel", {"tensorflow/__init__.py": TENSORFLOW}, "2.15.1")
    assert diagnose(empty.python).ok


def test_a_change_is_tried_without_making_it(empty, tmp_path):
    unpack(empty.site, "base", {"base/__init__.py": "", "base_extra.py": ""}, "3.0")
    unpack(empty.site, "rival", "")
    absent = "assert not find_spec('rival') and not find_spec('base_extra')"
    listed = "assert sorted(d.version for d in distributions()) == ['1.0', '2.0']"
    start = "from importlib.util import find_spec; from importlib.metadata import distributions"
    unpack(empty.site, "app", f"from base import removed; {start}; {absent}; {listed}")
    unpack(tmp_path / "new", "base", "removed = 1", "2.0")
    environment = read_environment(empty.prefix)

    assert not diagnose(environment.changed(tmp_path / "new"), only=["app"]).ok
    diagnosis = diagnose(environment.changed(tmp_path / "new", without=["rival"]), only=["app"])
    assert (diagnosis.ok, diagnosis.imported) == (True, ("app",))
