from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tensorflow_plugins_loader.planning import make_plan
from tensorflow_plugins_loader.planning.settings import DEFAULT_TRIAL_TIMEOUT, LoaderSettings
from tensorflow_plugins_loader.plugin import Plugin
from tensorflow_plugins_loader.runtime.flavours import TensorFlow

TENSORFLOW = TensorFlow("tf-nightly", "2.23.0.dev1", Path("tensorflow"))


def plugin(name, *libraries, distribution=None, **fields):
    """Libraries with one stem have equal bytes."""
    paths = tuple(map(Path, libraries))
    return Plugin(name, "entry point", Path("site"), distribution or name, "1", paths, **fields)


def plan(*plugins, resident=(), **variables):
    identity = {path: path.stem for one in plugins for path in one.libraries}
    settings = LoaderSettings.read({f"TF_PLUGINS_{key.upper()}": v for key, v in variables.items()})
    return make_plan(plugins, settings, TENSORFLOW, identity, resident)


def loaded(result):
    return [one.name for one in result.load]


def settled(result):
    return {outcome.name: outcome.status for outcome in result.settled}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"disable": "Acme_GPU"}, ["acme-fs", "other"]),
        ({"disable": " acme-* , "}, ["other"]),
        ({"disable": "*"}, []),
        ({"only": "other,acme.f?"}, ["acme-fs", "other"]),
        ({"only": "acme*", "disable": "*fs"}, ["acme-gpu"]),
        ({"only": ""}, ["acme-fs", "acme-gpu", "other"]),
    ],
)
def test_selection(variables, expected):
    result = plan(*map(plugin, ["acme-fs", "acme-gpu", "other"]), **variables)
    assert loaded(result) == expected
    assert set(settled(result).values()) <= {"skipped"}


def test_disabling_silences_a_broken_plugin_and_frees_its_followers():
    plugins = plugin("a", after=("b",)), plugin("b", problem="broken")
    assert settled(plan(*plugins)) == {"a": "failed", "b": "failed"}
    assert settled(plan(*plugins, disable="b")) == {"b": "skipped"}


def test_of_stable_and_nightly_the_first_that_fits_loads():
    nightly = plugin("acme", "new.so", distribution="acme-nightly", tensorflow=">=2.23")
    for specifier, winner in [(">=2.15", "acme"), ("<2.23", "acme-nightly")]:
        result = plan(plugin("acme", "old.so", tensorflow=specifier), nightly)
        assert [one.distribution for one in result.load] == [winner]
        assert settled(result) == {"acme": "skipped"}


def test_a_name_that_another_project_has_is_a_failure_that_names_both():
    (outcome,) = plan(plugin("x", distribution="one"), plugin("x", distribution="two")).settled
    assert outcome.status == "failed"
    assert "the distribution one" in outcome.reason
    assert "(two)" in outcome.reason


def test_a_shared_library_is_loaded_by_the_first_plugin():
    result = plan(plugin("a", "a/rt.so", "a.so"), plugin("b", "b/rt.so", "b.so"))
    assert [one.libraries for one in result.load][1] == (Path("b.so"),)


def test_what_is_in_the_process_comes_first_even_if_disabled():
    early, resident = plugin("a"), plugin("b")
    assert loaded(plan(early, resident, resident=[resident], disable="b")) == ["b", "a"]


def test_a_plugin_after_itself_is_a_cycle():
    assert "cycle" in plan(plugin("a", after=("a",))).settled[0].reason


NAMES = st.sampled_from("abcdef")


@example({"b": ["c"], "c": ["a"], "a": ["a"]})
@given(st.dictionaries(NAMES, st.lists(NAMES, max_size=2)))
def test_each_plugin_is_settled_or_follows_all_it_must(graph):
    result = plan(*(plugin(name, after=tuple(after)) for name, after in graph.items()))
    order = loaded(result)
    assert sorted([*order, *settled(result)]) == sorted(graph)
    for position, name in enumerate(order):
        assert set(graph[name]) & set(graph) <= set(order[:position])
    for name in settled(result):
        assert set(graph[name]) & set(settled(result))


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan"])
def test_a_senseless_timeout_is_reported(value, caplog):
    assert (
        LoaderSettings.read({"TF_PLUGINS_TRIAL_TIMEOUT": value}).trial_timeout
        == DEFAULT_TRIAL_TIMEOUT
    )
    assert f"not {value!r}" in caplog.text


@pytest.mark.parametrize(
    ("value", "strict"), [("1", True), ("True", True), ("0", False), ("", False)]
)
def test_strict(value, strict):
    assert LoaderSettings.read({"TF_PLUGINS_STRICT": value}).strict is strict
