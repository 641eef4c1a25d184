"""Whatever a wheel holds, checking it runs nothing, writes nothing and stays within bounds."""

import gzip
import os
import threading
import tracemalloc
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.verify import VerifyOptions, verify
from tensorflow_plugins_release.verify.findings import safe_line
from tests.stamp.archives import contents
from tests.support.processes import tfplug

from .builders import INIT, LINUX, METADATA, RECORD, acme, declaring, plugin, rezipped, rules, sdist


def test_a_pattern_that_matched_nothing_does_not_pass(tmp_path):
    with pytest.raises(InputError, match="No wheels"):
        verify(tmp_path.glob("*.whl"))


def test_nothing_is_run_or_unpacked(tmp_path):
    source = f"open({str(tmp_path / 'ran')!r}, 'w')\ngo = 1\n"
    files = {INIT: source, "../out.py": "", f"{tmp_path}/absolute.py": "", "hook.pth": source}
    wheel = plugin(tmp_path / "dist", 'initialize = "acme:go"', files)
    before = sorted(tmp_path.rglob("*"))

    result = tfplug("verify", wheel, cwd=wheel.parent, env={"TMPDIR": tmp_path}, status=1)

    assert "2 errors" in result.stdout
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("declared", [None, 10], ids=["honest", "understated"])
def test_memory_does_not_grow_with_a_member(declared, tmp_path):
    wheel = declaring(acme(tmp_path, {"acme/zeros": bytes(48 << 20)}), "acme/zeros", size=declared)
    verify(acme(tmp_path / "imports"))

    tracemalloc.start()
    found = rules(wheel)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert found == (["corrupt-member", "record-size"] if declared else [])
    assert peak < 12 << 20


def test_members_that_share_their_bytes_are_refused_unread(tmp_path):
    wheel = acme(tmp_path, {"acme/data": os.urandom(1 << 20)})
    with zipfile.ZipFile(wheel, "a") as archive:
        for number in range(50):
            archive.writestr(f"acme/{number}", "")
            twin, original = archive.filelist[-1], archive.getinfo("acme/data")
            for fact in ("header_offset", "compress_size", "file_size", "CRC"):
                setattr(twin, fact, getattr(original, fact))

    (finding,) = verify(wheel).findings

    assert (finding.rule, "overlap" in finding.message) == ("unreadable-archive", True)


def test_threads_find_the_one_changed_member_and_report_progress(tmp_path):
    files = {f"acme/{number}": os.urandom(64) * 1000 for number in range(100)}
    wheel = rezipped(acme(tmp_path, files), {"acme/57": files["acme/56"]})
    calls = []

    report = verify(wheel, progress=lambda *call: calls.append(call))

    assert [(f.rule, f.member) for f in report.findings] == [("record-hash", "acme/57")]
    assert calls == sorted(calls)
    assert len(calls) > 10
    assert calls[-1] == ("Checking wheels", 100, 100)


def test_a_failure_in_a_thread_is_raised_and_leaves_none_behind(tmp_path):
    wheel = acme(tmp_path, {f"acme/{number}": bytes(1 << 20) for number in range(4)})
    before = threading.active_count()

    def progress(*_):
        raise OSError("the display has gone")

    with pytest.raises(OSError, match="display"):
        verify(wheel, progress=progress)
    assert threading.active_count() == before


def test_a_password_in_a_requirement_is_not_shown(tmp_path):
    url = "https://user:hunter2@example.org/a.zip"
    wheels = [
        acme(tmp_path, {}, f"Requires-Dist: a @ {url}", f"Requires-Dist: git+{url}"),
        acme(tmp_path, tag="py3-none-win32"),
    ]

    findings = verify(wheels).findings

    assert len(findings) == 3
    assert "hunter2" not in str(findings)


@pytest.mark.parametrize(
    ("files", "headers", "message"),
    [
        ({}, ["Requires-Python: >=" + "1" * 9000], "Requires-Python over the limit"),
        ({}, ["Description-Content-Type: text/plain" + "; a=b" * 9000], "Type over the limit"),
        ({}, ["Classifier: a"] * 20_000, "over 20,000 fields"),
        ({}, ["", "text\n\n" * 200_000], "over the limit of 1,000,000 characters"),
        ({"a/" * 30_000 + "b": "", "a": ""}, [], "both a file and a folder"),
    ],
    ids=["number", "content-type", "fields", "description", "depth"],
)
def test_what_would_overwhelm_a_parser_is_one_error(files, headers, message, tmp_path):
    (error,) = verify(acme(tmp_path, files, *headers, tag=LINUX)).errors

    assert message in error.message


def test_a_record_far_longer_than_the_archive_warrants_is_not_parsed(tmp_path):
    (error,) = verify(rezipped(acme(tmp_path), {RECORD: "a,,\n" * 300_000})).errors

    assert (error.member, "over the limit" in error.message) == (RECORD, True)


def test_messages_are_one_short_printable_line():
    assert safe_line("a\n\x1b[0m\u202e\udc80") == r"a\n\x1b[0m\u202e\udc80"
    assert len(safe_line("x" * 100_000)) < 700


@settings(max_examples=150)
@given(st.data())
def test_damage_to_any_byte_that_matters_is_an_error(tmp_path_factory, data):
    wheel = acme(tmp_path_factory.getbasetemp() / "damaged", {INIT: "x = 1\n" * 20})
    good, damaged = contents(wheel), bytearray(wheel.read_bytes())
    damaged[data.draw(st.integers(0, len(damaged) - 1))] ^= data.draw(st.integers(1, 255))
    wheel.write_bytes(damaged)

    if verify(wheel, VerifyOptions(target="private")).ok:
        assert contents(wheel) == good


@settings(max_examples=100)
@given(st.data())
def test_damage_to_an_sdist_is_an_error_unless_it_unpacks_the_same(tmp_path_factory, data):
    path = sdist(tmp_path_factory.getbasetemp(), {"acme.py": "x = 1\n" * 20})
    good, damaged = gzip.decompress(path.read_bytes()), bytearray(path.read_bytes())
    damaged[data.draw(st.integers(0, 150))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(damaged)

    if verify(path).ok:
        assert gzip.decompress(damaged) == good


FIELDS = st.sampled_from(
    [
        *("Metadata-Version", "Name", "Version", "Requires-Dist", "Requires-Python", "Dynamic"),
        *("Project-URL", "Home-page", "Author-email", "Description-Content-Type", "License-File"),
    ]
)
VALUES = st.sampled_from(["2.4", "acme", "1.0"]) | st.text(
    "a1.,;:=<>@/[]()'\" \n\0\u00e9", max_size=12
)


@settings(max_examples=150)
@given(st.lists(st.tuples(FIELDS, VALUES), max_size=6))
def test_any_metadata_gives_findings_not_exceptions(tmp_path_factory, fields):
    text = "Metadata-Version: 2.4\n" + "".join(f"{name}: {value}\n" for name, value in fields)
    wheel = acme(tmp_path_factory.getbasetemp() / "metadata", {METADATA: text})

    report = verify(wheel)

    assert report.ok <= ("Name: acme\n" in text and "Version: 1.0" in text)
    assert all(finding.message.isprintable() for finding in report.findings)


def test_damage_is_found_in_a_member_that_is_read_ahead(tmp_path):
    wheel = declaring(acme(tmp_path, {"acme/zeros": bytes(48 << 20)}), "acme/zeros", crc=1)
    threads = threading.active_count()
    assert rules(wheel) == ["corrupt-member"]
    assert threading.active_count() == threads
