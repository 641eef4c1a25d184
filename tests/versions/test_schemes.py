import argparse
import re
import time
from contextlib import suppress
from datetime import date, datetime, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from tensorflow_plugins.cli.schemes import add_scheme_options, required_scheme
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.versions import (
    Scheme,
    c_spelling,
    nightly_time,
    parse_version,
    variant_label,
)

versions = st.from_regex(
    r"([1-9]!)?[0-9]{1,4}(\.[0-9]{1,3}){0,3}((a|b|rc)[0-9])?(\.post[0-9])?(\.dev[0-9]{1,8})?"
    r"(\+[a-z0-9]{1,5}(\.[a-z0-9]{1,5})?)?",
    fullmatch=True,
).map(Version)
dates = st.dates(min_value=date(1970, 1, 1))


def from_flags(flags):
    parser = argparse.ArgumentParser()
    add_scheme_options(parser)
    return required_scheme(parser.parse_args(flags.split()))


@pytest.mark.parametrize(
    ("old", "flags", "new"),
    [
        ("2.20.0", "--nightly --date 20250131", "2.20.0.dev20250131"),
        ("2.20.0rc1", "--nightly --date 2025-01-31", "2.20.0.dev20250131"),
        ("1!2.0.post1+cpu", "--nightly --date 20250131", "1!2.0.dev20250131+cpu"),
        ("0.1.6+cu124", "--nightly --date 20270102", "0.1.6.dev20270102+cu124"),
        ("0.1.6.dev20270102+cu124", "--release", "0.1.6+cu124"),
        ("0.1.6+cpu", "--release --suffix +cu124", "0.1.6+cu124"),
        ("0.1.6+cpu", "--release --local=", "0.1.6"),
        ("0.1.6+cpu", "--nightly --date 20270102 --local cu130", "0.1.6.dev20270102+cu130"),
        ("0.1.6+cpu", "--snapshot", "0.1.6.dev0+selfbuilt.cpu"),
        ("0.1.6+cpu", "--custom --git-hash 1a2b3c4d5e6f", "0.1.6+1a2b3c4d5.cpu"),
        ("0.1.6+cpu", "--version 2.0", "2.0"),
        ("0.1.6+cpu", "--version 2.0+x --local y", "2.0+y"),
        ("0.1.6", "--local cpu", "0.1.6.dev0+selfbuilt.cpu"),
        ("0.1.6.dev0+selfbuilt.cpu", "--release", "0.1.6+cpu"),
        ("0.1.6.dev3+123456789", "--release", "0.1.6"),
        ("0.66b0.dev0", "--nightly --date 20270102", "0.66b0.dev20270102"),
        ("1.0.post2.dev0", "--nightly --date 20270102", "1.0.post2.dev20270102"),
        ("0.66b0.dev5", "--snapshot", "0.66b0.dev0+selfbuilt"),
        ("0.66b0.dev0", "--custom --date 20270102", "0.66b0.dev20270102"),
        ("1.0", "--nightly --date 2027010213", "1.0.dev2027010213"),
        ("1.0.dev20270102", "--nightly --date 2027-01-02T00", "1.0.dev2027010200"),
        ("2.20.0.dev20250131", "--release", "2.20.0"),
        ("2.20.0.dev20250131", "--release --suffix rc1", "2.20.0rc1"),
        ("2.20.0rc1", "--release", "2.20.0"),
        ("2.20.0.post1.dev3", "--release", "2.20.0.post1"),
        ("2.20.0.post1", "--release --suffix .post2", "2.20.0.post2"),
        ("2.20.0", "--snapshot", "2.20.0.dev0+selfbuilt"),
        ("2.20.0", "--custom --git-hash 00AB34567890f --local cu12", "2.20.0+ab3456789.cu12"),
        ("2.20.0", "--custom --date 20250131 --local +cpu", "2.20.0.dev20250131+cpu"),
        ("2.20.0", "--version v3.0-RC2", "3.0rc2"),
    ],
)
def test_flags(old, flags, new, monkeypatch):
    monkeypatch.setenv("ML_WHEEL_TYPE", "snapshot")
    assert str(from_flags(flags).apply(old)) == new


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Say which version"),
        ("--release --suffix=-1", "silently turn 1.2.3 into 1.2.31"),
        ("--release --suffix .0", "silently turn"),
        ("--release --suffix final", "not a valid version"),
        ("--custom --date 20250131 --suffix rc1", "not a valid version"),
        ("--custom --date 20250131 --suffix 1", "silently turn"),
        ("--custom --git-hash main", "not a git hash"),
        ("--custom --git-hash 0000", "not a git hash"),
        ("--custom --local a/b", "not a local label"),
        ("--nightly --date 20250230", "not a date"),
        ("--nightly --date 2025131", "not a date"),
        ("--nightly --date 2027010224", "not a date"),
        ("--local a/b", "not a local label"),
        ("--nightly --date=", "not a date"),
        ("--nightly --suffix rc1", "--suffix goes with --release or --custom"),
        ("--version 1.0 --git-hash abc", "--git-hash goes with --custom"),
        ("--version ../1.0", "not a valid version"),
        ("--version " + "1" * 5000, "over the limit"),
    ],
    ids=lambda value: value[:40],
)
def test_refused_flags(flags, message):
    with pytest.raises(InputError, match=message):
        from_flags(flags)


@pytest.mark.parametrize(
    ("kind", "day", "git_hash", "suffix", "python", "c"),
    [
        ("snapshot", "", "", "", ".dev0+selfbuilt", "-dev0+selfbuilt"),
        ("", "2025-01-31", "", "", ".dev0+selfbuilt", "-dev0+selfbuilt"),
        ("nightly", "2025-01-31", "abc", "-rc1", ".dev20250131", "-dev20250131"),
        ("release", "2025-01-31", "abc", "", "", ""),
        ("release", "", "", "-rc1", "rc1", "-rc1"),
        ("custom", "", "", "-rc1", "rc1", "-rc1"),
        ("custom", "", "0012345678901", "", "+123456789", "+123456789"),
        ("custom", "20250131", "abc", ".x", ".dev20250131+abc.x", "-dev20250131+abc.x"),
    ],
)
def test_variables_give_tensorflows_formats(kind, day, git_hash, suffix, python, c):
    variables = {
        "ML_WHEEL_TYPE": kind,
        "ML_WHEEL_BUILD_DATE": day,
        "ML_WHEEL_GIT_HASH": git_hash,
        "ML_WHEEL_VERSION_SUFFIX": suffix,
    }
    version = Scheme.from_environment(variables).apply("2.20.0")
    assert (str(version), c_spelling(version)) == (f"2.20.0{python}", f"2.20.0{c}")


@pytest.mark.parametrize(
    ("old", "flag", "new"),
    [
        ("0.3.1rc1", "--local cu130", "0.3.1rc1+cu130"),
        ("0.3.1.post1.dev2+cpu", "--local CU130", "0.3.1.post1.dev2+cu130"),
        ("0.3.1rc1+cpu", "--local=", "0.3.1rc1"),
    ],
)
def test_a_label_alone_changes_nothing_else(old, flag, new):
    assert str(from_flags(flag).apply(old)) == new


@pytest.mark.parametrize(
    ("local", "label"),
    [
        *[
            (kept, kept)
            for kept in ("cpu", "cu124", "rocm6.2", "310p", "cpu.cxx11.abi", "20250131")
        ],
        *[
            (gone, "")
            for gone in ("selfbuilt", "1a2b3c4", "g1a2b3c4.d20250131", "3.g1a2b3c4.dirty")
        ],
        ("1a2b3c4d5.cuda12.4", "cuda12.4"),
        ("cu124.g1a2b3c4", "cu124"),
        ("cuda.1108001", "cuda.1108001"),
        ("123456789.cuda.1108001", "cuda.1108001"),
    ],
)
def test_which_labels_name_a_variant(local, label):
    assert variant_label(Version(f"1.0+{local}")) == label


def test_a_dated_nightly_cannot_follow_an_hourly_one():
    with pytest.raises(InputError, match=r"would sort below 1\.0\.dev2027010213.*YYYYMMDDHH"):
        Scheme.nightly("20270103").apply("1.0.dev2027010213")
    versions = ("1.dev20270102", "1.dev2027010213", "1.dev7", "1.dev99999999", "1")
    times = [nightly_time(Version(each)) for each in versions]
    assert times == ["2027010200", "2027010213", None, None, None]


def test_faults_in_variables_name_them():
    with pytest.raises(InputError, match=r'ML_WHEEL_TYPE.*Did you mean "nightly"'):
        Scheme.from_environment({"ML_WHEEL_TYPE": "nighty"})
    with pytest.raises(InputError, match=r"ML_WHEEL_.*'-1'"):
        Scheme.from_environment({"ML_WHEEL_TYPE": "release", "ML_WHEEL_VERSION_SUFFIX": "-1"})


def test_nightly_date_is_in_utc(monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "EAST-14")
            patch.setenv("SOURCE_DATE_EPOCH", "1738367999")
            time.tzset()
            assert str(Scheme.nightly().apply("1.0")) == "1.0.dev20250131"
    finally:
        time.tzset()


def test_nightly_date_is_today_by_default():
    before = datetime.now(timezone.utc)
    day = str(Scheme.nightly().apply("1.0").dev)
    assert f"{before:%Y%m%d}" <= day <= f"{datetime.now(timezone.utc):%Y%m%d}"


@pytest.mark.parametrize("value", ["yesterday", "-1", "1.5", "1738367999000"])
def test_bad_source_date_epoch(value, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", value)
    with pytest.raises(InputError, match="SOURCE_DATE_EPOCH"):
        Scheme.nightly()


@given(versions, dates, dates)
def test_builds_of_one_version_sort_in_the_order_they_are_made(old, one, other):
    early, late = (Scheme.nightly(str(day)).apply(old) for day in sorted([one, other]))
    assert Scheme.snapshot().apply(old) < early <= late
    if late.pre is None and late.post is None:
        assert late < Scheme.release("rc1").apply(late) < Scheme.release().apply(late)
    if old.is_devrelease and old.dev < late.dev:
        assert old < late
    assert (early == late) == (one == other)


@given(versions, dates)
def test_applying_a_scheme_again_changes_nothing(old, day):
    for scheme in (Scheme.nightly(str(day)), Scheme.release(), Scheme.custom(str(day), "abc")):
        new = scheme.apply(old)
        assert str(scheme.apply(new)) == str(new)


@given(versions, st.text("0123456789.-+!_abcdeprstv \n/\u212a", max_size=8), st.none() | dates)
def test_a_suffix_is_refused_or_keeps_the_numbers(old, suffix, day):
    with suppress(InputError):
        new = Scheme.custom(day and str(day), suffix=suffix).apply(old)
        assert (new.epoch, new.release) == (old.epoch, old.release)
        assert day is None or str(new.dev) == f"{day:%Y%m%d}"
        assert re.fullmatch(r"[a-z0-9.!+]+", str(new))


@given(versions)
def test_c_spelling_reads_back(version):
    assert str(parse_version(c_spelling(version))) == str(version)
