"""The one parallel map, for work that waits on a child process, the network or zlib.

It uses daemon threads. `ThreadPoolExecutor` joins its threads at exit, so Ctrl-C would have to
wait for a stalled download.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from threading import Thread
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# On Windows, Ctrl-C does not interrupt a wait that has no time limit.
_POLL_SECONDS = 0.2


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> list[Result]:
    """Call `function` on each item, at most `threads` at a time, and return the results in order.

    Once a call fails, no further call starts. Those under way are waited for, and then the error
    of the earliest item is raised. An interrupt does not wait.
    """
    waiting = deque(enumerate(items))
    if threads < 2 or len(waiting) < 2:
        return [function(item) for _, item in waiting]

    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        while not errors:
            try:
                position, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[position] = function(item)
            except BaseException as error:
                errors[position] = error

    workers = [Thread(target=work, daemon=True) for _ in range(min(threads, len(waiting)))]
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            while worker.is_alive():
                worker.join(_POLL_SECONDS)
    finally:
        waiting.clear()
    if errors:
        raise errors[min(errors)]
    return [results[position] for position in sorted(results)]
