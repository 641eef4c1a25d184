"""Work in threads that never delay the exit. `ThreadPoolExecutor` joins its threads first."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
T = TypeVar("T")

_POLL_SECONDS = 0.2


class Background(Generic[K, V]):
    """Calls a function once for each key, in at most `size` daemon threads, and keeps results."""

    def __init__(self, function: Callable[[K], V], size: int) -> None:
        self._function = function
        self._size = size
        self._lock = Lock()
        self._futures: dict[K, Future[V]] = {}
        self._queue: SimpleQueue[tuple[K, Future[V]] | None] = SimpleQueue()
        self._closed = False

    def start(self, key: K) -> Future[V]:
        with self._lock:
            if key not in self._futures:
                future = self._futures[key] = Future()
                if self._closed:
                    future.cancel()
                elif len(self._futures) <= self._size:
                    Thread(target=self._work, daemon=True).start()
                self._queue.put((key, future))
            return self._futures[key]

    def result(self, key: K) -> V:
        future = self.start(key)
        _wait_for([future])
        return future.result()

    def finish(self) -> None:
        """Wait until every call that was started has ended, whether or not it failed."""
        with self._lock:
            futures = list(self._futures.values())
        _wait_for(futures)

    def close(self) -> None:
        """Cancel the calls that have not begun, and let the threads end."""
        with self._lock:
            self._closed = True
            for future in self._futures.values():
                future.cancel()
            for _ in range(self._size):
                self._queue.put(None)

    def _work(self) -> None:
        for key, future in iter(self._queue.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self._function(key))
                except BaseException as error:
                    future.set_exception(error)


def in_parallel(function: Callable[[T], V], items: Iterable[T], size: int) -> list[V]:
    """The result for each item. Unless interrupted, it waits for all calls before it raises."""
    calls = [partial(function, item) for item in items]
    background: Background[Callable[[], V], V] = Background(lambda call: call(), size)
    try:
        futures = [background.start(call) for call in calls]
        background.finish()
        return [future.result() for future in futures]
    finally:
        background.close()


def _wait_for(futures: list[Future[Any]]) -> None:
    # On Windows, Ctrl-C does not interrupt a wait that has no time limit.
    while futures := [future for future in futures if not future.done()]:
        wait(futures, _POLL_SECONDS)
