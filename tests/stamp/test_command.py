"""`tfplug stamp` as a process."""

import json
import os
import resource
import signal
import subprocess
import sys

import pytest

from tests.stamp.archives import assert_sound
from tests.support.processes import run, tfplug
from tests.support.wheels import make_wheel


@pytest.fixture
def stamp(tmp_path):
    make_wheel(tmp_path / "dist", headers=["Requires-Dist: tensorflow>=2.18"])
    return lambda *arguments, **options: tfplug(
        "stamp", "dist", *arguments, cwd=tmp_path, **options
    )


def test_the_output_lists_what_changed(stamp):
    result = stamp(
        *("--nightly", "--rename-dependency", "tensorflow=tf-nightly"),
        env={"SOURCE_DATE_EPOCH": 1738367999, "TZ": "Pacific/Auckland"},
    )
    assert result.stdout.splitlines() == [
        "Wrote dist/acme-1.0.dev20250131-py3-none-any.whl",
        "  acme-1.0.dist-info/ -> acme-1.0.dev20250131.dist-info/",
        '  acme/__init__.py: __version__ = "1.0.dev20250131"',
        "  METADATA: Version: 1.0.dev20250131",
        "  METADATA: Requires-Dist: tf-nightly>=2.18.dev0",
    ]
    assert result.stderr == ""


def test_json_and_the_variables_of_tensorflow(stamp):
    variables = {"ML_WHEEL_TYPE": "custom", "ML_WHEEL_GIT_HASH": "00abcdef0123456"}
    (wheel,) = json.loads(stamp("--json", "--dry-run", env=variables).stdout)["wheels"]
    assert (wheel["version"], wheel["status"]) == ("1.0+abcdef012", "planned")
    assert wheel["changes"][-1] == {
        "member": "acme-1.0.dist-info/METADATA",
        "old": "Version: 1.0",
        "new": "Version: 1.0+abcdef012",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Say which version"),
        (["--release", "--suffix=-1"], "silently turn"),
        (["--version", "1\nName: b"], "not a valid version"),
        (["--nightly", "--rename-dependency", "tensorflow"], "OLD=NEW"),
        (["gone.whl", "--nightly"], "gone.whl does not exist"),
        (["--nightly", "-o", "dist/acme-1.0-py3-none-any.whl"], "is not a folder"),
    ],
)
def test_a_mistake_exits_with_2(stamp, arguments, message):
    assert message in stamp(*arguments, status=2).stderr


def test_text_from_the_wheel_cannot_drive_the_terminal(stamp, tmp_path):
    make_wheel(tmp_path / "dist", files={"acme.py": "__version__ = '1.0'  # \x1b[2J"})
    assert "# \\x1b[2J" in stamp("--snapshot").stdout


def test_a_full_disk_leaves_nothing(stamp, tmp_path):
    make_wheel(tmp_path / "dist", "large", files={"data": os.urandom(1 << 20)})

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    result = stamp("--snapshot", "-o", "out", preexec_fn=limit, status=1)
    assert "large-1.0.dev0+selfbuilt-py3-none-any.whl could not be written" in result.stderr
    assert list((tmp_path / "out").iterdir()) == []


KILLED = """
import os, signal, sys
from tensorflow_plugins_release.stamp import stamp
from tensorflow_plugins_release.versions import Scheme
stamp(sys.argv[1], Scheme.snapshot(), progress=lambda *_: os.kill(os.getpid(), signal.SIGKILL))
"""


def test_a_kill_leaves_no_partial_wheel(tmp_path):
    wheel = make_wheel(tmp_path, files={"data": os.urandom(9 << 20)})
    run(sys.executable, "-c", KILLED, wheel, status=-signal.SIGKILL)
    assert list(tmp_path.glob("*.whl")) == [wheel]


def test_two_at_once_agree(tmp_path):
    wheel = make_wheel(tmp_path)
    command = [sys.executable, "-m", "tensorflow_plugins", "stamp", wheel, "--snapshot"]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    (output,) = set(tmp_path.iterdir()) - {wheel}
    assert_sound(output)


def test_a_small_wheel_loads_no_heavy_library(stamp):
    log = stamp("--nightly", env={"PYTHONPROFILEIMPORTTIME": 1}).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "packaging.version" in imported
    heavy = {"dataclasses", "packaging.tags", "requests", "rich", "tomlkit"}
    assert not imported & heavy
