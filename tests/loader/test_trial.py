"""Real trials, mostly without an import beside them."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorflow_plugins_loader.plugin import Registered
from tensorflow_plugins_loader.trial.runner import Trial
from tensorflow_plugins_loader.trial.verdicts import Pass, TrialPlugin
from tests.loader import native
from tests.loader.support import drop, observe, write

KERNELS = Pass(("kernels",))


@pytest.fixture
def witness(tmp_path, monkeypatch):
    monkeypatch.setenv("WITNESS", str(tmp_path / "witness"))
    monkeypatch.setenv("LOCK", str(tmp_path / "lock"))
    return tmp_path / "witness"


@pytest.fixture
def trial(tensorflow, witness, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tensorflow.python))
    monkeypatch.setattr(sys, "base_exec_prefix", str(tensorflow.prefix))

    def verdicts(*libraries, timeout=60):
        plugins = [TrialPlugin(str(n), ((str(path),),)) for n, path in enumerate(libraries)]
        found = Trial(plugins, str(tensorflow.site / "tensorflow"), timeout).verdicts
        return [found[plugin.name] for plugin in plugins]

    return verdicts


def test_twenty_plugins_need_one_process(trial, witness, tmp_path):
    code = native.witnessed("good").read_bytes()
    libraries = [write(tmp_path / f"lib{n}.so", code + bytes([n])) for n in range(20)]
    assert trial(*libraries) == [KERNELS] * 20
    processes = native.witnesses(witness, "good")
    assert (len(processes), len(set(processes))) == (20, 1)


def test_each_trial_meets_the_driver_that_is_there_now(trial, tmp_path):
    driver = native.plain("void driver(void) {}", "libdriver.so")
    library = write(tmp_path / "lib.so", native.needing(driver, "-Wl,-rpath,$ORIGIN"))
    assert "libdriver.so" in trial(library)[0].faults[0].message
    write(tmp_path / "libdriver.so", driver)
    assert trial(library) == [KERNELS]
    write(tmp_path / "libdriver.so", native.plain("void driver(void) { abort(); }", "libdriver.so"))
    assert trial(library)[0].exit_status == -6


def test_an_init_that_cannot_be_called_twice_still_passes(trial, tensorflow, tmp_path):
    once = native.device(tensorflow, "ONCE", init=native.TAKE_LOCK)
    assert trial(once) == [Pass(("device",), Registered(devices=("ONCE",)))]
    assert not (tmp_path / "lock").exists()


@pytest.mark.parametrize("habit", ["abort();", "*(volatile int*)0 = 0;", "for (;;) pause();"])
def test_another_plugins_end_leaves_no_lock_file(trial, tmp_path, habit):
    locking, fault = trial(native.on_init(native.TAKE_LOCK), native.on_init(habit), timeout=2)
    assert (locking, fault.stage) == (KERNELS, "init")
    assert not (tmp_path / "lock").exists()


def test_an_exit_handler_that_hangs_is_cut_short(trial, monkeypatch):
    monkeypatch.setattr("tensorflow_plugins_loader.trial.runner.EXIT_SECONDS", 0.2)
    source = "void hang(void) { for (;;) pause(); } void TF_InitKernel(void) { atexit(hang); }"
    assert trial(native.plain(source)) == [KERNELS]


def test_a_library_may_import_a_module_of_the_programs(trial, site):
    write(site / "acme_settings.py", "")
    sys.path += [f"/{'long' * 20}/{number}" for number in range(2000)]  # More than a pipe holds.
    source = """
    void* PyImport_ImportModule(const char*);
    void TF_InitKernel(void) { if (!PyImport_ImportModule("acme_settings")) abort(); }
    """
    assert trial(native.plain(source)) == [KERNELS]


def test_an_isolated_child_opens_the_libraries_as_the_import_does(environment, witness, tmp_path):
    """Their order decides which copy of a symbol each library gets, above all on macOS."""
    source = """
    #include <link.h>
    #include <string.h>
    void TF_InitKernel(void) {
      for (struct link_map* library = _r_debug.r_map; library; library = library->l_next)
        if (strstr(library->l_name, "-packages/tensorflow/"))
          witness(strrchr(library->l_name, '/') + 1);
    }
    """
    drop(environment.site, "lister", native.plain(source))
    write(tmp_path / "json.py", "raise SystemExit('the working folder was searched')")
    variables = {"PYTHONHOME": tmp_path / "nowhere", "PYTHONPATH": tmp_path}
    run = observe(environment, "import tensorflow", "-I", env=variables, cwd=tmp_path)
    assert run.statuses == {"lister": "loaded"}

    opened = {}
    for name, process in map(str.split, witness.read_text().splitlines()):
        if name != "_pywrap_tf2.so":  # 2.15 opens it first, and it links to none of the others.
            opened.setdefault(process, []).append(name)
    in_child, in_import = opened.values()
    end = in_import.index("_pywrap_tensorflow_internal.so") + 1
    assert in_child[0] == "_pywrap_cpu_feature_guard.so"
    assert in_child[:end] == in_import[:end]


def test_a_pass_is_not_remembered(trial, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_PLUGINS_CACHE_DIR", str(tmp_path / "cache"))
    moody = native.on_init('if (getenv("DIE")) abort();')
    assert trial(moody) == [KERNELS]
    monkeypatch.setenv("DIE", "1")
    assert trial(moody)[0].exit_status == -6
    assert not (tmp_path / "cache").exists()


@pytest.mark.wide
def test_32_trials_run_at_once(trial):
    library = native.witnessed("good")
    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(lambda _: trial(library), range(32))) == [[KERNELS]] * 32
