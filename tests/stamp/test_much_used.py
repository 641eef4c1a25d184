"""Of the most used wheels, every one that `stamp` accepts still does its job."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_release.stamp import stamp
from tests.stamp.archives import NIGHTLY
from tests.support.downloads import download_wheel
from tests.support.environments import find_python
from tests.support.processes import run, uv

pytestmark = pytest.mark.wide

LINES = Path(__file__).with_name("much_used.txt").read_text().splitlines()
ROWS = [line.split(" | ") for line in LINES if line and not line.startswith("#")]
JOBS = {row[0]: f"import {row[1]}; {row[2]}" for row in ROWS if row[1:]}

# A job that reached for the network would fail before it sent anything.
RUNNER = """
import json, sys, traceback

def offline(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        raise RuntimeError(f"{event} is not allowed")

sys.addaudithook(offline)
outcomes = {}
for pin, job in json.load(sys.stdin).items():
    try:
        exec(job, {"__name__": "job"})
        outcomes[pin] = "ok"
    except BaseException:
        outcomes[pin] = traceback.format_exc()
with open("outcomes.json", "w") as file:
    json.dump(outcomes, file)
"""


@pytest.fixture(scope="module")
def wheels():
    with ThreadPoolExecutor(4) as pool:
        pins = [row[0] for row in ROWS]
        return dict(zip(pins, pool.map(download_wheel, pins), strict=True))


@pytest.mark.parametrize("name", [None, "{name}-nightly"])
def test_each_wheel_works_or_is_refused(wheels, tmp_path, name):
    installed, refused = {}, {}
    for pin, wheel in wheels.items():
        try:
            (result,) = stamp(wheel, NIGHTLY, name=name, output=tmp_path / "stamped")
            installed[pin] = result.output
        except InputError as error:
            installed[pin], refused[pin.partition("==")[0]] = wheel, str(error)
    assert sorted(refused) == ["cffi", "cryptography"]
    assert all("tfplug version set" in message for message in refused.values())

    environment, folder = tmp_path / "environment", tmp_path / "work"
    folder.mkdir()
    uv("venv", "--python", find_python("3.11"), environment)
    options = ["--python", environment, "--no-deps", "--no-index", "--no-cache"]
    uv("pip", "install", *options, *installed.values())
    variables = {"HOME": folder, "AWS_EC2_METADATA_DISABLED": "true", "PYTHONPATH": None}
    run(environment / "bin/python", "-c", RUNNER, input=json.dumps(JOBS), cwd=folder, env=variables)
    outcomes = json.loads((folder / "outcomes.json").read_text())
    assert len(outcomes) >= 100
    assert [f"{pin}: {outcome}" for pin, outcome in outcomes.items() if outcome != "ok"] == []
