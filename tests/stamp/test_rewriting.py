"""The stamped archive: nothing else changes, and it keeps PyPI's zip rules."""

import os
import shutil
import struct
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from installer.sources import WheelFile

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.stamp import stamp
from tensorflow_plugins_release.versions import Scheme
from tensorflow_plugins_release.wheels.archive import open_archive
from tensorflow_plugins_release.wheels.structure import survey
from tests.stamp.archives import (
    NIGHTLY,
    assert_streamable,
    contents,
    patch,
    repack,
    stamped,
    stored,
)
from tests.support.index import LoopbackIndex, isolated
from tests.support.processes import uv
from tests.support.wheels import make_wheel

OLD, NEW = "acme-1.0", "acme-1.0.dev20250131"
REWRITTEN = {f"{NEW}.dist-info/METADATA", f"{NEW}.dist-info/RECORD"}

paths = st.builds(
    "{}/{}.bin".format,
    st.sampled_from(["acme", f"{OLD}.data/scripts", "{dist_info}/licenses", f"x/{OLD}.dist-info"]),
    st.text('ab ,"é中', min_size=1, max_size=5),
)


@settings(max_examples=60)
@given(
    files=st.dictionaries(paths, st.binary(max_size=200), max_size=6),
    modes=st.lists(st.sampled_from([0o100644, 0o100755, 0o644]), min_size=1),
    method=st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]),
    extra=st.sampled_from([b"", b"UT\5\0\1abcd"]),
    streamed=st.booleans(),
    zip64=st.booleans(),
)
def test_only_names_metadata_and_record_change(
    tmp_path_factory, files, modes, method, extra, streamed, zip64
):
    def vary(entry, data):
        entry.external_attr = modes[len(data) % len(modes)] << 16
        entry.compress_type, entry.extra = method, extra

    wheel = make_wheel(tmp_path_factory.mktemp("w"), files=files)
    repack(wheel, vary, streamed=streamed, zip64=zip64)
    output = stamped(wheel).output
    before = {
        name.replace(OLD, NEW) if name.startswith(OLD) else name: member
        for name, member in stored(wheel).items()
    }
    after = stored(output)
    assert list(after) == list(before)
    assert [facts for facts, _ in after.values()] == [facts for facts, _ in before.values()]
    assert {name for name in after if after[name] != before[name]} == REWRITTEN
    assert contents(stamped(output, Scheme.release()).output) == contents(wheel)


def commented(entry, data):
    entry.comment = b"hello"


def padded(entry, data):
    entry.extra = b"\0\0"


def wide_local_field(entry, data):
    entry.extra = struct.pack("<2HQ", 1, 8, 12345)


def surrounded(wheel):
    wheel.write_bytes(b"#!/bin/sh\n" + wheel.read_bytes() + b"\n")


REPAIRS = {
    "Data descriptors": lambda wheel: repack(wheel, streamed=True),
    "Data descriptors were": lambda wheel: repack(wheel, streamed=True, zip64=True),
    "Zip comments": lambda wheel: repack(wheel, commented),
    "Zip comments were": lambda wheel: repack(wheel, comment=b"\3\4"),
    "Malformed extra": lambda wheel: repack(wheel, padded),
    "Malformed extra fields": lambda wheel: repack(wheel, wide_local_field),
    "belong to no member": surrounded,
}


@pytest.mark.parametrize("note", REPAIRS)
def test_what_pypi_refuses_is_repaired_and_uv_streams_the_result(tmp_path, note):
    wheel = make_wheel(tmp_path)
    REPAIRS[note](wheel)
    result = stamped(wheel)
    assert note in result.notes[0]
    with open_archive(result.output) as archive:
        assert survey(archive).faults == []
    assert "dev20250131" in install_with_uv(result.output, tmp_path / "site")


def install_with_uv(wheel, site):
    with LoopbackIndex(wheel.parent, hashes=False) as index:
        options = ["--no-cache", "--target", site, "--index-url", index.url]
        uv("pip", "install", *options, "acme", env=isolated())
    return (site / "acme/__init__.py").read_text()


def test_a_utf8_name_gets_its_mark(tmp_path):
    wheel = make_wheel(tmp_path, files={"acme/é": ""})
    patch(wheel, b"\x14\0\0\x08", b"\x14\0\0\0", 2)
    assert "acme/é" not in contents(wheel)
    assert "acme/é" in contents(stamped(wheel).output)


def test_a_utf8_mark_that_only_the_directory_has_is_repeated(tmp_path):
    wheel = patch(make_wheel(tmp_path, files={"acme/é": ""}), b"\x14\0\0\x08", b"\x14\0\0\0")
    assert "acme/é" in contents(stamped(wheel).output)


def test_a_harmless_archive_comment_stays(tmp_path):
    output = stamped(repack(make_wheel(tmp_path), comment=b"built on Friday")).output
    assert output.read_bytes().endswith(b"built on Friday")


def test_a_directory_in_another_order_than_the_members_keeps_it(tmp_path):
    wheel = make_wheel(tmp_path)
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.filelist.reverse()
        archive.comment = b""
    assert next(iter(contents(wheel))).endswith("RECORD")
    assert list(contents(stamped(wheel).output)) == [n.replace(OLD, NEW) for n in contents(wheel)]


def test_members_that_span_many_blocks(tmp_path):
    files = {f"acme/{size}": os.urandom(size) for size in (262_143, 1, 9_000_000, 262_144)}
    calls = []
    result = stamped(make_wheel(tmp_path, files=files), progress=lambda *call: calls.append(call))
    size = result.output.stat().st_size
    assert [call[1:] for call in calls] == [(8 << 20, size), (size, size)]


def test_signatures_are_dropped_and_that_is_said(tmp_path):
    signatures = [(f"{OLD}.dist-info/RECORD.{kind}", b"sig") for kind in ("jws", "p7s")]
    result = stamped(repack(make_wheel(tmp_path), more=signatures))
    assert not [name for name in contents(result.output) if "RECORD." in name]
    assert [note.split()[0] for note in result.notes] == [name for name, _ in signatures]


def test_damage_to_an_untouched_member_stays_detectable(tmp_path):
    wheel = make_wheel(tmp_path, files={"acme/data": "good", f"{OLD}.data/scripts/run": "good"})
    repack(wheel, lambda entry, data: data.replace(b"good", b"evil"))
    (result,) = stamp(wheel, NIGHTLY)
    with WheelFile.open(result.output) as source, pytest.raises(ValueError, match="hash") as raised:
        source.validate_record()
    assert len(raised.value.issues) == 2


def test_damage_to_a_member_that_would_get_a_new_hash_is_refused(tmp_path):
    wheel = repack(make_wheel(tmp_path), lambda _, data: data.replace(b'"1.0"\n', b'"1.0"\nevil'))
    with pytest.raises(InputError, match=r"__init__\.py' does not match its hash in RECORD"):
        stamp(wheel, NIGHTLY)


@pytest.mark.parametrize(
    "respell",
    [
        lambda record: record.replace(b"\n", b"\r\n"),
        lambda record: record.rstrip(b"\n"),
        lambda record: record.replace(b'"', b""),
        lambda record: record.replace(b"/", b"\\"),
    ],
)
def test_record_as_other_back_ends_write_it(tmp_path, respell):
    wheel = make_wheel(tmp_path, files={f"{OLD}.data/data/a,b": ""})
    repack(wheel, lambda entry, data: entry.filename.endswith("RECORD") and respell(data))
    record = contents(stamped(wheel).output)[f"{NEW}.dist-info/RECORD"]
    assert record.count(b"\r") == contents(wheel)[f"{OLD}.dist-info/RECORD"].count(b"\r")


@pytest.mark.wide
def test_zip64_by_count(tmp_path):
    files = {"acme/__init__.py": "__version__ = '1.0'"} | {f"acme/{n}": "" for n in range(66_000)}
    output = stamped(make_wheel(tmp_path, files=files)).output
    assert len(contents(output)) == 66_004
    assert "dev20250131" in install_with_uv(output, tmp_path / "site")


class Sparse:
    """A file in which long runs of zeros take no space."""

    def __init__(self, file):
        self.file = file

    def __getattr__(self, name):
        return getattr(self.file, name)

    def write(self, data):
        if len(data) < 1 << 20:
            return self.file.write(data)
        self.file.seek(len(data), os.SEEK_CUR)
        return len(data)


@pytest.mark.wide
def test_zip64_by_size(tmp_path):
    small = contents(make_wheel(tmp_path / "small", files={"acme/__init__.py": "version = '1.0'"}))
    wheel = tmp_path / f"{OLD}-py3-none-any.whl"
    with wheel.open("wb") as file, zipfile.ZipFile(Sparse(file), "w") as archive:
        with archive.open(f"{OLD}.data/data/huge", "w", force_zip64=True) as member:
            for _ in range(65):
                member.write(bytes(64 << 20))
        archive.writestr("acme/untouched", "past 4 GiB")
        for name, data in small.items():
            archive.writestr(name, data)
    (result,) = stamp(wheel, NIGHTLY, output=tmp_path / "out")
    try:
        assert_streamable(result.output)
        with zipfile.ZipFile(result.output) as archive:
            assert archive.testzip() is None
            assert archive.getinfo(f"{NEW}.data/data/huge").file_size == 65 << 26
        assert "dev20250131" in install_with_uv(result.output, tmp_path / "site")
    finally:
        shutil.rmtree(tmp_path)
