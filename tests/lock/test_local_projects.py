"""Local paths, and requirements that only a build back end knows."""

import pytest

from tests.support.wheels import make_wheel

APP = """
[project]
name = "app"
version = "1"
dependencies = ["base"]
optional-dependencies = { test = ["pytest"], docs = ["sphinx"] }
"""
DYNAMIC = """
[build-system]
requires = ["tool"]
build-backend = "back_end"
backend-path = ["."]
[project]
name = "app"
version = "1"
dynamic = ["dependencies", "optional-dependencies"]
[tool.hatch.metadata]
files = ["needs.txt"]
"""
BACK_END = """
import pathlib, tool

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    print("{noise}")
    lines = ["Metadata-Version: 2.1", "Name: App", "Version: 1", "Requires-Python: >=3.11"]
    lines += ["Provides-Extra: test", "Provides-Extra: docs"]
    lines += [f"Requires-Dist: {it}" for it in pathlib.Path("needs.txt").read_text().splitlines()]
    (info := pathlib.Path(folder, "app-1.dist-info")).mkdir()
    (info / "METADATA").write_text("\\n".join(lines))
    return info.name
"""
NEEDS = """base<2
pytest; (os_name == 'nt' or os_name == 'posix') and extra == 'test'
sphinx; extra == 'docs'
"""


@pytest.fixture(autouse=True)
def _published(index):
    for name in ("base", "pytest", "sphinx", "tool"):
        index.add(name, "1")
    index.add("app", "99")
    index.add("lib", "99")


def names(project, lock="requirements_lock.txt"):
    return " ".join(pin.partition("=")[0] for pin in project.pins(lock))


@pytest.mark.parametrize(
    "line",
    ["-e .[test]", ".[Test]", "--editable=file:.[test]", "app[test] @ {uri}", "-e ./\napp[test]"],
)
def test_a_local_project_is_left_out_and_its_dependencies_locked(project, index, line):
    project.write(APP, "pyproject.toml")
    project.write(line.format(uri=project.folder.as_uri()), "requirements/dev.in")
    assert "app is local" in project.lock("requirements/dev.in", "-o", "lock.txt").out
    assert names(project, "lock.txt") == "base pytest"
    assert "# via app (../pyproject.toml)" in project.read("lock.txt")
    assert "/simple/app/" not in index.requests
    project.edit('"pytest"', '"pytest>1"', "pyproject.toml")
    assert "does not allow" in project.refuse("requirements/dev.in", "-o", "lock.txt", "--check")


def test_what_requires_a_local_project_gets_no_namesake(project, index, resolver):
    index.add("plugin", "1", "lib[more]")
    needs = [
        "Requires-Dist: base",
        "Requires-Dist: sphinx; extra == 'more'",
        "Provides-Extra: more",
    ]
    wheel = make_wheel(project.folder / "dist", "lib", "1", headers=needs)
    project.write(f"dist/{wheel.name}\nplugin\n")
    project.lock(resolver)
    assert names(project) == "base plugin sphinx"
    assert project.read().endswith("# via plugin\n")
    assert not [path for path in index.requests if path.startswith("/files/lib")]


@pytest.mark.parametrize(
    "rest",
    [
        "dependencies = [\"lib[test] @ {root:uri}/libs/one ; os_name == 'nt'\"]",
        'dependencies = ["lib[test]; os_name == \'nt\'"]\n[tool.uv.sources]\nlib.path = "libs/one"',
        "dependencies = [\"lib[test]; os_name == 'nt'\"]\n[tool.uv]\nsources.lib.workspace = true\n"
        'workspace.members = ["libs/*"]',
    ],
)
def test_a_dependency_on_a_project_beside_it(project, rest):
    project.write(f'[project]\nname = "app"\n{rest}', "pyproject.toml")
    project.write(APP.replace('"app"', '"lib"'), "libs/one/pyproject.toml")
    project.lock()
    assert project.pins() == ["base==1 ; os_name == 'nt'", "pytest==1 ; os_name == 'nt'"]


def test_a_member_has_the_sources_and_the_settings_of_its_workspace(project, monkeypatch):
    root = "workspace.members = ['libs/*']\nsources.lib.workspace = true\n"
    root += "exclude-dependencies = ['sphinx']"
    project.write(f"[tool.uv]\n{root}", "pyproject.toml")
    project.write(APP.replace('"app"', '"lib"'), "libs/one/pyproject.toml")
    member = project.write(APP.replace('"base"', '"lib[docs]"'), "libs/two/pyproject.toml")
    monkeypatch.chdir(member.parent)
    project.lock()
    assert names(project, "libs/two/requirements_lock.txt") == "base"


def test_a_dependency_that_uv_takes_from_git_is_not_taken_from_the_index(project):
    text = f"{APP}[tool.uv.sources]\nbase.git = 'https://example.org/base.git'\n"
    project.write(text, "pyproject.toml")
    assert "sources setting" in project.refuse(status=2)
    project.write(f"{text}[tool.tfplug.lock.sources]\nbase = 'default'", "pyproject.toml")
    project.lock()


def test_files_that_setuptools_reads_need_no_back_end(project, index):
    text = DYNAMIC + (
        "[tool.setuptools.dynamic]\ndependencies.file = 'needs.txt'\n"
        "optional-dependencies.Test.file = ['test.txt']"
    )
    project.write(text, "pyproject.toml")
    project.write("# why\nbase\n", "needs.txt")
    project.write("pytest\n", "test.txt")
    project.lock("--extra=test")
    assert names(project) == "base pytest"
    assert "/simple/tool/" not in index.requests
    assert "one of the inputs" in project.refuse("-o", "needs.txt", status=2)
    project.write("base\nsphinx\n", "needs.txt")
    assert "sphinx (needs.txt:2) is not in the lock" in project.refuse("--check", "--extra=test")


@pytest.fixture
def dynamic(project):
    project.write(DYNAMIC, "pyproject.toml")
    project.write(BACK_END, "back_end.py")
    project.write(NEEDS, "needs.txt")
    project.write("raise SystemExit('not the build module')", "build.py")


def test_the_back_end_is_asked_and_the_check_stays_offline(project, index, dynamic):
    project.lock("--extra=test")
    assert names(project) == "base pytest"
    assert "Python >=3.11" in project.read()
    assert "sphinx" not in project.read()
    index.requests.clear()
    project.edit('version = "1"', 'version = "2"', "pyproject.toml")
    project.write(NEEDS.replace("\n", "\r\n"), "needs.txt")
    assert "Only --online asks" in project.run("--check", "--extra=test").out
    assert "pytest was removed" in project.refuse("--check", "pyproject.toml")
    assert "no record" in project.refuse("--check", "--extra=docs")
    project.edit("base==1", "base==2")
    assert "does not allow the pin base==2" in project.refuse("--check", "--extra=test")
    project.edit("base==2", "base==1")
    project.write(f"{NEEDS}tool\n", "needs.txt")
    assert "no record" in project.refuse("--check", "--extra=test")
    assert index.requests == []
    assert "tool (pyproject.toml, dependencies) is not in the lock" in project.refuse(
        "--check", "--extra=test", "--online"
    )


SCRIPT = """
import pathlib

VERSION = "1.0"

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    lines = ["Metadata-Version: 2.1", "Name: app", f"Version: {VERSION}", f"Requires-Dist: NEEDS"]
    (info := pathlib.Path(folder, "app-1.dist-info")).mkdir()
    (info / "METADATA").write_text("\\n".join(lines))
    return info.name
"""


@pytest.mark.parametrize(("needs", "status"), [("base=={VERSION}", 1), ("base==1.0", 0)])
def test_a_bump_matters_where_a_requirement_is_made_from_the_version(project, needs, status):
    system = "[build-system]\nrequires = []\nbuild-backend = 'setup'\nbackend-path = ['.']"
    project.write(system, "pyproject.toml")
    project.write(SCRIPT.replace("NEEDS", needs), "setup.py")
    project.lock()
    project.edit('VERSION = "1.0"', 'VERSION = "1.1"', "setup.py")
    assert ("no record" in project.run("--check", status=status).out) == bool(status)


def test_a_back_end_gets_no_strangers_build_requirement(project, other, dynamic):
    other.add("tool", "99")
    assert "tool is in two places" in project.refuse("--extra-index-url", other.url)


@pytest.mark.wide
def test_a_back_end_that_fails(project, dynamic):
    project.write("raise RuntimeError('no compiler')", "back_end.py")
    message = project.refuse()
    assert "back end of project failed" in message
    assert "no compiler" in message
