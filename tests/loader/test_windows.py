"""Windows CPython and TensorFlow, under Wine. An import is slow, so each serves many tests.

Wine links a DLL that lacks a function, so that error is only in test_link_errors.py.
"""

import pytest

from tests.loader.support import install, install_package, observe, write
from tests.support.wine import TENSORFLOWS, WindowsEnvironment, compile_dll, windows_path

pytestmark = pytest.mark.wide

PRELUDE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>
#define EXPORT __declspec(dllexport)
EXPORT int calls;
void driver(void);

/* Looks the C API up, since the DLL that has it differs between versions. */
static void* call(const char* name, void* first, void* second) {
  HMODULE api = GetModuleHandleA("_pywrap_tensorflow_common.dll");
  if (!api) api = GetModuleHandleA("_pywrap_tensorflow_internal.pyd");
  return ((void* (*)(void*, void*))GetProcAddress(api, name))(first, second);
}
static void define(char* name) {
  void* op = call("TF_NewOpDefinitionBuilder", name, 0);
  call("TF_RegisterOpDefinition", op, call("TF_NewStatus", 0, 0));
}
static void unlock(void) { DeleteFileA("lock"); }
"""
TAKE_LOCK = """
HANDLE lock = CreateFileA("lock", GENERIC_WRITE, 0, 0, CREATE_NEW, 0, 0);
if (lock == INVALID_HANDLE_VALUE) abort();
CloseHandle(lock), atexit(unlock);
"""
START_DESCENDANT = r"""
STARTUPINFOA startup = {sizeof startup};
PROCESS_INFORMATION process;
char command[] = "python.exe -IS -c __import__('time').sleep(600)";
if (!CreateProcessA(0, command, 0, 0, TRUE, 0, 0, 0, &startup, &process)) abort();
FILE* file = fopen("descendant", "w");
fprintf(file, "%lu", process.dwProcessId), fclose(file);
"""

SCRIPT = """
import ctypes, os
ctypes.CDLL(os.path.abspath("elsewhere/opened.dll"))
import tensorflow as tf
seen["calls"] = {{name: ctypes.c_int.in_dll(ctypes.CDLL(name), "calls").value for name in {good}}}
"""
TOOLKIT_ONLY = """
import tensorflow_plugins as tfp
seen["op"] = tfp.ops("a-ops").echo.__name__
kernel32 = ctypes.windll.kernel32
descendant = kernel32.OpenProcess(0x100000, 0, int(open("descendant").read()))
seen["descendant runs"] = bool(descendant and kernel32.WaitForSingleObject(descendant, 0))
try:
    tf.load_op_library(str(tfp.discover()[-1].location / "acme" / "unfit.dll"))
except tf.errors.NotFoundError as error:
    seen["notes"] = error.__notes__
"""
GOOD = ["a_ops.dll", "b_on_path.dll", "c_opened.dll", "d_lock.dll"]
CAUSES = {
    "x-crash": "crashes while loading (access violation writing 0x0",
    "x-dll": "a DLL it needs is missing. Install the driver or package that has it, or add its "
    "folder to PATH.",
    "x-exit": "ends the process while loading, with exit status 7 (no licence)",
    "x-raise": "crashes while loading, with code 0xC0000374 (heap corruption)",
    "x-text": "is truncated, or is not a library",
}


def plugin(name, statements, *links):
    source = f"{PRELUDE} EXPORT void TF_InitKernel(void) {{ {statements} calls++; }}"
    return compile_dll(source, name, flags=links)


def driver(name):
    return compile_dll("__declspec(dllexport) void driver(void) {}", name)


def with_good_plugins(folder, tensorflow, toolkit):
    environment = WindowsEnvironment.create(folder, tensorflow, toolkit)
    write(folder / "drivers" / "on_path.dll", driver("on_path.dll"))
    write(folder / "elsewhere" / "opened.dll", driver("opened.dll"))
    habits = [
        ('define("Echo");',),
        ("driver();", driver("on_path.dll")),
        ("driver();", driver("opened.dll")),
        (TAKE_LOCK,),
    ]
    for name, habit in zip(GOOD, habits, strict=True):
        write(environment.site / "tensorflow-plugins" / name, plugin(name, *habit))
    return environment, {"WINEPATH": windows_path(folder / "drivers")}


@pytest.fixture(scope="module", params=TENSORFLOWS)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def run(version, tmp_path_factory):
    environment, variables = with_good_plugins(tmp_path_factory.mktemp("ours"), version, True)
    site = environment.site
    last_words = 'fputs("no licence", stderr); fflush(stderr); exit(7);'
    absent = plugin("unfit.dll", "driver();", driver("absent.dll"))
    install_package(site, "x-crash", "", plugin("crash.dll", "*(volatile int*)0 = 0;"))
    install_package(site, "x-dll", "", absent)
    install_package(site, "x-exit", "", plugin("exit.dll", START_DESCENDANT + last_words))
    install_package(
        site, "x-raise", "", plugin("raise.dll", "RaiseException(0xC0000374, 0, 0, 0);")
    )
    install_package(site, "x-text", "", write(site.parent / "text.dll", "text\n" * 99))
    install(site, "acme", {"acme/unfit.dll": absent})
    return observe(environment, SCRIPT.format(good=GOOD) + TOOLKIT_ONLY, env=variables)


def test_what_loads_on_stock_tensorflow_loads_with_us(run, version, tmp_path):
    environment, variables = with_good_plugins(tmp_path, version, False)
    # It scans the folder by itself only if it lies in a site-packages, and the shared one does not.
    folder = environment.site / "tensorflow-plugins"
    variables["TF_PLUGGABLE_DEVICE_LIBRARY_PATH"] = windows_path(folder)
    script = f"seen = {{}}\n{SCRIPT.format(good=GOOD)}\nprint(seen['calls'])"
    assert environment.run("-c", script, env=variables).stdout.strip() == str(run.seen["calls"])
    assert run.seen["calls"] == dict.fromkeys(GOOD, 1)
    assert "were not tried first" not in run.stderr


@pytest.mark.parametrize("name", CAUSES)
def test_one_warning_names_the_cause(run, name):
    assert CAUSES[name] in run.warning(name)


def test_ops_have_wrappers(run):
    assert run.seen["op"] == "echo"


def test_descendants_end_with_the_child(run):
    assert run.seen["descendant runs"] is False


def test_a_failed_load_op_library_gets_its_note(run):
    (note,) = run.seen["notes"]
    assert note.startswith("acme 1.0 cannot be loaded into tensorflow")
    assert "a DLL it needs is missing" in note
