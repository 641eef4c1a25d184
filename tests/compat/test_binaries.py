import struct
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_plugins_loader.runtime.libraries import is_tensorflow_library
from tensorflow_plugins_release.binaries.identity import Identity, identify
from tensorflow_plugins_release.binaries.library import Import, Needed
from tensorflow_plugins_release.binaries.reader import (
    BinaryError,
    read_file,
    read_member,
    system_needs,
)
from tensorflow_plugins_release.binaries.tables import MalformedError, Stream, TableReader
from tensorflow_plugins_release.wheels.archive import open_archive
from tests.compat.toolchain import LINUX, MACOS, WINDOWS, Lib
from tests.support.templates import compile_library
from tests.support.wheels import make_wheel

BASE = Lib("libbase.so", ("base_one", "base_two"), version="BASE_1")
USER = Lib("libuser.so", ("offered",), ("base_one",), (BASE,), rpath="$ORIGIN:/opt/acme")


def fat(*slices):
    header, body = struct.pack(">II", 0xCAFEBABE, len(slices)), b""
    for data in slices:
        machine = struct.unpack_from("<I", data, 4)[0]
        header += struct.pack(">5I", machine, 0, 4096 + len(body), len(data), 12)
        body += data + bytes(-len(data) % 4096)
    return header.ljust(4096, b"\0") + body


@pytest.mark.parametrize(
    ("target", "file_format", "architecture"),
    [
        (LINUX, "ELF", "x86_64"),
        ("aarch64-linux-none", "ELF", "aarch64"),
        ("x86-linux-none", "ELF", "i686"),
        ("powerpc64-linux-none", "ELF", "ppc64"),
        ("powerpc64le-linux-none", "ELF", "ppc64le"),
        (MACOS, "Mach-O", "aarch64"),
        ("x86_64-macos", "Mach-O", "x86_64"),
        (WINDOWS, "PE", "x86_64"),
        ("aarch64-windows-msvc", "PE", "aarch64"),
        ("thumb-windows-msvc", "PE", "armv7l"),
    ],
)
def test_reads_every_format_width_and_byte_order(target, file_format, architecture):
    path = USER.build(target)
    (library,) = read_file(path)
    assert identify(path.read_bytes()[:4096]) == Identity(file_format, (architecture,), "library")
    assert library.exports.has("offered")
    assert not library.exports.has("base_one")
    assert not library.exports.has("use")
    (symbol,) = (symbol for symbol in library.imports if symbol.name == "base_one")
    assert symbol.library.endswith("libbase.so")
    assert symbol.library in [needed.name for needed in library.needed]


def test_elf_versions_names_and_paths():
    (base,), (user,) = read_file(BASE.build()), read_file(USER.build())
    assert (user.soname, user.search_paths) == ("libuser.so", ("$ORIGIN", "/opt/acme"))
    assert user.needed == (Needed("libbase.so", ("BASE_1",)),)
    assert user.imports == (Import("base_one", "libbase.so", "BASE_1"),)
    assert base.exports.has("base_one", "BASE_1")
    assert not base.exports.has("base_one", "BASE_2")
    assert user.exports.has("offered", "ANY")


@pytest.mark.parametrize("style", ["gnu", "sysv"])
@pytest.mark.parametrize("visibility", ["default", "hidden"])
def test_gnu_ld_tables_with_and_without_exports(style, visibility):
    source = "int TF_A(void); __attribute__((constructor)) void start(void) { TF_A(); }"
    flags = [f"-Wl,--hash-style={style}", f"-fvisibility={visibility}"]
    (library,) = read_file(compile_library(source, flags=flags, language="c"))
    assert Import("TF_A") in library.imports
    assert Import("__gmon_start__", weak=True) in library.imports
    assert library.exports.has("start") == (visibility == "default")


def test_pe_delay_loading():
    late = Lib("late.dll", ("later",))
    user = Lib(
        "user.dll", ("__delayLoadHelper2",), ("later",), (late,), flags=("/delayload:late.dll",)
    )
    assert read_file(user.build(WINDOWS))[0].imports == (Import("later", "late.dll"),)


def test_pe_ordinals():
    base = Lib("base.dll", ("inner",), flags=("/export:nameless=inner,@7,NONAME",))
    user = Lib("user.dll", ("offered",), ("nameless",), (base,))
    assert read_file(user.build(WINDOWS))[0].imports == (Import("#7", "base.dll"),)
    (library,) = read_file(base.build(WINDOWS))
    assert library.exports.has("#7")
    assert not library.exports.has("#6")


def test_a_fat_file_gives_each_architecture(tmp_path):
    data = fat(*(USER.build(target).read_bytes() for target in (MACOS, "x86_64-macos")))
    (tmp_path / "fat").write_bytes(data)
    assert identify(data[:4096]).architectures == ("aarch64", "x86_64")
    libraries = read_file(tmp_path / "fat")
    assert [library.architecture for library in libraries] == ["aarch64", "x86_64"]
    assert all(library.exports.has("offered") for library in libraries)


@pytest.mark.parametrize(
    "head",
    [
        b"",
        b"MZ is how this text starts" * 9,
        b"\xca\xfe\xba\xbe\0\0\0\x3d" + bytes(2000),
        b"\x7fELF",
    ],
)
def test_other_files_have_no_identity(head):
    assert identify(head) is None


def test_an_object_file_is_not_a_library():
    path = USER.build().with_name("source.o")
    assert identify(path.read_bytes()).role == "object"
    assert read_file(path) == ()


@pytest.mark.parametrize("target", [LINUX, MACOS, WINDOWS])
def test_a_member_reads_as_the_file_does(tmp_path, target):
    path = USER.build(target)
    with open_archive(make_wheel(tmp_path, files={"lib.so": path.read_bytes()})) as archive:
        assert read_member(archive, archive.by_name["lib.so"]) == read_file(path)


@pytest.mark.parametrize("target", [LINUX, MACOS, WINDOWS])
def test_a_cut_file_is_refused_by_name(tmp_path, target):
    (tmp_path / "cut.so").write_bytes(USER.build(target).read_bytes()[:700])
    with pytest.raises(BinaryError, match=r"cut\.so is not a readable shared library"):
        read_file(tmp_path / "cut.so")


@pytest.mark.parametrize("target", [LINUX, MACOS, WINDOWS])
def test_damage_never_raises_anything_else(tmp_path, target):
    original = USER.build(target).read_bytes()
    used = [offset for offset, byte in enumerate(original) if byte]

    @settings(max_examples=150)
    @given(st.dictionaries(st.sampled_from(used), st.binary(min_size=1, max_size=4), max_size=6))
    def damage(changes):
        data = bytearray(original)
        for offset, value in changes.items():
            data[offset : offset + len(value)] = value
        (tmp_path / "damaged").write_bytes(data)
        with suppress(BinaryError):
            assert all(library.architecture for library in read_file(tmp_path / "damaged"))

    damage()


def test_a_stream_produces_no_more_than_is_asked_for():
    produced = []

    def pieces():
        for number in range(200):
            produced.append(number)
            yield bytes([number]) * (1 << 20)

    stream = Stream(pieces)
    assert stream(2, (40 << 20) - 1) == bytes([39, 40])
    assert stream(1, 30 << 20) == bytes([30])
    assert produced == list(range(41))
    assert stream(1, 1 << 20) == bytes([1])
    assert stream(1, 40 << 20) == bytes([40])
    assert produced[41:] == [0, 1]


def test_a_stream_is_not_started_again_without_end():
    stream = Stream(lambda: iter([bytes(1 << 20)] * 60))
    with pytest.raises(MalformedError, match="scattered"):
        list(map(stream, [1] * 60, [59 << 20, 30 << 20, 0] * 20))


def test_endless_search_paths_are_refused():
    with pytest.raises(BinaryError, match="over 1,024 needed libraries, search paths"):
        read_file(Lib("libfar.so", ("offered",), rpath=":".join(map(str, range(2000)))).build())


def test_limits_hold_whatever_a_header_claims():
    endless = TableReader(lambda length, offset: b"x" * length, 1 << 40)
    with pytest.raises(MalformedError, match="64 MiB"):
        endless.table("Q", 0, 1 << 30)
    with pytest.raises(MalformedError, match="1 MiB"):
        endless.names([0])
    overlapping = TableReader(lambda length, offset: b"x" * (length - 1) + b"\0", 1 << 40)
    with pytest.raises(MalformedError, match="64 MiB"):
        overlapping.names(range(1000))
    with pytest.raises(MalformedError, match="1 GiB"):
        sum(map(len, overlapping.strings(range(10_000))))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("libtensorflow_framework.so.2", True),
        ("acme.libs/libtensorflow_cc-0a1b2c3d.so.2", True),
        ("@rpath/libtensorflow_cc.2.dylib", True),
        ("_PYWRAP_tensorflow_internal.pyd", True),
        ("lib_pywrap_tensorflow_common.so", True),
        ("libtensorflow.so.2", True),
        ("tensorflow.abi3.so", False),
        ("libtensorflow_io.so", False),
        ("_pywrap_tensorflow_internal.pyi", False),
    ],
)
def test_tensorflows_own_names(name, expected):
    assert is_tensorflow_library(name) == expected


@pytest.mark.parametrize(("flag", "is_executable"), [("execstack", True), ("noexecstack", False)])
def test_what_a_library_asks_of_the_system(flag, is_executable):
    data = replace(USER, flags=("-z", flag)).build().read_bytes()
    needs = system_needs(Stream(lambda: iter([data])), len(data), "libuser.so")
    assert needs == (is_executable, False, (Needed("libbase.so", ("BASE_1",)),))
