"""What `channel add` writes, and what it refuses."""

import hashlib
import json
import re
import shutil
import zipfile

import pytest

from tensorflow_plugins import Error, InputError
from tensorflow_plugins.release import add_to_channel, yank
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
from tests.support.wheels import make_wheel


def test_both_pages_give_hash_python_metadata_and_time(site, set_day):
    set_day(2)
    wheel = publish(site, "Acme.Core", "1.0+cu124", headers=["Requires-Python: >=3.10,<4"])
    metadata = zipfile.ZipFile(wheel).read("acme_core-1.0+cu124.dist-info/METADATA")
    digests = [hashlib.sha256(data).hexdigest() for data in (wheel.read_bytes(), metadata)]
    url = "acme_core-1.0%2Bcu124-py3-none-any.whl"
    folder = site / "simple" / "acme-core"
    assert Page(folder / "index.html").anchors == [
        {
            "href": f"{url}#sha256={digests[0]}",
            "data-requires-python": ">=3.10,<4",
            "data-core-metadata": f"sha256={digests[1]}",
            "data-dist-info-metadata": f"sha256={digests[1]}",
            "data-upload-time": "2027-01-02T12:00:00Z",
        }
    ]
    assert "&gt;=3.10,&lt;4" in (folder / "index.html").read_text()
    file = {
        "filename": wheel.name,
        "url": url,
        "hashes": {"sha256": digests[0]},
        "size": wheel.stat().st_size,
        "upload-time": "2027-01-02T12:00:00Z",
        "requires-python": ">=3.10,<4",
        "core-metadata": {"sha256": digests[1]},
    }
    meta = {"api-version": "1.1"}
    assert json.loads((folder / "index.json").read_text()) == {
        "meta": meta,
        "name": "acme-core",
        "versions": ["1.0+cu124"],
        "files": [file],
    }
    root = json.loads((site / "simple" / "index.json").read_text())
    assert root == {"meta": meta, "projects": [{"name": "acme-core"}]}
    assert Page(site / "simple" / "index.html").anchors == [{"href": "acme-core/"}]
    assert check_links(site) == {wheel.name}


def test_an_sdist_has_its_python_and_no_metadata_file(site, tmp_path):
    add_to_channel(site, make_sdist(tmp_path, "acme", "1.0", ["Requires-Python: >=3.12"]))
    (anchor,) = Page(site / "simple/acme/index.html").anchors
    assert anchor["data-requires-python"] == ">=3.12"
    assert "data-core-metadata" not in anchor
    assert check_links(site) == {"acme-1.0.tar.gz"}


def test_the_command_takes_files_and_folders(site, tmp_path):
    wheel = make_wheel(tmp_path / "dist")
    make_sdist(tmp_path / "dist", "acme", "1.0")
    (tmp_path / "dist" / "SHA256SUMS").touch()
    assert tfplug("channel", "add", site, wheel).stdout == f"Added {wheel.name}\n"
    result = json.loads(tfplug("channel", "add", site, tmp_path / "dist", "--json").stdout)
    assert (result["added"], result["unchanged"]) == (["acme-1.0.tar.gz"], [wheel.name])


def test_the_same_bytes_again_change_nothing(site, set_day):
    wheel = publish(site, "acme", "1.0.dev1")
    publish(site, "acme", "1.0.dev2")
    times = {name: (site / name).stat().st_mtime_ns for name in snapshot(site)}
    set_day(20)
    assert add_to_channel(site, wheel) == ((), (wheel.name,))
    assert {name: (site / name).stat().st_mtime_ns for name in snapshot(site)} == times


@pytest.mark.parametrize(
    "spelling", ["acme-1.0-py2.py3", "Acme-1.0-py2.py3", "acme-1.0.0-py2.py3", "acme-1.0-py3.py2"]
)
def test_other_bytes_under_a_known_name_are_refused(site, tmp_path, spelling):
    publish(site, "acme", "1.0", tag="py2.py3-none-any")
    before = snapshot(site)
    other = make_wheel(tmp_path / "dist", files={"acme.py": ""})
    other.rename(other.with_name(f"{spelling}-none-any.whl"))
    make_wheel(tmp_path / "dist", "aardvark")
    result = tfplug("channel", "add", site, tmp_path / "dist", "--force", status=1)
    assert "differs from the channel's acme-1.0-py2.py3-none-any.whl" in result.stderr
    assert snapshot(site) == before


def test_two_files_of_one_name_in_one_call(site, tmp_path):
    first, copy = make_wheel(tmp_path / "a"), make_wheel(tmp_path / "b")
    with pytest.raises(Error, match="differs"):
        add_to_channel(site, [first, make_wheel(tmp_path / "c", files={"acme.py": ""})])
    assert add_to_channel(site, [first, copy]) == ((first.name,), ())


def test_a_file_that_the_record_lacks_is_not_overwritten(site, tmp_path):
    publish(site, "acme", "0.9")
    stray = make_wheel(site / "simple" / "acme", files={"acme.py": ""})
    with pytest.raises(Error, match="differs"):
        add_to_channel(site, make_wheel(tmp_path))
    add_to_channel(site, stray)
    assert stray.name in check_links(site)


@pytest.mark.parametrize(
    ("there", "nightly", "advice"),
    [
        ("1.0", "1.0.dev20270102", "Raise the version"),
        ("1.0rc1", "1.0.dev20270102", "Raise the version"),
        ("1.0.dev20270103+cpu", "1.0.dev20270102+cu124", "Check the date"),
        ("1.0.dev2027010213", "1.0.dev20270103", "has an hour"),
    ],
)
def test_a_nightly_below_the_newest_needs_force(site, tmp_path, there, nightly, advice):
    publish(site, "acme", there)
    wheel = make_wheel(tmp_path, version=nightly)
    with pytest.raises(Error, match=f"sorts below.*{advice}") as raised:
        add_to_channel(site, wheel)
    assert not isinstance(raised.value, InputError)
    add_to_channel(site, wheel, force=True)
    assert held(site) == [f"acme {there}", f"acme {nightly}"]


def test_what_may_come_late_without_force(site):
    publish(site, "acme", "2.0.dev1+cu124", "2.0.dev1+cpu", "2.0.dev2+cpu", "1.9", "9.0")
    publish(site, "acme", "2.0.dev1+cpu", tag="py3-none-win_amd64")
    yank(site, "acme==9.0")
    publish(site, "acme", "2.0.dev3")
    assert len(check_links(site)) == 7


def test_pages_are_updated_without_the_older_files(site, tmp_path, set_day):
    set_day(1)
    old = publish(site, "acme", "1.0.dev1", headers=["Requires-Python: >=3.10"])
    publish(site, "other", "1.0")
    bucket = shutil.copytree(site, tmp_path / "bucket")
    drop_packages(site)
    for folder in (site, bucket):
        publish(folder, "acme", "1.0.dev2")
    assert snapshot(site).items() < snapshot(bucket).items()
    assert add_to_channel(site, old) == ((), (old.name,))
    assert (site / "simple/acme" / old.name).read_bytes() == old.read_bytes()
    assert snapshot(site).items() < snapshot(bucket).items()


def test_an_add_reads_nothing_of_other_projects(site):
    publish(site, "other", "1.0")
    shutil.rmtree(site / "simple" / "other")
    publish(site, "acme", "1.0")
    assert "other==1.0" in Page(site / "index.html").text


def test_text_from_a_wheel_stays_text(site):
    text = '"><script>alert(1)</script><a href="x">&amp;{name}<!-- totals -->\x1b'
    publish(site, "acme", "1.0", "1.1", headers=[f"Summary: {text}", f"Requires-Python: {text}"])
    yank(site, "acme==1.0", text)
    shown = text.replace("\x1b", r"\x1b")
    front, links = Page(site / "index.html"), Page(site / "simple/acme/index.html")
    assert shown in front.text
    assert (front.tags.count("script"), len(front.anchors)) == (1, 2)
    assert "script" not in links.tags
    assert [it["data-requires-python"] for it in links.anchors] == [shown, shown]
    assert links.anchors[1]["data-yanked"] == shown


def test_the_front_page_has_the_newest_of_each_label_and_the_newest_release(site):
    publish(site, "acme", "0.8", "0.9", "1.0.dev1+cpu", "1.0.dev2+cpu", "1.0.dev2", "1.0.dev3")
    publish(site, "epochal", "1!2.0", headers=["Summary: Grüße"], tag="py3-none-win_amd64")
    yank(site, "acme==1.0.dev3")
    text = Page(site / "index.html").text
    assert re.findall(r"&& pip install (\S+)", text) == [
        "acme===1.0.dev2",
        "acme==1.0.dev2+cpu",
        "acme==0.9",
        "'epochal==1!2.0'",
    ]
    assert re.search(r"Grüße.*windows-x86_64 · 1 file · \d+ B", text, re.DOTALL)


def cut_short(wheel):
    wheel.write_bytes(wheel.read_bytes()[:-30])
    return wheel


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (cut_short, "is truncated"),
        (lambda it: it.rename(it.with_name("acme-2.0-py3-none-any.whl")), "acme 1.0"),
        (lambda it: it.rename(it.with_name("other-1.0-py3-none-any.whl")), "acme 1.0"),
        (lambda it: it.rename(it.with_name("acme-x-py3-none-any.whl")), "invalid version"),
        (lambda it: it.rename(it.with_name("..-1.0-py3-none-any.whl")), "valid project name"),
        (lambda it: it.rename(it.with_name("acme-1.0.tar.gz")), "cannot be unpacked"),
        (lambda it: it.rename(it.with_name("acme.zip")), "is not named as"),
        (lambda it: it.with_name("absent-1.0.tar.gz"), "does not exist"),
        (lambda it: make_sdist(it.parent, "a", "1").rename(it.with_name("b-1.tar.gz")), "a 1"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_added(site, tmp_path, spoil, cause):
    publish(site, "acme", "0.9")
    before, bad = snapshot(site), spoil(make_wheel(tmp_path))
    with pytest.raises(InputError, match=f"{re.escape(bad.name)}.*{cause}"):
        add_to_channel(site, [make_wheel(tmp_path, "good"), bad])
    assert snapshot(site) == before
    assert [path.name for path in (site / ".tfplug-channel").iterdir()] in (["lock"], [])


@pytest.mark.parametrize("page", ["index.html", "simple/acme/index.html"])
def test_another_site_is_not_overwritten(site, page):
    (site / page).parent.mkdir(parents=True)
    (site / page).write_text("mine")
    with pytest.raises(InputError, match="not a channel"):
        publish(site, "acme", "1.0")
    assert snapshot(site) == {page: b"mine"}


def test_arguments_in_the_wrong_order(site, tmp_path):
    site.mkdir()
    wheel = make_wheel(site)
    assert "folder first" in tfplug("channel", "add", wheel, site, status=2).stderr
    result = tfplug("channel", "add", "https://example.org/site", wheel, cwd=tmp_path, status=2)
    assert "a folder on disk" in result.stderr
