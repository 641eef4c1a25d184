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
from unittest.mock import Mock

import pytest

from tensorflow_plugins import Error, InputError
from tensorflow_plugins.cli import main
from tensorflow_plugins.release import Retention, add_to_channel, diff, list_channel, prune_channel
from tensorflow_plugins_release.channel import transaction
from tests.channel.support import Page, check_links, drop_packages, held, publish, snapshot
from tests.support.processes import run
from tests.support.wheels import make_wheel

SCHEMA_1 = Path(__file__).with_name("schema_1")
WHOLE_SCHEMA_1 = Path(__file__).with_name("whole_schema_1")
"""A channel with its wheels and pages, as commit f0e93a1 wrote it."""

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
    old = snapshot(site).keys() - snapshot(finished).keys()
    assert len(killed) > 20
    for copy in killed:
        assert check_links(copy) >= kept
        unreported = bool(list(copy.glob(".*/*.json"))) or len(held(copy)) == 4
        removed = prune_channel(copy, Retention(1)).removed
        assert snapshot(copy) == snapshot(finished)
        assert set(removed) == (old if unreported else set())
    assert check_links(finished) == kept


def test_the_next_prune_reports_what_an_interrupted_one_removed(site, monkeypatch, capsys):
    back = publish(site, "acme", "1.0.dev1")
    gone = publish(site, "acme", "1.0.dev2")
    publish(site, "acme", "1.0.dev3")
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            prune_channel(site, Retention(1))
    add_to_channel(site, back, force=True)  # As in the bucket recipe, an add comes first.

    assert main(["channel", "prune", str(site), "--keep=5", "--json"]) == 0

    endings = ("", ".inventory", ".metadata")
    expected = [f"simple/acme/{gone.name}{ending}" for ending in endings]
    assert json.loads(capsys.readouterr().out)["removed"] == expected
    assert prune_channel(site, Retention(5)).removed == ()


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


@pytest.mark.parametrize(("most_one_by_one", "waits"), [(200, 18), (2, 1)])
def test_every_file_is_flushed_before_the_journal_names_it(
    site, tmp_path, monkeypatch, most_one_by_one, waits
):
    flushes, flushed_by_then = [], set()
    flush_all, replace = transaction._flush_file_system, os.replace

    def flushing_all(path):
        flushes.append({file.stat().st_ino for file in Path(path).parent.iterdir()})
        return flush_all(path)

    def replacing(source, target):
        if Path(target).name == "journal.json":
            flushed_by_then.update(*flushes)
        replace(source, target)

    monkeypatch.setattr(transaction, "MAX_FLUSHED_FILES", most_one_by_one)
    monkeypatch.setattr(transaction, "_flush_file_system", flushing_all)
    monkeypatch.setattr(os, "fsync", lambda file: flushes.append({os.fstat(file).st_ino}))
    monkeypatch.setattr(os, "replace", replacing)
    add_to_channel(site, [make_wheel(tmp_path, name) for name in ("acme", "other")])
    assert {(site / path).stat().st_ino for path in snapshot(site)} <= flushed_by_then
    assert len(flushes) == waits


def test_adding_again_mends_damaged_files(site, tmp_path):
    wheel = publish(site, "acme", "1.0")
    before = snapshot(site)
    for path in before:
        if not path.endswith(".json"):
            (site / path).write_bytes(bytes(len(before[path])))
    add_to_channel(site, wheel)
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


def test_a_whole_channel_of_schema_1_is_upgraded_by_its_first_change(site):
    shutil.copytree(WHOLE_SCHEMA_1, site)
    before, listed = snapshot(site), list_channel(site)
    assert held(site) == ["app 1.0", *(f"core 1.0.dev{night}+cpu" for night in (3, 2, 1))]

    publish(site, "other", "1.0")

    assert list_channel(site, ["app", "core"]) == listed
    assert len(check_links(site)) == 6
    changed = {Path(path).name for path, data in before.items() if snapshot(site)[path] != data}
    assert changed == {"channel.json", "project.json", "index.html", "index.json"}
    assert snapshot(site)["simple/core/index.html"] == before["simple/core/index.html"]
    drop_packages(site)
    pruned = prune_channel(site, Retention(1))
    assert pruned.spared == {"core 1.0.dev1+cpu": "app-1.0-py3-none-any.whl"}
    assert list(map(str, pruned.versions)) == ["core 1.0.dev2+cpu"]


def test_a_bucket_s_copy_of_schema_1_takes_ranges_from_its_inventories(site):
    shutil.copytree(WHOLE_SCHEMA_1, site)
    drop_packages(site)
    assert list(prune_channel(site, Retention(1), dry_run=True).spared) == ["core 1.0.dev1+cpu"]


def git(*arguments):
    """git as it is usually set up on Windows."""
    settings = ("core.autocrlf=true", "user.name=tests", "user.email=tests@example.invalid")
    return run("git", *(f for setting in settings for f in ("-c", setting)), *arguments)


def through_git(site, copy):
    git("init", site)
    git("-C", site, "add", "--all")
    git("-C", site, "commit", "--message", "Publish")
    git("clone", site, copy)
    return copy


def test_a_channel_passes_through_git_with_autocrlf(site, tmp_path):
    mixed = "Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n\nA README\r\nfrom Windows\r\n"
    publish(site, "acme", "1.0", files={"{dist_info}/METADATA": mixed})
    publish(site, "acme", "1.1")
    (site / ".gitattributes").write_text("* text=auto eol=crlf\n")
    assert len(check_links(through_git(site, tmp_path / "clone"))) == 2


def test_an_old_channel_that_git_has_changed_is_mended(site, tmp_path):
    shutil.copytree(WHOLE_SCHEMA_1, site)
    clone = through_git(site, tmp_path / "clone")
    with pytest.raises(AssertionError):
        check_links(clone)

    publish(clone, "other", "1.0")

    assert len(check_links(clone)) == len(check_links(through_git(clone, tmp_path / "next"))) == 6


@pytest.mark.parametrize(
    ("record", "old", "new", "cause"),
    [
        ("channel.json", '"schema": 2', '"schema": 3', "a later tfplug"),
        ("channel.json", '"name": "acme"', '"name": "../acme"', "not a project's name"),
        ("channel.json", '"projects"', '"packages"', "no key 'projects'"),
        ("simple/acme/project.json", '"schema": 2', '"schema": 3', "a later tfplug"),
        ("simple/acme/project.json", "]}", "", "not a channel's record"),
        ("simple/acme/project.json", '"acme-1', '"../../acme-1', "is not a file of acme"),
        ("simple/acme/project.json", '"acme-1.0.dev1', '"acme-x', "is not a file of acme"),
        ("simple/acme/project.json", '"yanked": null', '"yanked": 1', "wrong type"),
        ("simple/acme/project.json", '"requires": []', '"requires": ["="]', "not a channel's"),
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
