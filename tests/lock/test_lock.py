"""Writing locks: their form, their hashes, and what becomes of existing pins."""

import json
import shutil
import sys

import pytest

from tensorflow_plugins_release.locks import IndexChoice, LockOptions, check_locks, lock
from tests.lock.conftest import PASSWORD, indexes
from tests.support.index import LoopbackIndex, sha256
from tests.support.processes import run, tfplug
from tests.support.wheels import make_wheel

RUNNING = f"3.{sys.version_info.minor}"


def publish(index):
    index.add(
        "app", "1.0", "lib>=1", "setuptools", "fast; extra == 'speed'", "win; os_name == 'nt'"
    )
    for name in ("lib", "setuptools", "fast", "win"):
        index.add(name, "1.0")


def pip_install(lock, folder):
    options = ["--require-hashes", "--no-compile", "--target", folder, "-r", lock]
    run(sys.executable, "-m", "pip", "install", *options)
    return sorted(path.name.removesuffix(".dist-info") for path in folder.glob("*.dist-info"))


def test_the_form_of_a_lock(project, index):
    files = [index.add("app", "1.0", "Lib_X"), index.add("lib-x", "2.0+cpu")]
    files.append(index.add("lib-x", "2.0+cpu", tag="cp312-abi3-win_amd64"))
    app, *lib = map(sha256, files)
    project.write("App\nlib.x>=2\n")
    assert "added lib-x 2.0+cpu" in project.lock().out
    assert project.read().splitlines() == [
        "# This file is written by tfplug. To update it, run:",
        "#    tfplug lock requirements.in",
        "# Target: Python >=3.10 on any platform",
        "# Settings for uv: none",
        "",
        "app==1.0 \\",
        f"    --hash=sha256:{app}",
        "    # via -r requirements.in",
        "lib-x==2.0+cpu \\",
        f"    --hash=sha256:{min(lib)} \\",
        f"    --hash=sha256:{max(lib)}",
        "    # via",
        "    #   -r requirements.in",
        "    #   app",
    ]


@indexes({"password": PASSWORD, "hashes": False, "metadata": False})
def test_both_resolvers_give_the_same_pins_and_pip_installs_them(project, index, tmp_path):
    publish(index)
    index.add("lib", "2.0")
    index.add("lib", "3.0rc1")
    project.write("app[speed]\n")
    printed = project.lock("--python", RUNNING, "--platform", "linux", "-o", "uv.txt").text
    printed += project.lock("--resolver", "pip-tools", "-o", "tools.txt").text
    printed += project.lock().text

    assert project.read("uv.txt").split("\n\n")[1] == project.read("tools.txt").split("\n\n")[1]
    assert "win==1.0 ; os_name == 'nt'" in project.pins()
    installed = pip_install("requirements_lock.txt", tmp_path / "site")
    assert installed == ["app-1.0", "fast-1.0", "lib-2.0", "setuptools-1.0"]
    for text in (printed, *map(bytes.decode, project.snapshot().values())):
        assert not [it for it in ("s3cr3t", "127.0.0.1", str(tmp_path)) if it in text]


def test_an_extra_under_a_marker_installs(project, index, tmp_path):
    publish(index)
    project.write("app\napp[speed]; sys_platform == 'win32'\n")
    project.lock()
    assert "fast==1.0 ; sys_platform == 'win32'" in project.pins()
    assert "fast-1.0" not in pip_install("requirements_lock.txt", tmp_path / "site")


@pytest.mark.parametrize("kind", ["folder", "page", "extra index"])
def test_every_file_is_hashed_wherever_it_is(project, index, tmp_path, kind):
    with LoopbackIndex(tmp_path / "more", hashes=False) as more:
        files = [index.add("a"), more.add("a", tag="cp311-cp311-win_amd64")]
        files += [more.add("a", tag="cp312-cp312-macosx_11_0_arm64"), more.add("a")]
        project.write("a\n")
        project.lock(
            {
                "folder": f"--find-links={more.folder}",
                "page": f"--find-links={more.links_url}",
                "extra index": f"--extra-index-url={more.url}",
            }[kind]
        )
    assert project.pins() == ["a==1.0"]
    assert project.hashes() == set(map(sha256, files))


def test_a_partial_local_index_holds_no_python_back(project, index, tmp_path, monkeypatch):
    for version in ("1", "2"):
        index.add("a", version, tag="cp310-cp310-win_amd64")
        index.add("a", version, tag="cp311-cp311-win_amd64")
    wheel = make_wheel(tmp_path / "local" / "a", "a", "2", tag="cp311-cp311-win_amd64")
    wheel.with_name("index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    project.write("a\n")
    project.lock()
    plain = project.read()
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"file://{tmp_path}/local file://{tmp_path}/absent")
    monkeypatch.setenv("PIP_CONSTRAINT", str(project.write("a<2", "machine.txt")))
    project.lock("--upgrade")
    assert project.pins() == ["a==2"]
    assert project.read() == plain


def test_the_same_input_gives_the_same_bytes_anywhere(project, index, tmp_path):
    publish(index)
    project.write("-r sub/more.in\nlib\n")
    project.write("app\n", "sub/more.in")
    project.lock("--no-index", "--find-links", shutil.copytree(index.folder, tmp_path / "links"))
    first = project.read()
    moved = project.folder.rename(tmp_path / "moved")
    (moved / "requirements_lock.txt").unlink()
    choice = IndexChoice(find_links=[index.folder], no_index=True)
    (result,) = lock(LockOptions([moved / "requirements.in"]), index=choice)
    assert result.path.read_text() == first
    assert check_locks(LockOptions.of_project(moved)).ok


def test_pins_stay_until_they_are_upgraded(project, index, resolver):
    for name in ("a", "b", "gone"):
        index.add(name, "1")
    project.write("a\nb\ngone\n")
    project.lock(resolver)
    for name in ("a", "b", "new"):
        index.add(name, "2")
    assert "unchanged" in project.lock(resolver).out

    project.write("a\nb\nnew\n")
    summary = project.lock(resolver, "--upgrade-package=A").out.splitlines()
    assert summary[0].endswith("1 added, 1 moved, 1 removed")
    assert summary[1:] == ["  moved a 1 -> 2", "  removed gone 1", "  added new 2"]
    assert project.pins() == ["a==2", "b==1", "new==2"]
    project.lock(resolver, "--upgrade")
    assert project.pins() == ["a==2", "b==2", "new==2"]


def test_a_misspelt_upgrade_is_refused(project, index):
    index.add("numpy")
    project.write("numpy\n")
    assert 'Did you mean "numpy"' in project.refuse("-P", "nunpy", status=2)


@indexes({"hashes": True}, {"hashes": False, "metadata": False})
def test_a_rebuilt_file_is_an_error_until_it_is_accepted(project, index):
    index.add("a", "1")
    index.add("b", "1")
    project.write("a\n")
    project.lock()
    rebuilt = index.add("a", "1", "b")
    for flags in ([], ["--upgrade"], ["-P", "a"]):
        message = project.refuse(*flags)
        assert rebuilt.name in message
        assert "--accept-hashes a" in message
    assert "rehashed a 1" in project.lock("--accept-hashes=a").out
    assert project.pins() == ["a==1", "b==1"]
    assert sha256(rebuilt) in project.hashes()


def test_a_rebuilt_copy_beside_the_original_is_an_error(project, index, tmp_path):
    index.add("a")
    index.add("a", "0.1")
    project.write("a\n")
    project.lock()
    make_wheel(tmp_path / "links", "a", "0.1")
    make_wheel(tmp_path / "links", "a", files={"a.py": "rebuilt = True"})
    assert "--accept-hashes a" in project.refuse("--find-links", tmp_path / "links")


def test_a_new_file_is_added_and_a_withdrawn_one_is_an_error(project, index):
    index.add("a")
    project.write("a\n")
    project.lock()
    late = index.add("a", tag="cp314-cp314-win_amd64")
    assert "rehashed a 1.0" in project.lock().out
    late.unlink()
    assert "is no longer on the index" in project.refuse()


def test_a_nightly_that_left_the_index_is_named(project, index):
    old = index.add("tf-nightly", "2.0.dev20260101")
    project.write("tf-nightly\n")
    project.lock()
    index.add("tf-nightly", "2.0.dev20260401")
    assert "unchanged" in project.lock().out
    old.unlink()
    message = project.refuse()
    assert "tf-nightly==2.0.dev20260101 is no longer on the index" in message
    assert "--upgrade-package tf-nightly" in message
    project.write("tf-nightly>=2.0.dev20260301\n")
    project.lock()
    assert project.pins() == ["tf-nightly==2.0.dev20260401"]


def test_a_yanked_release_is_only_kept_or_asked_for(project, index):
    index.add("a", "1")
    newest = index.add("a", "2")
    project.write("a\n")
    project.lock()
    index.yanked.add(newest.name)
    assert "a==2 is yanked" in project.lock().out
    assert "moved a 2 -> 1" in project.lock("--upgrade").out
    project.write("a==2\n")
    assert "a==2 is yanked" in project.lock().out


@pytest.mark.parametrize(
    ("text", "pin"),
    [
        ("a", "a==1"),
        ("a>=1rc1", "a==2rc1"),
        ("--pre\na", "a==2rc1"),
        ("--all-releases a\na", "a==2rc1"),
        ("--pre\n--only-final a\na", "a==1"),
    ],
)
def test_pre_releases(project, index, text, pin):
    index.add("a", "1")
    index.add("a", "2rc1")
    project.write(text)
    project.lock()
    assert project.pins() == [pin]


def test_a_conflict_names_the_target_and_changes_no_lock(project, index):
    index.add("a", "1", "n<2; python_version >= '3.12'")
    index.add("n", "1")
    index.add("n", "2")
    pythons = ["--python=3.11", "--python=3.12"]
    project.write("a\n")
    project.lock(*pythons)
    project.write("a\nn>=2\n")
    message = " ".join(project.refuse(*pythons).split())
    assert "cannot be met for Python 3.12" in message
    assert "n>=2" in message
    assert "tfplug-input" not in message


@indexes({"password": PASSWORD})
def test_a_conflict_under_pip_tools(project, index):
    index.add("a", "1", "n<2")
    index.add("n", "2")
    project.write("a\nn>=2\n")
    message = project.refuse("--resolver=pip-tools")
    assert f"cannot be met for Python {RUNNING}" in message
    assert "a-1-py3-none-any.whl requires n<2" in message
    assert not [it for it in ("Traceback", "s3cr3t", "tfplug-") if it in message]


@indexes({"password": PASSWORD})
def test_no_credential_reaches_an_error(project, index, monkeypatch):
    index.add("a")
    monkeypatch.setenv("TOKEN", "hunter2")
    project.write("a\n")
    wrong = f"http://reader:hunter2@{index.host}/simple"
    messages = [project.refuse("--index-url", wrong, "--json")]
    assert "401" in messages[0]
    project.write(f"--find-links http://{index.host}/${{TOKEN}}/\na\n")
    messages.append(project.refuse())
    project.write(f"--index-url {wrong} --bogus\n")
    messages.append(project.refuse(status=2))
    project.write(f"a @ git+{wrong}\n")
    messages.append(project.refuse(status=2))
    assert not [message for message in messages if "hunter2" in message or "s3cr3t" in message]


def test_json(project, index):
    index.add("a")
    project.write("a\n")
    (result,) = json.loads(project.run("--json").out)["locks"]
    assert result["pins"] == ["a==1.0"]
    assert result["changes"] == [{"name": "a", "kind": "added", "old": [], "new": ["1.0"]}]
    project.write("a>1\n")
    check = json.loads(project.run("--check", "--json", status=1).out)
    assert (check["ok"], check["problems"][0]["kind"]) == (False, "tightened")


def test_nothing_but_this_inputs_lock_is_overwritten(project, index):
    index.add("a")
    project.write("a\n")
    project.write("a\n", "docs.in")
    project.lock()
    assert "is the lock of requirements.in" in project.refuse("docs.in", status=2)
    assert "is one of the inputs" in project.refuse("-o", "requirements.in", status=2)
    project.write("<<<<<<< ours\n" + project.read(), "requirements_lock.txt")
    assert "requirements_lock.txt:1" in project.refuse(status=2)


def test_a_full_disk_changes_no_lock(project, index):
    for minor in range(60):
        index.add("a", tag=f"cp312-cp312-manylinux_2_{minor}_x86_64")
    index.add("a")
    project.write("")
    project.lock("--python=3.11", "--python=3.12")
    project.write("a\n")
    before = project.snapshot()
    # The limit starts once the resolver has run, and only the second lock is over it.
    script = (
        "import resource, sys; from tensorflow_plugins_release.locks import *\n"
        "limit = resource.RLIMIT_FSIZE, (2000, 2000)\n"
        "full = lambda label, done, total: done and resource.setrlimit(*limit)\n"
        "lock(LockOptions(pythons=['3.11', '3.12']), progress=full)"
    )
    assert "could not be written" in run(sys.executable, "-Bc", script, status=1).stderr
    assert project.snapshot() == before


def test_a_check_imports_nothing_heavy(project, index):
    index.add("a")
    project.write("a>=1\n")
    project.lock()
    imported = tfplug("lock", "--check", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    heavy = {"requests", "rich", "uv", "tomlkit", "http.server"}
    assert "packaging.specifiers" in imported
    assert heavy.isdisjoint(imported)


@pytest.mark.parametrize("upload", [{"version": "2.0"}, {"tag": "cp311-abi3-win_amd64"}])
def test_a_cached_page_older_than_the_lock_changes_nothing(
    project, index, monkeypatch, tmp_path, upload
):
    index.page_headers["Cache-Control"] = "max-age=600"
    index.add("lib")
    project.write("lib\n")
    project.run()
    index.add("lib", **upload)
    with monkeypatch.context() as colleague:
        colleague.setenv("UV_CACHE_DIR", str(tmp_path / "another-cache"))
        project.run("--upgrade")
    theirs = project.read()
    project.run()
    assert project.read() == theirs


@pytest.mark.parametrize("inputs", [[], ["requirements.in"]], ids=["bare", "header's command"])
def test_a_run_without_the_locks_index_flags_takes_no_namesake(project, index, other, inputs):
    for name in ("corp", "corp-utils"):
        index.add(name, "9.0")
        other.add(name, "1.0")
    project.write("corp\n")
    project.lock("--index-url", other.url)
    assert other.url not in project.read()

    for upgrade in ("--upgrade", "--upgrade-package=corp"):
        assert "was locked with --index-url" in project.refuse(*inputs, upgrade, status=2)
    project.write("corp\ncorp-utils\n")
    assert "Give the index flags again" in project.refuse(*inputs, status=2)
    project.run(*inputs, "--index-url", other.url)
    assert project.pins() == ["corp==1.0", "corp-utils==1.0"]

    project.edit("# Index flags to give again.*\n", "")
    project.run(*inputs, "--upgrade")
    assert project.pins() == ["corp==9.0", "corp-utils==9.0"]


def test_a_run_that_needs_no_new_pin_needs_no_index_flags(project, index):
    index.add("a", "1.0")
    project.write("a\n")
    project.lock("--index-url", index.url)
    assert "unchanged" in project.lock().out


def test_an_upgrade_moves_on_from_a_pruned_nightly(project, index):
    old = index.add("tf-nightly", "2.0.dev20260101")
    project.write("tf-nightly\n")
    project.lock()
    index.add("tf-nightly", "2.0.dev20260401")
    old.unlink()
    project.lock("--upgrade")
    assert project.pins() == ["tf-nightly==2.0.dev20260401"]


@pytest.mark.wide
@pytest.mark.parametrize(
    "settings",
    [
        "index-url = 'http://reader:hush-hush@{host}/simple",
        "index-url = 'http://reader:hush-hush@{host}/simple'",
        "[[index]]\nurl = 'http://{host}/hush-hush-token/simple'\ndefault = true",
        "[[index]]\nurl = 'http://{host}/simple?key=hush-hush'\ndefault = 'yes'",
    ],
)
def test_a_secret_in_uvs_settings_is_not_shown(project, index, settings):
    index.password = "another"
    project.write(settings.format(host=index.host), "../uv.toml")
    project.write("corp\n")
    assert "hush" not in project.refuse(status=None)
