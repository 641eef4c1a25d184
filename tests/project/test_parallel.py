import threading

import pytest

from tensorflow_plugins_release.parallel import in_parallel


def test_calls_overlap_and_results_keep_their_order():
    all_three = threading.Barrier(3, timeout=30)

    def double(number):
        all_three.wait()
        return 2 * number

    assert in_parallel(double, range(9), threads=3) == list(range(0, 18, 2))


def test_a_failure_stops_further_calls_and_the_earliest_is_raised():
    both = threading.Barrier(2, timeout=30)
    started = []

    def fail(number):
        started.append(number)
        both.wait()
        raise ValueError(f"item {number}")

    with pytest.raises(ValueError, match="item 0"):
        in_parallel(fail, range(100), threads=2)
    assert sorted(started) == [0, 1]
