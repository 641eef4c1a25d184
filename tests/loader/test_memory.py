"""When a pass counts. Trials here are real, though mostly without an import beside them."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorflow_plugins_loader.plugin import Registered
from tensorflow_plugins_loader.trial import pass_cache as memory
from tensorflow_plugins_loader.trial.pass_cache import MAX_FILES, Memory, conditions
from tensorflow_plugins_loader.trial.runner import Trial
from tensorflow_plugins_loader.trial.verdicts import LoadFault, Pass, TrialPlugin
from tests.loader import native
from tests.loader.support import as_user, drop, observe, write
from tests.support.processes import run

PASSES = {"acme": Pass(("ops",), Registered(ops=("Echo",)))}
KERNELS = Pass(("kernels",))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_PLUGINS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("WITNESS", str(tmp_path / "witness"))
    return tmp_path / "cache"


@pytest.fixture
def processes(tmp_path):
    return lambda word: len(set(native.witnesses(tmp_path / "witness", word)))


@pytest.fixture
def trial(tensorflow, cache, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tensorflow.python))

    def verdicts(*libraries):
        candidates = [TrialPlugin(library.stem, (str(library),)) for library in libraries]
        running = Trial(candidates, tensorflow.site / "tensorflow", 60)
        running.start()
        return list(running.verdicts().values())

    return verdicts


def test_twenty_plugins_need_one_process_and_then_none(trial, processes, tmp_path):
    code = native.witnessed("good").read_bytes()
    libraries = [write(tmp_path / f"lib{n}.so", code + bytes([n])) for n in range(20)]
    assert trial(*libraries) == trial(*libraries) == [KERNELS] * 20
    assert len(native.witnesses(tmp_path / "witness", "good")) == 20
    assert processes("good") == 1
    trial(*libraries[:1])
    assert processes("good") == 2


def test_other_bytes_at_the_same_size_and_time_are_tried(trial, processes, tmp_path):
    library = write(tmp_path / "lib.so", native.witnessed("good"))
    trial(library)
    before = library.stat()
    with library.open("r+b") as file:
        file.write(b"junk")
    os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert isinstance(trial(library)[0], LoadFault)


def test_installing_a_driver_is_enough(trial, tmp_path):
    driver = native.plain("void driver(void) {}", "libdriver.so")
    library = write(tmp_path / "lib.so", native.needing(driver, "-Wl,-rpath,$ORIGIN"))
    assert "libdriver.so" in trial(library)[0].message
    write(tmp_path / "libdriver.so", driver)
    assert trial(library) == [KERNELS]


def test_a_cache_folder_that_cannot_be_made(trial, cache):
    write(cache, "a file")
    assert trial(native.witnessed("good")) == [KERNELS]


def test_a_user_without_a_home(trial, tmp_path, monkeypatch):
    for name in ("TF_PLUGINS_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    library = native.witnessed("good")
    monkeypatch.chdir(tmp_path)
    assert trial(library) == [KERNELS]
    assert os.listdir() == ["witness"]


def test_an_init_that_cannot_be_called_twice_still_passes(trial, tensorflow):
    once = native.device(tensorflow, "ONCE", init="static int calls; if (calls++) abort();")
    assert trial(once) == [Pass(("device",), Registered(devices=("ONCE",)))]


def test_a_death_while_loading_a_remembered_library(environment, cache, processes):
    drop(environment.site, "moody", native.on_init('witness("m"); if (getenv("DIE")) abort();'))
    assert observe(environment).statuses == {"moody": "loaded"}
    assert processes("m") == 2
    environment.run("-c", "import tensorflow", env={"DIE": 1}, status=-signal.SIGABRT)
    assert processes("m") == 3  # There was no trial.
    assert "aborts the process" in observe(environment, env={"DIE": 1}).warning("moody")


@pytest.mark.parametrize("change", ["tensorflow", "cpu", "library path"])
def test_a_pass_depends_on(change, tmp_path, monkeypatch):
    library = write(tmp_path / "tensorflow" / "libtensorflow_framework.so.2", "old")
    cpu = write(tmp_path / "cpuinfo", "processor: 0\nflags: avx avx2\ncpu MHz: 1\n")
    monkeypatch.setattr(memory, "_CPU_INFO", cpu)
    before = conditions(library.parent)
    cpu.write_text(cpu.read_text().replace("MHz: 1", "MHz: 2"))
    assert conditions(library.parent) == before
    if change == "tensorflow":
        library.write_text("newer")
    elif change == "cpu":
        cpu.write_text("processor: 0\nflags: avx\n")
    else:
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert conditions(library.parent) != before


def test_no_garbled_entry_counts(cache):
    Memory(cache, "facts").keep(PASSES)
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    assert Memory(cache, "facts").recall() == PASSES
    assert Memory(cache, "other facts").recall() is None
    for position in range(len(whole)):
        for garbled in (whole[:position], whole[:position] + b"\xff" + whole[position + 1 :]):
            entry.write_bytes(garbled)
            assert Memory(cache, "facts").recall() is None


def test_a_load_that_did_not_end_voids_the_pass_until_the_next_one(cache):
    remembered = Memory(cache, "facts")
    remembered.keep(PASSES)
    with remembered.crash_marker():
        pass
    assert remembered.recall() == PASSES
    with pytest.raises(RuntimeError), remembered.crash_marker():
        raise RuntimeError
    assert remembered.recall() is None
    remembered.keep(PASSES)
    assert remembered.recall() == PASSES


def test_old_entries_go(cache):
    for facts in range(MAX_FILES):
        os.utime(write(cache / f"{facts}.pass", ""), (facts, facts))
    Memory(cache, "facts").keep(PASSES)
    assert len(list(cache.iterdir())) == MAX_FILES
    assert not (cache / "0.pass").exists()


USE = """
import pathlib, sys
from tensorflow_plugins_loader.trial.pass_cache import Memory, Pass
memory, passes = Memory(pathlib.Path(sys.argv[1]), "facts"), {"acme": Pass(("ops",))}
for _ in range(int(sys.argv[2])):
    print(memory.recall() in (None, passes) if sys.argv[2] != "1" else memory.recall())
    memory.keep(passes)
    with memory.crash_marker():
        pass
"""


def test_a_read_only_cache_is_not_trusted_since_a_death_could_not_be_noted(cache):
    Memory(cache, "facts").keep(PASSES)
    cache.chmod(0o555)
    assert run(*as_user(), sys.executable, "-c", USE, cache, 1).stdout == "None\n"


def test_32_processes_share_the_cache(cache):
    with ThreadPoolExecutor(32) as pool:
        results = list(pool.map(lambda _: run(sys.executable, "-c", USE, cache, 20), range(32)))
    assert {result.stdout + result.stderr for result in results} == {"True\n" * 20}
    assert [entry.suffix for entry in cache.iterdir()] == [".pass"]


@pytest.mark.wide
def test_32_trials_start_at_once(environment, cache, tensorflow, processes):
    script = f"""
from pathlib import Path
from tensorflow_plugins_loader.trial.runner import TrialPlugin, Trial
candidates = [TrialPlugin("good", ({str(native.witnessed("good"))!r},))]
trial = Trial(candidates, Path({str(tensorflow.site / "tensorflow")!r}), 30)
trial.start()
print(trial.verdicts())
"""
    with ThreadPoolExecutor(32) as pool:
        results = set(pool.map(lambda _: environment.run("-c", script).stdout, range(32)))
    tried = processes("good")
    assert results == {environment.run("-c", script).stdout} == {f"{ {'good': KERNELS} }\n"}
    assert processes("good") == tried
