"""Reading zip archives, and telling their faults."""

import io
import struct
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_plugins_release.wheels import archive as archive_module
from tensorflow_plugins_release.wheels.archive import Archive, ArchiveError, open_archive
from tensorflow_plugins_release.wheels.rewrite import Edits, Rewrite
from tensorflow_plugins_release.wheels.structure import survey
from tests.stamp.archives import contents, patch, repack
from tests.support.wheels import make_wheel


def zipped(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return file.getvalue()


def opened(data):
    return Archive(io.BytesIO(data), "test.zip")


def faults(data):
    return [(fault.kind, fault.repairable) for fault in survey(opened(data)).faults]


@pytest.fixture(params=["zlib", "isal"])
def library(request, monkeypatch):
    monkeypatch.setattr(archive_module, "_TINY", 0)
    if request.param == "zlib":
        monkeypatch.setattr(archive_module, "deflate_library", lambda: zlib)
    assert request.param in archive_module.deflate_library().__name__


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("data", [b"", b"x", bytes(4096), bytes(100_000), bytes(range(256)) * 99])
def test_content_comes_in_bounded_chunks(library, method, data):
    archive = opened(zipped({"a": data}, method))
    chunks = list(archive.chunks(archive.members[0], 1024))
    assert b"".join(chunks) == data
    assert max(map(len, chunks), default=0) <= 1024


@pytest.mark.parametrize(
    ("lie", "cause"),
    [
        ({"size": 10}, "inflates past its declared 10 bytes"),
        ({"size": 2 << 20}, "has 1,048,576 bytes, not its declared"),
        ({"crc": 1}, "does not match its CRC"),
        ({"compressed_size": 20}, "deflate stream does not end"),
        ({"compressed_size": 1 << 40}, "runs into the zip directory"),
        ({"offset": 1}, "is not where the zip directory says"),
        ({"offset": (1 << 64) - 1}, "is not where the zip directory says"),
        ({"method": 12}, "bzip2"),
        ({"flags": 1}, "encrypted"),
    ],
)
@pytest.mark.parametrize("chunk_bytes", [1 << 10, 4 << 20], ids=["streamed", "whole"])
def test_a_member_that_is_not_as_declared_is_refused(library, lie, cause, chunk_bytes):
    archive = opened(zipped({"a": bytes(1 << 20)}))
    with pytest.raises(ArchiveError, match=cause) as raised:
        list(archive.chunks(archive.members[0]._replace(**lie), chunk_bytes))
    assert raised.value.member == "a"


@pytest.mark.parametrize("surplus", [1, 2, 9, 30])
@pytest.mark.parametrize("chunk_bytes", [8, 1 << 10], ids=["streamed", "whole"])
def test_bytes_after_the_deflate_stream_are_refused(library, surplus, chunk_bytes):
    archive = opened(zipped({"a": b"hello" * 50, "b": bytes(100)}))
    member = archive.members[0]
    longer = member._replace(compressed_size=member.compressed_size + surplus)
    with pytest.raises(ArchiveError, match="bytes follow"):
        list(archive.chunks(longer, chunk_bytes))


def test_a_large_member_is_not_read_whole():
    archive = opened(zipped({"a": bytes(2 << 20)}))
    with pytest.raises(ArchiveError, match="over the limit of 1 MiB"):
        archive.read(archive.members[0], 1 << 20)


def test_every_truncation_is_refused():
    data = zipped({"a": b"1", "b": b"2"})
    for length in range(4, len(data)):
        with pytest.raises(ArchiveError, match="is truncated"):
            opened(data[:length])
    with pytest.raises(ArchiveError, match="bytes are missing"):
        opened(data[:10] + data[20:])
    with pytest.raises(ArchiveError, match="not a zip archive"):
        opened(b"<html>404</html>")


@pytest.mark.parametrize(
    ("count", "size", "cause"),
    [(500_001, 0, "over the limit of 500,000"), (1, 65 << 20, "over the limit of 64 MiB")],
)
def test_limits_are_checked_before_the_directory_is_read(count, size, cause):
    end64 = struct.pack("<4sQ2H2L4Q", b"PK\6\6", 44, 45, 45, 0, 0, count, count, size, 0)
    locator = struct.pack("<4sLQL", b"PK\6\7", 0, size, 1)
    with pytest.raises(ArchiveError, match=cause):
        opened(end64 + locator + b"PK\5\6" + bytes(4) + b"\xff" * 12 + bytes(2))


def test_a_wrong_count_of_entries_is_refused():
    data = bytearray(zipped({"a": b"1", "b": b"2"}))
    data[-14:-10] = struct.pack("<2H", 1, 1)
    with pytest.raises(ArchiveError, match="does not hold the 1 entries"):
        opened(bytes(data))


def test_a_missing_file_is_named(tmp_path):
    with (
        pytest.raises(Exception, match=r"gone\.whl cannot be read"),
        open_archive(tmp_path / "gone.whl"),
    ):
        pass


@pytest.mark.parametrize("name", ["../a", "/a", "a/../b", "a\\b", "C:a", "a//b", "./a", "a/.."])
def test_unsafe_paths(name):
    assert faults(zipped({"ok/": b"", name: b""})) == [("unsafe-path", False)]


def test_ordinary_paths():
    assert faults(zipped(dict.fromkeys(["a/", "a/..b", "a/.c", "a/é", "a/b:c", "a b"], b""))) == []


def test_names_that_are_not_clean_utf8():
    assert faults(zipped({"a\nb": b""})) == [("name-encoding", False)]
    assert faults(zipped({"aXb": b""}).replace(b"aXb", b"a\xe9b")) == [("name-encoding", False)]
    assert faults(zipped({"aXX": b""}).replace(b"aXX", "aé".encode())) == [("name-encoding", True)]


def test_bytes_outside_the_members():
    data = zipped({"a": b"1"})
    assert faults(b"#!/bin/sh\n" + data) == [("stray-bytes", True)]
    assert faults(data + b"\n") == [("stray-bytes", True)]
    assert faults(zipped({"hidden": b"2"}) + data) == [("orphan", False)]


def test_members_that_share_bytes():
    data = bytearray(zipped({"a": b"1", "b": b"1"}))
    offset = data.rindex(b"PK\1\2") + 42
    data[offset : offset + 4] = bytes(4)
    assert ("overlap", False) in faults(bytes(data))


@pytest.mark.parametrize("position", [8, 14, 18, 22, 30])
def test_a_local_header_that_disagrees(position):
    data = bytearray(zipped({"a": b"1"}))
    data[position] ^= 8
    assert faults(bytes(data)) == [("header-mismatch", False)]


@pytest.mark.parametrize(("position", "byte"), [(8, 0x01), (8, 0x20), (6, 64)])
def test_a_central_record_that_installers_cannot_follow(position, byte):
    data = bytearray(zipped({"a": b"1"}))
    data[data.index(b"PK\1\2") + position] = byte
    assert faults(bytes(data)) == [("method", False)]


def test_a_data_descriptor_that_disagrees(tmp_path):
    wheel = patch(repack(make_wheel(tmp_path), streamed=True), b"PK\7\x08", b"PK\7\x09")
    assert ("header-mismatch", False) in faults(wheel.read_bytes())


def test_a_second_name_in_an_extra_field(tmp_path):
    def alias(entry, data):
        entry.extra = struct.pack("<2HBL", 0x7075, 10, 1, 0) + b"other"

    assert set(faults(repack(make_wheel(tmp_path), alias).read_bytes())) == {("extra-field", False)}


SAMPLE = zipped({"a/b.py": b"print(1)\n" * 9, "a/c": b""})


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, len(SAMPLE) - 1), st.integers(0, 255)), max_size=3))
def test_a_damaged_archive_is_refused_or_read_as_zipfile_reads_it(damage):
    data = bytearray(SAMPLE)
    for position, byte in damage:
        data[position] = byte
    try:
        archive = opened(bytes(data))
        if survey(archive).faults:
            return
        found = {member.name: archive.read(member) for member in archive.members}
        reference = zipfile.ZipFile(io.BytesIO(data))
        assert found == {name: reference.read(name) for name in reference.namelist()}
    except ArchiveError:
        return


def test_a_copy_takes_members_of_another_archive_as_they_are(tmp_path):
    ours, theirs = opened(zipped({"a": "1", "b": "2"})), opened(zipped({"x": "3", "lib": "4" * 99}))
    edits = Edits({}, {}, {"a"}, [(theirs, theirs.by_name["lib"], "new/lib")])

    Rewrite(ours, survey(ours), edits).write(tmp_path / "copy.zip", print)

    assert contents(tmp_path / "copy.zip") == {"new/lib": b"4" * 99, "b": b"2"}
    assert faults((tmp_path / "copy.zip").read_bytes()) == []
