import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_plugins_loader.manifest import PluginManifest, parse_manifest
from tensorflow_plugins_loader.plugin import PluginBuild
from tensorflow_plugins_loader.support.errors import InputError

FULL = b"""
libraries = ["libacme.so", 'lib\\libmore.so']
initialize = "acme.gradients:register"
tensorflow = ">=2.15"
after = ["Other_Plugin"]

[[builds]]
tensorflow = "==2.18.*"
libraries = ['2.18\\libops.so']
built-with = "tensorflow-cpu==2.18.1"
"""


@pytest.mark.parametrize("data", [FULL, b"\xef\xbb\xbf" + FULL, FULL.replace(b"\n", b"\r\n")])
def test_every_key(data):
    manifest = parse_manifest(data, "plugin.toml")
    build = PluginBuild("==2.18.*", ("2.18/libops.so",), "tensorflow-cpu==2.18.1")
    libraries = ("libacme.so", "lib/libmore.so")
    assert manifest == PluginManifest(
        libraries, "acme.gradients:register", ">=2.15", ("other-plugin",), (build,)
    )
    assert manifest.all_libraries == (*libraries, "2.18/libops.so")


def test_every_key_is_optional():
    assert parse_manifest(b"# nothing\n", "plugin.toml") == PluginManifest()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'library = ["a.so"]', 'unknown key "library". Did you mean "libraries"?'),
        (b'libraries = "a.so"', "libraries must be a list of strings"),
        (b'libraries = [""]', "libraries must be a list of strings"),
        (b'libraries = ["/usr/lib/a.so"]', "libraries must be paths relative to this file"),
        (b"libraries = ['C:\\a.dll']", "libraries must be paths relative to this file"),
        (b'libraries = ["a\\u0000.so"]', "libraries must be paths relative to this file"),
        (b'initialize = "acme"', 'initialize must be of the form "module:function"'),
        (b"initialize = true", 'initialize must be of the form "module:function"'),
        (b"tensorflow = 2.15", "tensorflow must be a version range"),
        (b'tensorflow = "2.15"', "tensorflow must be a version range"),
        (b"after = [1]", "after must be a list of strings"),
        (b"[builds]", "builds must be written as [[builds]] tables"),
        (b'[[builds]]\nlibraries = ["a.so"]', 'build 1 gives no "tensorflow"'),
        (FULL + b'[[builds]]\ntensorflow = ">=2"\nlibraries = []', 'build 2 gives no "libraries"'),
        (FULL + b'initialize = "a:b"', '"initialize", which belongs above the first [[builds]]'),
        (FULL.replace(b"built-", b"built_"), 'Did you mean "built-with"?'),
        (FULL.replace(b"cpu==", b"cpu; rm=="), "build 1: built-with must be a pin"),
        (FULL.replace(b"==2.18.*", b"2.18"), "build 1: tensorflow must be a version range"),
        (FULL.replace(b"'2.18", b"'/2.18"), "build 1: libraries must be paths relative"),
        (b"after = [", "is not valid TOML"),
        ("after = []".encode("utf-16"), "is not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_file(data, message):
    with pytest.raises(InputError) as caught:
        parse_manifest(data, "acme/plugin.toml")
    assert str(caught.value).startswith("acme/plugin.toml")
    assert message in str(caught.value)


@given(st.integers(0, len(FULL)), st.integers(0, 4), st.binary(max_size=4))
def test_damage_gives_a_manifest_or_an_input_error(position, removed, inserted):
    try:
        result = parse_manifest(FULL[:position] + inserted + FULL[position + removed :], "origin")
    except InputError as error:
        result = error
    assert isinstance(result, PluginManifest) or str(result).startswith("origin")
