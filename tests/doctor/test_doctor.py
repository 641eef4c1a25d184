import json
import shutil

import pytest

from tests.loader.support import drop, install, install_package, is_running
from tests.support.environments import Environment, Installation
from tests.support.templates import template_wheel


def doctor(environment, *arguments, **options):
    report = json.loads(environment.tfplug("doctor", "--json", *arguments, **options).stdout)
    return report, {outcome["plugin"]["name"]: outcome for outcome in report["outcomes"]}


@pytest.fixture
def bare(tmp_path):
    """An environment with the toolkit's libraries and no TensorFlow."""
    libraries = tmp_path / "libraries" / "lib" / "python3" / "site-packages"
    libraries.mkdir(parents=True)
    for entry in Installation.running().site.iterdir():
        if not entry.name.startswith(("tensorflow", "tf_")):
            (libraries / entry.name).symlink_to(entry)
    (tmp_path / "libraries" / "bin").symlink_to(Installation.running().python.parent)
    return Environment.create(tmp_path / "environment", Installation(tmp_path / "libraries"))


def test_it_tells_what_each_plugin_did_or_why_it_failed(environment, tensorflow):
    environment.install(template_wheel("device", tensorflow), template_wheel("ops", tensorflow))
    drop(environment.site, "stale", "not a library")
    install_package(environment.site, "killer", "import os\ndef initialize(): os.abort()")

    lines = environment.tfplug("doctor", status=1).stdout.splitlines()

    def line(start):
        return next(line for line in lines if line.startswith(start))

    flavour = "tensorflow" if (tensorflow.prefix / "conda-meta").exists() else "tensorflow-cpu"
    assert f"{flavour} 2." in line("TensorFlow:")
    assert line("Start-up hook:").endswith(" active")
    assert "devices: ACME_DEVICE" in line("acme-device")
    assert line("acme-device").endswith(" ms")
    assert "ops: AcmeOpsCube" in line("acme-ops")
    assert "is not a library" in line("stale was not loaded")
    assert "died (Aborted) while loading it" in line("killer 1.0 was not loaded")
    assert "TF_PLUGINS_DISABLE=killer" in line("killer 1.0 was not loaded")


@pytest.mark.wide
def test_it_fingerprints_what_loads(environment, tensorflow, tmp_path):
    other = Environment.create(tmp_path / "other", tensorflow)
    for worker in (environment, other):
        worker.install(template_wheel("ops", tensorflow))

    first, _ = doctor(environment)
    assert first["ok"]
    assert doctor(other)[0]["fingerprint"] == first["fingerprint"]

    with next(other.site.glob("acme_ops/*.so")).open("ab") as library:
        library.write(b"\0")
    assert doctor(other)[0]["fingerprint"] != first["fingerprint"]


@pytest.mark.wide
def test_it_names_plugins_that_hang_or_kill_the_process_later(environment, tmp_path):
    pid = tmp_path / "pid"
    hang = f"import os\ndef initialize(): os.system('echo $$ > {pid}; exec sleep 600')"
    install_package(environment.site, "hanger", hang)
    install_package(environment.site, "innocent", "def initialize(): pass")
    late = "import atexit, os\ndef initialize(): atexit.register(os._exit, 7)"
    install_package(environment.site, "late", late)

    _, outcomes = doctor(environment, "--timeout", 40, status=1)

    assert "did not end within 40 seconds while loading it" in outcomes["hanger"]["reason"]
    assert "exited with status 7 after loading it" in outcomes["late"]["reason"]
    assert outcomes["innocent"]["status"] == "loaded"
    assert not is_running(int(pid.read_text()))


def test_a_missing_tensorflow_is_a_problem(bare):
    drop(bare.site, "waiting", "")
    report, outcomes = doctor(bare, status=1)
    assert report["problems"] == [
        "TensorFlow is not installed. Install one flavour, such as tensorflow-cpu."
    ]
    assert outcomes["waiting"]["status"] == "skipped"


def test_two_flavours_over_each_other_and_the_broken_import_are_named(bare):
    package = {"tensorflow/__init__.py": "raise ImportError('mixed up')"}
    install(bare.site, "tensorflow", package, version="2.22.1")
    install(bare.site, "tensorflow-cpu", package, version="2.21.0")
    report, _ = doctor(bare, status=1)
    overlap, broken = report["problems"]
    assert '"pip uninstall tensorflow tensorflow-cpu"' in overlap
    assert broken.startswith("TensorFlow fails with no plugin at all")
    assert broken.endswith("ImportError: mixed up")
    assert report["fingerprint"] is None


def test_a_hook_that_did_not_start_is_a_problem_unless_it_was_turned_off(bare, tmp_path):
    shutil.move(bare.site / "tensorflow_plugins.pth", tmp_path)
    report, _ = doctor(bare, status=1)
    assert report["hook"] == "not started"
    assert "did not run the start-up file" in report["problems"][0]

    report, _ = doctor(bare, env={"TF_PLUGINS_AUTOLOAD": "0"}, status=1)
    assert report["hook"] == "turned off"
    assert not any("start-up file" in problem for problem in report["problems"])
