"""`tfplug new`, up to the files that it writes."""

import ast
import re
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tensorflow_plugins.scaffold import TEMPLATES, Names, new_project
from tensorflow_plugins_loader.manifest import parse_manifest
from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_toml
from tests.support.paths import ROOT
from tests.support.processes import run, tfplug


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


@pytest.mark.parametrize("kind", TEMPLATES)
def test_a_project_is_whole_and_carries_its_own_name(kind, tmp_path):
    project = new_project("Acme.NPU2", kind, tmp_path)
    files = contents(project)

    assert project == tmp_path / "Acme.NPU2"
    assert {".gitignore", "README.md", "requirements.in", "requirements_lock.txt"} <= set(files)
    workflow = ".github/workflows/release.yml"
    assert files[workflow] == (ROOT / "tensorflow_plugins/templates/common" / workflow).read_text()
    assert any(path.startswith("tests/test_") for path in files)
    for path, text in files.items():
        assert not re.search(r"my.?plugin|\.tmpl", path + text, re.IGNORECASE), path
        if path.endswith(".py"):
            ast.parse(text)

    settings = read_toml(project / "pyproject.toml")
    assert settings["project"]["name"] == "acme-npu2"
    assert settings["project"]["entry-points"] == {"tensorflow_plugins": {"acme-npu2": "acme_npu2"}}
    assert settings["project"]["dependencies"] == []
    manifest = parse_manifest(files["src/acme_npu2/plugin.toml"].encode(), "plugin.toml")
    # CMake adds the library of cpp-ops, with the TensorFlow that it was built for.
    listed = [] if kind in ("python", "cpp-ops") else ["libacme_npu2.so"]
    assert list(manifest.libraries) == listed


@pytest.mark.parametrize("kind", TEMPLATES)
def test_the_lock_covers_the_build_and_nothing_fetches_the_toolkit(kind, tmp_path):
    project = new_project("acme", kind, tmp_path)
    lines = (project / "requirements.in").read_text().splitlines()
    inputs = {Requirement(line) for line in lines if not line.startswith("#")}
    build = read_toml(project / "pyproject.toml")["build-system"]["requires"]
    by_name = r"(install |^|\")tensorflow.plugins(?!\[release] @ )([\[=>\"]|$)"

    assert set(map(Requirement, build)) <= inputs
    for path, text in contents(project).items():
        assert not re.search(by_name, text, re.MULTILINE), path


@pytest.mark.parametrize("kind", ["device", "cpp-ops"])
def test_the_lock_passes_its_check_offline(kind, tmp_path):
    project = new_project("acme", kind, tmp_path)
    tfplug("lock", "--check", cwd=project)

    with (project / "requirements.in").open("a") as file:
        file.write("left-out\n")
    assert "left-out" in tfplug("lock", "--check", cwd=project, status=1).stdout


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("acme", Names("acme", "acme", "ACME", "Acme", "acme")),
        ("Acme_NPU", Names("acme-npu", "acme_npu", "ACME_NPU", "AcmeNpu", "acmenpu")),
        ("x86.2go", Names("x86-2go", "x86_2go", "X_EIGHT_SIX_TWO_GO", "X862go", "x862go")),
    ],
)
def test_spellings(name, names):
    assert Names.of(name) == names


@given(st.text("abXY019-_.", max_size=12) | st.text(max_size=6))
def test_a_name_is_refused_or_valid_in_every_place(name):
    try:
        names = Names.of(name)
    except InputError:
        return
    assert names.distribution == canonicalize_name(name, validate=True)
    assert names.package.isidentifier()
    assert re.fullmatch("[A-Z][A-Z_]*", names.device_type)
    assert re.fullmatch("[A-Z][a-zA-Z0-9]*", names.op_prefix)
    assert re.fullmatch("[a-z][a-z0-9]*", names.scheme)


def test_a_name_that_holds_the_placeholder_is_replaced_once(tmp_path):
    project = new_project("myplugin-my-plugin", "filesystem", tmp_path)
    assert 'kScheme[] = "mypluginmyplugin";' in contents(project)["native/filesystem.cc"]


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        *(
            (name, "ops", "cannot name a project")
            for name in ("", "..", "../up", "a/b", "a b", "9lives", "a--b", "acme\n", 'a"b', "é")
        ),
        ("a" * 65, "ops", "limit of 64"),
        ("class", "ops", "part of Python"),
        ("JSON", "python", "part of Python"),
        ("numpy", "ops", "would hide"),
        ("tensorflow", "ops", "would hide"),
        ("tf_nightly", "ops", "would hide"),
        ("tensorflow-plugins", "ops", "would hide"),
        ("gpu", "device", "device type GPU"),
        ("ram", "filesystem", "scheme ram://"),
        ("acme", "op", 'Did you mean "ops"'),
    ],
)
def test_what_would_not_work_is_refused(name, kind, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        new_project(name, kind, tmp_path / "parent")
    assert not list(tmp_path.iterdir())


def test_the_command_says_what_to_do_next_and_never_overwrites(tmp_path):
    assert "cd acme\n" in tfplug("new", "acme", "--kind", "ops", cwd=tmp_path).stdout
    before = contents(tmp_path)

    again = tfplug("new", "acme", "--kind", "device", cwd=tmp_path, status=2)
    assert "acme exists already" in again.stderr
    assert contents(tmp_path) == before


def test_a_missing_kind_is_answered_with_the_kinds(tmp_path):
    assert ",".join(TEMPLATES) in tfplug("new", "acme", cwd=tmp_path, status=2).stderr


def test_a_dangling_link_is_in_the_way(tmp_path):
    (tmp_path / "acme").symlink_to("nowhere")
    with pytest.raises(InputError, match="exists already"):
        new_project("acme", "ops", tmp_path)


def test_a_full_disk_leaves_nothing(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    result = tfplug("new", "acme", "--kind", "device", cwd=tmp_path, status=1, preexec_fn=limit)
    assert "acme could not be written: File too large" in result.stderr
    assert not list(tmp_path.iterdir())


def test_of_several_at_once_one_wins_whole(tmp_path):
    def attempt(kind):
        return tfplug("new", "acme", "--kind", kind, cwd=tmp_path, status=None).returncode

    with ThreadPoolExecutor(len(TEMPLATES)) as pool:
        statuses = dict(zip(TEMPLATES, pool.map(attempt, TEMPLATES), strict=True))

    (winner,) = (kind for kind, status in statuses.items() if status == 0)
    assert [entry.name for entry in tmp_path.iterdir()] == ["acme"]
    assert contents(tmp_path / "acme") == contents(new_project("acme", winner, tmp_path / "alone"))


@pytest.mark.parametrize("kind", TEMPLATES)
def test_a_plain_install_makes_the_same_project(kind, plain_install, tmp_path):
    run(plain_install.prefix / "bin" / "tfplug", "new", "acme", "--kind", kind, cwd=tmp_path)
    assert contents(tmp_path / "acme") == contents(new_project("acme", kind, tmp_path / "source"))
