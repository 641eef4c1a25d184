"""Ctrl-C and kills in the middle of loading."""

import signal
import subprocess

import pytest

from tests.loader import native
from tests.loader.support import drop, install_package, is_running, observe, wait_until


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL], ids=lambda sent: sent.name)
def test_a_hanging_trial_ends_with_its_parent(environment, tmp_path, monkeypatch, sent):
    witness = tmp_path / "witness"
    monkeypatch.setenv("WITNESS", str(witness))
    monkeypatch.setenv("TF_PLUGINS_TRIAL_TIMEOUT", "600")
    drop(environment.site, "hang", native.on_open('fork(); witness("hang"); for (;;) pause();'))
    # The trial is waited for once the import is done, which is where a user would be.
    script = """
import signal, tensorflow_plugins_loader.trial.runner as attempt
signal.signal(signal.SIGINT, signal.default_int_handler)
wait = attempt.RunningAttempt.finish
attempt.RunningAttempt.finish = lambda trial: print(flush=True) or wait(trial)
import tensorflow
"""
    command = [environment.python, "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            wait_until(lambda: len(native.witnesses(witness, "hang")) == 2)
            if sent == signal.SIGINT:
                process.stdout.readline()
            process.send_signal(sent)
            assert process.wait(60) == -sent
        finally:
            process.kill()
    wait_until(lambda: not any(map(is_running, native.witnesses(witness, "hang"))), seconds=10)


def test_ctrl_c_in_an_initializer_interrupts_and_the_next_import_goes_on(environment, tmp_path):
    code = """
        import signal
        calls = []
        def initialize():
            calls.append(1)
            if len(calls) == 1:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                signal.raise_signal(signal.SIGINT)
    """
    install_package(environment.site, "slow", code, native.witnessed("slow"))
    install_package(environment.site, "tail", "def initialize(): pass")
    script = """
        import os
        try:
            import tensorflow
        except KeyboardInterrupt:
            seen["interrupted"] = os.getpid()
        import tensorflow
    """
    run = observe(environment, script, env={"WITNESS": tmp_path / "witness"})
    assert native.witnesses(tmp_path / "witness", "slow").count(run.seen["interrupted"]) == 1
    assert [run[name]["kinds"] for name in ("slow", "tail")] == [["kernels", "python"], ["python"]]
