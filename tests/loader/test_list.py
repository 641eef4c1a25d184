import json

from tests.loader.support import as_user, drop, install, install_package, write
from tests.support.processes import run


def test_a_table_without_running_anything(bare):
    write(bare.site / "tensorflow" / "__init__.py", "raise SystemExit(3)")
    install_package(bare.site, "acme", "raise SystemExit(3)\ndef initialize(): pass")
    library = drop(bare.site, "twice", "not a library")
    assert [line.split() for line in bare.tfplug("list").stdout.splitlines()] == [
        ["Name", "Version", "Source", "Files"],
        ["acme", "1.0", "entry", "point", "acme:initialize"],
        ["twice", "-", "folder", str(library)],
    ]


def test_json_and_a_broken_declaration(bare):
    install(bare.site, "acme", {"acme/plugin.toml": "libs = []"}, "acme = acme")
    result = bare.tfplug("list", "--json", status=1)
    (plugin,) = json.loads(result.stdout)["plugins"]
    assert (plugin["name"], plugin["version"], plugin["libraries"]) == ("acme", "1.0", [])
    assert 'unknown key "libs"' in plugin["problem"]
    assert result.stderr == f"acme 1.0 cannot be loaded: {plugin['problem']}\n"


def test_an_unreadable_plugin_folder_is_reported(bare):
    folder = drop(bare.site, "acme", "library").parent
    folder.chmod(0)
    result = run(*as_user(), bare.python, "-m", "tensorflow_plugins", "list", status=1)
    folder.chmod(0o700)
    assert f"{folder} cannot be read (Permission denied)" in result.stderr


def test_no_plugins(bare):
    result = bare.tfplug("list")
    assert result.stdout == "No plugins are installed.\n"
    assert 'such as tensorflow-text, run "tfplug doctor"' in result.stderr


def test_each_build_is_listed_with_its_range(bare):
    manifest = '[[builds]]\ntensorflow = "==2.18.*"\nlibraries = ["a.so"]'
    install(bare.site, "acme", {"acme/plugin.toml": manifest}, "acme = acme")
    library = bare.site / "acme" / "a.so"
    assert f"{library} (TensorFlow ==2.18.*)" in bare.tfplug("list").stdout
    (plugin,) = json.loads(bare.tfplug("list", "--json").stdout)["plugins"]
    assert plugin["builds"] == [
        {"tensorflow": "==2.18.*", "libraries": [str(library)], "built_with": None}
    ]


def test_escape_codes_in_a_path_are_shown_and_not_sent(bare):
    drop(bare.site, "a\x1b[2J\nb", "library")
    result = bare.tfplug("list", env={"TF_PLUGINS_PATH": "/gone\x1b[31m"}, status=1)
    assert "\x1b" not in result.stdout + result.stderr
    assert "liba\\x1b[2J\\nb.so" in result.stdout
    assert "/gone\\x1b[31m" in result.stderr
