"""What all commands have in common."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

import tensorflow_plugins
from tensorflow_plugins import release
from tensorflow_plugins.cli.output import print_table
from tensorflow_plugins.release import read_version
from tests.loader.support import wait_until
from tests.support.paths import ROOT
from tests.support.processes import tfplug


def test_wrong_usage_exits_2_on_stderr():
    result = tfplug("stomp", status=2)
    assert result.stdout == ""
    assert result.stderr.endswith('there is no command "stomp". Did you mean "stamp"?\n')


def test_help_groups_the_commands_by_who_uses_them():
    groups = [part for part in tfplug("--help").stdout.split("\n\n") if part.startswith("If you")]
    assert [re.findall(r"^  (\w+)", group, re.MULTILINE) for group in groups] == [
        ["doctor", "compat", "list"],
        ["new", "flags"],
        ["release", "workflow", "lock", "version", "stamp", "verify", "diff", "channel"],
    ]


def test_the_toolkit_tells_its_own_version():
    assert tfplug("--version").stdout == f"tensorflow-plugins {read_version(ROOT).version}\n"


@pytest.mark.parametrize("columns", [30, 50, 70, 200])
def test_a_table_fits_the_terminal_and_folds_only_its_widest_column(columns, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table(["Plugin", "Version", "Files"], [["[acme]", "0.1.0.dev20270102", "/" * 120]] * 2)
    text = re.sub(r"\x1b\[\d+m", "", capsys.readouterr().out)
    assert max(map(len, text.splitlines())) <= columns
    assert [text.count(part) for part in ("[acme]", "0.1.0.dev20270102", "/")] == [2, 2, 240]


def test_an_error_is_one_message_and_is_in_the_json_too(tmp_path):
    result = tfplug("verify", "absent.whl", "--json", cwd=tmp_path, status=2)
    report = json.loads(result.stdout)
    assert (report["schema"], report["command"]) == (1, "verify")
    assert result.stderr == f"tfplug verify: {report['error']}\n"
    assert "absent.whl" in report["error"]


def test_a_name_that_the_pipe_cannot_encode_is_escaped():
    variables = {"PYTHONIOENCODING": "cp1252", "TF_PLUGINS_PATH": "/absent/lib\u63d2.so"}
    assert "\\u63d2" in tfplug("list", env=variables, status=None).stdout


def test_a_reader_that_has_gone_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tensorflow_plugins", "list"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, b"")


def test_a_terminated_command_cleans_up(tmp_path):
    (tmp_path / "tensorflow").mkdir()
    (tmp_path / "tensorflow" / "__init__.py").write_text(
        f"import time; open({str(tmp_path / 'started')!r}, 'w'); time.sleep(60)"
    )
    (tmp_path / "temporary").mkdir()
    command = [sys.executable, "-m", "tensorflow_plugins", "doctor"]
    variables = {**os.environ, "TMPDIR": str(tmp_path / "temporary")}
    with subprocess.Popen(command, cwd=tmp_path, env=variables) as process:
        wait_until((tmp_path / "started").exists)
        assert list((tmp_path / "temporary").iterdir())
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.parametrize("module", [tensorflow_plugins, release], ids=lambda m: m.__name__)
def test_every_public_name_resolves(module):
    assert all(callable(getattr(module, name)) for name in module.__all__)
    assert set(module.__all__) <= set(dir(module))
    assert not hasattr(module, "absent")
