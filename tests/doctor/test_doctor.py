"""TensorFlow and its plugins, with our loader and without."""

import json
import shutil

import pytest

from tensorflow_plugins.doctor import diagnose
from tests.loader.support import drop, install, install_package, is_running
from tests.support.environments import Environment
from tests.support.paths import ROOT
from tests.support.templates import compile_library, template_wheel

LOADER = "tensorflow_plugins_loader"


def doctor(environment, *arguments, **options):
    report = json.loads(environment.tfplug("doctor", "--json", *arguments, **options).stdout)
    return report, {outcome["plugin"]["name"]: outcome for outcome in report["outcomes"]}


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


@pytest.mark.wide
def test_a_stale_plugin_is_named_where_our_loader_is_not_installed(empty, tensorflow):
    # Only TensorFlow and what it may need, without the start-up file or this checkout.
    (empty.site / "base.pth").write_text(f"{tensorflow.site}\n")
    removed = 'extern "C" void *TF_Removed(); void *call() { return TF_Removed(); }'
    stale = compile_library(removed, tensorflow)
    install(empty.site, "stale", {"tensorflow-plugins/libstale.so": stale})
    drop(empty.site, "good", compile_library("").read_bytes())
    install_package(empty.site, "declared", "def initialize(): pass")

    diagnosis = diagnose(empty.python, only=["stale"])

    assert diagnosis.hook == "not installed"
    statuses = {outcome.name: outcome.status for outcome in diagnosis.outcomes}
    assert statuses == {"stale": "failed", "good": "loaded", "declared": "skipped"}
    (finding,) = diagnosis.findings
    assert (finding.cause, finding.suspects[0]) == ("plugin", "stale")
    assert 'lacks a symbol it needs (TF_Removed), so "import tensorflow" fails' in finding.message


def test_a_missing_tensorflow_is_a_problem_only_for_plugins(empty):
    assert diagnose(empty.python).ok
    drop(empty.site, "waiting", "")
    diagnosis = diagnose(empty.python)
    assert diagnosis.problems == (
        "TensorFlow is not installed. Install one flavour, such as tensorflow-cpu.",
    )
    assert [outcome.status for outcome in diagnosis.outcomes] == ["skipped"]
    assert diagnose(empty.python, ignore=["waiting"]).ok


def test_a_hook_that_did_not_start_is_a_problem_unless_it_was_turned_off(empty, monkeypatch):
    shutil.copytree(ROOT / "loader" / LOADER, empty.site / LOADER)
    diagnosis = diagnose(empty.python)
    assert diagnosis.hook == "not started"
    assert "did not run the start-up file" in diagnosis.problems[0]

    with monkeypatch.context() as patch:
        patch.setenv("TF_PLUGINS_AUTOLOAD", "0")
        diagnosis = diagnose(empty.python)
    assert (diagnosis.hook, diagnosis.ok) == ("turned off", True)

    shutil.copy(ROOT / "loader" / "tensorflow_plugins.pth", empty.site)
    assert diagnose(empty.python).hook == "active"
