"""The stored record, real kills, simultaneous writers, and readers meanwhile."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from tensorflow_plugins import Error, InputError
from tensorflow_plugins.release import Retention, add_to_channel, diff, prune_channel
from tensorflow_plugins_release.channel import transaction
from tests.channel.support import Page, check_links, held, publish, snapshot
from tests.support.processes import run
from tests.support.wheels import make_wheel

SCHEMA_1 = Path(__file__).with_name("schema_1")

# For each N in turn, a fork runs the command on a copy of the channel, and is killed just before
# its Nth change to the file system.
KILLER = """
import itertools, os, shutil, signal, sys, time
import filelock, tensorflow_plugins.cli.commands.channel
from tensorflow_plugins.cli import main

time.time = lambda: 1798804800
start, copies, action, *arguments = sys.argv[1:]
for steps in itertools.count():
    site = shutil.copytree(start, f"{copies}/{steps}")
    if os.fork() == 0:
        def hook(event, details, left=iter(range(steps))):
            changes = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
            if changes or (event == "open" and details[2] & os.O_CREAT):
                if next(left, None) is None:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(hook)
        os._exit(main(["channel", action, site, *arguments]))
    if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
        sys.exit(status)
"""


def killed_copies(site, action, *arguments):
    """The channel after a kill at each step, and last of all after no kill."""
    site.mkdir(exist_ok=True)
    copies = site.with_name("killed")
    run(sys.executable, "-Bc", KILLER, site, copies, action, *arguments, cwd=site)
    return sorted(copies.iterdir(), key=lambda path: int(path.name))


@pytest.mark.parametrize("first", [True, False], ids=["first add", "later add"])
def test_a_kill_at_any_step_of_an_add_loses_nothing(site, tmp_path, set_day, first):
    set_day(1)
    earlier = set() if first else {publish(site, "acme", "1.0.dev1").name}
    wheels = [make_wheel(tmp_path / "dist", name, "1.0.dev2") for name in ("acme", "other")]
    *killed, finished = killed_copies(site, "add", tmp_path / "dist")
    assert len(killed) > 25
    for copy in killed:
        assert check_links(copy) >= earlier
        publish(copy, "third", "1.0")
        assert len(held(copy)) - len(earlier) in (1, 3)
        assert len(check_links(copy)) == len(list(copy.rglob("*.whl"))) == len(held(copy))
        add_to_channel(copy, wheels)
    publish(finished, "third", "1.0")
    assert all(snapshot(copy) == snapshot(finished) for copy in killed)
    assert {path.name for copy in killed for path in copy.glob(".*/*")} <= {"lock"}


def test_a_kill_at_any_step_of_a_prune_loses_nothing(site):
    kept = {publish(site, name, "1.0.dev1", "1.0.dev2").name for name in ("acme", "other")}
    *killed, finished = killed_copies(site, "prune", "--keep=1")
    assert len(killed) > 20
    for copy in killed:
        assert check_links(copy) >= kept
        prune_channel(copy, Retention(1))
        assert snapshot(copy) == snapshot(finished)
    assert check_links(finished) == kept


def test_simultaneous_adds_all_count_and_a_reader_meets_no_broken_link(site, tmp_path):
    script = "import sys; from tensorflow_plugins.release import add_to_channel as add\n"
    script += "print(flush=True); input(); [add(sys.argv[1], wheel) for wheel in sys.argv[2:]]"
    names, writers = set(), []
    for writer in range(4):
        projects = ["shared", f"own{writer}"] * 3
        wheels = [make_wheel(tmp_path, it, f"{writer}.{n}") for n, it in enumerate(projects)]
        names |= {wheel.name for wheel in wheels}
        command = [sys.executable, "-c", script, site, *wheels]
        writers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        os.write(writer.stdin.fileno(), b"\n")
    seen = set()
    while any(writer.poll() is None for writer in writers):
        assert seen <= (seen := check_links(site))
    assert [(writer.communicate()[0], writer.returncode) for writer in writers] == [(b"", 0)] * 4
    assert check_links(site) == names
    assert len(Page(site / "simple/index.html").anchors) == 5


def test_a_full_disk_changes_nothing(site, tmp_path):
    publish(site, "acme", "0.9")
    before = snapshot(site)
    wheel = make_wheel(tmp_path, files={"acme/data": os.urandom(50_000)})

    def limit():
        import resource

        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    command = [sys.executable, "-Bm", "tensorflow_plugins", "channel", "add", site, wheel]
    assert (
        "could not be changed: File too large" in run(*command, preexec_fn=limit, status=1).stderr
    )
    assert snapshot(site) == before


def test_a_power_cut_after_a_large_add_loses_nothing(site, tmp_path, monkeypatch):
    flushed = set()
    monkeypatch.setattr(transaction, "MAX_FLUSHED_FILES", 2)
    monkeypatch.setattr(os, "fsync", lambda file: flushed.add(os.fstat(file).st_ino))
    wheels = [make_wheel(tmp_path, name) for name in ("acme", "other")]
    add_to_channel(site, wheels)
    before = snapshot(site)
    lost = [it for it in site.rglob("*.*") if it.is_file() and it.stat().st_ino not in flushed]
    assert {path.suffix for path in lost} == {".whl", ".metadata", ".inventory", ".html"}
    for path in lost:
        path.write_bytes(bytes(path.stat().st_size))
    add_to_channel(site, wheels)
    assert snapshot(site) == before


def test_on_windows_it_waits_for_a_file_that_is_being_read(site, monkeypatch):
    publish(site, "acme", "1.0")
    calls, replace = count(), os.replace

    def busy_at_first(source, target):
        if str(target).endswith("index.html") and next(calls) < 3:
            raise PermissionError(13, "Access is denied", source, None, target)
        replace(source, target)

    monkeypatch.setattr(os, "replace", busy_at_first)
    with pytest.raises(Error, match=r"Access is denied \(.*index\.html\)"):
        publish(site, "acme", "1.1")
    monkeypatch.setattr(sys, "platform", "win32")
    publish(site, "acme", "1.2")
    assert len(check_links(site)) == 3


def test_a_channel_of_schema_1_opens_whole(site, tmp_path):
    shutil.copytree(SCHEMA_1, site)
    new = make_wheel(tmp_path, "acme", "1.0.dev3+cpu", {"acme/__init__.py": ""})
    lost = [(it.kind, it.subject) for it in diff(site, new).breaking]
    assert lost == [("entry-point", "console_scripts:acme"), ("file", "acme/ops.py")]
    add_to_channel(site, new)
    pruned = prune_channel(site, Retention(1))
    assert list(map(str, pruned.versions)) == ["acme 1.0.dev2+cpu"]
    assert pruned.spared == {"acme 1.0.dev1+cpu": "tools-1.0.tar.gz"}
    oldest = Page(site / "simple/acme/index.html").anchors[-1]
    assert oldest["data-yanked"] == "crashes"
    assert oldest["data-requires-python"] == ">=3.10"
    assert oldest["data-upload-time"] == "2027-01-01T12:00:00Z"
    assert "Tools for acme" in Page(site / "index.html").text


@pytest.mark.parametrize(
    ("record", "old", "new", "cause"),
    [
        ("channel.json", '"schema": 1', '"schema": 2', "a later tfplug"),
        ("channel.json", '"name": "acme"', '"name": "../acme"', "not a project's name"),
        ("channel.json", '"projects"', '"packages"', "no key 'projects'"),
        ("simple/acme/project.json", '"schema": 1', '"schema": 2', "a later tfplug"),
        ("simple/acme/project.json", "]}", "", "not a channel's record"),
        ("simple/acme/project.json", '"acme-1', '"../../acme-1', "is not a file of acme"),
        ("simple/acme/project.json", '"acme-1.0.dev1', '"acme-x', "is not a file of acme"),
        ("simple/acme/project.json", '"yanked": null', '"yanked": 1', "wrong type"),
        ("simple/acme/project.json", None, None, "is missing"),
    ],
)
def test_a_record_that_cannot_be_read_is_left_alone(site, record, old, new, cause):
    publish(site, "acme", "1.0.dev1")
    if old:
        (site / record).write_text((site / record).read_text().replace(old, new))
    else:
        (site / record).unlink()
    before = snapshot(site)
    with pytest.raises(InputError, match=f"{re.escape(str(site / record))}.*{cause}"):
        publish(site, "acme", "1.0.dev2")
    assert snapshot(site) == before


def test_a_record_as_git_on_windows_checks_it_out(site):
    publish(site, "acme", "1.0")
    for record in (site / "channel.json", site / "simple/acme/project.json"):
        record.write_bytes(b"\xef\xbb\xbf" + record.read_bytes().replace(b"\n", b"\r\n"))
    publish(site, "acme", "1.1")
    assert held(site) == ["acme 1.1", "acme 1.0"]


def test_a_journal_cannot_reach_outside_the_channel(site, tmp_path):
    publish(site, "acme", "1.0")
    (tmp_path / "mine").touch()
    steps = {"write": [], "remove": ["../mine"]}
    (site / ".tfplug-channel" / "journal.json").write_text(json.dumps(steps))
    with pytest.raises(InputError, match="outside the channel"):
        publish(site, "acme", "1.1")
    assert (tmp_path / "mine").exists()
