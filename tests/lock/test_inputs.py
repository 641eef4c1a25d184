"""What goes in: requirements files as pip reads them, pyproject.toml, and the settings."""

import codecs
import json
import sys

import pytest

from tensorflow_plugins_release.locks import LockOptions
from tensorflow_plugins_release.locks.controls import Controls
from tensorflow_plugins_release.locks.inputs import read_files, read_inputs
from tests.lock.conftest import PASSWORD, add_sdist, indexes
from tests.support.index import sha256
from tests.support.processes import run
from tests.support.wheels import make_wheel

TEXT = "# café\nA_b[X] >= 1, \\\n  <2 ; os_name == 'nt'  # why\n\n  c==${PIN} --hash=sha256:00\n"
PYPROJECT = """
[project]
name = "My_App"
dependencies = ["base"]
[project.optional-dependencies]
GPU = ["cuda"]
all = ["my-app[gpu]; sys_platform == 'linux'", "my.app[all]"]
[dependency-groups]
test = ["pytest"]
dev = [{ include-group = "test" }, "lint"]
"""


def requirements(**options):
    options = LockOptions(**options)
    return list(map(str, read_inputs(options, read_files(options), Controls(), None).requirements))


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r").encode(),
        codecs.BOM_UTF16_LE + TEXT.replace("\n", "\r\n").encode("utf-16-le"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        TEXT.encode("cp1252"),
        TEXT.rstrip().encode(),
        TEXT.replace("  ", "\t").encode(),
    ],
)
def test_a_file_however_it_is_saved(project, monkeypatch, data):
    monkeypatch.setenv("PIN", "3")
    project.write(data)
    assert requirements() == ['a-b[x]<2,>=1 ; os_name == "nt"', "c==3"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-e .", "no project"),
        ("-e git+https://example.org/a.git#egg=a", "editable"),
        ("git+https://example.org/a.git#egg=a", "no file to hash"),
        ("a @ git+https://example.org/a.git@v1", "URL of an archive"),
        ("a @ file:///wheels/a-1-py3-none-any.whl", "--find-links"),
        ("./vendor/a", "no project"),
        ("a-1-py3-none-any.whl", "--find-links"),
        ("a @ https://example.org/a", "not a wheel"),
        ("a = 1", "not a valid requirement"),
        ("a==${UNSET_VERSION}", "UNSET_VERSION is not set"),
        ("-r absent.in", "no such file"),
        ("-r https://example.org/more.in", "offline"),
        ("--frobnicate", "no such option"),
        ("-f 'open", "misquoted"),
    ],
)
def test_a_line_that_cannot_be_locked_is_refused_with_its_place(project, line, cause):
    project.write(f"fine\n\n{line}\n")
    message = project.refuse(status=2)
    assert f"requirements.in:3: {line}\n" in message
    assert cause in message


def test_includes_and_constraints(project, index):
    index.add("a", "1", "b")
    index.add("b", "1")
    index.add("b", "2")
    project.write("-r sub/base.in\n-rsub/base.in\n")
    project.write("--constraint=../limits.txt\na\n", "sub/base.in")
    project.write("b[x]<2\nunused==1\n", "limits.txt")
    project.lock()
    assert project.pins() == ["a==1", "b==1"]
    assert "# via -r sub/base.in" in project.read()
    assert "#   -c limits.txt" in project.read()
    project.write("-r ../requirements.in\n", "sub/base.in")
    assert "includes itself" in project.refuse(status=2)


def test_index_options_that_are_the_same_anywhere_are_written(project, index, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", project.folder.as_uri())
    index.add("a")
    make_wheel(project.folder / "wheels", "b")
    project.write(f"-i {index.url}\n-f ../wheels\n--only-binary :all:\na\nb\n", "in/base.in")
    project.lock("in/base.in", "-o", "lock.txt")
    written = project.read("lock.txt").split("\n\n")[1].splitlines()
    assert written == [f"--index-url {index.url}", "--find-links wheels", "--only-binary :all:"]


@indexes({"password": PASSWORD})
@pytest.mark.parametrize("spelling", ["{url}", "${{INDEX}}", "http://${{LOGIN}}@{host}/simple"])
def test_an_index_with_credentials_is_used_but_not_written(project, index, monkeypatch, spelling):
    monkeypatch.setenv("PIP_INDEX_URL", project.folder.as_uri())
    monkeypatch.setenv("INDEX", index.url)
    monkeypatch.setenv("LOGIN", index.url[7:].rpartition("@")[0])
    index.add("a")
    project.write(f"--index-url {spelling.format(url=index.url, host=index.host)}\na\n")
    project.lock()
    assert "index-url" not in project.read()
    monkeypatch.delenv("INDEX")
    monkeypatch.delenv("LOGIN")
    project.run("--check")


def test_the_url_of_a_wheel_is_hashed(project, index, tmp_path):
    wheel = index.add("a", "1", "b")
    index.add("b")
    url = index.links_url + wheel.name
    project.write(f"{url} ; python_version >= '3.11'\n")
    project.lock()
    assert project.pins()[0] == f"a @ {url} ; python_full_version >= '3.11'"
    assert sha256(wheel) in project.hashes()
    project.write(f"a @ {url}\n")
    project.lock()
    install = ["install", "--require-hashes", "--dry-run", "--quiet", "--report=-", "-r"]
    report = run(sys.executable, "-m", "pip", *install, "requirements_lock.txt").stdout
    assert len(json.loads(report)["install"]) == 2
    index.add("a", "1")
    assert "--accept-hashes a" in project.refuse()


def test_pyproject(project):
    project.write(PYPROJECT, "pyproject.toml")
    assert requirements() == ["base"]
    assert requirements(extras=["all"]) == ["base", 'cuda ; sys_platform == "linux"']
    assert requirements(groups=["Dev"]) == ["base", "pytest", "lint"]
    project.write("own\n")
    assert requirements(groups=["test"]) == ["own", "pytest"]
    assert requirements(extras=["gpu"]) == ["own", "base", "cuda"]


def test_an_extra_within_an_extra_keeps_its_own_marker(project, index):
    index.add("x")
    extras = """
        [project]
        name = "p"
        [project.optional-dependencies]
        win = ["x; sys_platform == 'win32'"]
        all = ["p[win]; sys_platform == 'win32' or sys_platform == 'linux'"]
    """
    project.write(extras, "pyproject.toml")
    project.lock("--extra=all")
    assert project.pins() == ["x==1.0 ; sys_platform == 'win32'"]


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (PYPROJECT, ["--extra=gup"], 'Did you mean "gpu"'),
        (PYPROJECT, ["--group=tests"], 'Did you mean "test"'),
        (PYPROJECT + 'x = [{ include-group = "x" }]', ["--group=x"], "Cyclic"),
        (PYPROJECT + "x = 3", ["--group=x"], "invalid"),
        ('[project]\ndynamic = ["dependencies"]', [], "dynamic"),
        ('[project]\ndependencies = "a"', [], "lists of strings"),
        ('[project]\nrequires-python = "3"', [], "requires-python"),
        ("[tool.poetry]", [], "no [project]"),
        ("[tool.tfplug.lock]\npython = []", [], 'Did you mean "pythons"'),
    ],
)
def test_faults_of_pyproject(project, text, flags, cause):
    project.write(text, "pyproject.toml")
    assert cause in project.refuse(*flags, status=2)


def test_settings_serve_from_any_folder_and_flags_win(project, index, monkeypatch):
    for name in ("own", "base", "cuda", "pytest"):
        index.add(name)
    settings = """
        [tool.tfplug.lock]
        inputs = ["requirements.in", "pyproject.toml"]
        extras = ["gpu"]
        groups = ["test"]
        pythons = ["3.11", "3.12"]
    """
    project.write(PYPROJECT + settings, "pyproject.toml")
    project.write("own\n")
    monkeypatch.chdir(project.write("own\n", "docs/docs.in").parent)
    project.lock()
    assert len(project.pins("requirements_lock_3_12.txt")) == 4
    assert "# via my-app (pyproject.toml:test)" in project.read("requirements_lock_3_11.txt")
    project.lock("docs.in", "--python=3.13")
    assert project.pins("docs/requirements_lock_3_13.txt") == ["own==1.0"]
    project.edit('"cuda"', "", "pyproject.toml")
    assert "cuda was removed" in project.refuse("--check")


def test_a_file_name_cannot_break_out_of_a_comment(project, index):
    index.add("a")
    project.write("a\n", "x\nevil==1.in")
    project.lock("x\nevil==1.in")
    assert project.pins() == ["a==1.0"]


@pytest.mark.parametrize(
    ("option", "pin"),
    [("", "a==3"), ("--only-binary :all:", "a==1"), ("--no-binary :all:", "a==2")],
)
def test_sdists_and_the_binary_options(project, index, option, pin):
    files = {"a==2": [add_sdist(index, "a", "2"), index.add("a", "2", tag="py3-none-win32")]}
    files["a==1"] = [index.add("a", "1")]
    files["a==3"] = [index.add("a", "3")] if "only" not in option else []
    project.write(f"{option}\na\n")
    project.lock("--platform=windows-i686" if "no-" in option else "--platform=linux")
    assert project.pins() == [pin]
    assert project.hashes() == set(map(sha256, files[pin]))


@pytest.mark.parametrize(
    "marker",
    [
        "python_version ~= '3.11'",
        "python_version in '3.10 3.11'",
        "platform_release >= '20' and sys_platform == 'darwin'",
        "'linux' in sys_platform",
        "sys_platform == 'freebsd14'",
        "implementation_name == 'pypy'",
        "implementation_version >= '3.11.2'",
        "platform_system != 'Windows' or os.name == 'nt'",
        "extra == 'x'",
    ],
)
def test_unusual_markers_lock_and_pass_the_check(project, index, marker):
    index.add("a", "1", "b")
    index.add("b")
    project.write(f"a ; {marker}\n")
    project.lock()
    project.lock("--python=3.11", "--platform=macos", "--platform=linux")
    assert bool(project.pins()) != marker.startswith("extra")


def test_an_overlong_line_is_refused(project):
    project.write("a" + ">=1,\\\n" * 30_000 + ">=1")
    assert "over the limit" in project.refuse("--check", status=2)


def test_an_error_passes_no_control_character_to_the_terminal(project):
    project.write("\x1b[31ma\n")
    assert "requirements.in:1: \\x1b[31ma" in project.refuse(status=2)


def test_with_no_input_the_error_says_what_to_do(project):
    assert "neither a requirements.in nor a pyproject.toml" in project.refuse(status=2)
    assert "is a folder. Run the command in it" in project.refuse(".", status=2)
