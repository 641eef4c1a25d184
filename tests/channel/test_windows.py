"""A channel on Windows CPython, under Wine."""

import pytest

from tests.channel.support import check_links, held
from tests.support.wheels import make_wheel
from tests.support.wine import WindowsEnvironment

pytestmark = pytest.mark.wide

# Windows refuses to replace the page and to remove the wheel until the reader closes them.
WHILE_READ = """
import threading
from tensorflow_plugins.release import Retention, prune_channel

page = open("site/simple/acme/index.html")
wheel = open("site/simple/acme/acme-1.0.dev1+cpu-py3-none-any.whl")
threading.Timer(2, page.close).start()
threading.Timer(3, wheel.close).start()
prune_channel("site", Retention(1))
assert page.closed and wheel.closed
"""


def test_add_diff_and_prune_beside_a_reader(site, tmp_path):
    windows = WindowsEnvironment.create(tmp_path / "environment")
    for night in (1, 2):
        make_wheel(
            tmp_path / "dist", version=f"1.0.dev{night}+cpu", headers=["Summary: Grüße 日本"]
        )
    windows.tfplug("channel", "add", "site", "dist", cwd=tmp_path)
    assert "no change" in windows.tfplug("diff", "site", "site", cwd=tmp_path).stdout
    windows.run("-c", WHILE_READ, cwd=tmp_path)
    assert held(site) == ["acme 1.0.dev2+cpu"]
    assert check_links(site) == {path.name for path in site.rglob("*.whl")}
    assert "Grüße 日本" in (site / "index.html").read_text("utf-8")
