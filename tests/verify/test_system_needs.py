"""What a Linux wheel's libraries ask of the system, beyond the plain cases in breaking.py."""

import os
import sys

import pytest

from tensorflow_plugins.release import verify
from tensorflow_plugins_release.verify import manylinux
from tests.support.processes import run

from .builders import OLD_LINUX, acme, cpp_library, library, rules


@pytest.mark.parametrize(
    ("platform", "expected"),
    [
        ("manylinux_2_17_x86_64", ["manylinux-symbols"] * 2),
        ("manylinux_2_28_x86_64.manylinux_2_17_x86_64", ["manylinux-symbols"] * 2),
        ("manylinux_2_24_x86_64", ["manylinux-symbols"]),
        ("manylinux_2_25_x86_64", []),  # auditwheel has no policy of this name,
        ("manylinux_2_99_x86_64", []),  # and none as new as this.
        ("musllinux_1_2_x86_64", []),
    ],
)
def test_the_oldest_tag_counts(platform, expected, tmp_path):
    files = {"acme/c.so": library("getrandom").read_bytes(), "acme/cpp.so": cpp_library()}
    wheel = acme(tmp_path, files, tag=f"py3-none-{platform}")

    assert [finding.rule for finding in verify(wheel).findings] == expected


def test_a_library_that_the_wheel_brings_may_be_newer(tmp_path):
    own = library(name="libstdc++.so.6").read_bytes()
    files = {"acme/cpp.so": cpp_library(), "acme/libstdc++.so.6": own}

    assert rules(acme(tmp_path, files, tag=OLD_LINUX)) == []


def test_test_data_and_programs_may_have_an_executable_stack(tmp_path):
    source, program = tmp_path / "main.c", tmp_path / "tool"
    source.write_text("int main(void) { return 0; }")
    run("cc", "-pie", "-fPIE", "-Wl,-z,execstack", source, "-o", program)
    files = {
        "acme/tests/x.so": library(flags=["-Wl,-z,execstack"]).read_bytes(),
        "acme-1.0.data/scripts/tool": program.read_bytes(),
    }

    assert rules(acme(tmp_path, files, tag="py3-none-manylinux_2_39_x86_64")) == []


def test_a_large_library_is_hashed_whole_while_its_needs_are_read(tmp_path):
    padded = library("getrandom").read_bytes() + os.urandom(1 << 16) * 50

    assert rules(acme(tmp_path, {"acme/x.so": padded}, tag=OLD_LINUX)) == ["manylinux-symbols"]


def test_without_auditwheel_glibc_is_checked_and_the_rest_is_said_not_to_be(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "auditwheel", None)
    monkeypatch.setattr(manylinux, "_policies", manylinux._policies.__wrapped__)
    c = acme(tmp_path / "c", {"acme/x.so": library("getrandom").read_bytes()}, tag=OLD_LINUX)
    cpp = acme(tmp_path / "cpp", {"acme/x.so": cpp_library()}, tag=OLD_LINUX)

    assert rules(c) == ["manylinux-symbols"]
    assert rules(cpp) == ["manylinux-unchecked"]
    assert verify(cpp).ok
