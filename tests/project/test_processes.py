"""Nothing that a child starts outlives the call that ran it."""

import sys
import threading
import time
from pathlib import Path

import pytest

from tensorflow_plugins_loader.support.processes import describe_exit, kill_running, run, stream

LEAVES_A_SLEEPER = "sleep 600 & echo $!"


def is_gone(pid):
    for _ in range(1000):
        try:
            if Path(f"/proc/{int(pid)}/stat").read_text().rpartition(") ")[2][0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.01)
    return False


def test_status_and_output():
    code = "import sys; print(input()); sys.exit('no')"
    assert run([sys.executable, "-Sc", code], input=b"yes\n") == (1, b"yes\n", b"no\n")


def test_a_descendant_that_holds_the_pipe_ends_with_the_child():
    finished = run(["sh", "-c", LEAVES_A_SLEEPER])
    assert finished.status == 0
    assert is_gone(finished.stdout)


def test_the_time_limit_ends_the_whole_tree():
    lines = []
    assert stream(["sh", "-c", f"{LEAVES_A_SLEEPER}; wait"], lines.append, timeout=1) is None
    assert is_gone(lines[0])


def test_an_exception_ends_the_whole_tree():
    def fail(line):
        raise LookupError(line)

    with pytest.raises(LookupError) as caught:
        stream(["sh", "-c", f"{LEAVES_A_SLEEPER}; wait"], fail)
    assert is_gone(str(caught.value))


def test_the_children_of_another_thread_can_be_ended():
    started, lines = threading.Event(), []
    command = ["sh", "-c", f"{LEAVES_A_SLEEPER}; wait"]
    thread = threading.Thread(
        target=stream, args=(command, lambda line: (lines.append(line), started.set()))
    )
    thread.start()
    assert started.wait(60)
    kill_running()
    thread.join(60)
    assert not thread.is_alive()
    assert is_gone(lines[0])


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (3, "exit status 3"),
        (-11, "signal 11 (Segmentation fault)"),
        (0xC0000005, "code 0xC0000005 (access violation)"),
        (0xFFFFFFFF, "exit status 4294967295"),
    ],
)
def test_endings_in_words(status, words):
    assert describe_exit(status) == words
