"""Locks for named Pythons and platforms."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from tensorflow_plugins_release.locks.lockfile import Pin
from tensorflow_plugins_release.locks.resolving import join_platforms, narrow_pins
from tensorflow_plugins_release.locks.targets import Target, where
from tensorflow_plugins_release.platforms import parse_platform
from tensorflow_plugins_release.requirements import marker_holds
from tests.support.index import sha256
from tests.support.processes import uv

MINORS = (10, 11, 12, 13)
PYTHONS = [f"--python=3.{minor}" for minor in MINORS]


def lock_of(minor):
    return f"requirements_lock_3_{minor}.txt"


def test_each_python_gets_what_uv_gives_it_alone(project, index):
    for version in "123":
        index.add("capped-late", version)
        index.add("capped-early", version)
        index.add("needs-python", version, python=f">=3.1{int(version) - 1}")
    index.add("late", "1", "capped-late<2; python_version >= '3.13'")
    index.add("early", "1", "capped-early<3; python_version < '3.11'", "old; python_version<'3.11'")
    index.add("old")
    for minor in MINORS:
        index.add("native", "1", tag=f"cp3{minor}-cp3{minor}-manylinux_2_17_x86_64")
    for minor in (11, 12):
        index.add("native", "2", tag=f"cp3{minor}-cp3{minor}-manylinux_2_17_x86_64")
    project.write("late\nearly\ncapped-late\ncapped-early\nneeds-python\nnative\n")
    project.lock(*PYTHONS)
    for minor in MINORS:
        target = [f"--python-version=3.{minor}", "--python-platform=linux", "-i", index.url]
        alone = uv("pip", "compile", "requirements.in", "--no-header", "--no-annotate", *target)
        assert project.pins(lock_of(minor)) == alone.stdout.split()
    assert "capped-late==3" in project.pins(lock_of(12))
    assert project.run("--check").out.count("is up to date") == 4


def test_a_lock_is_the_same_whether_written_alone_or_with_others(project, index):
    index.add("a", "1", "shim; python_version < '3.12'", "w; os_name == 'nt'")
    index.add("b", "1", "shim", "w; python_version < '3.11' or sys_platform == 'darwin'")
    index.add("shim")
    index.add("w")
    project.write("a\nb\n")
    project.lock(*PYTHONS)
    assert "#   a\n    #   b\nw==" in project.read(lock_of(11))
    assert "# via b\nw==" in project.read(lock_of(12))
    for flag in PYTHONS:
        assert "unchanged" in project.run(flag).out


def test_each_lock_keeps_its_own_pins_and_a_new_one_gets_the_newest(project, index):
    project.write("a\n")
    for minor in (10, 12):
        index.add("a", str(minor))
        project.lock(f"--python=3.{minor}")
    index.add("a", "20")
    project.lock(*PYTHONS)
    pins = [project.pins(lock_of(minor)) for minor in MINORS]
    assert pins == [["a==10"], ["a==20"], ["a==12"], ["a==20"]]


def test_a_universal_lock_forks_and_stays_as_it_is(project, index):
    index.add("a", "1")
    index.add("a", "2", python=">=3.12")
    project.write("a\n")
    project.lock()
    forks = ["a==1 ; python_full_version < '3.12'", "a==2 ; python_full_version >= '3.12'"]
    assert project.pins() == forks
    index.add("a", "3")
    assert "unchanged" in project.lock().out


def test_requires_python_bounds_a_universal_lock(project, index):
    index.add("a", "1", "absent; python_version < '3.12' or python_version >= '3.14'")
    project.write('[project]\nname = "p"\nrequires-python = ">=3.12,<3.14"\n', "pyproject.toml")
    project.write("a\n")
    project.lock()
    assert project.pins() == ["a==1"]
    project.edit("3.12", "3.11", "pyproject.toml")
    assert "not for Python <3.14,>=3.11" in project.refuse("--check")


def test_a_marker_within_one_python_is_kept(project, index):
    index.add("a", "1", "b; python_full_version < '3.11.3'")
    index.add("b")
    project.write("a\n")
    project.lock("--python=3.11")
    assert project.pins(lock_of(11)) == ["a==1", "b==1.0 ; python_full_version < '3.11.3'"]


def test_a_lock_has_the_hashes_of_what_its_target_could_install(project, index):
    tags = ["cp311-cp311-win_amd64", "cp39-abi3-win_amd64", "cp312-cp312-win_amd64"]
    tags += ["cp311-cp311-manylinux_2_28_x86_64"]
    exact, stable, _, linux = (sha256(index.add("a", tag=tag)) for tag in tags)
    project.write("a\n")
    project.lock("--python=3.11")
    assert project.hashes(lock_of(11)) == {exact, stable, linux}
    project.lock("--python=3.11", "--platform=windows")
    assert project.hashes(lock_of(11)) == {exact, stable}


def test_free_threaded(project, index):
    threaded = index.add("a", "1", tag="cp313-cp313t-win_amd64")
    index.add("a", "1", tag="cp313-cp313-win_amd64")
    index.add("a", "2", tag="cp310-abi3-win_amd64")
    project.write("a\n")
    project.lock("--python=3.13", "--python=3.13t")
    assert project.pins(lock_of(13)) == ["a==2"]
    assert project.pins(lock_of("13_ft")) == ["a==1"]
    assert project.hashes(lock_of("13_ft")) == {sha256(threaded)}


def test_platforms(project, index):
    index.add("a", "1", "w; sys_platform == 'win32'", "absent; sys_platform == 'darwin'")
    index.add("w")
    index.add("n", "1", tag="py3-none-win_amd64")
    index.add("n", "2", tag="py3-none-manylinux_2_17_x86_64")
    index.add("n", "3", tag="py3-none-manylinux_2_39_x86_64")
    project.write("a\nn\n")
    project.lock("--platform=windows")
    assert project.pins() == ["a==1", "n==1", "w==1.0"]
    assert "not for" in project.refuse("--check", "--platform=linux")
    project.run("--check")

    project.lock("--platform=windows", "--platform=manylinux_2_28_x86_64", "--python=3.12")
    windows = "platform_machine == 'AMD64' and sys_platform == 'win32'"
    linux = "platform_machine == 'x86_64' and sys_platform == 'linux'"
    expected = ["a==1", f"n==1 ; {windows}", f"n==2 ; {linux}", f"w==1.0 ; {windows}"]
    assert project.pins(lock_of(12)) == expected


@pytest.mark.parametrize(
    ("text", "flag", "target"),
    [
        ("a", "--platform=macos", "macos-aarch64"),
        ("a", "--python=3.13", "Python 3.13"),
        ("a==2", "--platform=windows", "windows-x86_64"),
    ],
)
def test_nothing_installable_on_a_named_target_is_an_error(project, index, text, flag, target):
    index.add("a", "1", tag="cp310-cp310-win_amd64")
    index.add("a", "2", tag="cp310-cp310-manylinux_2_17_x86_64")
    project.write(text)
    message = project.refuse(flag)
    assert "a==2" in message or "`a` (v2)" in message
    assert target in message


def test_with_no_named_target_a_missing_platform_is_a_note(project, index):
    index.add("a", tag="py3-none-manylinux_2_17_x86_64")
    project.write("a\n")
    assert "no file that installs for Python 3.10 on windows" in project.lock().out


@pytest.mark.parametrize("flags", [[], ["--platform=linux"]])
def test_a_later_python_of_a_range_gets_a_version_that_it_can_install(project, index, flags):
    for name in "ab":
        for version, minors in [("1", (10, 11, 12)), ("2", (10, 12))]:
            for minor in minors:
                index.add(name, version, tag=f"cp3{minor}-cp3{minor}-manylinux_2_17_x86_64")
    project.write("b==2\na\n")
    assert "b==2 has no file that installs for Python 3.11" in project.lock(*flags).out

    def chosen(minor):
        python = {"python_version": f"3.{minor}", "python_full_version": f"3.{minor}.0"}
        pins = map(Requirement, project.pins())
        return [f"{p.name}{p.specifier}" for p in pins if not p.marker or p.marker.evaluate(python)]

    assert list(map(chosen, MINORS)) == [["a==1" if m == 11 else "a==2", "b==2"] for m in MINORS]
    pins = project.pins()
    project.lock(*flags)
    assert project.pins() == pins
    project.run("--check", *flags)


def test_output_names(project, index):
    index.add("a")
    project.write("a\n", "ci/requirements.in")
    project.lock("ci/requirements.in", "--python=3.11")
    assert project.pins(f"ci/{lock_of(11)}") == ["a==1.0"]
    project.lock("ci/requirements.in", *PYTHONS[:2], "-o", "locks/py{python}.txt")
    assert project.pins("locks/py3_10.txt") == ["a==1.0"]
    assert "{python}" in project.refuse("ci/requirements.in", *PYTHONS, "-o", "x.txt", status=2)


@pytest.mark.parametrize(
    "flags",
    [
        "--python=3.11.4",
        "--python=3.12t",
        "--python=2.7",
        "--platform=amiga",
        "--resolver=pip-tools --python=3.8",
        "--resolver=pip-tools --platform=windows",
        "--online",
        "--check --upgrade",
        "--find-links=absent",
    ],
)
def test_wrong_usage(project, flags):
    project.write("a\n")
    assert project.refuse(*flags.split(), status=2).startswith("tfplug lock: ")


@pytest.mark.parametrize(
    ("name", "normal", "runs", "does_not_run"),
    [
        ("Linux", "linux-x86_64", "manylinux_2_39_x86_64", "musllinux_1_2_x86_64"),
        ("x86_64-manylinux2014", "manylinux_2_17_x86_64", "manylinux1_x86_64", "linux_aarch64"),
        ("aarch64-unknown-linux-musl", "musllinux-aarch64", "musllinux_1_1_aarch64", "win_arm64"),
        ("macosx_12_0_arm64", "macosx_12_0_aarch64", "macosx_10_9_universal2", "macosx_14_0_arm64"),
        ("x86_64-apple-darwin", "macos-x86_64", "macosx_10_9_intel", "ios_13_0_x86_64_iphoneos"),
        ("win_amd64", "windows-x86_64", "any", "win32"),
    ],
)
def test_platform_names(name, normal, runs, does_not_run):
    platform = parse_platform(name)
    assert (str(platform), parse_platform(normal)) == (normal, platform)
    assert (platform.runs(runs), platform.runs(does_not_run)) == (True, False)


_OPERATORS = st.sampled_from(["<", ">=", "==", "!="])
_COMPARISONS = st.one_of(
    st.builds(
        "python_full_version {} '{}'".format,
        _OPERATORS,
        st.sampled_from(["3.11", "3.11.3", "3.13"]),
    ),
    st.sampled_from(["python_full_version == '3.12.*'", "python_full_version != '3.11.*'"]),
    st.sampled_from(["sys_platform == 'win32'", "os_name != 'nt'", "'arm' in platform_machine"]),
)
_MARKERS = st.recursive(
    _COMPARISONS,
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner),
    max_leaves=5,
)
_TARGETS = st.builds(
    Target,
    st.sampled_from(["3.11", "3.12", ">=3.10"]),
    st.lists(st.sampled_from(["linux", "macos", "windows"]).map(parse_platform), unique=True).map(
        tuple
    ),
    st.just(""),
)


@given(_MARKERS, _TARGETS)
def test_a_narrowed_marker_holds_where_the_whole_one_does(marker, target):
    parts = [target._replace(platforms=(it,)) for it in target.platforms] or [target]
    pins = join_platforms(
        [narrow_pins([Pin("a", None, marker=marker)], part) for part in parts], target
    )
    whole = {it for it in where("", target) if marker_holds(marker, it.platform, it.python)}
    assert whole == (where(pins[0].marker, target) if pins else set())
