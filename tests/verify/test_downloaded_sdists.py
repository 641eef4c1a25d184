"""Reading the PKG-INFO of whatever an index sends as an sdist."""

import gzip
import io
import shutil
import tarfile
import tracemalloc

import pytest

from tensorflow_plugins_release.sdists import SdistError, find_pkg_info


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize(("file", "found"), [("PKG-INFO", b"text"), ("setup.py", None)])
def test_any_format(form, file, found, tmp_path):
    (tmp_path / "acme-1.0").mkdir()
    (tmp_path / "acme-1.0" / file).write_bytes(b"text")
    path = shutil.make_archive(tmp_path / "sdist", form, tmp_path, "acme-1.0")

    with open(path, "rb") as content:
        assert find_pkg_info(content, path) == found


@pytest.mark.parametrize("name", ["acme-1.0.tar.gz", "acme-1.0.zip"])
def test_a_sign_in_page_is_no_sdist(name):
    with pytest.raises(SdistError, match=name):
        find_pkg_info(io.BytesIO(b"<html>Sign in</html>"), name)


def test_a_huge_header_is_not_read_into_memory():
    header = tarfile.TarInfo("header")
    header.type, header.size = tarfile.XHDTYPE, 100 << 20
    content = io.BytesIO(gzip.compress(header.tobuf()) + gzip.compress(bytes(1 << 20)) * 100)

    tracemalloc.start()
    with pytest.raises(SdistError):
        find_pkg_info(content, "acme-1.0.tar.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 20 << 20
