"""Discovery, on real site folders. A library here is any file: none is opened."""

import os
import sys
import zipfile
from importlib.machinery import PathFinder
from unittest import mock

import pytest

from tensorflow_plugins import Plugin, discover
from tests.loader.support import drop, install, install_package, plugin_wheel, write

POISON = "raise SystemExit('plugin code ran')"


def names():
    return [plugin.name for plugin in discover()]


def test_a_library_is_named_for_its_distribution_or_else_its_file(site):
    files = {"tensorflow-plugins/libb.so.1": "b", "tensorflow-plugins/liba,x.so": "a"}
    install(site, "Vendor.Kit", {**files, "tensorflow-plugins/deep/libc.so": "c"}, version="2.1")
    twice = drop(site, "Twice_Over", "twice")
    for other in ("__init__.py", "libx.so.bak", "libx.a", "._libx.so"):
        write(site / "tensorflow-plugins" / other, other)
    libraries = tuple(site / name for name in sorted(files))
    assert discover() == [
        Plugin("twice-over", "folder", site, libraries=(twice,)),
        Plugin("vendor-kit", "folder", site, "vendor-kit", "2.1", libraries),
    ]


def test_of_two_owners_the_one_whose_file_is_there_counts(site):
    install(site, "acme", {"tensorflow-plugins/libacme.so": "old"})
    install(site, "acme-nightly", {"tensorflow-plugins/libacme.so": "newer"})
    install(site, "aaa", {"aaa/tensorflow-plugins/libacme.so": "newer"})
    assert names() == ["acme-nightly"]


def test_the_three_forms_of_entry_point(site):
    manifest = 'libraries = ["x.so"]\ninitialize = "a:b"\ntensorflow = ">=2"\nafter = ["z"]'
    files = {"a/__init__.py": POISON, "a/tf/__init__.py": POISON, "a/tf/plugin.toml": manifest}
    install(site, "acme", files, "One_1 = a.tf:run [extra]\ntwo = a.tf\nthree = a")
    common = ("entry point", site, "acme", "1.0")
    assert discover() == [
        Plugin("one-1", *common, initializer="a.tf:run"),
        Plugin("three", *common, initializer="a"),
        Plugin("two", *common, (site / "a/tf/x.so",), "a:b", ">=2", ("z",)),
    ]


def test_a_folder_library_and_an_entry_point_of_one_name_are_one_plugin(site):
    install(site, "acme", {"tensorflow-plugins/libx.so": "x"}, "acme = acme:initialize")
    (plugin,) = discover()
    assert (plugin.initializer, len(plugin.libraries)) == ("acme:initialize", 1)


def test_the_order_is_after_then_path_then_name(site, tmp_path, monkeypatch):
    later = tmp_path / "later" / "site-packages"
    sys.path.append(str(later))
    for where, name, after in [
        (later, "a", []),
        (later, "b", []),
        (site, "d", []),
        (site, "c", ["b"]),
    ]:
        install_package(where, name, after=after)
    monkeypatch.setenv("TF_PLUGINS_PATH", str(write(tmp_path / "lib0.so", "0")))
    assert names() == ["b", "c", "d", "a", "0"]


def test_the_variables(site, tmp_path, monkeypatch):
    for name in ("folder/libb.so", "folder/liba.so", "folder/notes.txt", "c.bin", "d:e/libd.so"):
        write(tmp_path / name, name)
    monkeypatch.chdir(write(tmp_path / "work" / "libstray.so", "stray").parent)
    monkeypatch.setenv(
        "TF_PLUGINS_PATH", os.pathsep.join(["", "../folder/", "../c.bin", "../typo"])
    )
    monkeypatch.setenv("TF_PLUGGABLE_DEVICE_LIBRARY_PATH", str(tmp_path / "d:e"))
    plugins = discover()
    assert [plugin.name for plugin in plugins] == ["a", "b", "c-bin", "typo", "d"]
    assert f"TF_PLUGINS_PATH names {tmp_path / 'typo'}, which cannot be" in plugins[3].problem
    assert plugins[4].source == "TF_PLUGGABLE_DEVICE_LIBRARY_PATH"


def test_links_and_copies_are_not_further_plugins(site, tmp_path, monkeypatch):
    library = drop(site, "real", "bytes")
    library.with_name("libalias.so").symlink_to(library)
    drop(site, "same", "bytes")
    drop(site, "size", "BYTES")
    (tmp_path / "lib64").symlink_to(tmp_path)
    sys.path.append(str(tmp_path / "lib64" / "site-packages"))
    monkeypatch.setenv("TF_PLUGINS_PATH", str(library))
    assert names() == ["real", "size"]


def test_outside_site_folders_only_listed_libraries_count(site, tmp_path, monkeypatch):
    target = tmp_path / "target"
    install(target, "listed", {"tensorflow-plugins/liblisted.so": "listed"})
    drop(target, "stray", "stray")
    write(target / "checkout.egg-info" / "entry_points.txt", "[tensorflow_plugins]\nc = c:c")
    monkeypatch.chdir(target)
    sys.path.insert(0, "")
    assert names() == ["listed"]


@pytest.mark.parametrize("entry", ["site-packages-extra", "site-packages/vendor"])
def test_a_folder_that_the_stock_scan_takes_for_a_site_counts_as_one(site, tmp_path, entry):
    drop(tmp_path / entry, "copied", "copied")
    sys.path.append(str(tmp_path / entry))
    assert names() == ["copied"]


@pytest.mark.parametrize("editable", [False, True])
def test_the_working_folder_cannot_stand_in_for_a_package(site, tmp_path, monkeypatch, editable):
    home = tmp_path / "source" if editable else site
    install(site, "acme", {}, "acme = acme")
    for folder in (home, tmp_path / "work"):
        write(folder / "acme" / "plugin.toml", 'libraries = ["libacme.so"]')
    monkeypatch.chdir(tmp_path / "work")
    sys.path[:] = ["", *sys.path, str(home)]
    assert discover()[0].libraries == (home / "acme" / "libacme.so",)


def test_a_distribution_earlier_on_the_path_hides_a_later_one(site, tmp_path):
    later = tmp_path / "later"
    sys.path.append(str(later))
    for name in ("hidden", "shown"):
        install_package(later, name)
    install(site, "hidden", version="2")
    (site / "shown-0.1.dist-info").mkdir()
    assert names() == ["shown"]


def test_empty_and_duplicate_metadata_folders(site):
    install(site, "acme", {}, "acme = acme:old", version="9")
    os.utime(site / "acme-9.dist-info", (0, 0))
    install(site, "acme", {}, "acme = acme:new", version="10")
    (site / "acme-11.dist-info").mkdir()
    write(site / "file.dist-info", "")
    write(site / "-.dist-info" / "entry_points.txt" / "folder", "")
    write(site / "egg.egg-info" / "PKG-INFO", "Name: egg\nVersion: 3\n")
    write(site / "egg.egg-info" / "entry_points.txt", "[tensorflow_plugins]\negg = e:e")
    write(site / "bare.dist-info" / "entry_points.txt", "[tensorflow_plugins]\nbare = b:b")
    # pip leaves this behind when it is killed while it uninstalls.
    write(site / "~one-1.dist-info" / "entry_points.txt", "[tensorflow_plugins]\ngone = g:g")
    assert [(p.name, p.version, p.initializer) for p in discover()] == [
        ("acme", "10", "acme:new"),
        ("bare", None, "b:b"),
        ("egg", "3", "e:e"),
    ]


@pytest.mark.parametrize("line", ["no equals sign", "acme = not a module", "acme =", "= acme"])
def test_malformed_entry_points_concern_their_distribution_alone(site, line):
    install(site, "bad", {}, line)
    install(site, "good", {}, "good = good:initialize")
    install(site, "other", {"{dist_info}/entry_points.txt": "[x]\ntensorflow_plugins"})
    bad, good = discover()
    assert "bad-1.0.dist-info/entry_points.txt has a line that is not" in bad.problem
    assert good.problem is None


def test_entry_points_as_windows_saves_them(site):
    text = b"\xef\xbb\xbf[tensorflow_plugins]\r\n\r\nacme = acme:run\r\n"
    install(site, "acme", {"{dist_info}/entry_points.txt": text})
    assert discover()[0].initializer == "acme:run"


def test_zips_and_nonsense_on_the_path(site, tmp_path):
    files = {"n/plugin.toml": 'libraries = ["libn.so"]', "n/libn.so": "n", "p/plugin.toml": ""}
    archive = plugin_wheel(tmp_path, "zipped", files, "native = n\npure = p")
    cut = write(tmp_path / "cut.zip", archive.read_bytes()[:-9])
    sys.path += [str(cut), str(archive), str(archive / "inside"), "a\0b", None, 3, tmp_path]
    native, pure = discover()
    assert f"cannot be loaded from the zip file {archive}" in native.problem
    assert pure == Plugin("pure", "entry point", archive, "zipped", "1.0")


@pytest.mark.parametrize("count", [10, pytest.param(66_000, marks=pytest.mark.wide)])
def test_a_zip_application_is_read_without_listing_it(site, tmp_path, count):
    path = write(tmp_path / "app.pyz", "#!/usr/bin/env python3\n")
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"a.dist-info/entry_points.txt"
        for folder in ("acme-1.0.dist-info", "vendored/other-1.0.dist-info"):
            archive.writestr(f"{folder}/entry_points.txt", "[tensorflow_plugins]\nacme = a.b")
        archive.writestr("a/b/plugin.toml", 'initialize = "a:run"')
        for number in range(count):
            archive.writestr(zipfile.ZipInfo(str(number)), "")
        archive.writestr("last.py", "")
    sys.path.append(str(path))
    with mock.patch("zipfile.ZipFile", wraps=zipfile.ZipFile) as listing:
        found = discover()
    assert not listing.called
    if count > 0xFFFF and sys.version_info < (3, 13):  # Python cannot import from it either.
        assert (found, PathFinder.find_spec("last", [str(path)])) == ([], None)
    else:
        assert found == [Plugin("acme", "entry point", path, "acme", "1.0", (), "a:run")]


def test_nothing_is_cached(site):
    assert names() == []
    install_package(site, "acme")
    assert names() == ["acme"]
    write(site / "acme-1.0.dist-info" / "entry_points.txt", "")
    assert names() == []


def test_oversized_files_are_not_read(site):
    install_package(site, "long", after=[f"plugin-{number}" for number in range(9000)])
    install_package(site, "vast")
    os.truncate(site / "vast-1.0.dist-info" / "entry_points.txt", 1 << 32)
    (plugin,) = discover()
    assert "plugin.toml is over the limit of 64 KiB" in plugin.problem
