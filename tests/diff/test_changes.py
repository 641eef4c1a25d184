"""Each kind of change between two wheels, and whether it is breaking."""

import random
import zipfile
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tensorflow_plugins.release import add_to_channel, diff
from tensorflow_plugins_release.diff.metadata_changes import shut_out
from tests.channel.support import drop_packages
from tests.diff.support import changes_of, compare, files, headers
from tests.support.processes import run
from tests.support.wheels import make_wheel
from tests.support.wine import compile_dll

METADATA = "file changed: <dist-info>/METADATA"
LINUX = "cp311-cp311-manylinux_2_17_x86_64"


@pytest.mark.parametrize(
    ("path", "replacement", "breaking"),
    [
        ("acme/ops.py", None, True),
        ("acme/sub/__init__.py", None, True),
        ("acme/__main__.py", None, True),
        ("acme/plugin.toml", None, True),
        ("acme/py.typed", None, True),
        ("acme/test/client.py", None, True),
        ("docs/conf.py", None, False),
        ("acme/_data/vocabulary.txt", None, True),
        ("acme/_ops.so", None, True),
        ("acme/_ops.so", "acme/_ops.py", True),
        ("_acme_runtime/core.py", None, True),
        ("acme/ops.py", "acme/ops/__init__.py", False),
        ("acme/sub/__init__.py", "acme/sub/deep/core.py", False),
        ("acme/ops.py", "acme/ops.abi3.so", False),
        ("acme/_ops.cpython-311-x86_64-linux-gnu.so", "acme/_ops.abi3.so", False),
        ("acme.libs/libgomp-a34b3233.so.1", "acme.libs/libgomp-0badf00d.so.1", False),
        ("acme/_helper.py", None, False),
        ("acme/_impl/core.py", None, False),
        ("acme/tests/data.json", None, False),
        ("acme/ops_test.py", None, False),
        ("acme/README.md", None, False),
    ],
)
def test_a_lost_file(tmp_path, path, replacement, breaking):
    new = files("acme/__init__.py", *filter(None, [replacement]))
    found = compare(tmp_path, files("acme/__init__.py", path), new)
    expected = [f"{'! ' * breaking}file lost: {path}", f"file gained: {replacement}"]
    assert [it for it in found if "file" in it] == expected[: 1 + bool(replacement)]


def test_files_are_compared_where_they_are_installed(tmp_path):
    old = files("acme.py", "acme-1.0.dev1.data/headers/a.h", "acme-1.0.dev1.data/scripts/run")
    new = files("acme-1.0.dev2.data/purelib/acme.py", "acme-1.0.dev2.data/headers/a.h")
    assert compare(tmp_path, old, new) == ["! file lost: <scripts>/run"]


def test_an_edit_beside_the_version_still_shows(tmp_path):
    old = {"files": {"acme/__init__.py": '__version__ = "1.0.dev1"\nX = 1\n'}}
    new = {"files": {"acme/__init__.py": '__version__ = "1.0.dev2"\nX = 2\n'}}
    assert compare(tmp_path, old, new) == ["file changed: acme/__init__.py"]


def test_a_program_that_is_no_longer_executable(tmp_path):
    contents = files("acme/bin/tool", "acme/model.json", "acme/LICENSE")
    new = make_wheel(tmp_path / "new", **contents)
    with zipfile.ZipFile(new) as source, zipfile.ZipFile(tmp_path / new.name, "w") as old:
        for entry in source.infolist():
            data, entry.external_attr = source.read(entry), 0o100755 << 16
            old.writestr(entry, data)
    breaking = diff(tmp_path / new.name, new).breaking
    assert list(map(str, breaking)) == ["file changed: acme/bin/tool (no longer executable)"]


@pytest.mark.parametrize(
    ("old", "new", "limit", "breaking"),
    [
        (400, 490, 25, False),
        (400, 520, 25, True),
        (400, 280, 25, True),
        (400, 520, 50, False),
        (10, 90, 25, False),
    ],
)
def test_size(tmp_path, old, new, limit, breaking):
    sides = ({"files": {"acme/w": random.Random(0).randbytes(kb * 1000)}} for kb in (old, new))
    assert compare(tmp_path, *sides, max_size_change=limit) == [
        f"{'! ' * breaking}size changed: download",
        f"{'! ' * breaking}size changed: unpacked",
        "file changed: acme/w",
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (["numpy>=1.20"], ["numpy>=2"], ["! dependency narrowed: numpy"]),
        (["numpy"], ["numpy!=2.1.*"], ["! dependency narrowed: numpy"]),
        (["numpy==1.26.4"], ["numpy==2.0.0"], ["! dependency narrowed: numpy"]),
        (["numpy>=2,<3"], ["numpy>=1.20"], ["dependency changed: numpy"]),
        (["NumPy (>=2, <3)"], ["numpy<3.0,>=2.0"], []),
        (["a; os_name=='nt'"], ['a ; os_name == "nt"'], []),
        (["keras>=3.0.dev1"], ["keras>=3.1.dev1"], ["! dependency narrowed: keras"]),
        (["keras==3.0.dev1"], ["keras==3.1.dev1"], ["dependency changed: keras"]),
        (["a", "b"], ["b", "c"], ["dependency lost: a", "dependency gained: c"]),
        (["a; extra=='test'"], ["a>=2; extra=='test'"], ["dependency narrowed: a"]),
        (["a", "b"], [], ["! dependency lost: a", "! dependency lost: b"]),
        (["a; extra=='x'", "a>=2"], ["a>=1; extra=='x'", "a>=2"], ["! dependency narrowed: a"]),
        (
            ["a>=1; python_version<'3.12'", "a>=2; python_version>='3.12'"],
            ["a>=1; python_version<'3.12'", "a>=3; python_version>='3.12'"],
            ["! dependency narrowed: a"],
        ),
    ],
)
def test_dependencies(tmp_path, old, new, expected):
    found = compare(tmp_path, headers("Requires-Dist", *old), headers("Requires-Dist", *new))
    assert [it for it in found if it != METADATA] == expected


_NUMBERS = st.lists(st.integers(0, 2), min_size=2, max_size=3).map(
    lambda it: ".".join(map(str, it))
)
_CLAUSES = st.builds(
    str.format,
    st.sampled_from(["<{}", "<={}", ">{}", ">={}", "=={}", "!={}", "~={}", "=={}.*", "!={}.*"]),
    _NUMBERS,
)
_SPECIFIERS = st.lists(_CLAUSES, max_size=2).map(",".join).map(SpecifierSet)
_RELEASES = [Version(".".join(it)) for it in product("0123", "0123", "0123", "01")]


@given(_SPECIFIERS, _SPECIFIERS)
def test_narrowing_agrees_with_trying_every_release(old, new):
    lost = set(old.filter(_RELEASES)) - set(new.filter(_RELEASES))
    assert shut_out(old, [new]).is_empty == (not lost)


@pytest.mark.parametrize(
    ("tag", "old", "new", "expected"),
    [
        ("py3-none-any", ">=3.9", ">=3.10", "! python narrowed"),
        ("py3-none-any", ">=3.10", ">=3.10,<3.14", "! python narrowed"),
        ("py3-none-any", "", ">=3.10", "! python narrowed"),
        ("py3-none-any", ">=3.10", ">=3.9", "python changed"),
        ("py3-none-any", ">=3.10", ">=3.10,<4", "python changed"),
        (LINUX, ">=3.9", ">=3.11", "python changed"),
        (LINUX, ">=3.9", ">=3.11.4", "! python narrowed"),
        ("cp311-abi3-win_amd64", ">=3.9", ">=3.9,!=3.13.*", "! python narrowed"),
    ],
)
def test_requires_python(tmp_path, tag, old, new, expected):
    sides = ({"tag": tag, **headers("Requires-Python", it)} for it in (old, new))
    assert compare(tmp_path, *sides) == [f"{expected}: Requires-Python", METADATA]


def test_extras_and_entry_points(tmp_path):
    def side(extras, entries):
        return {
            **headers("Provides-Extra", *extras),
            "files": {"{dist_info}/entry_points.txt": entries},
        }

    old = side(["GPU_x", "docs"], "[console_scripts]\na = a:main\n[tensorflow_plugins]\np = a\n")
    new = side(["gpu-x", "tests"], "[console_scripts]\na = a:run\nb = a:main\n")
    assert compare(tmp_path, old, new) == [
        "! extra lost: docs",
        "extra gained: tests",
        "entry-point changed: console_scripts:a",
        "entry-point gained: console_scripts:b",
        "! entry-point lost: tensorflow_plugins:p",
        METADATA,
        "file changed: <dist-info>/entry_points.txt",
    ]


def test_other_metadata_shows_as_a_changed_file(tmp_path):
    assert compare(tmp_path, headers("License", "MIT"), headers("License", "GPL")) == [METADATA]


def test_a_flaw_counts_only_in_the_new_wheel(tmp_path):
    def side(requirement, entries):
        files = {"{dist_info}/entry_points.txt": entries}
        return {**headers("Requires-Dist", requirement), "files": files}

    sound, flawed = side("pytz", "[a]\nb = c\n"), side("pytz>dev", "b = c\n")
    assert [it for it in compare(tmp_path, sound, flawed) if "!" in it] == [
        "! dependency gained: pytz>dev",
        "! entry-point lost: a:b",
    ]
    assert [it for it in compare(tmp_path, flawed, sound) if "!" in it] == []


@pytest.fixture
def library(tmp_path):
    def compile_(name, source, *needs):
        flags = ["-shared", "-fPIC", "-w", f"-Wl,-soname,{name},--no-as-needed"]
        links = [f"-l:{need}" for need in needs]
        run("gcc", *flags, "-xc", "-", "-o", name, "-L.", *links, input=source, cwd=tmp_path)
        return (tmp_path / name).read_bytes()

    return compile_


@pytest.mark.parametrize("stored", [False, True], ids=["wheel", "inventory"])
def test_what_binaries_newly_need(tmp_path, library, stored):
    framework = "libtensorflow_framework.so.2"
    library(framework, "int TF_Old() {} int TF_New() {}")
    helper = library("libhelper.so", "int help() {}")
    library("libvendor.so.1", "int vendor() {}")
    old_files = {
        "acme/ops.so": library(
            "ops.so", "int table; int f() { return TF_Old() + table; }", framework
        ),
        "acme/device.so": library("device.so", "int f() { puts(0); }"),
        "acme/other.so": helper,
    }
    source = "extern int table; int f() { return TF_Old() + TF_New() + help() + table; }"
    new_files = {
        "acme/ops.so": library("ops.so", source, framework, "libhelper.so", "libm.so.6"),
        "acme/device.so": library("device.so", "int f() { vendor(); gettid(); }", "libvendor.so.1"),
        "acme/other.so": helper[:200],
        "acme/libhelper.so": helper,
    }
    loader = {"acme/__init__.py": "tf.load_op_library('ops.so')"}
    old = make_wheel(tmp_path, "acme", "1.0.dev1", old_files | loader, tag=LINUX)
    new = make_wheel(tmp_path, "acme", "1.0.dev2", new_files | loader, tag=LINUX)
    if stored:
        add_to_channel(tmp_path / "site", old)
        drop_packages(old := tmp_path / "site")
    assert [it for it in changes_of(diff(old, new)) if "file" not in it and "size" not in it] == [
        "! library changed: acme/other.so",
        "library newly needed: libm.so.6",
        "! library newly needed: libvendor.so.1",
        "! library newly needed: libc.so.6 GLIBC_2.30",
        "! symbol newly needed: table",
        "symbol newly needed: TF_New",
        "symbol newly needed: gettid",
        "symbol newly needed: vendor",
    ]


@pytest.mark.wide
def test_windows_has_its_own_dlls_and_ignores_their_case(tmp_path):
    def side(*needs):
        """An extension that imports from DLLs of these names."""
        dlls = [compile_dll(f"int f{n}() {{ return 0; }}", name) for n, name in enumerate(needs)]
        calls = "".join(f"int f{n}(); f{n}();" for n in range(len(needs)))
        module = compile_dll(f"void f() {{ {calls} }}", "a.pyd", flags=dlls).read_bytes()
        shipped = {"acme/a.pyd": module, "acme/vcomp140.dll": dlls[0].read_bytes()}
        return {"files": shipped, "tag": "cp311-cp311-win_amd64"}

    new = side("DRIVER.dll", "VCOMP140.dll", "USER32.dll", "ws2_32.dll", "vendor.dll")
    assert [it for it in compare(tmp_path, side("driver.dll"), new) if "library" in it] == [
        "library newly needed: USER32.dll",
        "! library newly needed: vendor.dll",
        "library newly needed: ws2_32.dll",
    ]
