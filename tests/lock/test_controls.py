"""The cooldown, overrides, exclusions and the resolution, as flags and as settings."""

from datetime import datetime, timedelta, timezone

import pytest

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.locks.controls import cutoff
from tests.lock.conftest import indexes
from tests.support.index import sha256
from tests.support.wheels import make_wheel


def days_ago(days):
    return (datetime.now(timezone.utc) - timedelta(days)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


@pytest.fixture
def dated(project, index):
    """`a` 1 is a month old, and 2 and a further wheel of 1 are a day old."""
    old = index.add("a", "1")
    index.uploaded[old.name] = days_ago(30)
    for wheel in (index.add("a", "2"), index.add("a", "1", tag="py2.py3-none-any")):
        index.uploaded[wheel.name] = days_ago(1)
    project.write("a\n")
    return old


@indexes({"json_pages": True}, {"json_pages": False})
def test_exclude_newer(project, index, dated, resolver):
    project.lock(resolver)
    if "pip" in resolver and not index.json_pages:
        assert "does not provide upload-time" in project.refuse(resolver, "--exclude-newer=7d")
        return
    assert "should be with --exclude-newer 7d" in project.refuse("--check", "--exclude-newer=7d")
    assert "moved a 2 -> 1" in project.lock(resolver, "--exclude-newer=7d").out
    assert project.hashes() == {sha256(dated)}
    assert "--exclude-newer 7d" in project.read().splitlines()[1]
    project.run("--check", "--online", resolver)
    assert "resolved with --exclude-newer 7d before" in project.lock(resolver).out


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", "[tool.tfplug.lock]\nexclude-newer = '7d'"),
        ("pyproject.toml", f"[tool.tfplug.lock]\nexclude-newer = {days_ago(7)[:10]}"),
        ("pyproject.toml", "[tool.tfplug.lock]\nexclude-newer-package = { A = 'P7D' }"),
        ("pyproject.toml", "[tool.uv]\nexclude-newer = '1 week'"),
        ("uv.toml", f"exclude-newer = '{days_ago(7)}'"),
    ],
    ids=["a span", "a date", "one package", "uv's", "uv.toml"],
)
def test_a_cooldown_in_the_projects_settings(project, dated, name, text):
    project.write(text, name)
    project.lock()
    assert project.pins() == ["a==1"]
    project.write("", name)
    cause = "resolved with --exclude-newer" if "tfplug" in text else "settings for uv have changed"
    assert cause in project.refuse("--check")


@pytest.mark.parametrize("way", ["UV_EXCLUDE_NEWER", "PIP_UPLOADED_PRIOR_TO"])
def test_a_machines_cooldown_applies_and_the_check_passes_anywhere(
    project, dated, monkeypatch, way
):
    with monkeypatch.context() as machine:
        machine.setenv(way, "P7D")
        project.lock("--exclude-newer=false", "-o", "newest.txt")
        project.lock()
    assert (project.pins(), project.pins("newest.txt")) == (["a==1"], ["a==2"])
    project.run("--check")


def test_what_the_cooldown_hides_is_said(project, index, dated):
    project.write("a==2\n")
    assert "filtered by `exclude-newer`" in project.refuse("--exclude-newer=7d")
    project.write("a\n")
    project.lock("--exclude-newer=7d")
    index.uploaded[dated.name] = days_ago(0)
    assert "a==1 is newer than" in project.refuse("--check", "--online")


def test_a_file_with_no_time(project, index, dated, tmp_path):
    index.add("b")
    make_wheel(tmp_path / "links", "a", "2")
    make_wheel(tmp_path / "links", "c")
    project.write("a\nb\nc\n")
    flags = ["--exclude-newer=7d", "-f", tmp_path / "links"]
    assert "exclude-newer-package" in project.refuse(*flags)
    project.lock(*flags, "--exclude-newer-package=b=false")
    assert project.pins() == ["a==1", "b==1.0", "c==1.0"]


@pytest.mark.parametrize(
    ("limit", "hours"),
    [
        ("7d", 168),
        ("2 weeks", 336),
        ("1d 12h", 36),
        ("P1DT2H", 26),
        ("PT120M", 2),
        ("24 hours", 24),
    ],
)
def test_spans(limit, hours):
    age = datetime.now(timezone.utc) - cutoff(limit)
    assert round(age / timedelta(hours=1)) == hours


def test_dates_and_times():
    assert cutoff("2026-12-31").isoformat() == "2027-01-01T00:00:00+00:00"
    assert cutoff("2026-12-31T18:00:00.5+02:00") == cutoff("2026-12-31T16:00:00Z")
    for limit in ("7", "P1M", "1 month", "31/12/2026", "2026-13-01", "999999w", "P"):
        with pytest.raises(InputError, match="such as 7d"):
            cutoff(limit)


@pytest.fixture
def graph(project, index):
    index.add("app", "1", "lib<2", "big")
    index.add("app", "2", "lib<2", "big")
    index.add("big", "1", "part")
    index.add("part")
    for version in ("1", "1.5", "2", "3"):
        index.add("lib", version)
    project.write("app\n")


@pytest.mark.parametrize(
    ("flag", "ours", "theirs", "pins"),
    [
        (
            "--override=Lib == 2",
            "overrides",
            "override-dependencies",
            "app==2 big==1 lib==2 part==1.0",
        ),
        ("--exclude=Big", "excludes", "exclude-dependencies", "app==2 lib==1.5"),
        ("--resolution=lowest", "resolution", "resolution", "app==1 big==1 lib==1 part==1.0"),
        (
            "--resolution=lowest-direct",
            "resolution",
            "resolution",
            "app==1 big==1 lib==1.5 part==1.0",
        ),
    ],
)
def test_a_control_as_a_flag_and_as_a_setting(project, graph, flag, ours, theirs, pins):
    project.lock()
    name, _, value = flag.partition("=")
    assert name in project.refuse("--check", flag)
    project.lock(flag)
    assert project.pins() == pins.split()
    project.run("--check", "--online")
    assert f"pip-tools has nothing like {name}" in project.refuse(
        flag, "--resolver=pip-tools", status=2
    )

    value = repr(value if ours == theirs else [value])
    for table in (f"[tool.tfplug.lock]\n{ours}", f"[tool.uv]\n{theirs}"):
        project.write(f"{table} = {value}", "pyproject.toml")
        project.lock("requirements.in", "--upgrade")
        assert project.pins() == pins.split()
    project.write("", "pyproject.toml")
    assert "settings for uv have changed" in project.refuse("--check")


def test_the_check_knows_what_is_overridden_or_excluded(project, graph):
    project.write("app\nlib<2\nbig\n")
    project.lock("--override", "lib>=2,<3 ; os_name == 'nt'", "--exclude", "big")
    assert project.pins() == ["app==2", "lib==2 ; os_name == 'nt'"]
    project.run("--check")
    project.edit("lib==2", "lib==3")
    assert "does not allow the pin lib==3" in project.refuse("--check")


def test_the_check_allows_for_what_uvs_settings_did(project, graph):
    project.write("app\nlib<2\nbig\n")
    settings = """
        [tool.uv]
        override-dependencies = ["lib==3"]
        exclude-dependencies = ["big"]
        environments = ["sys_platform == 'linux'"]
    """
    project.write(settings, "pyproject.toml")
    assert "override or exclude the requirement big" in project.lock().out
    linux = "sys_platform == 'linux'"
    assert project.pins() == [f"app==2 ; {linux}", f"lib==3 ; {linux}"]
    project.run("--check", "--online")
    assert "leave out all of" in project.refuse("--platform=windows", status=2)
    assert "would ignore" in project.refuse("--resolver=pip-tools", status=2)
    project.write(f"{settings}\ncache-keys = []", "pyproject.toml")
    project.run("--check")
    project.write("app\nbig\npart\n")
    message = project.refuse("--check")
    assert "part (requirements.in:3) is not in the lock" in message


def test_a_token_in_the_url_of_uvs_override_is_not_written(project, index, graph, monkeypatch):
    limits = project.write(f"lib @ {index.links_url}lib-1-py3-none-any.whl?t0ken", "overrides.txt")
    monkeypatch.setenv("UV_OVERRIDE", str(limits))
    message = project.refuse()
    assert "lib would be locked by a URL" in message
    assert "t0ken" not in message


def test_uvs_constraints_are_honoured(project, graph):
    project.write("[tool.uv]\nconstraint-dependencies = ['lib<1.5']", "pyproject.toml")
    project.lock()
    assert "lib==1" in project.pins()


@pytest.mark.parametrize(
    "flag",
    [
        "--exclude-newer=soon",
        "--exclude-newer-package=a",
        "--override=a=1",
        "--override=a @ https://example.org/t0ken/a-1-py3-none-any.whl",
        "--exclude=a>1",
        "--upgrade-package=a @ https://example.org/t0ken/a.zip",
    ],
)
def test_a_malformed_control_is_refused(project, flag):
    project.write("a\n")
    assert "t0ken" not in project.refuse(flag, status=2)


@pytest.mark.parametrize("value", ["'soon'", "''", "7"])
@pytest.mark.parametrize("table", ["tool.uv", "tool.tfplug.lock"])
def test_a_malformed_setting_is_refused_with_its_file(project, table, value):
    project.write(f"[{table}]\nexclude-newer = {value}", "pyproject.toml")
    project.write("a\n")
    assert "pyproject.toml" in project.refuse(status=2)


def test_upgrading_a_package_to_a_version(project, graph, resolver):
    project.write("lib\n")
    project.lock(resolver)
    assert "moved lib 3 -> 1.5" in project.lock(resolver, "-PLib==1.5").out
    assert "moved lib 1.5 -> 2" in project.lock(resolver, "-Plib<3").out
    assert "unchanged" in project.lock(resolver).out
    assert "cannot be met" in project.refuse(resolver, "-Plib==9")
