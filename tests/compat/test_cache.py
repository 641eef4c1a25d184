import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_release.compat import compat
from tensorflow_plugins_release.compat import export_cache as entries
from tests.compat.standins import FRAMEWORK, LACKING, PLUGIN, plugin_wheel, tensorflow_wheel


@pytest.fixture
def plugin(tmp_path):
    return plugin_wheel(tmp_path, PLUGIN)


@pytest.fixture
def build(tmp_path):
    return tensorflow_wheel(tmp_path, FRAMEWORK)


def check(plugin, build):
    """Whether it fits, and the projects whose libraries had to be read."""
    read = set()
    report = compat(plugin, build, progress=lambda label, *_: read.add(label.split()[1]))
    return report.verdicts[0].fits, read


def test_a_build_is_read_once_wherever_it_lies(plugin, build, tmp_path):
    assert check(plugin, build) == (True, {"acme", "tensorflow-cpu"})
    assert check(plugin, build.rename(tmp_path / "renamed.whl")) == (True, {"acme"})


def test_a_large_plugin_is_read_once_too(tmp_path):
    versioned = replace(FRAMEWORK, version="tensorflow")
    padded = replace(PLUGIN, needs=(versioned,)).build().read_bytes() + bytes(33 << 20)
    plugin = plugin_wheel(tmp_path, files={"libacme.so": padded})
    build = tensorflow_wheel(tmp_path, replace(LACKING, version="VERS_1.0"))
    first = compat(plugin, build)
    assert [problem.kind for problem in first.verdicts[0].problems] == ["version", "symbol"]
    assert compat(plugin, build) == first
    assert check(plugin, build) == (False, set())


def test_the_same_name_and_time_do_not_make_the_same_wheel(plugin, build, tmp_path):
    assert check(plugin, build)[0]
    before = build.stat()
    tensorflow_wheel(tmp_path, LACKING)
    os.utime(build, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not check(plugin, build)[0]


@pytest.mark.parametrize(
    "garble",
    [lambda data: b"", lambda data: data[:-8], lambda data: data[:-8] + bytes(8), bytes.upper],
)
def test_a_garbled_entry_is_replaced(plugin, build, cache, garble):
    check(plugin, build)
    (entry,) = cache.iterdir()
    entry.write_bytes(garble(whole := entry.read_bytes()))
    assert check(plugin, build) == (True, {"acme", "tensorflow-cpu"})
    assert entry.read_bytes() == whole


def test_another_builds_entry_is_not_believed(plugin, build, cache, tmp_path):
    check(plugin, build)
    (fitting,) = cache.iterdir()
    lacking = tensorflow_wheel(tmp_path / "other", LACKING)
    check(plugin, lacking)
    (other,) = set(cache.iterdir()) - {fitting}
    shutil.copy(fitting, other)
    assert not check(plugin, lacking)[0]


def test_a_cache_that_cannot_be_written_costs_only_time(plugin, build, cache):
    cache.parent.write_text("a file where the folder should be")
    assert check(plugin, build) == check(plugin, build) == (True, {"acme", "tensorflow-cpu"})


def test_many_may_fill_it_at_once(plugin, build, cache):
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: check(plugin, build)[0], range(16)))
    assert len(list(cache.iterdir())) == 1


def test_a_wheel_that_changes_meanwhile_is_not_remembered(plugin, build, cache):
    def touch(label, done, total):
        if "tensorflow" in label:
            os.utime(build, (done, total))

    with pytest.raises(Error, match="changed while it was being read"):
        compat(plugin, build, progress=touch)
    assert not cache.exists()


def test_the_oldest_entries_give_way(plugin, build, cache):
    cache.mkdir(parents=True)
    for age in range(entries.MAX_ENTRIES):
        (cache / str(age)).touch()
        os.utime(cache / str(age), (1000 - age, 1000 - age))
    check(plugin, build)
    assert len(list(cache.iterdir())) == entries.MAX_ENTRIES
    assert not (cache / str(entries.MAX_ENTRIES - 1)).exists()
    assert check(plugin, build) == (True, {"acme"})
