"""`--check`, offline and online."""

import sys

import pytest

from tests.support.index import sha256
from tests.support.processes import run, uv

INPUT = "app[speed]>=1\ntool; sys_platform == 'win32'\nforked\n"
ENTRY = r"(?m)^{}\b.*\n(?: .*\n)*"


@pytest.fixture
def published(project, index):
    index.add("app", "1.0", "lib", "fast; extra == 'speed'", "doc; extra == 'docs'")
    for name in ("lib", "fast", "tool", "forked", "doc"):
        index.add(name, "1.0")
    index.add("forked", "2.0", python=">=3.12")
    project.write(INPUT)
    return project


@pytest.fixture
def locked(published):
    published.lock()
    return published


def test_changes_of_the_input(locked, index):
    index.requests.clear()
    for text, message in {
        INPUT + "new\n": "new (requirements.in:4) is not in the lock",
        INPUT + "lib\n": "lib (requirements.in:4) was added",
        INPUT.replace("speed", "speed,docs"): "is locked without [docs]",
        INPUT.replace("[speed]", ""): "app[speed] is no longer required",
        INPUT.replace(">=1", ">=1.1"): "does not allow the pin app==1.0",
        INPUT.replace("forked", "forked>=2"): "does not allow the pin forked==1.0",
        INPUT.replace("; sys_platform == 'win32'", ""): "tool (requirements.in:2) has no pin for",
        INPUT.replace("forked", "forked; os_name == 'nt'"): "forked is no longer required for",
        INPUT.replace("forked", ""): "forked was removed",
        INPUT.replace("app[speed]>=1", ""): "lib==1.0 is pinned, but nothing requires it",
        INPUT + f"-c {locked.write('lib<1', 'limits.txt').name}": "lib<1 (limits.txt:1) does not",
    }.items():
        locked.write(text)
        assert message in locked.refuse("--check")
    for text in (
        "# note\nForked  # why\n\ntool ; platform_system=='Windows'\nAPP[Speed] >= 1\n",
        INPUT.replace(">=1", ">0.5,<2"),
        INPUT + "forked>=2; python_version >= '3.12'\nold; python_version < '3.9'\n",
    ):
        locked.write(text)
        locked.run("--check")
    assert index.requests == []


def test_a_change_of_where_packages_come_from(locked, other):
    poetry = f"[[tool.poetry.source]]\nname = 'corp'\nurl = '{other.url}'\n"
    for name, text in (
        ("pyproject.toml", f"[tool.tfplug.lock.sources]\nlib = '{other.url}'"),
        ("pyproject.toml", poetry),
        ("pyproject.toml", "[tool.poetry.dependencies]\nlib = { version = '*', source = 'PyPI' }"),
        ("requirements.in", f"--index-url {other.url}\n{INPUT}"),
        ("requirements.in", f"--only-binary :all:\n{INPUT}"),
    ):
        locked.write(text, name)
        assert "The sources, or the options in the inputs" in locked.refuse("--check")
        locked.write("", "pyproject.toml")
        locked.write(INPUT)
        locked.run("--check")


def test_logins_variables_and_spelling_are_no_change_of_source(published, index, monkeypatch):
    monkeypatch.setenv("CORP_INDEX", index.url)
    published.write("[tool.tfplug.lock.sources]\nlib = '${CORP_INDEX}'", "pyproject.toml")
    extra = "--extra-index-url ${CORP_INDEX}"
    published.write(f"-i http://me:old@{index.host}/simple/\n{extra}\n{INPUT}")
    published.lock()
    monkeypatch.delenv("CORP_INDEX")
    published.write(f"{INPUT}--index-url=http://me:new@{index.host}/simple/\n{extra}  # ours")
    published.run("--check")


def test_changes_of_the_lock(locked):
    original = locked.read()
    stray = f"stray==1 --hash=sha256:{'0' * 64}\n"
    for old, new, message in [
        (r"(lib==1.0) \\\n.*", r"\1", "lib==1.0 has no hash"),
        (r"(lib==1.0 \\\n.*:)\w+", r"\1abc", "lib==1.0 has no hash"),
        ("lib==1.0", "lib>=1.0", "lib is not pinned"),
        ("lib==1.0", "lib==1.*", "lib is not pinned"),
        (r"\Z", stray, "stray==1 is pinned, but nothing requires it"),
        (r"\Z", stray + "  # via stray\n", "stray==1 is pinned, but nothing requires it"),
        (r"\Z", stray.replace("stray==1", "lib==2"), "lib==1.0 and lib==2 are both pinned"),
        (ENTRY.format("forked==1.0"), "", "has no pin for Python 3.10"),
        (r"app\[speed\]==1.0", "app[speed]==0.9", "does not allow"),
    ]:
        locked.edit(old, new)
        assert message in locked.refuse("--check")
        locked.write(original, "requirements_lock.txt")
    for old, new in [
        (r"app\[speed\]==1.0( \\\n.*:)\w+", rf"app[speed]==1.7\g<1>{'1' * 64}"),
        (f"({ENTRY.format('app')[4:].replace('^', '')})((?s:.*))", r"\2\1"),
        (r"\n(?=\w)", "\n# a remark\n\n"),
        (r"(?m)^\s*#.*\n", ""),
        ("\n", "\r\n"),
    ]:
        locked.edit(old, new)
        locked.run("--check")
        locked.write(original, "requirements_lock.txt")


def test_with_no_flags_and_no_settings_the_headers_command_is_used(project, index):
    for name in ("base", "pytest"):
        index.add(name)
    extras = "dependencies = ['base']\noptional-dependencies.test = ['pytest']"
    project.write(f"[project]\nname = 'p'\n{extras}", "pyproject.toml")
    project.lock("--extra=test", "--platform=linux", "--exclude=x")
    project.lock("--python=3.11", "--python=3.12")
    assert project.run("--check").out.count("is up to date") == 3
    assert project.run().out.count("unchanged") == 3

    project.edit("'pytest'", "'pytest', 'new'", "pyproject.toml")
    index.add("new")
    assert "new (pyproject.toml, extra test) is not in the lock" in project.refuse("--check")
    project.lock()
    assert project.pins() == ["base==1.0", "new==1.0", "pytest==1.0"]
    assert "removed pytest" in project.lock("pyproject.toml").out
    (project.folder / "pyproject.toml").unlink()
    assert "was locked from pyproject.toml" in project.refuse(status=2)


def test_a_missing_lock(published):
    assert "requirements_lock.txt: There is no such lock" in published.refuse("--check")
    published.lock("--python=3.11")
    published.run("--check")
    assert "3_12.txt: There is no" in published.refuse("--check", "--python=3.11", "--python=3.12")


@pytest.mark.parametrize(
    "tool",
    [
        "pip-compile",
        "uv",
        pytest.param("uv --universal --python-version 3.10", marks=pytest.mark.wide),
        pytest.param(
            "uv --python-version 3.13 --python-platform windows --annotation-style line",
            marks=pytest.mark.wide,
        ),
    ],
)
def test_the_locks_of_other_tools(published, index, tool):
    name, *flags = tool.split()
    arguments = ["requirements.in", "--generate-hashes", "-o", "requirements.txt", *flags]
    if name == "uv":
        uv(
            "pip",
            "compile",
            *arguments,
            env={"UV_DEFAULT_INDEX": index.url, "UV_PYTHON": sys.executable},
        )
    else:
        run(sys.executable, "-m", "piptools", "compile", *arguments)
    check = ["--check", "-o", "requirements.txt"]
    published.run(*check)
    published.run(*check, "--online")
    published.write(INPUT.replace("forked", "new"))
    message = published.refuse(*check)
    assert "forked was removed" in message
    assert "new (requirements.in:3) is not in the lock" in message

    published.write(INPUT)
    index.add("lib", "2.0")
    published.lock("-o", "requirements.txt")
    assert "lib==1.0" in published.pins("requirements.txt")


def test_online_finds_what_offline_cannot(locked, index):
    original = locked.read()
    bumped = index.add("app", "2.0", "lib>=5")
    index.add("lib", "5")
    locked.run("--check", "--online")
    for old, new, message in [
        (ENTRY.format("lib"), "", "lib is needed for"),
        (r"(app\S*==)1.0( \\\n.*:)\w+", rf"\g<1>2.0\g<2>{sha256(bumped)}", "do not fit together"),
        (r"(lib==1.0 \\\n.*:)\w+", rf"\g<1>{'0' * 64}", "is not the one that was locked"),
        ("lib==1.0", "lib==1.5", "lib==1.5 is no longer on the index"),
        (r"\Z", f"doc==1.0 --hash=sha256:{'0' * 64}  # via app\n", "nothing requires it"),
    ]:
        locked.edit(old, new)
        locked.run("--check")
        assert message in locked.refuse("--check", "--online")
        locked.write(original, "requirements_lock.txt")

    late = index.add("lib", "1.0", tag="py3-none-win_amd64")
    assert f"lacks the hash of {late.name}" in locked.refuse("--check", "--online")
    index.broken[f"/files/{late.name}"] = 404
    assert f"{late.name} is listed, but is not served" in locked.refuse("--check", "--online")


def test_online_tries_the_later_pythons_of_a_range(project, index):
    for minor in (10, 12):
        index.add("a", "2", tag=f"cp3{minor}-cp3{minor}-manylinux_2_17_x86_64")
    project.write("a\n")
    project.lock()
    index.add("a", "1", tag="cp311-cp311-manylinux_2_17_x86_64")
    assert "a==2 has no file that installs for Python 3.11" in project.refuse("--check", "--online")
    project.lock()
    project.run("--check", "--online")
    project.write("a==2\n")
    assert "note: a==2 has no file" in project.lock().out
    project.run("--check", "--online")


def test_the_offline_check_imports_nothing_that_resolves(project, index):
    index.add("lib")
    project.write("lib\n")
    project.run()
    command = [sys.executable, "-X", "importtime", "-m", "tensorflow_plugins", "lock", "--check"]
    imported = {line.rpartition("|")[2].strip() for line in run(*command).stderr.splitlines()}
    last_parts = {name.rpartition(".")[2] for name in imported}
    assert "lockfile" in last_parts
    assert last_parts.isdisjoint({"uv", "resolving", "guard", "requests", "tomlkit", "ssl"})
