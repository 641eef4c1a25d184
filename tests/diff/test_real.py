"""Published wheels whose differences are known."""

import pytest

from tensorflow_plugins.release import Scheme, add_to_channel, diff, stamp
from tests.channel.support import drop_packages
from tests.diff.support import changes_of
from tests.support.downloads import download_wheel
from tests.support.processes import tfplug

pytestmark = pytest.mark.wide


def test_what_broke_in_tensorflow_text(tmp_path):
    versions = ("2.20.1", "2.21.0", "2.21.1")
    good, broken, mended = (download_wheel(f"tensorflow-text=={it}") for it in versions)
    lines = tfplug("diff", good, broken, status=1).stdout.splitlines()
    assert [line for line in lines if line.startswith("  ! symbol")] == [
        "  ! symbol newly needed: icudt77_dat "
        "(by libpybinds_library_common.so, and nothing defines it)"
    ]
    assert diff(broken, mended).ok
    assert changes_of(diff(mended, broken))[0] == "! symbol newly needed: icudt77_dat"
    add_to_channel(tmp_path, good)
    drop_packages(tmp_path)
    assert diff(tmp_path, broken) == diff(good, broken)


@pytest.mark.parametrize(
    "requirement",
    ["tensorflow-cpu==2.22.1", "numpy==2.4.6", "dask==2024.8.0", "jax==0.4.35", "ruff==0.17.8"],
)
def test_a_real_wheel_and_its_nightly_do_not_differ(tmp_path, requirement):
    wheel = download_wheel(requirement)
    stamp(wheel, Scheme.nightly("20270102"), name="{name}-nightly", output=tmp_path)
    (nightly,) = tmp_path.iterdir()
    assert changes_of(diff(wheel, nightly)) == changes_of(diff(nightly, wheel)) == []
    nightly.unlink()
