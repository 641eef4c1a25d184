"""Unpacking an sdist writes inside its folder only, on every Python."""

import gzip
import io
import os
import tarfile

import pytest

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release import sdists


def tar(path, names):
    """`a -> b` is a symbolic link, `a => b` a hard link, and `a|` a pipe."""
    with tarfile.open(path, "w:gz") as archive:
        for text in names:
            name, arrow, target = [*text.split(), "", ""][:3]
            entry = tarfile.TarInfo(name)
            entry.type = {"->": tarfile.SYMTYPE, "=>": tarfile.LNKTYPE}.get(arrow, tarfile.REGTYPE)
            entry.type = tarfile.FIFOTYPE if name.endswith("|") else entry.type
            entry.linkname, entry.size = target, 4096 * entry.isreg()
            entry.mode = 0o4777 if name.endswith(".sh") else 0o400
            archive.addfile(entry, io.BytesIO(os.urandom(entry.size)))
    return path


@pytest.mark.parametrize(
    ("names", "damage", "message"),
    [
        (["a/PKG-INFO", "../outside"], bytes, "outside the destination"),
        (["a/PKG-INFO", "a/..\\..\\outside"], bytes, "outside the destination"),
        (["a/PKG-INFO", "a/up -> ../..", "a/up/outside"], bytes, "outside the destination"),
        (["a/PKG-INFO", "a/up -> ..", "a/up/outside"], bytes, "cannot be unpacked"),
        (["a/PKG-INFO", "a/up -> ..", "a/b -> up/../a.tar.gz"], bytes, "outside the destination"),
        (["a/PKG-INFO", "a/b => ../a.tar.gz"], bytes, "outside the destination"),
        (["a/PKG-INFO", "a/b|"], bytes, "a device or a pipe"),
        (["a/PKG-INFO", "b/PKG-INFO"], bytes, "is not an sdist"),
        (["a/PKG-INFO", "a/b"], lambda data: data[:-9], "cannot be unpacked"),
        (["a/PKG-INFO"], lambda data: data[:999] + b"damage" + data[1005:], "cannot be unpacked"),
        ([f"a/{n}" for n in range(4)], bytes, "over the limit"),
    ],
)
def test_bad_sdists_are_refused(tmp_path, monkeypatch, names, damage, message):
    monkeypatch.setattr(sdists, "MAX_MEMBERS", 3)
    sdist = tar(tmp_path / "a.tar.gz", names)
    sdist.write_bytes(damage(sdist.read_bytes()))
    with pytest.raises(InputError, match=message):
        sdists.unpack(sdist, tmp_path / "unpacked")
    assert not (tmp_path / "outside").exists()


def test_copies_of_a_hard_link_count_towards_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(sdists, "MAX_UNPACKED_BYTES", 30_000)
    names = ["a/PKG-INFO", *(f"a/{n} => a/PKG-INFO" for n in range(8))]
    with pytest.raises(InputError, match="over the limit"):
        sdists.unpack(tar(tmp_path / "a.tar.gz", names), tmp_path / "unpacked")


def test_a_huge_header_is_refused_unread(tmp_path):
    header = tarfile.TarInfo("a/x")
    header.type, header.size = tarfile.XHDTYPE, 1 << 30
    (sdist := tmp_path / "a.tar.gz").write_bytes(gzip.compress(header.tobuf()))
    with pytest.raises(InputError, match="a header claims 1,073,741,824 bytes"):
        sdists.read_pkg_info(sdist)


def test_links_and_modes_survive_without_tarfiles_filters(tmp_path, monkeypatch):
    for missing in ("extract", "extractall"):
        monkeypatch.delattr(tarfile.TarFile, missing)
    names = ["a/docs/README -> ../PKG-INFO", "a/PKG-INFO", "a/copy => a/PKG-INFO", "a/run.sh"]
    tree = sdists.unpack(tar(tmp_path / "a.tar.gz", names), tmp_path / "unpacked")
    assert os.readlink(tree / "docs/README") == "../PKG-INFO"
    assert (tree / "copy").read_bytes() == (tree / "PKG-INFO").read_bytes()
    modes = [(tree / name).stat().st_mode & 0o7777 for name in ("PKG-INFO", "run.sh")]
    assert modes == [0o644, 0o755]
