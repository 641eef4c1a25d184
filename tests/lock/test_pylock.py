"""PEP 751's file."""

import sys

from packaging.pylock import Pylock

from tensorflow_plugins_loader.support.files import read_toml
from tests.lock.conftest import PASSWORD, indexes
from tests.support.index import sha256
from tests.support.processes import uv
from tests.support.wheels import make_wheel


def test_uv_installs_it_from_urls_and_relative_paths(project, index, tmp_path):
    index.add("a", "1", "b", "w; os_name == 'nt'", "x; extra == 'x'")
    index.add("w")
    index.add("x")
    make_wheel(project.folder / "wheels", "b", "2+cpu")
    project.write("-f wheels\na\na[x]; os_name == 'nt'\n")
    project.lock("--pylock", "--index-url", index.url)
    assert str(tmp_path) not in project.read("pylock.toml")
    site = tmp_path / "site"
    uv("pip", "install", "--python", sys.executable, "--target", site, "-r", "pylock.toml")
    assert sorted(it.name for it in site.glob("*-info")) == ["a-1.dist-info", "b-2+cpu.dist-info"]


@indexes({"password": PASSWORD})
def test_it_is_valid_and_has_no_credentials(project, index):
    wheel = index.add("a")
    project.write("a\n")
    project.lock("--pylock", "-i", index.url, "--python=3.13t", "--platform=windows")
    pylock = Pylock.from_dict(read_toml(project.folder / "pylock.3_13_ft.toml"))
    assert (str(pylock.requires_python), len(pylock.environments)) == ("==3.13.*", 1)
    (file,) = pylock.packages[0].wheels
    assert file.url == f"http://{index.host}/files/{wheel.name}"
    assert file.hashes == {"sha256": sha256(wheel)}


def test_a_configured_mirror_or_a_machines_folder_is_never_written(project, index):
    index.add("a")
    project.write("a\n")
    assert "--index-url" in project.refuse("--pylock", status=2)
    assert "outside" in project.refuse("--pylock", "--no-index", "-f", index.folder, status=2)


def test_the_check_compares_it_with_the_lock(project, index):
    index.add("a", "1")
    project.write("a\n")
    project.lock()
    assert "pylock.toml is missing" in project.refuse("--check", "--pylock")
    project.lock("--pylock", "-i", index.url)
    index.add("a", "2")
    project.lock("requirements.in", "--upgrade", "-i", index.url)
    assert "pylock.toml disagrees about a" in project.refuse("--check", "--pylock")
