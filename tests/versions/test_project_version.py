import json
import os
import resource
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from tensorflow_plugins.cli import main
from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_release.project.version import (
    bump_version,
    bumped,
    read_version,
    set_version,
)
from tensorflow_plugins_release.sdists import unpack
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import pure_project, snapshot, write
from tests.support.corpus import download_sdist
from tests.support.processes import run, tfplug, uv


def older_tensorflow(major=2, minor=18, patch=1, suffix=""):
    """The shape of TensorFlow's tree up to 2.18, with the look-alikes that stand beside it."""
    return {
        "core/version.h": f"""\
// Until lately: #define TF_MAJOR_VERSION 1
/*
#define TF_MINOR_VERSION 15
*/
#define TF_MAJOR_VERSION {major}
#define TF_MINOR_VERSION {minor}
#  define TF_PATCH_VERSION   {patch}  // raised for fixes
#define TF_VERSION_SUFFIX "{suffix}"
#define TEXT_(x) #x
#define TEXT(x) TEXT_(x)
#define TF_VERSION_STRING \\
  (TEXT(TF_MAJOR_VERSION) "." TEXT(TF_MINOR_VERSION) "." TEXT(TF_PATCH_VERSION) TF_VERSION_SUFFIX)
#define TF_GRAPH_DEF_VERSION 18
#define TF_CHECKPOINT_VERSION 1
""",
        "tools/setup.py": f"""\
_VERSION = '{major}.{minor}.{patch}{suffix}'
REQUIRED = ['tensorboard ~= 2.18.1']
print(_VERSION.replace('-', ''))
""",
        "tensorflow.bzl": f"""\
VERSION = "{major}.{minor}.{patch}"
VERSION_MAJOR = VERSION.split(".")[0]
""",
    }


def newer_tensorflow(version="2.20.0"):
    return {
        "tf_version.bzl": f"""\
load(":default.bzl", "VERSION_SUFFIX")

TF_VERSION = "{version}"
MAJOR_VERSION, MINOR_VERSION, PATCH_VERSION = TF_VERSION.split(".")
TF_WHEEL_VERSION_SUFFIX = VERSION_SUFFIX
"""
    }


def encoded(files):
    return {name: text.encode() for name, text in files.items()}


def file_flags(files):
    return [f"--file={name}" for name in files]


@pytest.mark.parametrize(
    ("action", "parts", "python"),
    [
        ("set 2.19.0rc1", (2, 19, 0, "-rc1"), "2.19.0rc1"),
        ("set --nightly --date 20250131", (2, 18, 1, "-dev20250131"), "2.18.1.dev20250131"),
        ("set --snapshot", (2, 18, 1, "-dev0+selfbuilt"), "2.18.1.dev0+selfbuilt"),
        ("bump major", (3, 0, 0, ""), "3.0.0"),
    ],
)
def test_older_tensorflow_layout(tmp_path, action, parts, python):
    files = older_tensorflow()
    write(tmp_path, files)
    assert main(["version", *action.split(), f"--project={tmp_path}", *file_flags(files)]) == 0
    assert snapshot(tmp_path) == encoded(older_tensorflow(*parts))

    # The compiler and Python judge the result, each on its own file.
    source = '#include "core/version.h"\nTF_VERSION_STRING'
    compiled = run("cc", "-E", "-P", "-", input=source, cwd=tmp_path).stdout
    assert str(Version("".join(compiled.split('"')[1::2]))) == python
    assert str(Version(run(sys.executable, tmp_path / "tools/setup.py").stdout)) == python


def test_newer_tensorflow_layout(tmp_path):
    files = list(newer_tensorflow())
    write(tmp_path, newer_tensorflow())
    assert bump_version("minor", tmp_path, files=files).new == Version("2.21.0")
    assert snapshot(tmp_path) == encoded(newer_tensorflow("2.21.0"))

    # A suffix would end up inside PATCH_VERSION.
    with pytest.raises(Error, match=r"can hold all of 2\.22\.0rc1.*ML_WHEEL_"):
        set_version("2.22.0rc1", tmp_path, files=files)
    assert snapshot(tmp_path) == encoded(newer_tensorflow("2.21.0"))


def test_parts_as_json_and_for_a_shell(tmp_path):
    files = older_tensorflow(2, 19, 0, "-rc1")
    write(tmp_path, files)
    flags = file_flags(files)
    assert tfplug("version", *flags, cwd=tmp_path).stdout == "2.19.0rc1\n"
    assert json.loads(tfplug("version", "--json", *flags, cwd=tmp_path).stdout) == {
        "schema": 1,
        "command": "version",
        "major": 2,
        "minor": 19,
        "patch": 0,
        "suffix": "-rc1",
        "short": "2.19",
        "full": "2.19.0-rc1",
        "python": "2.19.0rc1",
    }
    script = tfplug("version", "--shell=TF_VER", *flags, cwd=tmp_path).stdout
    echo = run("sh", "-c", f"{script} echo $TF_VER_SHORT $TF_VER_SUFFIX $TF_VER_PYTHON")
    assert echo.stdout == "2.19 -rc1 2.19.0rc1\n"
    assert "cannot start" in tfplug("version", "--shell=a;b", *flags, cwd=tmp_path, status=2).stderr


# The file, its entry in the settings, its text with {} for the version, and 1.2.0 as it is
# spelled there before and after the change to 1.3.0rc1.
FORMS = [
    ("a.bzl", 'ACME_VERSION = "{}"  # here\n', "1.2.0", "1.3.0-rc1"),
    ("a.bzl:ACME", 'CUDA_VERSION = "1.2.0"\nACME_VERSION = "{}"\n', "1.2.0", "1.3.0-rc1"),
    ("a.h", '#define ACME_VERSION \\\n  "{}" /* x */\n', "1.2.0", "1.3.0-rc1"),
    ("a.h", "#define ACME_VERSION {}", "1.2.0", "1.3.0"),
    ("a.h", "#define ACME_VERSION_MAJOR (1)\n#define ACME_VERSION_MINOR ({}u)\n", "2", "3"),
    (
        "a.h:B",
        "#define A_MAJOR 1\n#define A_MINOR 2\n#define B_MAJOR 1\n#define B_MINOR {}",
        "2",
        "3",
    ),
    ("a.h", 'char *glob = "/*";\n#define VERSION "{}"\n', "1.2.0", "1.3.0-rc1"),
    ("a.py", "API_VERSION = '1.2.0'\n__version__: str = '{}'\n", "1.2.0", "1.3.0rc1"),
    ("a.py", '"""\n__version__ = "0.1"\n"""\n__version__ = "v{}"\n', "1.2.0", "1.3.0rc1"),
    (
        "a.py",
        '__version__ = "{}\n',
        '1.2.0"\nVERSION = (1, 2, 0)',
        '1.3.0rc1"\nVERSION = (1, 3, 0)',
    ),
    ("a.py:release", "caf\u00e9 = 1; release = '{}'\n", "1.2.0", "1.3.0rc1"),
    (
        "a.py",
        '_MAJOR_VERSION = "1"\n_MINOR_VERSION = "{}"\n',
        '2"\n_VERSION_SUFFIX = "',
        '3"\n_VERSION_SUFFIX = "rc1',
    ),
    (
        "setup.py",
        'setuptools.setup(name="a", x=f(version="1.2.0"), version="{}")',
        "1.2.0",
        "1.3.0rc1",
    ),
    ("setup.cfg", "[x]\nversion = 1.2.0\n[metadata]\nversion = {}\n", "1.2.0", "1.3.0rc1"),
    ("VERSION", "{}\n", "1.2.0", "1.3.0rc1"),
    ("a.toml:x.v", "v = '1.2.0'\nx = {{ w = '1.2.0', v = '{}' }} # '1.2.0'\n", "1.2.0", "1.3.0rc1"),
]


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(("entry", "text", "before", "after"), FORMS)
def test_only_the_versions_own_bytes_change(tmp_path, entry, text, before, after, bom, newline):
    def content(value):
        return (bom + text.format(value)).replace("\n", newline).encode()

    name = entry.partition(":")[0]
    pure_project(tmp_path, f'[tool.tfplug.version]\nfiles = ["{entry}"]')
    write(tmp_path, {name: content(before)})
    assert read_version(tmp_path).agreed() == Version("1.2.0")
    set_version("1.3.0rc1", tmp_path)
    assert (tmp_path / name).read_bytes() == content(after)


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": "[tool.poetry]\nname = 'a'\nversion = '1.2.0'"},
        {"pyproject.toml": "[tool.hatch.version]\npath = 'x/v.py'", "x/v.py": "VERSION = '1.2.0'"},
        {"pyproject.toml": "tool.setuptools.dynamic.version.file = 'V'", "V": "1.2.0\n"},
        {
            "pyproject.toml": "tool.setuptools.dynamic.version.attr = 'x.y.__version__'",
            "src/x/y.py": "__version__ = '1.2.0'",
        },
        {"pyproject.toml": "project.name = 'A-b'", "a_b/_version.py": "__version__ = '1.2.0'"},
        {"setup.py": "from setuptools import setup\nsetup(version='1.2.0')"},
        {"setup.cfg": "[metadata]\nversion = attr: x.RELEASE", "lib/x.py": "RELEASE = '1.2.0'"},
        {"setup.cfg": "[metadata]\nversion = file: V", "V": "1.2.0\n"},
        {
            "pyproject.toml": "project.name = 'a'\ntool.flit.module.name = 'b'",
            "b/__init__.py": "from .facts import __version__",
            "b/facts.py": "__version__ = '1.2.0'",
        },
        {
            "pyproject.toml": "project.name = 'a'",
            "a/__init__.py": "from . import consts\n__version__ = consts.RELEASE",
            "a/consts.py": "RELEASE = '1.2.0'",
        },
        {
            "setup.py": "NAME = 'a'\nsetup(name=NAME, version=load(NAME))",
            "a/version.py": "_version = '1.2.0'\n__version__ = compute()",
        },
        {
            "setup.py": "setup(version=read(os.path.join('x', 'y', 'version.py')))",
            "x/y/version.py": "__version__ = '1.2.0'",
        },
        {"setup.py": "setup(**options)", "other/__init__.py": "__version__ = '1.2.0'"},
        {"setup.py": "setup(version=open('VERSION').read())", "VERSION": "1.2.0\n"},
        {
            "pyproject.toml": "build-system.build-backend = 'maturin'",
            "Cargo.toml": "[package]\nversion = '1.2.0'",
        },
        {
            "pyproject.toml": "build-system.build-backend = 'mesonpy'",
            "meson.build": "project('a',\n meson_version: '>=1',\n version: '1.2.0')",
        },
    ],
)
def test_usual_places_need_no_settings(tmp_path, files):
    bump_version("patch", write(tmp_path, files))
    assert snapshot(tmp_path) == encoded({n: t.replace("1.2.0", "1.2.1") for n, t in files.items()})


@pytest.mark.parametrize(
    "text",
    [
        "version_info = (1, 2, {})\n__version__ = '.'.join([str(v) for v in version_info])",
        "version_info = Info(1, 2, {}, 'final', 0)\n__version__ = spell(version_info)",
        "_MAJOR_VERSION = '1'\n_MINOR_VERSION = '2'\n_PATCH_VERSION = '{}'\n"
        "__version__ = '.'.join([_MAJOR_VERSION, _MINOR_VERSION, _PATCH_VERSION]) + '+nightly'",
    ],
)
def test_a_version_that_is_made_from_numbers(tmp_path, text):
    write(tmp_path, {"pyproject.toml": "project.name = 'a'", "a/version.py": text.format(0)})
    assert bump_version("patch", tmp_path).new == Version("1.2.1")
    assert (tmp_path / "a/version.py").read_text() == text.format(1)


@pytest.mark.parametrize(
    "text",
    [
        "__version__ = compute()",
        "version_info = (1, 2, 0, 'alpha', 0)\n__version__ = spell(version_info)",
        "MAJOR = 1\nMINOR = 2\n__version__ = f'{MAJOR}.{MINOR}.dev0'",
        "MAJOR = 1\nMINOR = 2\nEXTRA = 'rc1'\n__version__ = f'{MAJOR}.{MINOR}{EXTRA}'",
    ],
)
def test_a_version_that_cannot_be_read_names_the_likely_file(tmp_path, text):
    write(tmp_path, {"pyproject.toml": "project.name = 'a'", "a/version.py": text})
    with pytest.raises(InputError, match=r"may be computed in \S*a/version\.py\. .*--file"):
        read_version(tmp_path)


@pytest.mark.parametrize("ours", ["__version__ = '1.0'", "__version__ = compute()"])
def test_a_package_beside_another_is_no_answer(tmp_path, ours):
    write(tmp_path, {"a/__init__.py": ours, "b/__init__.py": "__version__ = '2.0'"})
    with pytest.raises(InputError, match="No version is declared"):
        read_version(tmp_path)


def test_a_bump_keeps_the_owner_and_the_mode(tmp_path):
    files = [pure_project(tmp_path) / "pyproject.toml", tmp_path / "src/acme/__init__.py"]
    # Only root can give a file away.
    owner = (os.getuid(), os.getgid()) if os.getuid() else (1234, 2345)
    for file in files:
        os.chown(file, *owner)
        file.chmod(0o664)
    assert tfplug("version", "bump", "minor", cwd=tmp_path).stdout.count("changed") == len(files)
    statuses = [file.stat() for file in files]
    assert {(s.st_uid, s.st_gid, s.st_mode & 0o7777) for s in statuses} == {(*owner, 0o664)}


def test_fallbacks_and_generated_files_are_no_places(tmp_path):
    fallback = "try:\n    __version__ = version('acme')\nexcept Error:\n    __version__ = '0.0'\n"
    pure_project(tmp_path / "a", files={"src/acme/__init__.py": fallback})
    assert [place.name for place in read_version(tmp_path / "a").places] == ["project.version"]

    pyproject = "project.name = 'b'\nbuild-system.requires = ['setuptools-scm']"
    write(tmp_path / "b", {"pyproject.toml": pyproject, "b/_version.py": "__version__ = '1.0'"})
    with pytest.raises(InputError, match="No version is declared"):
        read_version(tmp_path / "b")


@pytest.mark.parametrize(("before", "after"), [("1.2.0", "2.0"), ("1.1", "1.1")])
def test_a_mere_version_constant_counts_only_if_it_is_the_projects(tmp_path, before, after):
    pure_project(tmp_path, files={"src/acme/__init__.py": f'VERSION = "{before}"'})
    set_version("2.0", tmp_path)
    assert (tmp_path / "src/acme/__init__.py").read_text() == f'VERSION = "{after}"'


def test_settings_ignore_a_file_and_choose_a_spelling(tmp_path):
    table = """[tool.tfplug.version]
files = ["Cargo.toml:package.version"]
ignore = ["src/acme/__init__.py"]
spellings = { "Cargo.toml:package.version" = "c" }"""
    pure_project(tmp_path, table, files={"Cargo.toml": 'package.version = "1.2.0"'})
    assert len(set_version("1.2.1rc1", tmp_path).files) == 2
    assert (tmp_path / "Cargo.toml").read_text() == 'package.version = "1.2.1-rc1"'


def test_check_names_what_disagrees_and_set_mends_it(tmp_path, capsys, monkeypatch):
    pure_project(tmp_path, files={"src/acme/__init__.py": '\n__version__ = "1.1.0"\n'})
    monkeypatch.chdir(tmp_path / "src")
    assert main(["version", "check"]) == 1
    assert '__init__.py:2  __version__      "1.1.0"  should be "1.2.0"' in capsys.readouterr().out
    assert main(["version", "--json", "check"]) == 1
    places = json.loads(capsys.readouterr().out)["places"]
    assert [place["agrees"] for place in places] == [True, False]

    before = snapshot(tmp_path)
    for needs_one_version in ([], ["bump", "patch"], ["set", "--nightly"]):
        assert main(["version", *needs_one_version]) == 1
    assert main(["version", "set", "1.2.0", "--dry-run"]) == 0
    assert snapshot(tmp_path) == before
    assert main(["version", "set", "1.2.0"]) == 0
    assert main(["version", "check"]) == 0


def test_a_bump_names_the_command_that_renews_uvs_lock(tmp_path, capsys, monkeypatch):
    files = {
        "pyproject.toml": "tool.uv.workspace.members = ['core']",
        "core/pyproject.toml": "[project]\nname = 'Acme.Core'\nversion = '1.2.0'",
    }
    monkeypatch.chdir(write(tmp_path, files) / "core")
    lock = ("lock", "--offline", "--no-config", "--python", sys.executable)
    uv(*lock)
    assert main(["version", "bump", "minor", "--dry-run", "--json"]) == 0
    stale = json.loads(capsys.readouterr().out)["stale_locks"]
    assert stale == [{"file": "../uv.lock", "command": "uv lock"}]
    assert main(["version", "bump", "minor"]) == 0
    assert '../uv.lock still has the old version. Run "uv lock" in ..' in capsys.readouterr().out
    uv(*lock, "--check", status=1)
    assert set_version("1.3.0").stale_locks == ()


LOCKED = '[[package]]\r\nname = "{}"\r\nversion = "{}"\r\n'


@pytest.mark.parametrize(
    ("lock", "text", "commands"),
    [
        ("Cargo.lock", LOCKED.format("acme-rs", "1.2.0-rc1"), ["cargo update --workspace"]),
        ("poetry.lock", LOCKED.format("acme", "1.2.0rc1"), ["poetry lock"]),
        ("pixi.lock", "- pypi: ./\n  name: acme\n  version: 1.2.0rc1\n", ["pixi lock"]),
        ("poetry.lock", LOCKED.format("other", "1.2.0rc1"), []),
        ("uv.lock", '[[package]]\nname = "acme"\nsource = { editable = "." }\n', []),
    ],
)
def test_a_lock_is_stale_only_if_it_records_the_old_version(tmp_path, lock, text, commands):
    files = {
        "pyproject.toml": "project = { name = 'acme', version = '1.2.0rc1' }",
        "rust/Cargo.toml": "package.version = '1.2.0-rc1'",
        lock: text,
    }
    change = set_version("1.2.0", write(tmp_path, files), files=["rust/Cargo.toml"])
    assert change.stale_locks == tuple((tmp_path / lock, command) for command in commands)


def test_set_takes_the_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("ML_WHEEL_TYPE", "release")
    monkeypatch.setenv("ML_WHEEL_VERSION_SUFFIX", "-rc2")
    assert main(["version", "set", f"--project={pure_project(tmp_path)}"]) == 0
    assert read_version(tmp_path).agreed() == Version("1.2.0rc2")


@pytest.mark.parametrize(
    ("entry", "content", "message"),
    [
        ("gone.h", None, "gone.h cannot be read"),
        ("a.h", "#define OTHER 1\n", "a.h does not declare a version"),
        ("a.h", "#define VERSION 1.2.0\n".encode("utf-16"), "Save it as UTF-8"),
        ("a.py:V", "V = read()\n", 'does not declare "V" with a plain value'),
        ("a.bzl", 'A_VERSION = "1.2.0"\nB_VERSION = "3.0"', "a.bzl:A_VERSION or a.bzl:B_VERSION"),
        pytest.param("a.h", "#define A_MAJOR 1\n" * 1001, "a.h: It is over the limit", id="many"),
    ],
)
def test_one_bad_place_changes_none(tmp_path, entry, content, message):
    pure_project(tmp_path, files=content and {entry.partition(":")[0]: content})
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=message):
        set_version("2.0", tmp_path, files=[entry])
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("start", "unit"), [('"', "\\a"), ("#define A", " "), ("#define A ", "1.")]
)
def test_a_huge_line_takes_little_memory(tmp_path, start, unit):
    write(tmp_path, {"a.h": f'#define VERSION "1.0"\n{start}{unit * 2_000_000}x'})
    tracemalloc.start()
    try:
        assert read_version(tmp_path, files=["a.h"]).version == Version("1.0")
        assert tracemalloc.get_traced_memory()[1] < 40 << 20
    finally:
        tracemalloc.stop()


def test_a_full_disk_changes_none(tmp_path):
    pure_project(tmp_path, files={"src/acme/__init__.py": '__version__ = "1.2.0"\n' + "#\n" * 9999})
    before = snapshot(tmp_path)
    result = tfplug(
        *("version", "bump", "minor"),
        cwd=tmp_path,
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        status=1,
    )
    assert "__init__.py could not be written" in result.stderr
    assert snapshot(tmp_path) == before


def test_bumps_at_once_all_count(tmp_path):
    pure_project(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: bump_version("patch", tmp_path), range(24)))
    assert read_version(tmp_path).agreed() == Version("1.2.24")


@pytest.mark.parametrize(
    ("old", "part", "new"),
    [
        ("1.2.3rc1", "major", "2.0.0"),
        ("1.2.3.4", "minor", "1.3.0.0"),
        ("1!1.2", "patch", "1!1.2.1"),
        ("1.2.0.dev3", "rc", "1.2.0rc1"),
        ("1.2.0+cu124", "minor", "1.3.0+cu124"),
        ("1.2.0b2", "rc", "1.2.0rc1"),
        ("1.2.0rc1", "rc", "1.2.0rc2"),
    ],
)
def test_bumped(old, part, new):
    assert str(bumped(Version(old), part)) == new


def test_a_bump_never_goes_back():
    with pytest.raises(InputError, match="would come before"):
        bumped(Version("1.2.0"), "rc")


@settings(max_examples=25)
@given(
    st.tuples(*[st.integers(0, 999)] * 3),
    st.sampled_from([Scheme.release(), Scheme.release("rc1"), Scheme.custom("20250131", "abc")]),
)
def test_there_and_back_restores_every_byte(tmp_path_factory, numbers, scheme):
    files = older_tensorflow()
    folder = write(tmp_path_factory.mktemp("tree"), files)
    version = scheme.apply(".".join(map(str, numbers)))
    set_version(version, folder, files=files)
    assert read_version(folder, files=files).agreed() == version
    set_version("2.18.1", folder, files=files)
    assert snapshot(folder) == encoded(files)


@pytest.mark.wide
@pytest.mark.parametrize("pin", ["flax==0.12.8", "jax==0.10.2", "tensorflow-datasets==4.9.10"])
def test_published_projects_show_their_version(tmp_path, pin):
    tree = unpack(download_sdist(pin), tmp_path).rename(tmp_path / "checkout")
    (tree / "PKG-INFO").unlink()
    assert read_version(tree).agreed() == Version(pin.partition("==")[2])
