"""The trial's child on Windows. It has the methods of `PosixChild`, and needs no thread either."""

from __future__ import annotations

import sys

if sys.platform == "win32":
    import ctypes
    import msvcrt
    import os
    import subprocess
    from collections.abc import Mapping, Sequence
    from contextlib import suppress
    from ctypes import wintypes

    from ..support.processes import ProcessTree

    _PAUSE_MILLISECONDS = 5

    class WindowsChild:
        """A child in a job object, with no console window."""

        def __init__(
            self, command: Sequence[str], variables: Mapping[str, str], request: bytes
        ) -> None:
            self.exit_status: int | None = None
            self._kernel32 = ctypes.WinDLL("kernel32")
            self._output, child_output = os.pipe()
            try:
                self._process = subprocess.Popen(
                    command,
                    env=variables or None,
                    stdin=subprocess.PIPE,
                    stdout=child_output,
                    stderr=child_output,
                    creationflags=subprocess.CREATE_NO_WINDOW,
                )
            except BaseException:
                os.close(self._output)
                raise
            finally:
                os.close(child_output)
            # The child waits for its request, so nothing that it starts can escape the job.
            self._tree = ProcessTree(self._process.pid)
            assert self._process.stdin
            with suppress(OSError), self._process.stdin as requests:
                requests.write(request)

        def read(self, seconds: float) -> bytes:
            pipe, waiting = wintypes.HANDLE(msvcrt.get_osfhandle(self._output)), wintypes.DWORD()
            self._kernel32.PeekNamedPipe(pipe, None, 0, None, ctypes.byref(waiting), None)
            if waiting.value:
                return os.read(self._output, waiting.value)
            self._kernel32.Sleep(min(int(seconds * 1000), _PAUSE_MILLISECONDS))
            return b""

        def has_ended(self) -> bool:
            self.exit_status = self._process.poll()
            return self.exit_status is not None

        def ask_to_exit(self) -> None:
            self.kill()  # Windows has no signal for this.

        def kill(self) -> None:
            self._tree.kill()

        def close(self) -> None:
            os.close(self._output)
