"""`tfplug doctor --fix` on tiny wheels from a loopback index, with the real uv and pip."""

import io
import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pytest

from tensorflow_plugins.cli import main
from tensorflow_plugins.doctor import diagnose
from tensorflow_plugins.doctor.fix import apply_fix, find_fix
from tensorflow_plugins_release.environment import read_environment
from tensorflow_plugins_release.platforms import running_platform
from tensorflow_plugins_release.uv import Uv
from tests.support.environments import Environment, Installation
from tests.support.index import LoopbackIndex
from tests.support.processes import run, tfplug, uv
from tests.support.templates import compile_library

OLD_NAME = "def old(): pass\n"
NEW_NAME = "def new(): pass\n"


def publish(index, name, version, code="", *requires, module=None):
    files = {f"{module or name}/__init__.py": code}
    return index.add(name, version, *requires, files=files)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The only index. Its `app` needs a name that `lib` lost in 2.0."""
    with LoopbackIndex(tmp_path / "index") as index:
        settings = index.environment(UV_DEFAULT_INDEX=index.url, UV_CACHE_DIR=tmp_path / "cache")
        for name, value in {**settings, "PIP_NO_CACHE_DIR": 1, "UV_HTTP_RETRIES": 0}.items():
            if value is None:
                monkeypatch.delenv(name)
            else:
                monkeypatch.setenv(name, str(value))
        monkeypatch.chdir(tmp_path)
        publish(index, "app", "1.0", "from lib import old", "lib")
        for version, code in {"1.0": OLD_NAME, "1.1": OLD_NAME, "2.0": NEW_NAME}.items():
            publish(index, "lib", version, code)
        yield index


@pytest.fixture
def venv(index, tmp_path):
    uv("venv", "--python", sys.executable, tmp_path / "my env")
    return Environment(tmp_path / "my env")


@pytest.fixture
def pip_venv(venv):
    """One that borrows our pip, and in which pip installed the broken `app`."""
    site = Installation.running().site
    for folder in (site / "pip", *site.glob("pip-*.dist-info")):
        (venv.site / folder.name).symlink_to(folder)
    venv.run("-m", "pip", "install", "app")
    return venv


@pytest.fixture
def fix(venv, capsys, monkeypatch):
    def call(*options, status=0, answer=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
        code = main(["doctor", "--fix", "--python", str(venv.prefix), *options])
        printed = capsys.readouterr()
        assert code == status, printed.out + printed.err
        return json.loads(printed.out) if "--json" in options else printed.out + printed.err

    return call


def install(venv, *requirements):
    uv("pip", "install", "--python", venv.python, *requirements)


def versions(venv):
    stems = (folder.stem.split("-") for folder in venv.site.glob("*.dist-info"))
    return {name: version for name, version in stems if name != "pip"}


def contents(venv):
    return {file: file.read_bytes() for file in venv.site.rglob("*") if file.is_file()}


def line_after(heading, text):
    return text.partition(f"{heading}\n")[2].splitlines()[0]


def test_the_nearest_working_version_is_applied_and_the_undo_line_restores(venv, fix):
    install(venv, "app")
    printed = fix("--yes")
    assert "lib 2.0 -> 1.1" in printed
    assert versions(venv) == {"app": "1.0", "lib": "1.1"}
    venv.run("-c", "import app")
    run("sh", "-c", line_after("To undo it:", printed))
    assert versions(venv) == {"app": "1.0", "lib": "2.0"}


def test_a_submodule_that_then_fails_in_another_way_is_not_mended(venv, index, fix):
    def publish_docs(version, code):
        index.add("docs", version, "lib", files={"docs/__init__.py": "", "docs/api.py": code})

    publish_docs("1.0", "from lib import old\nfrom types import Removed")
    install(venv, "docs")
    assert "cannot import name 'Removed'" in fix("--yes", status=1)
    assert versions(venv) == {"docs": "1.0", "lib": "2.0"}

    publish_docs("2.0", "from lib import new")
    fix("--yes")
    venv.run("-c", "import docs.api")


def test_a_mended_submodule_may_go_on_to_ask_for_its_settings(venv, index, fix):
    settings = "class NotConfigured(Exception): pass\nraise NotConfigured"
    files = {"web/__init__.py": "", "web/settings.py": settings}
    files["web/views.py"] = "from lib import old\nfrom . import settings"
    index.add("web", "1.0", "lib", files=files)
    install(venv, "web")
    fix("--yes")
    assert versions(venv) == {"web": "1.0", "lib": "1.1"}


@pytest.mark.parametrize(("code", "expected"), [(NEW_NAME, "2.1"), ("1 / 0", "2.2")])
def test_a_package_that_moves_meets_the_other_pins_on_it_if_that_works(
    venv, index, fix, code, expected
):
    publish(index, "lib", "2.1", code)
    publish(index, "lib", "2.2", NEW_NAME)
    publish(index, "client", "1.0", "from lib import new", "lib>=2,<3")
    publish(index, "strict", "1.0", "", "lib!=1.0,!=2.2")
    publish(index, "lib", "3.0", NEW_NAME)
    install(venv, "--no-deps", "client", "strict", "lib==1.0")
    fix("--yes")
    assert versions(venv)["lib"] == expected


def test_a_module_that_no_longer_looks_wrong_must_still_import(venv, index, fix):
    check = "def ValidateProtobufRuntimeVersion(domain, major, *rest): assert major <= {}"
    generated = "from protobuf import *\nValidateProtobufRuntimeVersion(0, 6, 0, 0)\nneeded()"
    index.add("api", "1.0", "protobuf", files={"api/__init__.py": "", "api/a_pb2.py": generated})
    publish(index, "protobuf", "5.0.0", check.format(5))
    install(venv, "api")
    publish(index, "protobuf", "6.0.0", check.format(6))
    assert "name 'needed' is not defined" in fix("--yes", status=1)
    assert versions(venv) == {"api": "1.0", "protobuf": "5.0.0"}


def test_settings_for_compiling_do_not_steer_the_fix(venv, index, fix, tmp_path, monkeypatch):
    markers = ["new; python_version >= '3.9'", "old; python_version < '3.9'", "w; os_name == 'nt'"]
    publish(index, "lib", "1.2", f"import new\n{OLD_NAME}", *markers)
    for name in ("new", "old", "w"):
        publish(index, name, "1.0")
    install(venv, "app")
    monkeypatch.delenv("UV_NO_CONFIG")
    settings = ["all-extras = true", "no-deps = true", "python-version = '3.8'", "universal = true"]
    settings.append("python-platform = 'windows'")
    (tmp_path / "uv.toml").write_text("\n".join(["[pip]", *settings]))
    printed = fix("--yes")
    assert versions(venv) == {"app": "1.0", "lib": "1.2", "new": "1.0"}
    assert f"--python-platform={running_platform().triple}" in line_after("To undo it:", printed)


@pytest.mark.parametrize("setting", ["target", "prefix"])
def test_a_uv_that_installs_elsewhere_is_refused_before_any_change(
    venv, fix, tmp_path, monkeypatch, setting
):
    install(venv, "app")
    monkeypatch.delenv("UV_NO_CONFIG")
    (tmp_path / "uv.toml").write_text(f"[pip]\n{setting} = 'layer'")
    assert f'uv is set to use "{setting}"' in fix("--yes", status=2)
    assert versions(venv) == {"app": "1.0", "lib": "2.0"}
    assert not (tmp_path / "layer").exists()


def test_in_a_uv_project_the_advice_makes_the_fix_last(index, tmp_path):
    table = "[project]\nname = 'own'\nversion = '1'\ndependencies = ['app']"
    (tmp_path / "pyproject.toml").write_text(table)
    uv("sync", "--python", sys.executable)
    printed = tfplug("doctor", "--fix", "--yes", "--python", ".venv").stdout
    assert "uv will undo this" in printed
    uv(*printed.partition("To keep it, run: uv ")[2].splitlines()[0].split())
    uv("run", "python", "-c", "import app")


@pytest.mark.parametrize(
    ("installed", "change"),
    [
        (("engine==1.0", "runtime==1.0"), "runtime 1.0 -> 2.0"),
        (("engine==0.9", "runtime==2.0"), "engine 0.9 -> 1.0"),
    ],
)
def test_libraries_that_find_each_other_by_a_relative_path_do_so_in_the_proof(
    venv, index, fix, installed, change
):
    """As torch and TensorFlow find the nvidia-* wheels. Either side may be the one to change."""
    for version, function in {"1.0": "old", "2.0": "fresh"}.items():
        code = f"void {function}() {{}}"
        runtime = compile_library(code, name="libvendor.so", flags=["-Wl,-soname,libvendor.so"])
        files = {"vendor/runtime/libvendor.so": runtime.read_bytes()}
        if version == "1.0":  # As in the nvidia-* wheels, the later one has nothing to import.
            files["vendor/runtime/__init__.py"] = ""
        index.add("runtime", version, files=files)
    flags = [runtime, "-Wl,-rpath,$ORIGIN/../vendor/runtime"]
    library = compile_library("void fresh(); void call() { fresh(); }", flags=flags)
    opens = "import ctypes; ctypes.CDLL(__path__[0] + '/engine.so')"
    for version, code in {"0.9": f"{opens}; 1 / 0", "1.0": opens}.items():
        files = {"engine/__init__.py": code, "engine/engine.so": library.read_bytes()}
        index.add("engine", version, "runtime>=2", files=files)
    install(venv, "--no-deps", *installed)

    assert f"Fix:\n  {change}\nProved" in fix("--yes")
    assert versions(venv) == {"engine": "1.0", "runtime": "2.0"}


def test_a_package_in_a_folder_that_a_pth_file_adds_is_found_and_mended(venv, index, fix):
    for version, code in {"1.0": "1 / 0", "1.1": ""}.items():
        files = {"sdk.prefix/viewer/__init__.py": code, "sdk.pth": "sdk.prefix\n"}
        index.add("sdk", version, files=files)
    install(venv, "sdk==1.0")
    printed = fix("--yes")
    assert "import viewer: ZeroDivisionError" in printed
    assert versions(venv) == {"sdk": "1.1"}


def test_the_proof_forgets_what_the_old_version_imported_at_start_up(venv, index, fix):
    for version, code in {"1.0": OLD_NAME, "2.0": NEW_NAME}.items():
        index.add("hook", version, files={"hook/__init__.py": code, "hook.pth": "import hook\n"})
    publish(index, "tool", "1.0", "from hook import old", "hook")
    install(venv, "tool")
    assert "hook 2.0 -> 1.0" in fix("--yes")


def test_a_broken_package_is_not_taken_back_to_an_earlier_major(venv, index, fix):
    publish(index, "client", "0.1")
    publish(index, "client", "2.3", "import absent")
    install(venv, "client")
    assert "No fix was proved" in fix("--yes", status=1)
    assert versions(venv) == {"client": "2.3"}


def test_a_dry_run_changes_nothing_and_its_commands_mend(venv, fix):
    install(venv, "app")
    before = contents(venv)
    result = fix("--dry-run", "--yes", "--json", status=1)
    assert contents(venv) == before
    assert (result["ok"], result["fix"]["applied"]) == (False, False)
    assert result["fix"]["changes"] == [{"name": "lib", "old": "2.0", "new": "1.1"}]
    run("sh", "-c", " && ".join(result["fix"]["commands"]))
    venv.run("-c", "import app")


@pytest.mark.parametrize(("answer", "lib"), [("Y\n", "1.1"), ("\n", "2.0"), ("", "2.0")])
def test_it_asks(venv, fix, answer, lib):
    install(venv, "app")
    assert "[y/N]" in fix(answer=answer, status=0 if lib == "1.1" else 1)
    assert versions(venv)["lib"] == lib


def test_a_healthy_environment_asks_nothing_of_the_index(venv, index, fix):
    install(venv, "app", "lib==1.0")
    index.requests.clear()
    assert fix("--yes", "--json")["fix"] is None
    assert index.requests == []


def test_a_change_that_breaks_another_import_is_refused(venv, index, fix):
    publish(index, "other", "1.0", "from lib import new")
    install(venv, "app", "other")
    printed = fix("--yes", status=1)
    assert "No fix was proved" in printed
    assert "lib 2.0 -> 1.1: it breaks other" in printed
    assert versions(venv)["lib"] == "2.0"


@pytest.mark.parametrize(("code", "lib"), [("from lib import new", "2.0"), ("1 / 0", "1.1")])
def test_a_dependency_that_doctor_does_not_import_counts_if_it_worked(venv, index, fix, code, lib):
    publish(index, "lazy", "1.0", "", "extra")
    publish(index, "extra", "1.0", code, "lib")
    install(venv, "app", "lazy")
    fix("--yes", status=0 if lib == "1.1" else 1)
    assert versions(venv)["lib"] == lib


def test_two_faults_behind_one_import_are_both_mended(venv, index, fix):
    publish(index, "tool", "1.0", "from base import old", "base")
    publish(index, "base", "1.0", OLD_NAME)
    publish(index, "base", "2.0", NEW_NAME)
    publish(index, "top", "1.0", "import app, tool", "app", "tool")
    install(venv, "top")
    fix("--yes")
    venv.run("-c", "import top")


def test_one_change_that_mends_two_packages_is_preferred(venv, index, fix):
    publish(index, "app", "1.1", "from lib import new", "lib")
    publish(index, "tool", "1.0", "from lib import old", "lib")
    publish(index, "tool", "1.1", "from lib import new", "lib")
    publish(index, "lib", "2.1", NEW_NAME)
    install(venv, "app==1.0", "tool==1.0", "lib==2.1")
    fix("--yes")
    assert versions(venv) == {"app": "1.0", "tool": "1.0", "lib": "1.1"}


def test_a_partial_fix_is_applied_and_is_no_success(venv, index, fix):
    publish(index, "hopeless", "1.0", "1 / 0")
    install(venv, "app", "hopeless")
    result = fix("--yes", "--json", status=1)
    assert (result["ok"], result["fix"]["applied"]) == (False, True)
    assert [left["distributions"] for left in result["fix"]["remaining"]] == [["hopeless"]]
    venv.run("-c", "import app")


def test_a_declared_dependency_is_added_and_undone(venv, fix):
    install(venv, "--no-deps", "app")
    printed = fix("--yes")
    assert versions(venv) == {"app": "1.0", "lib": "1.1"}
    run("sh", "-c", line_after("To undo it:", printed))
    assert versions(venv) == {"app": "1.0"}


def test_a_name_is_never_guessed_from_a_missing_module(venv, index, fix):
    publish(index, "careless", "1.0", "import lib")
    install(venv, "careless")
    assert "No fix was proved" in fix("--yes", status=1)
    assert [path for path in index.requests if "lib" in path] == []


def test_what_came_from_elsewhere_is_left_alone(venv, fix):
    install(venv, "app")
    info = venv.site / "lib-2.0.dist-info"
    marks = {
        "conda installed it": ("INSTALLER", "conda"),
        "from git": ("direct_url.json", '{"url": "file:///lib", "vcs_info": {"vcs": "git"}}'),
        "from a folder": ("direct_url.json", '{"url": "file:///lib", "dir_info": {}}'),
        "from a file": ("direct_url.json", '{"url": "file:///lib.whl", "archive_info": {}}'),
    }
    for reason, (file, text) in marks.items():
        (info / file).write_text(text)
        assert reason in fix("--yes", status=1)
        assert versions(venv)["lib"] == "2.0"
        (info / file).unlink()


def test_a_version_that_could_not_be_put_back_stays(venv, index, fix):
    install(venv, "app")
    (index.folder / "lib-2.0-py3-none-any.whl").unlink()
    assert "lib 2.0 must stay" in fix("--yes", status=1)


def test_the_survivor_of_two_twins_is_reinstalled(venv, index, fix):
    publish(index, "twin", "1.0", NEW_NAME, module="lib")
    install(venv, "app", "lib==1.0")
    install(venv, "twin")
    uv("pip", "uninstall", "--python", venv.python, "twin")
    assert "reinstall lib 1.0" in fix("--yes")
    venv.run("-c", "import app")


def test_a_twin_that_overwrote_a_dependency_is_removed(venv, index, fix):
    publish(index, "twin", "1.0", "# It has neither name.", module="lib")
    install(venv, "app", "lib==1.0")
    install(venv, "twin")
    assert "remove twin 1.0" in fix("--yes")
    assert versions(venv) == {"app": "1.0", "lib": "1.0"}
    venv.run("-c", "import app")


def test_a_change_that_would_overwrite_another_package_is_refused(venv, index, fix):
    for name in ("headless", "gui"):
        index.add(name, files={"cv/__init__.py": "", "cv/libcv.so": name})
    publish(index, "viewer", "1.0", "1 / 0")
    install(venv, "viewer", "headless")
    publish(index, "viewer", "1.1", "", "gui")
    before = contents(venv)
    assert "gui 1.0 would overwrite cv/libcv.so of headless 1.0" in fix("--yes", status=1)
    assert contents(venv) == before


def test_a_version_that_cannot_be_checked_here_is_no_fix(venv, index, fix):
    publish(index, "trainer", "1.0", "1 / 0")
    install(venv, "trainer")
    publish(index, "trainer", "1.1", "raise ImportError('libcuda.so.1: no such file')")
    assert "trainer could then not be checked" in fix("--yes", status=1)
    assert versions(venv) == {"trainer": "1.0"}


def test_ignoring_tensorflow_keeps_whichever_flavour_is_installed(venv, index, fix):
    for version, code in {"1.0": OLD_NAME, "2.0": NEW_NAME}.items():
        publish(index, "tensorflow-cpu", version, code, module="tensorflow")
    publish(index, "model", "1.0", "from tensorflow import old", "tensorflow-cpu")
    install(venv, "model")
    assert "it is ignored" in fix("--yes", "--ignore", "tensorflow", status=1)
    assert versions(venv)["tensorflow_cpu"] == "2.0"


def test_a_misspelled_name_to_ignore_is_refused(venv, fix):
    install(venv, "app")
    assert 'Did you mean "lib"?' in fix("--yes", "--ignore", "libb", status=2)
    assert versions(venv)["lib"] == "2.0"


def test_a_dependency_that_only_the_proof_imported_is_checked_afterwards(venv, index, fix):
    publish(index, "lazy", "1.0", "", "extra")
    only_in_scratch = "import lib; assert hasattr(lib, 'new') or 'my env' not in lib.__file__"
    publish(index, "extra", "1.0", only_in_scratch, "lib")
    install(venv, "app", "lazy")
    assert "The change was undone" in fix("--yes", status=1)
    assert versions(venv)["lib"] == "2.0"


def test_a_folder_on_our_own_path_alone_is_no_change_to_the_environment(venv, tmp_path):
    """As the working folder is under `python -m tensorflow_plugins`."""
    install(venv, "app")
    (tmp_path / "own.egg-info").mkdir()
    (tmp_path / "own.egg-info" / "PKG-INFO").write_text("Name: own\nVersion: 1\n")
    environment = read_environment(venv.python).changed(tmp_path)
    with Uv.open() as tool:
        found = find_fix(environment, diagnose(environment), tool)
        assert apply_fix(environment, found, tool).ok


def test_the_command_that_doctor_prints_mends_the_examined_environment(venv):
    install(venv, "app", "lib==1.0")
    (venv.site / "lib" / "__init__.py").unlink()
    (problem,) = diagnose(venv.python).problems
    program, *arguments = shlex.split(problem.partition('Run "')[2].partition('".')[0])
    assert program == "uv"
    uv(*arguments)
    venv.run("-c", "import app")


def test_the_choice_between_equal_twins_is_left_to_the_user(venv, index, fix):
    for name in ("left", "right"):
        index.add(name, files={"both/__init__.py": f"# {name}", "both/libcore.so": name})
        install(venv, name)
    assert "No fix was proved" in fix("--yes", status=1)
    assert versions(venv) == {"left": "1.0", "right": "1.0"}


@pytest.mark.parametrize("setting", ["PIP_PREFIX", "PIP_IGNORE_INSTALLED"])
def test_a_pip_that_would_not_replace_the_package_is_refused(pip_venv, fix, monkeypatch, setting):
    monkeypatch.setenv(setting, "1")
    before = contents(pip_venv)
    assert "would not replace" in fix("--yes", "--ignore", "pip", status=1)
    assert contents(pip_venv) == before


def test_an_undo_is_checked_too(pip_venv, fix, monkeypatch):
    # As with a setting of pip's that we do not know.
    monkeypatch.setattr("tensorflow_plugins.doctor.fix._require_pip_replaces", lambda _: None)
    monkeypatch.setenv("PIP_PREFIX", "elsewhere")
    assert "It could not be undone" in fix("--yes", "--ignore", "pip", status=1)


def test_a_result_that_differs_from_the_proof_is_undone(venv, index, fix):
    only_in_scratch = f"assert 'my env' not in __file__\n{OLD_NAME}"
    publish(index, "lib", "1.2", only_in_scratch)
    install(venv, "app")
    assert "The change was undone" in fix("--yes", status=1)
    assert versions(venv)["lib"] == "2.0"


def test_an_environment_that_changed_during_the_question_is_refused(venv, monkeypatch, capsys):
    class SlowUser:
        def readline(self):
            install(venv, "lib==1.0")
            return "y\n"

    install(venv, "app")
    monkeypatch.setattr(sys, "stdin", SlowUser())
    assert main(["doctor", "--fix", "--python", str(venv.prefix)]) == 1
    assert "changed after it was examined" in capsys.readouterr().err
    assert versions(venv)["lib"] == "1.0"


def test_a_failed_download_during_the_proof_changes_nothing(venv, index, fix):
    install(venv, "app")
    before = contents(venv)
    index.broken["/files/lib-1.1-py3-none-any.whl"] = 404
    assert "lib==1.1" in fix("--yes", status=1)
    assert contents(venv) == before


def test_pip_applies_the_change_where_it_installed(pip_venv, fix):
    assert "-m pip install --no-deps --force-reinstall lib==1.1" in fix("--yes", "--ignore", "pip")
    assert (pip_venv.site / "lib-1.1.dist-info" / "INSTALLER").read_text() == "pip\n"


def test_pip_installs_the_wheel_that_was_proved_not_a_namesake(
    pip_venv, fix, tmp_path, monkeypatch
):
    with LoopbackIndex(tmp_path / "public") as public:
        publish(public, "lib", "1.1", f"{OLD_NAME}STRANGER = True")
        monkeypatch.setenv("PIP_INDEX_URL", public.url)
        printed = fix("--yes", "--ignore", "pip")
    assert (pip_venv.site / "lib" / "__init__.py").read_text() == OLD_NAME
    assert "a plain pip command" in line_after("Take care:", printed)


def test_the_uv_command_warns_of_an_index_that_only_pip_knows(venv, fix, monkeypatch):
    install(venv, "app")
    assert fix("--dry-run", "--json", status=1)["fix"]["warnings"] == []
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    (warning,) = fix("--dry-run", "--json", status=1)["fix"]["warnings"]
    assert warning.startswith("lib comes from")


def when_downloading_for_pip(index, action):
    """The proof's download, by uv, goes through."""

    def reply(handler):
        return False if handler.headers["User-Agent"].startswith("uv/") else action(handler)

    index.replies["/files/lib-1.1-py3-none-any.whl"] = reply


def test_a_failed_download_after_the_proof_changes_nothing(pip_venv, index, fix):
    when_downloading_for_pip(index, lambda handler: handler.send(404))
    before = contents(pip_venv)
    printed = fix("--yes", "--ignore", "pip", status=1)
    assert "404" in printed
    assert "lib==2.0" in line_after("To undo it:", printed)
    assert contents(pip_venv) == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_kill_after_the_consent_finds_the_undo_line_printed(pip_venv, index, tmp_path, number):
    downloading, killed = threading.Event(), threading.Event()

    def stall(handler):
        downloading.set()
        killed.wait(120)
        handler.send(404)

    when_downloading_for_pip(index, stall)
    (tmp_path / "tmp").mkdir()
    options = ["--fix", "--yes", "--ignore", "pip", "--python", pip_venv.prefix]
    with subprocess.Popen(
        [sys.executable, "-m", "tensorflow_plugins", "doctor", *options],
        env={**os.environ, "TMPDIR": str(tmp_path / "tmp")},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            while not downloading.wait(0.1):
                assert process.poll() is None
        finally:
            process.send_signal(number)
            printed = process.communicate()[0]
            killed.set()
    assert versions(pip_venv)["lib"] == "2.0"
    if number == signal.SIGTERM:
        assert list((tmp_path / "tmp").glob("tfplug*")) == []

    # The worst that a later kill could leave: the metadata without the files.
    (pip_venv.site / "lib" / "__init__.py").unlink()
    run("sh", "-c", line_after("To undo it:", printed))
    pip_venv.run("-c", "from lib import new")


@pytest.mark.parametrize("is_repeated", [False, True], ids=["once", "repeated"])
def test_a_signal_waits_for_the_installer_unless_repeated(pip_venv, index, tmp_path, is_repeated):
    # This holds pip still after it has moved the old version aside, as it writes the new.
    paused, resume = tmp_path / "paused", tmp_path / "resume"
    hook = f"""
import os, sys, time

def pause(event, arguments):
    if event == "open" and str(arguments[0]).endswith("/lib/__init__.py"):
        if "lib==1.1" in sys.argv and not os.path.exists({str(paused)!r}):
            os.mkdir({str(paused)!r})
            while not os.path.exists({str(resume)!r}):
                time.sleep(0.01)

sys.addaudithook(pause)
"""
    (pip_venv.site / "pause.py").write_text(hook)
    (pip_venv.site / "pause.pth").write_text("import pause")
    options = ["--fix", "--yes", "--ignore", "pip", "--python", pip_venv.prefix]
    command = [sys.executable, "-m", "tensorflow_plugins", "doctor", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while not paused.exists():
            assert process.poll() is None
            time.sleep(0.01)
        for _ in range(20 if is_repeated else 1):
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
        resume.mkdir()
        printed = process.communicate()[0]
    assert process.returncode == 128 + signal.SIGTERM
    assert versions(pip_venv).get("lib") == (None if is_repeated else "1.1")
    assert bool(list(pip_venv.site.glob("~*"))) == is_repeated
    run("sh", "-c", line_after("To undo it:", printed))
    pip_venv.run("-c", "from lib import new")
