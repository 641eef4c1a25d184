"""The one `Wheel`, its file name, and the plugins that it declares."""

import sys
import zipfile

import pytest
from packaging.utils import parse_sdist_filename, parse_wheel_filename

from tensorflow_plugins_loader.discovery import discover
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.platforms import parse_platform
from tensorflow_plugins_release.wheels.names import FileName
from tensorflow_plugins_release.wheels.plugins import declared_plugins, sound_plugins
from tensorflow_plugins_release.wheels.wheel import open_wheel

from .builders import ENTRY_POINTS, LINUX, acme, plugin, rules

MACOS = "py3-none-macosx_12_0_arm64"


def plugins_of(path):
    with open_wheel(path) as wheel:
        return declared_plugins(wheel)


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        (LINUX, ["libx.so", "libx.so.1"]),
        (MACOS, ["libx.dylib"]),
        ("py3-none-win_amd64", ["x.dll"]),
        ("py3-none-any", ["libx.dylib", "libx.so", "libx.so.1", "x.dll"]),
    ],
)
def test_the_plugin_folder_is_scanned_as_on_the_wheels_platform(tag, expected, tmp_path):
    names = ["libx.so", "libx.so.1", "libx.dylib", "x.dll", "x.pyd", ".hidden.so", "sub/liby.so"]
    wheel = acme(tmp_path, {f"tensorflow-plugins/{name}": "" for name in names}, tag=tag)

    (found,) = plugins_of(wheel)

    assert found.libraries == tuple(f"tensorflow-plugins/{name}" for name in expected)


def test_a_so_file_in_a_macos_wheels_plugin_folder_is_no_plugin(tmp_path):
    wheel = acme(
        tmp_path, {"tensorflow-plugins/libx.so": "text"}, "Requires-Dist: tensorflow", tag=MACOS
    )

    assert (plugins_of(wheel), rules(wheel)) == ([], [])


@pytest.mark.parametrize(
    "text",
    [
        "[tensorflow_plugins]\nacme = acme [extra]\n",
        "\ufeff[tensorflow_plugins]\r\n  Acme_Ops = acme\r\n  b = acme.b : go\r\n  c = acme.c\r\n",
        "[tensorflow_plugins]\nacme = acme/x\n",
        "[console_scripts]\ntensorflow_plugins = acme:main\n",
    ],
)
def test_entry_points_give_the_plugins_that_the_loader_finds(text, tmp_path, monkeypatch):
    manifest = 'libraries = ["lib/x.so"]\ninitialize = "acme:start"'
    wheel, site = acme(tmp_path, {ENTRY_POINTS: text, "acme/plugin.toml": manifest}), tmp_path / "s"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    monkeypatch.setattr(sys, "path", [str(site), *sys.path])

    declared = [
        (p.name, tuple(site / path for path in p.libraries), p.initializer, bool(p.problem))
        for p in plugins_of(wheel)
    ]

    installed = [p for p in discover() if p.distribution == "acme"]
    assert declared == [(p.name, p.libraries, p.initializer, bool(p.problem)) for p in installed]
    assert bool(declared) != ("console_scripts" in text)


def test_a_bad_declaration_is_raised_with_its_file(tmp_path):
    with (
        open_wheel(plugin(tmp_path, "libraries = 1")) as wheel,
        pytest.raises(InputError) as caught,
    ):
        sound_plugins(wheel)

    assert f"acme/plugin.toml in {wheel.archive.origin} is invalid: libraries" in str(caught.value)


@pytest.mark.parametrize(
    "name", ["Ruamel.YAML-1.0+cpu-2b-py2.py3-none-win32.win_amd64.whl", "a-1!2rc1-py3-none-any.whl"]
)
def test_a_wheels_file_name_agrees_with_packaging(name):
    parsed, (project, version, _, tags) = FileName.parse(f"dist/{name}"), parse_wheel_filename(name)

    assert (str(parsed), parsed.project, parsed.parsed_version) == (name, project, version)
    assert parsed.tag_set == set(map(str, tags))


@pytest.mark.parametrize("name", ["python-dateutil-2.9.0.post0.tar.gz", "A.b-1.0+cpu.tar.gz"])
def test_an_sdists_file_name_agrees_with_packaging(name):
    parsed = FileName.parse(name)

    assert (parsed.project, parsed.parsed_version) == parse_sdist_filename(name)
    assert (str(parsed), parsed.is_wheel, parsed.tag_set) == (name, False, set())


@pytest.mark.parametrize(
    ("listed", "version", "is_wheel"),
    [
        ("My.Project-1.0-2-py3-none-any.whl", "1.0", True),
        ("my-project-1.0-1.zip", "1.0.post1", False),
        ("my_project-2.0.tar.bz2", "2.0", False),
        ("my-project-extras-1.0.tar.gz", None, None),
        ("my_project-1.0-py3.whl", None, None),
        ("my_project-1.0.win32.exe", None, None),
        ("my_project-1.0-py3-none-a/b.whl", None, None),
    ],
)
def test_a_name_on_an_index_page(listed, version, is_wheel):
    name = FileName.listed(listed, "my-project")

    found = (str(name.parsed_version), name.is_wheel) if name else (None, None)
    assert found == (version, is_wheel)


@pytest.mark.parametrize(
    ("tags", "only", "fitting"),
    [
        ("py2.py3-none", None, ["3.10", "3.13", "3.13t"]),
        ("cp311-abi3", None, ["3.13"]),
        ("cp313-cp313", "3.13", ["3.13"]),
        ("cp313-cp313t", "3.13", ["3.13t"]),
        ("pp310-pypy310_pp73", None, []),
    ],
)
def test_the_pythons_and_platforms_of_a_name(tags, only, fitting):
    name = FileName.parse(f"a-1-{tags}-manylinux_2_28_x86_64.whl")

    assert name.only_python == only
    assert list(filter(name.fits_python, ["3.10", "3.13", "3.13t"])) == fitting
    platforms = map(parse_platform, ["linux", "manylinux_2_17_x86_64", "windows"])
    assert list(map(name.runs_on, platforms)) == [True, False, False]
