"""The progress that commands show on stderr."""

import time

from tensorflow_plugins.cli.output import ProgressDisplay


def test_short_work_shows_nothing(capsys):
    with ProgressDisplay(quiet_seconds=600) as progress:
        progress("Resolving", 0, 1)
    assert capsys.readouterr().err == ""


def test_a_task_that_outlasts_the_quiet_time_is_shown_without_another_report(capfd):
    shown, deadline = "", time.monotonic() + 20
    with ProgressDisplay() as progress:
        progress("Reading", 1, 1)
        progress("Resolving", 0, 1)
        while not shown and time.monotonic() < deadline:
            time.sleep(0.1)
            shown = capfd.readouterr().err
    assert shown.strip() == "Resolving"
