"""The search for culprits, against a model of the child process."""

import pytest

from tensorflow_plugins_loader.trial.runner import last_words
from tensorflow_plugins_loader.trial.verdicts import (
    Attempt,
    LoadFault,
    Pass,
    PluginConflict,
    TrialPlugin,
    Unlinked,
    judge,
)

DEATH = LoadFault("init", message="died", exit_status=-6)
HANG = LoadFault("init", timeout=1)


def verdicts(count, fault_of, after=None):
    """`fault_of(name, earlier)` says how a candidate fails. Returns the number of attempts too."""
    attempts = []

    def attempt(remaining, tolerant):
        result = Attempt()
        attempts.append(result)
        for candidate in remaining:
            if fault := fault_of(candidate.name, result.passed):
                result.culprit = (candidate.name, fault)
                break
            result.passed[candidate.name] = Pass()
        return result

    names = map(str, range(count))
    return judge([TrialPlugin(n, ((),), (after or {}).get(n, ())) for n in names], attempt), len(
        attempts
    )


@pytest.mark.parametrize(("fault", "attempts"), [(DEATH, 3), (HANG, 2)])
def test_a_culprit_takes_only_its_followers_with_it(fault, attempts):
    found = verdicts(4, lambda name, _: name == "1" and fault, after={"2": ("1",)})
    assert found == ({"0": Pass(), "1": fault, "3": Pass()}, attempts)


@pytest.mark.parametrize("rival", ["0", "7", "18"])
def test_an_unexplained_conflict_is_traced_to_its_rival(rival):
    found, attempts = verdicts(
        20, lambda name, earlier: name == "19" and rival in earlier and DEATH
    )
    assert found.pop("19") == PluginConflict(rival, message="died")
    assert set(found.values()) == {Pass()}
    assert attempts <= 8


def test_builds_are_tried_in_turn_and_followers_wait():
    refused = LoadFault("link", message="undefined symbol: TF_Gone")

    def attempt(plugins, tolerant):
        unlinked = {plugin.name: refused for plugin in plugins if plugin.builds[0] == ("bad",)}
        passed = {p.name: Pass() for p in plugins if unlinked.keys().isdisjoint((p.name, *p.after))}
        return Attempt(passed, unlinked)

    plugins = [
        TrialPlugin("third", (("bad",), ("bad",), ("good",), ("bad",))),
        TrialPlugin("none", (("bad",), ("bad",))),
        TrialPlugin("follower", (("good",),), ("third",)),
    ]
    assert judge(plugins, attempt) == {
        "third": Pass(build=2),
        "none": Unlinked((refused, refused)),
        "follower": Pass(),
    }


def test_a_child_that_cannot_start_is_started_once():
    fault = LoadFault("start", message="no memory")
    assert verdicts(2, lambda *_: fault) == ({"0": fault, "1": fault}, 1)


@pytest.mark.parametrize(
    "output",
    [
        b"2027-01-02 08:00:00.1: F a.cc:7] Non-OK-status: Register(x) status: INTERNAL: no board",
        b"2027-01-02 08:00:00.1: F a.cc:7] Non-OK-status: Register(x)\nStatus: INTERNAL: no board",
        b"F0000 00:00:1.4 20 a.cc:7] Check failed: (f(x)) is OK (INTERNAL: no board\n=== Trace\n) ",
        b"F0000 00:00:1.4 20 a.cc:7] no board\n*** Check failure stack trace: ***\n @ 0x7f",
        b"starting\nno board",
    ],
)
def test_last_words_leave_out_the_logs_clutter(output):
    assert last_words(output.splitlines()) == "no board"
