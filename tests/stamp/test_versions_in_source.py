"""Which values in Python source are the project's version, and what they become."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.source_versions.module_version import (
    declared_spot,
    declared_version,
    with_version,
)
from tensorflow_plugins_release.source_versions.package_version import (
    imported_version_files,
    version_files,
)
from tensorflow_plugins_release.stamp.package import restamp_files
from tensorflow_plugins_release.stamp.plan import Move

DEV = "1.3.0.dev7"


def restamp(text, new=DEV, old="1.2.0", name=None, file="acme/__init__.py"):
    move = Move("acme", Version(old), name, Version(new))
    return restamp_files({file: text.encode()}, move, move.rename)[file].decode()


def executed(text):
    names = {}
    exec(text, names)
    return names


@pytest.mark.parametrize(
    "template",
    [
        '__version__ = "@"  # 1.2.0\n',
        "__version__: str = '@'",
        "__version__ = version = u'@'",
        '__version__ = """@"""',
        '__version__ = "v@"',
        '__author__, __version__ = "é", "@"',
        'VERSION = (\n    "@"\n)\n',
        'ACME_VERSION = "@"',
        '_RELEASE = "@"\n__version__ = _RELEASE',
        '__version__ = Version("@")',
        '__version__ = os.environ.get("V", "@")',
        'try:\n    from x import v\nexcept ImportError:\n    __version__ = "@"\n',
        'if a:\n    pass\nelse:\n    __version__ = "@" if b else None\n',
        '_d = dict(\nneeds="1.2.0",\n__version__="@"\n)\n__version__ = _d["__version__"]',
        'version_json = \'\'\'\n{\n "date": "1.2.0",\n "version": "@"\n}\n\'\'\'\n',
        '\ufeff__version__ = "@"\r\nx = 1\r\n',
        'x = 1\r\x0c\r__version__ = "@"\r',
        'a = "\\\\"; b = \'\\\'(\'  # \\\nc = "\\\nversion"\n__version__ = \\\n"@"',
        'PATTERN = "\\d version"\n__version__ = "@"',
        'def version[T](x: T) -> T: ...\nprint "version"\n__version__ = "@"',
        '@cached(version)\ndef f():\n    """\nversion = "1.2.0"\n"""\n__version__ = "@"',
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_version_changes_and_nothing_around_it(template):
    assert restamp(template.replace('@"', '1.2.0"').replace("@'", "1.2.0'")) == template.replace(
        '@"', f'{DEV}"'
    ).replace("@'", f"{DEV}'")


@pytest.mark.parametrize(
    "text",
    [
        'API_VERSION = "1.2.0"',
        '_minimum_jaxlib_version = "1.2.0"',
        '__version__ = "1.1.0"',
        '# __version__ = "1.2.0"',
        '"""\n__version__ = "1.2.0"\n"""',
        'class Protocol:\n    version = "1.2.0"',
        'def f(version="1.2.0"):\n    __version__ = "1.2.0"',
        'numpy.__version__ = "1.2.0"',
        'deprecated(\nversion="1.2.0"\n)',
        'version = newest_since("1.2.0")',
        'if version == "1.2.0":\n    pass',
        "MIN_VERSION = (1, 2, 0)",
        "version_info = (1, 2, 1)",
        "MAJOR = 1\nMINOR = 2  # of the protocol version",
    ],
)
def test_an_equal_value_that_means_something_else_stays(text):
    assert restamp(text) == text


def test_another_encoding_keeps_its_bytes():
    text = '# coding: latin-1\nx = "éé"; __version__ = "{}"\n'
    old, new = (text.format(version).encode("latin-1") for version in ("1.2", "2.0"))
    assert with_version(old, Version("1.2"), Version("2.0")) == new


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("version_tuple = (1, 2, 0)", "1.2.0", "1.2.0.dev0+g1", (1, 2, 0, "dev0", "g1")),
        ("version_tuple = (1, 2, 0, 'rc1')", "1.2.0rc1", "1.2.0", (1, 2, 0)),
        ("version_tuple = (1, 2)", "1.2", "3", (3,)),
        ("version_tuple = 1, (2)", "1.2", DEV, (1, 3, 0, "dev7")),
        ("VERSION = (1, 2, 0)", "1.2.0", DEV, (1, 3, 0)),
        ("VERSION = (1, 2, 0)", "1.2", "2", (2, 0, 0)),
        ("VERSION = [1, 2]", "1.2", "1.2.5", [1, 2, 5]),
        ("VERSION = '1', '2', '0'", "1.2.0", DEV, ("1", "3", "0")),
        ("VERSION = (1, 2, 0, None)", "1.2.0", DEV, (1, 3, 0, None)),
        ("VERSION = (1, 2, 0, 'candidate', 1)", "1.2.0rc1", "1.2.0", (1, 2, 0, "final", 0)),
        ("VERSION = (1, 2, 0, 'rc', 1)", "1.2.0rc1", "1.2.0rc2", (1, 2, 0, "rc", 2)),
        ("VERSION = (1, 2, 0, 'final', 0)", "1.2.0", "1.3.0b2", (1, 3, 0, "beta", 2)),
        ("VERSION = (1, 2, 0, 'final', 0)", "1.2.0", DEV, (1, 3, 0, "final", 0)),
        ("short_version = '1.2.0'", "1.2.0rc1", DEV, "1.3.0"),
        ("__version__ = '1.2.0-rc1'", "1.2.0rc1", "1.2.0", "1.2.0"),
        ("__version__ = '1.2.0'", "1.2.0+cpu", DEV, DEV),
    ],
)
def test_other_forms(before, old, new, after):
    assert executed(restamp(before, new, old))[before.split()[0]] == after


@pytest.mark.parametrize(
    "text",
    [
        "VERSION = (1, 2, 0)\n__version__ = '%d.%d.%d' % VERSION",
        "VERSION = (1, 2, 0)\nversion = '.'.join(map(str, VERSION))\n__version__ = version",
        "MAJOR = 1\nMINOR = 2\nPATCH = 0\n__version__ = f'{MAJOR}.{MINOR}.{PATCH}'",
        "_PARTS = 1, 2, 0\n__version__ = '.'.join(str(part) for part in _PARTS)",
        "SERIES = '1.2'\n__version__ = SERIES + '.0'",
        "class Info(tuple):\n    text = property(lambda self: '%d.%d.%d' % self)\n"
        "VERSION = (1, 2, 0)\ninfo = Info(VERSION)\n__version__ = info.text",
        "VERSION = 1, 2, 0\ndef get():\n    return '%d.%d.%d' % VERSION\n__version__ = get()",
    ],
)
@pytest.mark.parametrize("new", [DEV, "1.3.1", "2.0", "1.2.0+cpu"])
def test_a_version_made_from_numbers_agrees(text, new):
    assert executed(restamp(text, new))["__version__"] == new


@pytest.mark.parametrize(
    "line",
    [
        'version = "api/v%d" % VERSION[0]',
        'version = "v%d" % VERSION[0]',
        'version = "%d.%d" % VERSION[:2]',
        'version = f"acme/{VERSION[0]}.{VERSION[1]}.{VERSION[2]}"',
        'version = "Acme " + ".".join(map(str, VERSION))',
        'version = "_".join(str(part) for part in VERSION)',
        'version = "{} on {}".format(VERSION, sys.platform)',
        'version = "%999999999d.%d.%d" % VERSION',
    ],
)
def test_other_text_that_is_made_from_the_numbers_stays(line):
    assert restamp(f"VERSION = (1, 2, 0)\n{line}") == f"VERSION = (1, 3, 0)\n{line}"


PROBABILITY = """\
_MAJOR_VERSION = '1'
_MINOR_VERSION = '2'
_PATCH_VERSION = '0'
_VERSION_SUFFIX = '{}'
__version__ = '.'.join([
    _MAJOR_VERSION,
    _MINOR_VERSION,
    _PATCH_VERSION,
])
if _VERSION_SUFFIX:
  __version__ = '%s-%s' % (__version__, _VERSION_SUFFIX)
if __version__.endswith('dev'): __version__ += '20240101'
"""


@pytest.mark.parametrize(
    ("suffix", "old"), [("", "1.2.0"), ("rc1", "1.2.0rc1"), ("dev", "1.2.0.dev20240101")]
)
@pytest.mark.parametrize("versions", [["1.3.0", DEV], [DEV, "1.3.0rc2", "1.3.0", "1.4.0"]])
def test_the_form_of_tensorflow_probability_through_many_stamps(suffix, old, versions):
    text = PROBABILITY.format(suffix)
    for new in versions:
        text, old = restamp(text, new, old), new
        assert executed(text)["__version__"] == new


@pytest.mark.parametrize(
    "line",
    [
        "from importlib.metadata import version\n__version__ = version('acme')",
        "import numpy\n__version__ = '%d.%d' % numpy.VERSION",
        "__version__ = Version(VERSION)",
        "OTHER = (3, 4)\n__version__ = '%d.%d' % OTHER",
    ],
)
def test_a_version_that_needs_no_literal_or_is_not_ours_stays(line):
    text = "VERSION = _version = '{}'\n"
    assert restamp(text.format("1.2.0") + line) == text.format(DEV) + line


def test_a_release_number_beside_the_full_version_gets_no_suffix():
    text = "_version = '{}'\n_release_version = '{}'"
    before = text.format("1.2.0", "1.2.0.dev3+1a2b3c4")
    assert restamp(before, old="1.2.0.dev3+1a2b3c4") == text.format("1.3.0", DEV)


def test_a_version_made_from_numbers_keeps_its_v():
    text = "VERSION = 1, 2, 0\n__version__ = 'v%d.%d.%d' % VERSION"
    assert executed(restamp(text))["__version__"] == f"v{DEV}"


@pytest.mark.parametrize(
    "text",
    [
        "__version__ = '1.2.0'\nif True:\n    __version__ += 'rc1'",
        "VERSION = '1.2.0'\n__version__ = VERSION + 'rc1'",
        "version_info = 1, 2, 0\nversion = '{}.{}.{}'.format(*version_info)\nversion += 'rc1'\n"
        "__version__ = version",
    ],
)
@pytest.mark.parametrize("new", ["1.2.0", DEV])
def test_a_suffix_that_code_appends_does_not_survive(text, new):
    assert executed(restamp(text, new, "1.2.0rc1"))["__version__"] == new


@pytest.mark.parametrize(
    "reader",
    [
        "info = tuple(map(int, __version__.split('.')))",
        "info = tuple(int(part) for part in __version__.split('.')[:3])",
        "a, b, c = __version__.split('.')\ninfo = int(a), int(b), int(c)",
    ],
)
def test_code_that_splits_the_version_keeps_working_through_many_stamps(reader):
    text, old = f"__version__ = '1.2.0'\n{reader}", "1.2.0"
    for new in (DEV, "1.4.0rc1", "1.5.0"):
        text, old = restamp(text, new, old), new
        names = executed(text)
        assert (names["__version__"], names["info"]) == (new, Version(new).release)


@pytest.mark.parametrize(
    "reader",
    [
        "info = [int(p) for p in __version__.split('.') if p.isdigit()]",
        "major = int(__version__.split('.')[0])",
        "info = [int(p) for p in numpy.__version__.split('.')]",
    ],
)
def test_code_that_copes_with_any_version_stays(reader):
    assert restamp(reader) == reader


@pytest.mark.parametrize(
    ("imports", "call"),
    [
        ("import importlib.metadata", 'importlib.metadata.version("Acme")'),
        ("from importlib import metadata", "metadata.distribution(__name__)"),
        ("from importlib_metadata import version as _v", "_v(__package__ or __name__)"),
        ("import importlib.metadata as im", 'im.version(distribution_name="acme")'),
        ('from importlib.metadata import version\nDIST = "acme"', "version(DIST)"),
        ("from ._compat import metadata", 'metadata.version(__name__.split(".")[0])'),
        ("import pkg_resources", 'pkg_resources.get_distribution("acme")'),
    ],
)
def test_a_lookup_of_its_own_distribution_follows_a_rename(imports, call):
    text = f"{imports}\ndef get():\n    return {call}\n"
    assert restamp(text) == text
    renamed = restamp(text, name="acme-nightly")
    assert renamed.startswith(imports)
    assert renamed.endswith('"acme-nightly")\n')


@pytest.mark.parametrize(
    "call", ['version("acme-core")', 'import_module("acme")', 'files("acme")', "version(name)"]
)
def test_other_uses_of_the_name_stay(call):
    text = f"from importlib.metadata import version\nfrom importlib.resources import files\n{call}"
    assert restamp(text, name="acme-nightly") == text


@pytest.mark.parametrize(
    "template",
    [
        "@\n",
        "\ufeffv@\r\n",
        '#define ACME_VERSION "@"\n#define ABI_VERSION "1.2.0"',
        '{"version": "@"}',
    ],
)
def test_text_files(template):
    assert restamp(template.replace("@", "1.2.0"), file="VERSION") == template.replace("@", DEV)


versions = st.from_regex(
    r"[1-9]\.[0-9]{1,2}(\.[0-9])?((a|b|rc)[0-9])?(\.post1)?(\.dev[1-9])?(\+g1)?", fullmatch=True
).map(Version)


@given(versions, versions, st.sampled_from(["\n", "\r\n"]), st.text(st.characters(codec="utf-8")))
def test_setting_a_version_and_setting_it_back_gives_the_same_bytes(old, new, newline, noise):
    lines = [f"x = {noise!r}; __version__ = '{old}'", f"API_VERSION = '{old}'", ""]
    data = newline.join(lines).encode()
    changed = with_version(data, old, new)
    names = executed(changed)
    assert (names["x"], names["__version__"], names["API_VERSION"]) == (noise, str(new), str(old))
    assert with_version(changed, new, old) == data


@given(versions, versions)
def test_a_tuple_of_setuptools_scm_spells_the_new_version(old, new):
    data = f"version_tuple = {old.release}".encode()
    parts = executed(with_version(data, Version(old.base_version), new))["version_tuple"]
    public = Version(".".join(str(part) for part in parts if part != new.local))
    assert public == Version(new.public)


def test_the_declared_literal_is_found_whatever_its_value():
    data = b'x = 1\n__version__ = "0.9"\nTF_VERSION = "2.20.0-rc1"\n'
    spot = declared_spot(data)
    assert (spot.name, data[spot.start : spot.end]) == ("__version__", b"0.9")


@pytest.mark.parametrize(
    ("text", "declared"),
    [
        ('__version__ = "0.9"', "0.9"),
        ('version = "0.9"\n__version__ = version', "0.9"),
        ('try:\n    from ._version import __version__\nexcept:\n    __version__ = "0"', None),
        ('__version__ = "0"\n__version__ = find()', None),
        ("__version__ = __version__", None),
    ],
)
def test_only_a_certain_version_is_declared(text, declared):
    assert declared_version(text.encode()) == declared


@pytest.mark.parametrize(
    ("filler", "count", "cause"),
    [
        ("1,", 1 << 20, "limit of 1 MiB"),
        ("\n", 1_000_001, "1,000,000 lines"),
        ("-", 9999, "complex"),
    ],
)
def test_source_past_a_limit_is_refused(filler, count, cause):
    with pytest.raises(InputError, match=rf"acme/__init__\.py: .*{cause}"):
        restamp(f"version = [{filler * count}1, 2]")


def test_which_files_may_hold_the_version():
    ours = [
        *("six.py", "acme/__init__.py", "acme/_version.py", "acme/__about__.py", "acme/VERSION"),
        *("acme/version/__init__.py", "space/inner/__init__.py", "space/inner/version.py"),
        *("acme/tools/__init__.py", "acme_tools-1.0.data/purelib/other/__init__.py"),
    ]
    others = [
        *("acme/core.py", "acme/metadata.py", "acme/sub/__init__.py", "acme/sub/version.py"),
        *("acme/_vendor/six/__init__.py", "space/vendor/six/__init__.py", "vendor/version.py"),
        *("acme_tools-1.0.data/scripts/version.py", "acme_tools-1.0.dist-info/version.txt"),
    ]
    assert sorted(version_files(ours + others, "Acme.Tools")) == sorted(ours)


def test_the_module_that_the_version_is_imported_from_counts():
    names = ["acme/facts.py", "acme/tables.py", "acme/_vendor/six.py", "numpy/x.py"]
    data = (
        b"from .facts import (\n  a,\n  __version__,\n)\n"
        b"from .tables import __version__ as unicode_version\n"
        b"from acme._vendor.six import __version__\nfrom numpy.x import __version__\n"
    )
    assert imported_version_files("acme/__init__.py", data, names) == ["acme/facts.py"]
