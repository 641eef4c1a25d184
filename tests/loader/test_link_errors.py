"""The wording of each dynamic linker. glibc's is also met for real, in test_faults.py."""

from pathlib import Path

import pytest

from tensorflow_plugins_loader.loading.messages import explain_unlinked
from tensorflow_plugins_loader.plugin import Plugin
from tensorflow_plugins_loader.runtime.flavours import TensorFlow
from tensorflow_plugins_loader.runtime.libraries import is_tensorflow_symbol
from tensorflow_plugins_loader.runtime.link_errors import LinkFailure, parse_link_error
from tensorflow_plugins_loader.trial.verdicts import LoadFault

DYLD = "dlopen(/p/libx.dylib, 0x0006): "
FRAMEWORK = "/System/Library/Frameworks/Graph.framework/Versions/A/Graph"
PYWRAP = "@rpath/_pywrap_tensorflow_internal.so"


@pytest.mark.parametrize(
    ("message", "failure", "blames_tensorflow"),
    [
        ("/p/x.so: undefined symbol: TF_VLog, version tensorflow", ("symbol", "TF_VLog"), True),
        ("NotFoundError: /p/x.so: undefined symbol: icudt77_dat", ("symbol", "icudt77_dat"), False),
        (
            "/t/libtensorflow_cc.so.2: version `tf' not found (required by /p/x.so)",
            ("symbol version", "tf", "libtensorflow_cc.so.2"),
            True,
        ),
        (
            "OSError: libtensorflow_io.so: cannot open shared object file: No such file",
            ("library", "libtensorflow_io.so"),
            False,
        ),
        ("/p/x.so: cannot open shared object file: No such file", ("architecture",), False),
        ("/a b/y.so: file too short", ("damaged", "", "/a b/y.so"), False),
        ("Error relocating /p/x.so: TF_VLog: symbol not found", ("symbol", "TF_VLog"), True),
        (
            "Error loading shared library liby.so: No such file or directory (needed by /p/x.so)",
            ("library", "liby.so"),
            False,
        ),
        (
            f"{DYLD}Symbol not found: __ZN3tsl1fEv\n  Expected in: /t",
            ("symbol", "_ZN3tsl1fEv"),
            True,
        ),
        (f"{DYLD}symbol not found in flat namespace '_TF_VLog'", ("symbol", "TF_VLog"), True),
        (f"{DYLD}symbol not found in flat namespace (_driver)", ("symbol", "driver"), False),
        (f"{DYLD}Library not loaded: {PYWRAP}\n  Reason: tried: '/a'", ("library", PYWRAP), True),
        (f"{DYLD}Library not loaded: '{PYWRAP}'\n  Reason: tried", ("library", PYWRAP), True),
        (f"{DYLD}(mach-o file, but is an incompatible architecture)", ("architecture",), False),
        (f"{DYLD}tried: '/p/libx.dylib' (slice is not valid mach-o file)", ("damaged",), False),
        ("[WinError 126] Das angegebene Modul wurde nicht gefunden", ("library",), False),
        ("Could not find module 'x.dll' (or one of its dependencies).", ("library",), False),
        ("[WinError 127] The specified procedure could not be found", ("symbol",), False),
        ("[WinError 193] %1 is not a valid Win32 application", ("damaged",), False),
    ],
)
def test_each_linkers_wording(message, failure, blames_tensorflow):
    found = parse_link_error(message, "/p/x.so")
    assert (found, found.blames_tensorflow) == (LinkFailure(*failure), blames_tensorflow)
    if blames_tensorflow or found.name:
        assert ("TensorFlow 2.20.0" in found.cause("/p/x.so", "2.20.0")) is blames_tensorflow


@pytest.mark.parametrize(
    ("message", "missing"),
    [
        (
            "Symbol not found: _OBJC_CLASS_$_MPSGraph\n  Referenced from: <1A-2B> /p/libx.dylib\n"
            f"  Expected in:     <3C-4D> {FRAMEWORK}",
            f"OBJC_CLASS_$_MPSGraph in {FRAMEWORK}",
        ),
        (
            "Symbol not found: _newer\n  Referenced from: /p/libx.dylib (which was built for "
            "Mac OS X 12.0)\n  Expected in: /usr/lib/libc++.1.dylib\n in /p/libx.dylib",
            "newer in /usr/lib/libc++.1.dylib",
        ),
        (f"Library not loaded: {FRAMEWORK}\n  Referenced from: /p/libx.dylib", FRAMEWORK),
    ],
)
def test_what_dyld_misses_in_the_system_means_that_macos_is_too_old(message, missing):
    fault = LoadFault("link", "/p/libx.dylib", DYLD + message)
    tensorflow = TensorFlow("tensorflow", "2.18.0", Path("/absent"))
    assert explain_unlinked(Plugin("metal", "folder", Path("/p")), [fault], tensorflow) == (
        f"this macOS is too old for it: it needs {missing}. "
        "Update macOS, or install a release that supports this version of it."
    )


def test_another_error_is_no_link_error():
    assert parse_link_error("Op with name Echo is already registered") is None


@pytest.mark.parametrize(
    "symbol", ["TSL_NewStatus", "TFNPD_GetDeviceOrdinal", "_ZN3xla5ShapeD1Ev", "_ZTIN3tsl3EnvE"]
)
def test_one_list_says_which_symbols_are_tensorflows(symbol):
    assert is_tensorflow_symbol(symbol)
    assert not is_tensorflow_symbol(f"_ZN4acme{symbol}")
