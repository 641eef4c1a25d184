"""Shapes that good wheels have, on which no rule may fire."""

import base64
import hashlib
import re
import zipfile

import pytest

from tensorflow_plugins_release.stamp import stamp
from tensorflow_plugins_release.verify import verify
from tensorflow_plugins_release.versions import Scheme
from tests.stamp.archives import repack
from tests.support.wheels import make_wheel

from .builders import (
    INFO,
    INIT,
    LINUX,
    METADATA,
    RECORD,
    acme,
    builds,
    elf,
    library,
    macho,
    op_library,
    pe,
    plugin,
    renamed,
    rezipped,
    rules,
    with_entry_points,
    with_metadata,
)

SHA512 = base64.urlsafe_b64encode(hashlib.sha512().digest()).decode().rstrip("=")


def test_a_plain_wheel_has_no_findings(tmp_path):
    wheel = make_wheel(tmp_path)

    report = verify(str(wheel))

    assert (report.ok, report.wheels, report.findings) == (True, (wheel,), ())


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("/", "\\"),
        lambda text: re.sub(rf"{INIT},.*", f"{INIT},sha512={SHA512},", text),
    ],
    ids=["crlf", "backslashes", "sha512-without-size"],
)
def test_other_spellings_of_record(edit, tmp_path):
    assert rules(rezipped(acme(tmp_path), {RECORD: edit})) == []


def test_folders_signatures_and_zip64(tmp_path):
    wheel = rezipped(acme(tmp_path), {"acme/": "", f"{INFO}/RECORD.jws": "{}"}, zipfile.ZIP_STORED)

    assert rules(repack(wheel, zip64=True, comment=b"built on a Tuesday")) == []


@pytest.mark.parametrize(
    "files",
    [
        {"acme/_vendor/six-1.0.dist-info/METADATA": "", "acme/_vendor/six.py": "__version__='2'"},
        {"bundled/__init__.py": "__version__ = '7.0'"},
        {INIT: "try:\n  from ._v import __version__\nexcept ImportError:\n  __version__ = '0'"},
        {INIT: "__version__ = '1.0.0'"},
        {INIT: "__version__ = '1.0'" + "\n" * 1_040_000},
        {"acme/t32.exe": pe("x86", dll=False), "acme/t64.exe": pe(dll=False)},
        {"acme/tests/sample.so": elf("aarch64"), "acme/firmware.bin": elf()},
        {"acme/libx.so": elf(), "acme/libx.dylib": macho("arm64"), "acme/x.dll": pe()},
        {"acme/kernels.so": elf("amdgpu")},
        {"acme/a,b.txt": "", "acme/caf\u00e9.txt": ""},
        {METADATA: "Metadata-Version: 2.1\r\nName: ACME\r\nVersion: 1.0\r\nAuthor: \u00c9\r\n"},
    ],
)
def test_pure_wheels(files, tmp_path):
    assert rules(acme(tmp_path, files)) == []


@pytest.mark.parametrize("version", ["1.0.post1", "1.0+cpu"])
def test_a_rebuild_may_keep_the_version_in_the_code(version, tmp_path):
    wheel = acme(tmp_path, {INIT: "__version__ = '1.0'"}, version=version)

    assert "module-version" not in rules(wheel)


@pytest.mark.parametrize(
    ("tag", "files"),
    [
        (LINUX, {"acme/x.so": elf(), "acme/attach_arm64.so": elf("aarch64"), "acme/y.dll": pe()}),
        (LINUX, {"acme/a/x.so": elf(), "acme/b/x.so": elf("aarch64")}),
        (LINUX, {"acme/launcher.exe": pe(dll=False)}),
        (LINUX, {f"acme/x.cpython-{n}-x86_64-linux-gnu.so": elf() for n in (310, 311)}),
        (LINUX, {"acme/a.py": "", "acme/A.py": ""}),
        ("cp39-abi3-win_arm64", {"acme/x.pyd": pe("arm64"), "acme/t.exe": pe(dll=False)}),
        ("py3-none-win_amd64", {"acme/tool.exe": pe("x86", dll=False)}),
        ("py3-none-android_21_arm64_v8a", {"acme/x.so": elf("aarch64")}),
        (
            "py3-none-macosx_11_0_universal2",
            {"acme/x.so": macho("arm64", "x86_64"), "acme/libhalf.dylib": macho("x86_64")},
        ),
    ],
)
def test_platform_wheels(tag, files, tmp_path):
    assert rules(acme(tmp_path, files, tag=tag)) == []


@pytest.mark.parametrize(
    "lines",
    [
        ["License-File: LICENSE"],
        ["Description-Content-Type: text/markdown", "", "An `open quote", "Requires-Dist: quoted"],
        ["", "Title", "=====", "", ".. code:: no-such-language", "", "   text"],
        ["", "- only a list"],
        ['Author-email: "A, B" <a@example.org>, c@example.org', "Home-page: https://example.org"],
        ["Provides-Extra: Dev_Tools", "Requires-Dist: a (>=1) ; extra == 'dev-tools'"],
        ["Requires-Dist: tensorflow"],
        ["Description-Content-Type: text/plain", "", " "],
        ["Description-Content-Type: text/markdown", "", "[a]: not a definition"],
        ["Home-page: UNKNOWN", "Download-URL: UNKNOWN", "Author-email: UNKNOWN", "", "UNKNOWN"],
        ["Maintainer-email:  UNKNOWN ", "Classifier: UNKNOWN", "Home-page: "],
        ["Author-email: Team A, Team B <b@example.org>"],
    ],
)
def test_metadata(lines, tmp_path):
    assert rules(with_metadata(tmp_path, *lines, version="2.1")) == []


@pytest.mark.parametrize(
    ("value", "files"),
    [
        ("acme:main", {INIT: "from .cli import *"}),
        ("acme:main", {INIT: "if True:\n    from .cli import run as main"}),
        ("acme:main", {INIT: "def __getattr__(name): ..."}),
        ("acme:main", {INIT: "syntax of a later Python"}),
        ("acme : App.run [extra]", {INIT: "App = object()"}),
        ("acme:cli.main", {"acme/cli.py": ""}),
        ("acme.cli:main", {"acme/cli.cpython-311-x86_64-linux-gnu.so": elf()}),
        ("tool:main", {"acme-1.0.data/purelib/tool.py": "async def main(): ..."}),
        ("json.tool:main", {}),
        ("dep.cli:main", {}),
    ],
)
def test_script_targets(value, files, tmp_path):
    options = {"files": files, "headers": ["Requires-Dist: python-dep"], "tag": LINUX}

    assert rules(with_entry_points(tmp_path, "gui_scripts", f"a = {value}", **options)) == []


def test_a_script_may_lie_in_a_dependency_that_has_the_project_s_module(tmp_path):
    def wheel(requirement):
        files = {"{dist_info}/entry_points.txt": "[console_scripts]\na = acme.cli:main\n"}
        return make_wheel(tmp_path, files=files, headers=[f"Requires-Dist: {requirement}"])

    assert rules(wheel("acme-slim==1.0")) == []
    assert rules(wheel("numpy")) == rules(wheel("acme[cli]")) == ["script-target"]


def test_a_plugin_may_load_its_libraries_by_itself(tmp_path):
    files = {INIT: "def load(): ...", "acme/ops.so": op_library()}

    assert rules(plugin(tmp_path, files=files, entries=["acme = acme:load"])) == []


def test_a_plugin_may_reach_tensorflow_through_a_helper_and_want_it_as_an_extra(tmp_path):
    stubs = [library(name=f"libtensorflow_{name}.so.2") for name in ("framework", "cc")]
    helper = library(links=stubs, name="libhelper.so")
    main = library("TF_NewStatus", "TF_Version", links=[helper])
    files = {"acme/lib/main.so": main.read_bytes(), "acme.libs/libhelper.so": helper.read_bytes()}
    headers = ["Provides-Extra: tf", "Requires-Dist: tensorflow; extra == 'tf'"]

    assert rules(plugin(tmp_path, "libraries = ['./lib/main.so']", files, headers=headers)) == []


def test_a_helper_may_define_a_function_that_is_named_like_tensorflows(tmp_path):
    helper = library(defines=["TF_Own"], name="libhelper.so")
    main = library("TF_Own", links=[helper])
    files = {"acme/main.so": main.read_bytes(), "acme/libhelper.so": helper.read_bytes()}

    assert rules(plugin(tmp_path, "libraries = ['main.so']", files)) == []


def test_two_builds_may_hold_the_same_library(tmp_path):
    files = {"acme/old/ops.so": op_library(), "acme/new/ops.so": op_library()}

    assert rules(plugin(tmp_path, builds("old/ops.so", "new/ops.so"), files)) == []


def test_sets_that_agree(tmp_path):
    pins = ["core<1; python_version < '3.9'", "core>=1.dev0; python_version >= '3.9'"]
    linux = [*(f"Requires-Dist: {pin}" for pin in pins), "Requires-Python: >=3.8, <4"]
    windows = [line.replace("core", "Core ") for line in pins[::-1]]
    windows = [*(f"Requires-Dist: {pin}" for pin in windows), "Requires-Python: <4,>=3.8"]
    acme(tmp_path, {}, *linux, "License: with libgfortran", tag=LINUX)
    acme(tmp_path, {}, *windows, tag="cp311-cp311-win_amd64")
    acme(tmp_path, {}, "Summary: another version", version="2.0")
    for name in ("core", "other"):
        make_wheel(tmp_path, name, "1.dev1", {f"{name}-1.dev1.data/headers/api.h": ""})

    assert rules(tmp_path) == []


def test_a_license_that_pypi_drops_is_in_no_conflict(tmp_path):
    assert rules(with_metadata(tmp_path, "License: UNKNOWN", "License-Expression: MIT")) == []


def test_stamping_gives_what_pypi_wants(tmp_path):
    pinned = acme(tmp_path, {INIT: "__version__ = '1.0'"}, "Requires-Dist: core==1.0")
    wheels = [renamed(repack(pinned, streamed=True), "acme", "Acme"), make_wheel(tmp_path, "core")]
    assert rules(wheels) == ["normalized-name", "zip-data-descriptor"]

    stamp(wheels, Scheme.nightly("20250131"), name="{name}-nightly", output=tmp_path / "out")

    assert rules(tmp_path / "out") == []
