"""What `channel prune` removes and spares, and `yank` and `list`."""

import json

import pytest

from tensorflow_plugins import InputError
from tensorflow_plugins.release import Retention, add_to_channel, prune_channel, yank
from tests.channel.support import (
    Page,
    check_links,
    drop_packages,
    held,
    make_sdist,
    publish,
    snapshot,
)
from tests.support.processes import tfplug


def versions(site):
    return [line.split()[1] for line in held(site)]


def test_it_counts_for_each_project_and_label_and_spares_releases(site):
    publish(site, "acme", "0.9", "1.0.dev9", "1.0a1", "1.0rc1.dev1", "1.0rc1", "1.0.post1")
    publish(site, "acme", "1.1.dev1+cpu", "1.1.dev1+cu124", "1.1.dev2+cpu", "1.1.dev10+cpu")
    publish(site, "acme", "1.1.dev1+cpu", tag="py3-none-win_amd64")
    publish(site, "other", "1.0.dev1", "1.0.dev2")
    pruned = prune_channel(site, Retention(1))
    assert list(map(str, pruned.versions)) == [
        *("acme 1.1.dev2+cpu", "acme 1.1.dev1+cpu", "acme 1.0.dev9", "other 1.0.dev1")
    ]
    assert versions(site) == [
        *("1.1.dev10+cpu", "1.1.dev1+cu124", "1.0.post1", "1.0rc1", "1.0rc1.dev1", "1.0a1", "0.9"),
        "1.0.dev2",
    ]
    on_disk = {
        name.split("/")[-1].partition(".whl")[0] for name in snapshot(site) if ".whl" in name
    }
    assert {f"{stem}.whl" for stem in on_disk} == check_links(site)
    prune_channel(site, Retention(0))
    assert versions(site) == ["1.0.post1", "1.0rc1", "1.0a1", "0.9"]
    assert Page(site / "simple/other/index.html").anchors == []


def test_a_git_hash_is_no_label_of_its_own(site, set_day):
    for day, label in enumerate(
        ["fedcba987.cpu", "1a2b3c4d5.cpu", "g1a2b3c4.cu124", "gf00d123.cu124"]
    ):
        set_day(day)
        publish(site, "acme", f"1.0.dev1+{label}")
    prune_channel(site, Retention(1))
    assert versions(site) == ["1.0.dev1+gf00d123.cu124", "1.0.dev1+1a2b3c4d5.cpu"]


def test_keep_days_goes_by_the_time_of_adding(site, set_day):
    for day in range(1, 7):
        set_day(day)
        publish(site, "acme", f"1.0.dev{day}")
    prune_channel(site, Retention(1, keep_days=2))
    assert versions(site) == ["1.0.dev6", "1.0.dev5", "1.0.dev4"]
    set_day(30)
    prune_channel(site, Retention(2, keep_days=2))
    assert versions(site) == ["1.0.dev6", "1.0.dev5"]


def test_a_yanked_nightly_displaces_no_good_one(site):
    publish(site, "acme", "1.0.dev1", "1.0.dev2", "1.0.dev3")
    yank(site, "acme==1.0.dev3")
    prune_channel(site, Retention(1))
    assert versions(site) == ["1.0.dev3", "1.0.dev2"]


@pytest.mark.parametrize(
    ("requirement", "spared"),
    [
        ("Acme_Core==1.0.dev1", ["1.0.dev1+cpu", "1.0.dev1+cu124"]),
        ("acme.core[x] (== 1.0.0.dev1+CPU) ; extra == 'gpu'", ["1.0.dev1+cpu"]),
        ("acme-core>=0.9,===1.0.dev1+cu124", ["1.0.dev1+cu124"]),
        ("acme-core>=1.0.dev2", []),
        ("acme-core==1.0.*,!=1.0.dev1", []),
        ("other==1.0.dev1", []),
    ],
)
def test_an_exact_pin_of_a_kept_wheel(site, requirement, spared):
    publish(site, "acme-core", "1.0.dev1+cpu", "1.0.dev1+cu124")
    publish(site, "zeta", "2.0", headers=[f"Requires-Dist: {requirement}"])
    prune_channel(site, Retention(0), projects=["Acme_Core"])
    assert sorted(versions(site)) == [*spared, "2.0"]


@pytest.mark.parametrize(
    ("requirement", "spared"),
    [
        ("core>0.9,<1.0.dev4", ["core 1.0.dev2"]),  # The third is yanked.
        ("core>=1.0.dev1,<1.0.dev2 ; extra == 'gpu'", ["core 1.0.dev1"]),
        ("core==1.0.*", ["core 1.0.dev4"]),
        ("core>=1.0.dev1", []),
        ("core<1.0.dev3,>=0.9", []),
        ("core", []),
    ],
)
def test_the_only_version_that_fits_a_kept_wheel_s_range_stays(site, requirement, spared):
    publish(site, "core", "0.9", *(f"1.0.dev{night}" for night in range(1, 5)), "2.0.dev1")
    yank(site, "core==1.0.dev3")
    publish(site, "app", "1.0", headers=[f"Requires-Dist: {requirement}"])
    drop_packages(site)
    assert list(prune_channel(site, Retention(1)).spared) == spared
    assert set(held(site)) == {"app 1.0", "core 0.9", "core 2.0.dev1", *spared}


def test_a_number_in_a_label_is_no_git_hash(site):
    publish(site, "acme", "1.0.dev1+cuda.1108001", "1.0.dev2+cuda.1204001")
    assert prune_channel(site, Retention(1)).versions == ()


def test_pins_hold_in_a_chain_and_end_with_their_holder(site, tmp_path):
    for night in (1, 2, 3):
        for name, other in ("ab", "bc", "cb"):
            pin = f"Requires-Dist: {other}==1.dev{night}"
            publish(site, name, f"1.dev{night}", headers=[pin])
    add_to_channel(site, make_sdist(tmp_path, "top", "1.0", ["Requires-Dist: a==1.dev1"]))
    drop_packages(site)
    pruned = prune_channel(site, Retention(1))
    assert list(map(str, pruned.versions)) == ["a 1.dev2", "b 1.dev2", "c 1.dev2"]
    assert pruned.spared == {
        "a 1.dev1": "top-1.0.tar.gz",
        "b 1.dev1": "a-1.dev1-py3-none-any.whl",
        "c 1.dev1": "b-1.dev1-py3-none-any.whl",
    }
    assert pruned.removed[:3] == tuple(
        f"simple/a/a-1.dev2-py3-none-any.whl{ending}" for ending in ("", ".metadata", ".inventory")
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "lock.txt",
            b"\xef\xbb\xbfACME==1.0.dev1 ; os_name == 'nt' \\\r\n  --hash=sha256:" + b"0" * 64,
        ),
        ("freeze.txt", "acme==1.0.dev1\r\n".encode("utf-16")),
        ("uv.lock", b'version = 1\n[[package]]\nname = "acme"\nversion = "1.0.dev1"\n'),
    ],
)
def test_what_a_lock_pins_stays(site, tmp_path, name, text):
    publish(site, "acme", "1.0.dev1", "1.0.dev2", "1.0.dev3")
    (tmp_path / name).write_bytes(text)
    assert prune_channel(site, Retention(1, 0, [tmp_path / name])).spared == {"acme 1.0.dev1": name}
    assert versions(site) == ["1.0.dev3", "1.0.dev1"]


@pytest.mark.parametrize(
    "line", ["-c pins.txt", "-r pins.txt", "./built/acme-1.0.dev1-py3-none-any.whl"]
)
def test_a_pin_in_another_file_or_as_a_path_stays(site, tmp_path, line):
    publish(site, "acme", "1.0.dev1", "1.0.dev2")
    (tmp_path / "pins.txt").write_text("acme==1.0.dev1\n")
    (tmp_path / "lock.txt").write_text(f"six==1.17.0\n{line}\n")
    pruned = prune_channel(site, Retention(1, 0, [tmp_path / "lock.txt"]))
    assert pruned.spared == {"acme 1.0.dev1": "lock.txt"}


@pytest.mark.parametrize(
    "text",
    [None, "", "# nothing\n", "<html>Sign in</html>", "acme>=1", "six==1.0\n--what is.this"],
)
def test_nothing_is_removed_on_the_word_of_a_bad_lock(site, tmp_path, text):
    publish(site, "acme", "1.0.dev1", "1.0.dev2")
    if text is not None:
        (tmp_path / "lock.txt").write_text(text)
    with pytest.raises(InputError, match=r"lock\.txt"):
        prune_channel(site, Retention(1, 0, [tmp_path / "lock.txt"]))
    assert len(held(site)) == 2


def test_the_command_and_its_settings(site, tmp_path):
    publish(site, "acme", *(f"1.0.dev{night}" for night in range(1, 6)))
    assert "--keep N" in tfplug("channel", "prune", site, cwd=tmp_path, status=2).stderr
    (tmp_path / "lock.txt").write_text("acme==1.0.dev1\n")
    settings = '[tool.tfplug.channel]\nkeep = 3\nkeep-locked = ["lock.txt"]\n'
    (tmp_path / "pyproject.toml").write_text(settings)
    before = snapshot(site)
    dry = tfplug("channel", "prune", ".", "--dry-run", cwd=site).stdout.splitlines()
    assert dry[0] == "Kept acme 1.0.dev1, which lock.txt pins"
    assert [line.partition(" (")[0] for line in dry[1:]] == ["Would remove acme 1.0.dev2"]
    assert snapshot(site) == before
    result = json.loads(tfplug("channel", "prune", ".", "--keep", "1", "--json", cwd=site).stdout)
    assert before.keys() - snapshot(site).keys() == set(result["removed"])
    assert versions(site) == ["1.0.dev5", "1.0.dev1"]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("keep = -1", "0 or more"), ("keep-days = 3", "needs keep"), ("kep = 3", 'mean "keep"')],
)
def test_bad_settings(tmp_path, setting, cause):
    (tmp_path / "pyproject.toml").write_text(f"[tool.tfplug.channel]\n{setting}\n")
    with pytest.raises(InputError, match=cause):
        Retention.of_project(tmp_path)


def test_yank_and_list(site, set_day):
    set_day(2)
    publish(site, "acme", "1.0+cpu", "1.0+cu124", "1.1")
    windows = publish(site, "acme", "1.1", tag="py3-none-win_amd64")
    before = snapshot(site)
    result = tfplug("channel", "yank", site, "Acme", "1.0", "--reason", "crashes")
    assert result.stdout.count("Yanked acme-1.0+") == 2
    yank(site, windows.name)
    files = json.loads((site / "simple/acme/index.json").read_text())["files"]
    assert [file.get("yanked") for file in files] == [None, True, "crashes", "crashes"]
    rows = [line.split() for line in tfplug("channel", "list", site).stdout.splitlines()]
    assert [row[:3] + row[5:] for row in rows[1:]] == [
        ["acme", "1.1", "2", "2027-01-02", "1", "file"],
        ["acme", "1.0+cu124", "1", "2027-01-02", "yes:", "crashes"],
        ["acme", "1.0+cpu", "1", "2027-01-02", "yes:", "crashes"],
    ]
    listed = json.loads(tfplug("channel", "list", site, "acme", "--json").stdout)["versions"]
    assert (site / listed[0]["files"][1]["path"]).read_bytes() == windows.read_bytes()
    for version in ("1.0", "1.1"):
        yank(site, f"acme=={version}", undo=True)
    assert snapshot(site) == before


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("acmee==1.0", 'Did you mean "acme"'),
        ("acme==1.1", 'no acme 1.1. Did you mean "1.0"'),
        ("acme==x", "not a valid version"),
        ("acme", "NAME==VERSION"),
        ("acme-1.0.tar.gz", "has no file"),
    ],
)
def test_yanking_what_is_not_there(site, target, cause):
    publish(site, "acme", "1.0")
    with pytest.raises(InputError, match=cause):
        yank(site, target)


@pytest.mark.parametrize("action", [["list"], ["prune", "--keep=1"], ["yank", "acme", "1"]])
def test_only_add_makes_a_channel(site, action):
    assert "not a channel" in tfplug("channel", action[0], site, *action[1:], status=2).stderr
    assert not site.exists()
