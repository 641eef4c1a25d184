"""Published wheels of awkward shapes, in a channel."""

import json
import zipfile
from email import message_from_bytes

import pytest

from tensorflow_plugins.release import add_to_channel
from tests.channel.support import check_links, held
from tests.support.corpus import AWKWARD, download_all, download_sdist


@pytest.mark.wide
def test_the_pages_agree_with_each_wheel_s_own_metadata(site):
    wheels = download_all(AWKWARD)
    add_to_channel(site, wheels)
    assert check_links(site) == {wheel.name for wheel in wheels}
    pages = (json.loads(page.read_text()) for page in site.glob("simple/*/index.json"))
    listed = {file["filename"]: file for page in pages for file in page["files"]}
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            names = (it for it in archive.namelist() if it.endswith(".dist-info/METADATA"))
            metadata = archive.read(min(names, key=lambda name: name.count("/")))
        assert next(site.rglob(f"{wheel.name}.metadata")).read_bytes() == metadata
        python = message_from_bytes(metadata)["Requires-Python"]
        assert listed[wheel.name].get("requires-python") == python


@pytest.mark.wide
def test_sdists_whose_names_are_spelled_in_older_ways(site):
    wanted = ("Jinja2==3.1.2", "ruamel.yaml==0.18.6", "python-dateutil==2.8.2")
    sdists = list(map(download_sdist, wanted))
    add_to_channel(site, sdists)
    assert check_links(site) == {sdist.name for sdist in sdists}
    assert held(site) == ["jinja2 3.1.2", "python-dateutil 2.8.2", "ruamel-yaml 0.18.6"]
