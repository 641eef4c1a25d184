"""Libraries that will not link, or that die while loading, all in one import."""

import os
import resource

import pytest

from tests.loader import native
from tests.loader.support import as_user, drop, install, install_package, is_running, observe, write
from tests.support.processes import run as run_command

CAUSES = {
    "symbol": 'lacks a symbol it needs (absl::Gone(int)). Run "tfplug compat symbol"',
    "version": "needs a newer libdriver.so, with the symbol version DRIVER_2",
    "dependency": "needs libabsent.so, which was not found. Install the driver",
    "truncated": "is truncated",
    "text": "is not a library",
    "empty": "is not a library",
    "foreign": "is built for another architecture",
    "narrow": "is built for another architecture",
    "dangling": "is a link to gone.so, which is missing",
    "pipe": "cannot be read (Not a regular file)",
    "unbuilt": "libunbuilt.so is missing",
    "segfault": "crashes while loading, with signal 11",
    "abort": "aborts the process while loading (no licence)",
    "exit": "ends the process while loading, with exit status 0",
    "hang": "was still loading after 3 s",
    "error": "aborts the process while loading (the board is unplugged)",
    "lowercase": "lower",
    "counting": "crashes while loading, with signal 11",
    "half": "needs libabsent.so",
    "follower": "it must load after dependency, which failed",
}


def driver(folder, version):
    script = write(folder / f"{version}.map", f"{version} {{ global: driver; }};")
    flags = [f"-Wl,--version-script={script}"]
    return native.plain("void driver(void) {}", "libdriver.so", flags)


def will_not_link(site):
    good = native.witnessed("good").read_bytes()
    absent = native.needing(native.plain("void driver(void) {}", "libabsent.so"))
    gone = "void _ZN4absl4GoneEi(int); void TF_InitKernel(void) { _ZN4absl4GoneEi(0); }"
    drop(site, "symbol", native.plain(gone))
    drop(site, "version", native.needing(driver(site, "DRIVER_2"), "-Wl,-rpath,$ORIGIN/../old"))
    write(site / "old" / "libdriver.so", driver(site, "DRIVER_1"))
    drop(site, "dependency", absent)
    drop(site, "truncated", good[:2000])
    drop(site, "text", "version 1\noid sha256:0\n" * 9)
    drop(site, "empty", "")
    drop(site, "foreign", good[:18] + (22).to_bytes(2, "little") + good[20:])  # e_machine: s390
    drop(site, "narrow", good[:4] + b"\1" + good[5:])  # ELFCLASS32
    (site / "tensorflow-plugins" / "libdangling.so").symlink_to("gone.so")
    os.mkfifo(site / "tensorflow-plugins" / "libpipe.so")
    install(site, "unbuilt", {"u/plugin.toml": 'libraries = ["libunbuilt.so"]'}, "unbuilt = u")
    second = write(site.parent / "libsecond.so", absent.read_bytes() + b"\0")
    install_package(site, "half", "", native.witnessed("half"), second)
    install_package(site, "follower", "", native.witnessed("follower"), after=["dependency"])


def die_while_loading(site, tensorflow):
    drop(site, "segfault", native.on_open('puts("stray"); fflush(stdout); raise(SIGSEGV);'))
    drop(site, "abort", native.on_init('fputs("no licence", stderr); abort();'))
    drop(site, "exit", native.on_init('if (fork()) exit(0); witness("child"); for (;;) pause();'))
    chatter = 'for (;;) puts("stray"), fflush(stdout), usleep(1000);'
    drop(site, "hang", native.on_open(f'fork(); witness("child"); {chatter}'))
    error = 'TF_SetStatus(status, TF_INTERNAL, "the board is unplugged");'
    drop(site, "error", native.device(tensorflow, "ERROR", init=error))
    drop(site, "lowercase", native.device(tensorflow, "lower", "UPPER"))
    drop(site, "counting", native.device(tensorflow, "COUNTING", count="raise(SIGSEGV);"))


def allow_core_files():
    _, hard = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))


@pytest.fixture(scope="module")
def witness(tmp_path_factory):
    return tmp_path_factory.mktemp("witness") / "lines"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("working")


@pytest.fixture(scope="module")
def run(shared, tensorflow, witness, folder):
    will_not_link(shared.site)
    die_while_loading(shared.site, tensorflow)
    drop(shared.site, "m-good", native.witnessed("good"))
    drop(shared.site, "z-good", native.ops(tensorflow, 'define("Last");', constructor=False))
    script = """
        import os, tensorflow as tf, tensorflow_plugins as tfp
        seen.update(pid=os.getpid(), sum=int(tf.add(1, 2)), op=tfp.ops("z-good").last.__name__)
        try:
            seen["children"] = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            seen["children"] = None
        try:
            tfp.require("abort")
        except tfp.PluginError as error:
            seen["require"] = str(error)
        tfp.load()
    """
    variables = {"WITNESS": witness, "TF_PLUGINS_TRIAL_TIMEOUT": 3}
    return observe(shared, script, env=variables, cwd=folder, preexec_fn=allow_core_files)


@pytest.mark.parametrize("name", CAUSES)
def test_one_warning_names_the_cause(run, name):
    assert CAUSES[name] in run.warning(name)


def test_the_good_plugins_work(run, witness):
    assert {name for name, status in run.statuses.items() if status != "failed"} == {
        "m-good",
        "z-good",
    }
    assert (run.seen["sum"], run.seen["op"]) == (3, "last")
    assert native.witnesses(witness, "good").count(run.seen["pid"]) == 1


def test_no_part_of_a_failed_plugin_reaches_the_process(run, witness):
    assert run.seen["pid"] not in native.witnesses(witness, "half")
    assert not native.witnesses(witness, "follower")


def test_nothing_is_left_behind(run, witness, folder):
    children = native.witnesses(witness, "child")
    assert len(children) >= 3
    assert not any(map(is_running, children))
    assert run.seen["children"] is None
    assert not list(folder.iterdir())
    assert run.stdout == ""
    assert "stray" not in "".join(set(run.stderr.splitlines()) - set(run.warnings))


def test_require_raises_with_the_reason(run):
    assert run.seen["require"] == run.warning("abort")


def test_unreadable_library_under_strict(environment):
    drop(environment.site, "secret", native.witnessed("good")).chmod(0)
    script = """
import tensorflow_plugins as tfp
for attempt in range(2):
    try:
        import tensorflow
    except tfp.PluginError as error:
        print(error)
"""
    result = run_command(
        *as_user(),
        *(environment.python, "-c", script),
        env={"TF_PLUGINS_STRICT": 1},
        cwd=environment.prefix,
    )
    first, second = result.stdout.splitlines()
    assert first == second
    assert first.startswith("secret was not loaded: ")
    assert "cannot be read (Permission denied)" in first
