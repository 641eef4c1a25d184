import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_plugins.doctor.plugins import find_culprits
from tensorflow_plugins.doctor.processes import Failure, Step

NAMES = [f"plugin-{number}" for number in range(12)]


def death(error="died", plugin=None):
    return Failure(Step("tensorflow"), error, died=True, busy=plugin)


@given(st.dictionaries(st.sampled_from(NAMES), st.booleans()))
def test_every_killer_is_found_whether_or_not_it_is_caught_in_the_act(killers):
    def attempt(without):
        for name in sorted(killers.keys() - without):
            return death(name, name if killers[name] else None)
        return None

    own_failure, culprits = find_culprits(NAMES, attempt)
    assert own_failure is None
    assert {name: each.error for name, each in culprits.items()} == {name: name for name in killers}


def test_of_two_that_only_kill_together_the_later_is_blamed():
    def attempt(without):
        return None if {NAMES[2], NAMES[9]} & set(without) else death()

    assert list(find_culprits(NAMES, attempt)[1]) == [NAMES[9]]


@pytest.mark.parametrize("names", [[], NAMES])
def test_no_plugin_is_blamed_for_a_broken_tensorflow(names):
    assert find_culprits(names, lambda without: death()) == (death(), {})
