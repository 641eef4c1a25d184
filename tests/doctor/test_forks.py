import sys

from tests.support.processes import run

_SCRIPT = """
import os, time
from tensorflow_plugins.doctor.forks import call_forked

calls = ["1 + 1", "os._exit(0)", "1 / 0", "3", "4", "5"]
print(call_forked(lambda code: eval(code), calls, 300), call_forked(time.sleep, [600], 0.1))
"""


def test_a_fork_that_exits_raises_or_is_late_has_no_result():
    assert run(sys.executable, "-c", _SCRIPT).stdout == "{'1 + 1': 2, '3': 3, '4': 4, '5': 5} {}\n"
