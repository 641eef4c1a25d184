import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_plugins.doctor.culprits import find_culprits
from tensorflow_plugins.doctor.full_import import Died, Survived

NAMES = [f"plugin-{number}" for number in range(12)]
ALIVE = Survived("2.22.1", ())


@given(st.dictionaries(st.sampled_from(NAMES), st.booleans()))
def test_every_killer_is_found_whether_or_not_it_is_caught_in_the_act(killers):
    def probe(without):
        for name in sorted(killers.keys() - without):
            return Died(name, name if killers[name] else None, "")
        return ALIVE

    result, culprits = find_culprits(NAMES, probe)
    assert result is ALIVE
    assert {name: death.how for name, death in culprits.items()} == {name: name for name in killers}


def test_of_two_that_only_kill_together_the_later_is_blamed():
    def probe(without):
        return ALIVE if {NAMES[2], NAMES[9]} & set(without) else Died("died", None, "")

    assert list(find_culprits(NAMES, probe)[1]) == [NAMES[9]]


@pytest.mark.parametrize("names", [[], NAMES])
def test_no_plugin_is_blamed_for_a_broken_tensorflow(names):
    death = Died("exited with status 1", None, "ImportError")
    assert find_culprits(names, lambda without: death) == (death, {})
