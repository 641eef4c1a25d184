"""Locks of earlier versions, and the pins of any tool's lock.

Commits 3506c38 and f0e93a1 both write the files in `released/`, byte for byte. The lock in
`released/with-settings/` is from the second, since the first had no controls.
"""

import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.locks import (
    pinned_versions,
    read_requirements,
)
from tests.support.processes import uv

RELEASED = Path(__file__).with_name("released")
COMMANDS = {
    "requirements_lock.txt": "--pylock -o requirements_lock.txt",
    "requirements_lock_3_12.txt": "--python 3.12 --platform linux --platform windows",
    "tools.txt": "--resolver pip-tools -o tools.txt",
}
WHEELS = {
    "app-1.0": ["Requires-Dist: lib", "Requires-Dist: fast; extra == 'x'", "Provides-Extra: x"],
    "fast-1.0+cpu": ["Requires-Dist: win; sys_platform == 'win32'"],
    "forked-1.0": [],
    "forked-2.0": ["Requires-Python: >=3.20"],
    "lib-1.0": [],
    "win-1.0": [],
}


def write_wheels(folder, wheels):
    """Wheels whose bytes never change, since the locks hold their hashes."""
    folder.mkdir(exist_ok=True)
    for stem, headers in wheels.items():
        name, version = stem.split("-")
        metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *headers]
        members = {"METADATA": "\n".join(metadata), "WHEEL": "Wheel-Version: 1.0", "RECORD": ""}
        with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
            for member, text in members.items():
                wheel.writestr(zipfile.ZipInfo(f"{stem}.dist-info/{member}"), f"{text}\n")


@pytest.fixture
def released(project):
    shutil.copytree(RELEASED, project.folder, dirs_exist_ok=True)
    write_wheels(project.folder / "wheels", {**WHEELS, "lib-2.0": []})
    return project


@pytest.mark.parametrize(("name", "flags"), COMMANDS.items())
def test_a_released_lock_passes_the_check_and_keeps_its_pins(released, name, flags):
    before = released.snapshot()
    pins, hashes = released.pins(name), released.hashes(name)
    released.run(*flags.split(), "--check", "--online")
    released.lock(*flags.split())
    assert (released.pins(name), released.hashes(name)) == (pins, hashes)
    released.edit("# Settings for uv: none\n# Sources and options: .*\n", "", name)
    assert "pip-tools" in flags or released.snapshot() == before


def test_so_does_one_with_uvs_settings_and_a_back_end(released, monkeypatch):
    name = "with-settings/requirements_lock.txt"
    monkeypatch.chdir(released.folder / "with-settings")
    write_wheels(Path("wheels"), {**WHEELS, "lib-2.0": [], "app-0.9": []})
    pins, hashes = released.pins(name), released.hashes(name)
    assert "no record of uv's settings" in released.run("--check").out
    released.run("--check", "--online")
    assert "same pins" in released.lock().out
    assert (released.pins(name), released.hashes(name)) == (pins, hashes)


def pins_of(path):
    return sorted(f"{name}-{version}" for name, version in pinned_versions(path))


def test_the_pins_of_our_locks(released):
    assert pins_of("requirements_lock.txt") == pins_of("pylock.toml") == list(WHEELS)


def test_the_pins_of_other_tools_locks(released):
    released.write("[project]\nname = 'p'\nversion = '1'\ndependencies = ['app']", "pyproject.toml")
    uv("lock", "--no-index", "--find-links=wheels", "--python", sys.executable)
    assert pins_of("uv.lock") == ["app-1.0", "lib-2.0", "p-1"]
    url = "https://example.org/a_b-2%2Bcpu-py3-none-any.whl"
    for name in ("frozen.txt", "requirements.lock"):
        assert pins_of(released.write(f"-e .\nA.b @ {url}\nc==1\n", name)) == ["a-b-2+cpu", "c-1"]
    text = f"lock-version = '1.0'\n[[packages]]\nname = 'a-b'\narchive.url = '{url}'"
    assert pins_of(released.write(text, "pylock.url.toml")) == ["a-b-2+cpu"]


def test_includes_constraints_and_bare_paths(project):
    project.write("-r sub/more.txt\n-c limits.txt\nloose\n./dist/w-3-py3-none-any.whl\n", "a.txt")
    project.write("B==2 ; os_name == 'nt'\n-e .\n", "sub/more.txt")
    project.write("loose==4\nother<9\n", "limits.txt")
    assert pins_of("a.txt") == ["b-2", "loose-4", "w-3"]
    requirements, constraints, paths = read_requirements("a.txt")
    assert list(map(str, requirements)) == ['b==2; os_name == "nt"', "loose"]
    assert (len(constraints), [path.name for path in paths]) == (2, ["", "w-3-py3-none-any.whl"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "a>=1"),
        ("a.txt", "-r b.txt"),
        ("a.txt", "git+https://example.org/a"),
        ("a.toml", "[project]"),
        ("a.lock", "{}"),
    ],
)
def test_what_is_no_lock_is_refused(project, name, text):
    with pytest.raises(InputError, match=name):
        pinned_versions(project.write(text, name))
