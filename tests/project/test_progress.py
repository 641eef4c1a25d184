"""The progress that commands show on stderr."""

import io
import sys
import time

from tensorflow_plugins.cli.output import ProgressDisplay


def test_short_work_shows_nothing(capsys):
    with ProgressDisplay(quiet_seconds=600) as progress:
        progress("Resolving", 0, 1)
    assert capsys.readouterr().err == ""


def test_a_terminal_shows_a_task_that_outlasts_the_quiet_time_without_another_report(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    terminal, deadline = Terminal(), time.monotonic() + 20
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with ProgressDisplay() as progress:
        progress("Reading", 1, 1)
        progress("Resolving", 0, 1)
        while "Resolving" not in terminal.getvalue() and time.monotonic() < deadline:
            time.sleep(0.1)
    assert "Resolving" in terminal.getvalue()
    assert "Reading" not in terminal.getvalue()
