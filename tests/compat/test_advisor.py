"""The advisor that `doctor --fix` uses, in environments with no TensorFlow."""

import json

import pytest

from tensorflow_plugins_release.binaries.installed import InstalledLibraries
from tensorflow_plugins_release.compat import advise
from tensorflow_plugins_release.environment import read_environment
from tensorflow_plugins_release.uv import Uv
from tests.compat.standins import op_wheel, unpack
from tests.compat.toolchain import Lib


@pytest.fixture
def ask(index, site, tmp_path):
    """Ask for advice. What works is an environment that has all the pins in `works`."""

    def call(suspects, works="", **options):
        def accept(trial):
            present = {f"{d.name}=={d.version}" for d in trial.distributions.values()}
            return None if present >= set(works.split()) else "It fails."

        with Uv.open(tmp_path) as uv:
            environment = read_environment(tmp_path / "venv")
            return advise(environment, suspects, uv=uv, accept=accept, **options)

    return call


def words(changes):
    return list(map(str, changes))


def test_each_series_is_tried_once_and_nearest_first(index, site, ask):
    for version in ("1.25", "1.26.0", "1.26.4", "2.0", "2.1", "2.2.0", "2.2.1", "2.4rc1"):
        index.add("arrays", version)
    unpack(site, index.add("arrays", "2.3"))
    advice = ask(["arrays"], "arrays==1.26.4")
    assert words(advice.changes) == ["arrays 2.3 -> 1.26.4"]
    assert words(advice.tried) == [
        f"arrays 2.3 -> {new}: It fails." for new in ("2.2.1", "2.1", "2.0")
    ]


@pytest.mark.parametrize(("installed", "nearest"), [(1, 7), (1, 22), (1, 29), (29, 20), (29, 15)])
def test_a_far_version_is_found_in_few_tries(index, site, tmp_path, installed, nearest):
    wheels = {minor: index.add("web", f"0.{minor}") for minor in range(1, 30)}
    unpack(site, wheels[installed])

    def accept(trial):
        minor = int(trial.distributions["web"].version.removeprefix("0."))
        return None if abs(minor - installed) >= abs(nearest - installed) else "It fails."

    with Uv.open(tmp_path) as uv:
        advice = advise(read_environment(tmp_path / "venv"), ["web"], uv=uv, accept=accept)
    assert words(advice.changes) == [f"web 0.{installed} -> 0.{nearest}"]
    assert len(advice.tried) <= 9


def test_a_version_between_two_different_faults_is_found(index, site, tmp_path):
    wheels = {minor: index.add("charts", f"0.{minor}") for minor in range(1, 30)}
    unpack(site, wheels[29])

    def accept(trial):
        minor = int(trial.distributions["charts"].version.removeprefix("0."))
        if minor > 18:
            return f"It was removed from {trial.path[0]}."
        return "It is not there yet." if minor < 18 else None

    with Uv.open(tmp_path) as uv:
        advice = advise(read_environment(tmp_path / "venv"), ["charts"], uv=uv, accept=accept)
    assert words(advice.changes) == ["charts 0.29 -> 0.18"]
    assert len(advice.tried) <= 9


def test_what_is_in_the_way_moves_last_and_unmet_pins_stay(index, site, ask):
    unpack(site, index.add("frames", "1.0"), index.add("arrays", "1.0"), index.add("text", "1.0"))
    unpack(site, index.add("app", "1.0", "frames", "text>=5", "gone"))
    index.add("frames", "1.1", "arrays>=2")
    index.add("frames", "1.2", "app")
    index.add("arrays", "2.0")
    index.add("text", "5.0")
    assert words(ask(["frames"]).changes) == ["frames 1.0 -> 1.2"]
    assert words(ask(["frames"], "frames==1.1").changes) == [
        "frames 1.0 -> 1.1",
        "arrays 1.0 -> 2.0",
    ]


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("INSTALLER", "conda", "conda installed it"),
        ("direct_url.json", json.dumps({"dir_info": {}}), "from a folder"),
        ("direct_url.json", json.dumps({"vcs_info": {}}), "from git"),
    ],
)
def test_what_no_index_installed_stays_and_is_not_looked_up(
    index, site, ask, file, content, reason
):
    unpack(site, index.add("frames", "1.0"), index.add("arrays", "1.0"))
    (site / "arrays-1.0.dist-info" / file).write_text(content)
    index.add("frames", "2.0", "arrays>=2")
    index.add("arrays", "2.0")
    advice = ask(["frames", "arrays"])
    assert advice.changes == ()
    assert reason in advice.tried[0].reason
    assert "Kept: arrays 1.0." in advice.tried[1].reason
    assert not [path for path in index.requests if "arrays" in path]


def test_an_added_package_is_tried_in_older_versions_and_within_a_limit(index, ask):
    for major in range(1, 6):
        index.add("tools", f"{major}.0")
    assert words(ask([], "tools==4.0", add=["tools"]).changes) == ["add tools 4.0"]
    advice = ask([], "tools==1.0", add=["tools"], max_tries=3)
    assert (advice.changes, len(advice.tried)) == ((), 3)


def test_a_version_that_does_not_link_against_its_supplier_is_rejected(index, site, ask, tmp_path):
    def symbols(*numbers):
        return tuple(f"_ZN3c104abi{number}Ev" for number in numbers)

    core = Lib("libcore.so", symbols(0, 2))
    files = {"engine/libcore.so": core.build().read_bytes()}
    unpack(site, index.add("engine", files=files))

    def sound(number):
        library = Lib("_ops.so", ("start",), symbols(0, number), (core, Lib("libdriver.so")))
        return op_wheel(index.folder, "sound", f"{number}.0", library)

    sound(2), sound(3), unpack(site, sound(4))
    (broken,) = InstalledLibraries(read_environment(tmp_path / "venv")).broken_links("sound")
    assert (broken.supplier, [p.name for p in broken.problems]) == ("engine", [*symbols(4)])
    advice = ask(["sound"], max_tries=1)  # A version that does not link costs no try.
    assert words(advice.changes) == ["sound 4.0 -> 2.0"]
    assert words(advice.tried) == ["sound 4.0 -> 3.0: sound 3.0 does not link against engine."]
