"""The rules of the three dynamic linkers. For ELF, this machine's is the judge of each case."""

import re
import struct
import sys
from dataclasses import replace

import pytest

from tensorflow_plugins_release.binaries.library import Needed
from tensorflow_plugins_release.binaries.reader import read_file
from tensorflow_plugins_release.binaries.shipped import ShippedLibraries
from tensorflow_plugins_release.binaries.suppliers import left_to_system
from tensorflow_plugins_release.compat import compat
from tensorflow_plugins_release.wheels.archive import open_archive
from tests.compat.standins import (
    CC,
    FRAMEWORK,
    LACKING,
    PLUGIN,
    plugin_wheel,
    tensorflow_wheel,
    unpack,
)
from tests.compat.test_binaries import fat
from tests.compat.toolchain import MACOS, WINDOWS, Lib
from tests.support.processes import run

LOAD = """
import ctypes, os
is_global = os.path.exists("tensorflow/python/pywrap_dlopen_global_flags.py")
ctypes.CDLL("tensorflow/python/_pywrap_tensorflow_internal.so", os.RTLD_GLOBAL * is_global)
print("imported")
ctypes.CDLL("tensorflow-plugins/libacme.so")
print("loaded")
"""

ABSL = "_ZN4absl12lts_202508144Cord5ClearEv"
OLD, NEW = replace(FRAMEWORK, version="VERS_1.0"), replace(FRAMEWORK, version="tensorflow")
NAMED = Lib("_pywrap_tensorflow_internal.so", ("PyInit",))
NAMELESS = replace(NAMED, soname="")
HELPER = Lib("libhelper.so", ("helper",), ("TF_AssignVariable",), (FRAMEWORK,))
THROUGH_HELPER = Lib("libacme.so", ("start",), ("helper",), (HELPER,), rpath="$ORIGIN")
UNLINKED_HELPER = replace(HELPER, needs=())


def needing(*imports, needs=(FRAMEWORK,), **changes):
    return replace(PLUGIN, imports=imports, needs=needs, **changes)


def missing(report):
    (verdict,) = report.verdicts
    return [str(problem) for problem in verdict.problems]


# The plugin's libraries, TensorFlow's, its other traits, and what is missing.
ELF_CASES = {
    "all there": ([PLUGIN], [FRAMEWORK], {}, []),
    "a symbol gone": ([PLUGIN], [LACKING], {}, ["TF_AssignVariable"]),
    "a weak symbol gone": ([needing(weak=("TF_AssignVariable",))], [LACKING], {}, []),
    "a bundled library's symbol": (
        [needing(ABSL)], [FRAMEWORK], {}, ["absl::lts_20250814::Cord::Clear()"],
    ),
    "an unknown namespace": ([needing("_ZN7riegeli4ReadEv")], [FRAMEWORK], {}, ["riegeli::Read()"]),
    "a name that does not demangle": (
        [needing("_ZN10tensorflow99")], [FRAMEWORK], {}, ["_ZN10tensorflow99"],
    ),
    "the C library and Python": ([needing("strlen", "Py_IsInitialized")], [FRAMEWORK], {}, []),
    "a library gone": (
        [needing("TF_NewStatus", needs=(CC,))], [FRAMEWORK], {}, [f"the library {CC.name}"],
    ),
    "a library not linked": (
        [needing("TF_Version")], [FRAMEWORK, CC], {},
        ["TF_Version (in libtensorflow_cc.so.2, which is not linked)"],
    ),
    "not linked, but global": (
        [needing("TF_Version", needs=())], [FRAMEWORK, CC], {"global_symbols": True}, [],
    ),
    "brought by a linked one": ([needing("TF_NewStatus", needs=(CC,))], [FRAMEWORK, CC], {}, []),
    "a version gone": (
        [replace(PLUGIN, needs=(NEW,))], [OLD], {},
        ['the symbol version "tensorflow" in libtensorflow_framework.so.2'],
    ),
    "a version new": ([PLUGIN], [NEW], {}, []),
    "moved under the same version": (
        [replace(PLUGIN, needs=(NEW, CC))],
        [replace(LACKING, version="tensorflow"), Lib(CC.name, NEW.exports, version="tensorflow")],
        {}, [],
    ),
    "moved under another version": (
        [replace(PLUGIN, needs=(NEW, CC))],
        [replace(LACKING, version="tensorflow"), Lib(CC.name, NEW.exports, version="other")],
        {}, ["TF_AssignVariable (in libtensorflow_cc.so.2, but not in version tensorflow)"],
    ),
    "a soname kept": (
        [needing("TF_NewStatus", needs=(NAMED,))], [FRAMEWORK], {"runtime": NAMED}, [],
    ),
    "a soname dropped": (
        [needing("TF_NewStatus", needs=(NAMED,))], [FRAMEWORK], {"runtime": NAMELESS},
        ["the library _pywrap_tensorflow_internal.so"],
    ),
    "a soname dropped, but on the search path": (
        [needing("TF_NewStatus", needs=(NAMED,), rpath="${ORIGIN}/../tensorflow/python")],
        [FRAMEWORK], {"runtime": NAMELESS}, [],
    ),
    "a helper's symbol gone": ([THROUGH_HELPER, HELPER], [LACKING], {}, ["TF_AssignVariable"]),
    "a helper that leans on its user": (
        [replace(THROUGH_HELPER, needs=(HELPER, FRAMEWORK)), UNLINKED_HELPER], [FRAMEWORK], {}, [],
    ),
    "a helper that supplies the symbol": (
        [needing(ABSL, needs=(Lib("libown.so"),), rpath="$ORIGIN"), Lib("libown.so", (ABSL,))],
        [FRAMEWORK], {}, [],
    ),
    "libraries that need each other": (
        [THROUGH_HELPER, replace(HELPER, needs=(Lib("libacme.so"), FRAMEWORK))], [LACKING], {},
        ["TF_AssignVariable"],
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", ELF_CASES)
def test_elf_agrees_with_the_real_linker(tmp_path, case):
    own, theirs, traits, expected = ELF_CASES[case]
    plugin, build = plugin_wheel(tmp_path, *own), tensorflow_wheel(tmp_path, *theirs, **traits)
    assert missing(compat(plugin, build)) == expected

    site = unpack(tmp_path / "site", plugin, build)
    assert missing(compat(site / "tensorflow-plugins" / "libacme.so", build)) == expected
    loaded = run(sys.executable, "-ISc", LOAD, cwd=site, status=None)
    assert loaded.stdout.split() == ["imported", "loaded"][: 1 if expected else 2], loaded.stderr


LIBC = Lib("libc.so.6", ("strlen",), version="GLIBC_2.2.5")


@pytest.mark.parametrize(
    ("symbol", "is_missing"),
    [
        ("icudt77_dat", True),
        ("_acme_start", True),
        ("__cudaRegisterFatBinary", True),
        *((name, False) for name in ("sincosf", "pthread_create", "dlopen", "PyLong_Type")),
    ],
)
def test_a_c_name_that_glibc_did_not_claim_is_judged_as_the_real_linker_does(
    tmp_path, symbol, is_missing
):
    plugin = plugin_wheel(tmp_path, needing("strlen", symbol, needs=(FRAMEWORK, LIBC)))
    build = tensorflow_wheel(tmp_path, FRAMEWORK)
    assert missing(compat(plugin, build)) == [symbol] * is_missing
    loaded = run(
        sys.executable, "-ISc", LOAD, cwd=unpack(tmp_path / "s", plugin, build), status=None
    )
    assert ("loaded" not in loaded.stdout) == is_missing


def test_no_name_of_the_maths_library_is_missing():
    listed = run(
        "nm", "-D", "--defined-only", run("cc", "-print-file-name=libm.so.6").stdout.strip()
    )
    names = re.findall(r" [TWi] (\w+)@@", listed.stdout)
    user = replace(read_file(PLUGIN.build())[0], needed=(Needed("libc.so.6", ("GLIBC_2.2.5",)),))
    assert len(names) > 500
    assert [name for name in names if not left_to_system(name, user, ())] == []


def test_a_c_name_may_come_from_tensorflow_a_driver_or_another_library_of_the_package(tmp_path):
    user = needing("strlen", "curl_easy_init", needs=(FRAMEWORK, LIBC))
    bundling = tensorflow_wheel(tmp_path / "a", replace(FRAMEWORK, exports=user.imports[1:]))
    build = tensorflow_wheel(tmp_path, FRAMEWORK)
    assert missing(compat(plugin_wheel(tmp_path, user), build)) == ["curl_easy_init"]
    assert missing(compat(plugin_wheel(tmp_path, user), bundling)) == []
    own = {"acme/libown.so": Lib("libown.so", user.imports[1:]).build().read_bytes()}
    assert missing(compat(plugin_wheel(tmp_path, user, files=own), build)) == []
    driven = replace(user, needs=(*user.needs, Lib("libcurl.so.4")))
    assert missing(compat(plugin_wheel(tmp_path, driven), build)) == []


@pytest.mark.parametrize(
    ("symbol", "is_undefined"),
    [("icudt77_dat", True), ("curl_easy_init", False), ("cudaMalloc", False), ("TF_Gone", False)],
)
def test_without_tensorflow_only_what_none_exports_is_undefined(tmp_path, symbol, is_undefined):
    wheel = plugin_wheel(tmp_path, needing("strlen", symbol, needs=(FRAMEWORK, LIBC)))
    with open_archive(wheel) as archive:
        found = ShippedLibraries(archive).undefined()
    assert found == ({"tensorflow-plugins/libacme.so": {symbol}} if is_undefined else {})


def test_a_version_is_not_asked_of_a_library_that_has_none(tmp_path):
    plugin = plugin_wheel(tmp_path, replace(PLUGIN, needs=(NEW,)))
    assert missing(compat(plugin, tensorflow_wheel(tmp_path, FRAMEWORK))) == []


def test_a_vendors_driver_raises_no_alarm_and_hides_nothing(tmp_path):
    driver = Lib("libcuda.so.1", ("cuInit", "_ZN6vendor4InitEv"))
    plugin = needing(*driver.exports, "TF_AssignVariable", ABSL, needs=(FRAMEWORK, driver))
    report = compat(plugin_wheel(tmp_path, plugin), tensorflow_wheel(tmp_path, LACKING))
    assert missing(report) == ["TF_AssignVariable", "absl::lts_20250814::Cord::Clear()"]
    assert "not checked: libcuda.so.1." in report.warnings[0]


def test_the_systems_cxx_runtime_and_abseil_raise_no_alarm(tmp_path):
    runtime = ("_Znwm", "_ZTIi", "_ZNSt6localeC1Ev", "_ZTVN10__cxxabiv117__class_type_infoE")
    plugin = needing(*runtime, ABSL, needs=(FRAMEWORK, Lib("libabsl_cord.so.2508")))
    assert (
        missing(compat(plugin_wheel(tmp_path, plugin), tensorflow_wheel(tmp_path, LACKING))) == []
    )


def test_every_library_that_uses_tensorflow_is_examined_and_no_other(tmp_path):
    unrelated = Lib("libblas.so", ("gemm",), ("_ZN5other4initEv",))
    files = {
        "acme-1.0.data/platlib/acme/ops.so": HELPER.build().read_bytes(),
        "acme/libblas.so": unrelated.build().read_bytes(),
        "acme/link.so": "libblas.so",
    }
    plugin = plugin_wheel(tmp_path, needing("TF_NewStatus"), files=files)
    report = compat(plugin, tensorflow_wheel(tmp_path, LACKING))
    assert report.libraries == ("tensorflow-plugins/libacme.so", "acme/ops.so")
    assert [problem.needed_by for problem in report.verdicts[0].problems] == ["acme/ops.so"]


def test_a_vendored_tensorflow_does_not_count(tmp_path):
    copy = replace(FRAMEWORK, name="libtensorflow_framework-0a1b2c3d.so.2")
    plugin = plugin_wheel(tmp_path, replace(PLUGIN, needs=(copy,), rpath="$ORIGIN"), copy)
    report = compat(plugin, tensorflow_wheel(tmp_path, FRAMEWORK))
    assert missing(report) == [f"the library {copy.name}"]
    assert "--exclude" in report.warnings[0]


@pytest.mark.parametrize("target", [MACOS, WINDOWS, "aarch64-linux-none"])
def test_another_platform_never_fits(tmp_path, target):
    report = compat(
        plugin_wheel(tmp_path, PLUGIN, target=target), tensorflow_wheel(tmp_path, FRAMEWORK)
    )
    assert missing(report) == [f"a build for {report.platform}; this one is for linux-x86_64"]
    assert report.requirement is None


DYLIB = replace(FRAMEWORK, name="libtensorflow_framework.2.dylib")
EMPTIED = replace(DYLIB, exports=("TF_NewStatus",))
CC_DYLIB = Lib("libtensorflow_cc.2.dylib", ("TF_AssignVariable",))


def on_macos(folder, plugin, *theirs, **traits):
    build = tensorflow_wheel(folder, *theirs, target=MACOS, **traits)
    return missing(compat(plugin_wheel(folder, plugin, target=MACOS), build))


def test_dyld_looks_in_the_library_that_was_linked(tmp_path):
    plugin = replace(PLUGIN, needs=(DYLIB,))
    assert on_macos(tmp_path, plugin, DYLIB) == []
    assert on_macos(tmp_path, plugin, EMPTIED, CC_DYLIB) == [
        f"TF_AssignVariable (in {CC_DYLIB.name}, but not in @rpath/{DYLIB.name})"
    ]


def test_dyld_looks_everywhere_for_a_dynamic_lookup(tmp_path):
    plugin = needing("TF_AssignVariable", "PyLong_Type", needs=(), weak=("TF_Gone",))
    assert on_macos(tmp_path, plugin, EMPTIED, CC_DYLIB) == []
    assert on_macos(tmp_path, plugin, EMPTIED) == ["TF_AssignVariable"]


def test_dyld_goes_by_install_name(tmp_path):
    plugin = needing("PyInit", needs=(NAMED,))
    renamed = replace(NAMED, soname="bazel-out/lib_shared_object.dylib")
    assert on_macos(tmp_path, plugin, runtime=NAMED) == []
    assert on_macos(tmp_path, plugin, runtime=renamed) == [f"the library @rpath/{NAMED.name}"]
    found = replace(plugin, rpath="@loader_path/../tensorflow/python")
    assert on_macos(tmp_path, found, runtime=renamed) == []


@pytest.mark.parametrize(("command", "fits"), [(0xC, False), (0x8000001F, True)])
def test_dyld_follows_reexports(tmp_path, command, fits):
    inner = Lib("libinner.dylib", ("inner",))
    data = bytearray(Lib("libouter.dylib", needs=(inner,)).build(MACOS).read_bytes())
    struct.pack_into("<I", data, data.index(b"@rpath/libinner.dylib") - 24, command)
    plugin = needing("inner", needs=(Lib("libouter.dylib", ("inner",)),))
    wheel = plugin_wheel(
        tmp_path, plugin, inner, target=MACOS, files={"libouter.dylib": bytes(data)}
    )
    assert compat(wheel, tensorflow_wheel(tmp_path, target=MACOS)).verdicts[0].fits == fits


def test_the_matching_part_of_a_fat_plugin_is_examined(tmp_path):
    intel = needing("TF_Gone", needs=()).build("x86_64-macos")
    arm = needing("TF_NewStatus", needs=()).build(MACOS)
    (tmp_path / "libacme.dylib").write_bytes(fat(intel.read_bytes(), arm.read_bytes()))
    report = compat(tmp_path / "libacme.dylib", tensorflow_wheel(tmp_path, DYLIB, target=MACOS))
    assert (report.platform, missing(report)) == ("macos-arm64", [])


def test_windows_looks_in_the_named_module_in_any_case(tmp_path):
    fatal = "?Fatal@tensorflow@@YAXH@Z"
    runtime = Lib("_pywrap_tensorflow_internal.pyd", ("TF_NewStatus", fatal))
    system = Lib("KERNEL32.dll", ("Sleep",))
    needs = (replace(runtime, name=runtime.name.upper()), system)
    plugin = Lib("acme.dll", ("TF_InitKernel",), (*runtime.exports, "Sleep"), needs)
    wheel = plugin_wheel(tmp_path, plugin, target=WINDOWS)
    report = compat(wheel, tensorflow_wheel(tmp_path, runtime=runtime, target=WINDOWS))
    assert (missing(report), report.warnings) == ([], ())

    common = Lib("_pywrap_tensorflow_common.dll", ("TF_NewStatus",))
    thin = Lib(runtime.name, ("PyInit",), common.exports)
    report = compat(wheel, tensorflow_wheel(tmp_path, common, runtime=thin, target=WINDOWS))
    assert sorted(missing(report)) == [
        fatal,
        f"TF_NewStatus (in {common.name}, but not in {needs[0].name})",
    ]


CALL = """
import ctypes, os
is_global = os.path.exists("tensorflow/python/pywrap_dlopen_global_flags.py")
ctypes.CDLL("tensorflow/python/_pywrap_tensorflow_internal.so", os.RTLD_GLOBAL * is_global)
print(ctypes.CDLL("tensorflow-plugins/libacme.so").TF_InitKernel())
"""


@pytest.mark.parametrize(
    ("is_global", "attribute", "flags", "is_captured"),
    [
        (True, "", [], True),
        (False, "", [], False),
        (True, "", ["-Wl,-Bsymbolic-functions"], False),
        (True, '__attribute__((visibility("hidden")))', [], False),
    ],
)
def test_a_call_that_binds_to_tensorflows_copy_is_warned_of(
    tmp_path, is_global, attribute, flags, is_captured
):
    (tmp_path / "acme.c").write_text(
        f"{attribute} int ZSTD_versionNumber(void) {{ return 7; }}\n"
        "int ZSTD_unused(void) { return 8; }\n"
        "int TF_InitKernel(void) { return ZSTD_versionNumber(); }\n"
    )
    run("cc", "-shared", "-fPIC", *flags, "acme.c", "-o", "libacme.so", cwd=tmp_path)
    files = {"tensorflow-plugins/libacme.so": (tmp_path / "libacme.so").read_bytes()}
    plugin = plugin_wheel(tmp_path, files=files)
    bundling = replace(FRAMEWORK, exports=("ZSTD_versionNumber", "ZSTD_unused"))
    build = tensorflow_wheel(tmp_path, bundling, global_symbols=is_global)
    report = compat(plugin, build)
    expected = "1 of its own symbols, such as ZSTD_versionNumber."
    assert (report.ok, expected in "".join(report.warnings)) == (True, is_captured)
    called = run(sys.executable, "-ISc", CALL, cwd=unpack(tmp_path / "site", plugin, build))
    assert (called.stdout.strip() != "7") == is_captured
