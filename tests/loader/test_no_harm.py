"""A program that works on stock TensorFlow works the same with the toolkit, and is still guarded.

Each set-up runs with and without the start-up file. The good plugin is in the stock folder.
A second one with the same needs aborts; it has an entry point, so only the toolkit meets it.
"""

import json
import os
import shlex
import socket
import subprocess
import urllib.request
import zipfile

import pytest

from tests.loader import native
from tests.loader.hosts import GEVENT, GUNICORN, HOSTS, MANY_HABITS, Host, driver, plugin_library
from tests.loader.support import drop, install_package, observe, write
from tests.support.downloads import cached
from tests.support.environments import Environment, Installation
from tests.support.processes import run, uv
from tests.support.templates import template_example, template_wheel

SCRIPT = """
import contextlib, ctypes, json, os, signal, sys
FOLDER = os.path.dirname(os.path.abspath(__file__))

def finish():
    import tensorflow as tf
    toolkit = sys.modules.get("tensorflow_plugins_loader.loading.session")
    seen = dict(
        sum=int(tf.add(1, 2)),
        calls=ctypes.c_int.in_dll(ctypes.CDLL({library!r}), "calls").value,
        report={{one.name: one.reason for one in toolkit.SESSION.report()}} if toolkit else None,
    )
    with open(f"{{FOLDER}}/seen.json", "w") as file:
        json.dump(seen, file)
    signal.setitimer(signal.ITIMER_REAL, 0)

{before}
{importing}
if __name__ == "__main__":
    finish()
"""


def with_packages(environment, tensorflow, *requirements):
    def install(folder):
        uv("pip", "install", "--python", tensorflow.python, "--target", folder, *requirements)

    folder = cached("hosts", "-".join((*requirements, tensorflow.site.parent.name)), install)
    write(environment.site / "hosts.pth", f"{folder}\n")


def compare(environment, folder, host, start=None):
    """`start(script, variables)` runs the program, by default with the environment's Python."""
    (environment.prefix / "lib64").unlink(missing_ok=True)  # The stock scan would load twice.
    write(folder / "libdriver.so", driver())
    library = drop(environment.site, "good", plugin_library(host.plugin, "calls++;"))
    if host.is_tried and host.plugin != "lock":
        last_words = 'fputs("the second", stderr); abort();'
        install_package(environment.site, "second", "", plugin_library(host.plugin, last_words))
    code = SCRIPT.format(library=str(library), before=host.before, importing=host.importing)
    script = write(folder / "program.py", code)
    variables = {name: value.format(folder=folder) for name, value in host.variables.items()}
    variables["LOCK"] = folder / "lock"

    def once():
        (folder / "seen.json").unlink(missing_ok=True)
        if start:
            output = start(script, variables)
        else:
            output = environment.run(*host.options, script, env=variables, cwd=folder).stderr
        return json.loads((folder / "seen.json").read_text()), output

    ours, output = once()
    (environment.site / "tensorflow_plugins.pth").unlink()
    stock, _ = once()
    report = ours.pop("report")
    assert stock.pop("report") is None
    assert ours == stock == {"sum": 3, "calls": 1}
    assert report.pop("good") is report.pop("board", None) is None
    assert all("aborts the process while loading (the second)" in why for why in report.values())
    assert len(report) == (host.is_tried and host.plugin != "lock")
    assert output.count("were not tried first") == (not host.is_tried)
    return output


def test_many_habits_in_one_program(environment, tmp_path):
    compare(environment, tmp_path / "program", MANY_HABITS)


@pytest.mark.wide
@pytest.mark.parametrize("name", HOSTS)
def test_a_host_program(name, environment, tensorflow, tmp_path):
    if HOSTS[name].packages:
        with_packages(environment, tensorflow, *HOSTS[name].packages)
    compare(environment, tmp_path / "program", HOSTS[name])


@pytest.mark.wide
@pytest.mark.parametrize("version", ["2.18", "2.19"])
def test_conda_forges_tensorflow(version, tmp_path):
    conda = Installation.of(f"conda:{version}")
    environment = Environment.create(tmp_path / "environment", conda)
    with zipfile.ZipFile(template_wheel("device", conda)) as wheel:
        board = drop(tmp_path, "board", wheel.read("acme_device/libacme_device.so"))
    variables = {"TF_PLUGGABLE_DEVICE_LIBRARY_PATH": str(board)}
    host = Host(importing=template_example("device"), variables=variables)
    compare(environment, tmp_path / "program", host)


@pytest.mark.wide
def test_a_limit_that_allows_no_process_or_thread(environment, tmp_path):
    before = """
import resource
if os.getuid() == 0:  # The limit does not bind a process whose real user is root.
    os.setresuid(65534, 0, 0)
_, hard = resource.getrlimit(resource.RLIMIT_NPROC)
resource.setrlimit(resource.RLIMIT_NPROC, (1, hard))
"""
    # TensorFlow can be imported without threads, but needs them to run an op.
    allow = "import tensorflow; resource.setrlimit(resource.RLIMIT_NPROC, (hard, hard))"
    without_rights = ["setpriv", "--bounding-set=-sys_resource,-sys_admin"] * (os.getuid() == 0)

    def start(script, variables):
        variables |= {"OPENBLAS_NUM_THREADS": 1}
        return run(*without_rights, environment.python, script, env=variables).stderr

    output = compare(environment, tmp_path / "program", Host(before, allow, is_tried=False), start)
    assert "could not be started (Resource temporarily unavailable)" in output


@pytest.mark.wide
def test_gunicorn_with_gevent_workers(environment, tensorflow, tmp_path):
    with_packages(environment, tensorflow, GEVENT, GUNICORN)
    application = """
import tensorflow
def application(environ, start_response):
    finish()
    start_response("200 OK", [])
    return [b"done"]
"""

    def start(script, variables):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            command = [environment.python, "-m", "gunicorn", "-k", "gevent", "--timeout", "300"]
            command += ["--bind", f"fd://{listener.fileno()}", "program"]
            options = {"cwd": script.parent, "pass_fds": [listener.fileno()], "text": True}
            with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as server:
                try:
                    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
                    with direct.open(address, timeout=300) as response:
                        assert response.read() == b"done"
                finally:
                    server.terminate()
                return server.communicate()[1]

    compare(environment, tmp_path / "program", Host(importing=application), start)


EMBEDDING = """
#include <Python.h>
int main(int count, char** arguments) {
  Py_Initialize();
  return PyRun_SimpleString(arguments[1]) || Py_FinalizeEx();
}
"""


@pytest.mark.wide
def test_an_embedded_python_with_another_first_on_the_path(environment, tmp_path):
    ask = "import sysconfig as s; print(*s.get_config_vars('BINDIR', 'VERSION'))"
    folder, version = environment.run("-c", ask).stdout.split()
    flags = run(f"{folder}/python{version}-config", "--includes", "--ldflags", "--embed").stdout
    program = tmp_path / "application"
    rpath = f"-Wl,-rpath,{folder}/../lib"
    run(
        "cc",
        "-x",
        "c",
        "-",
        "-o",
        program,
        "-rdynamic",
        *shlex.split(flags),
        rpath,
        input=EMBEDDING,
    )
    impostor = write(tmp_path / "bin" / "python3", f"#!/bin/sh\ntouch {tmp_path}/started\n")
    impostor.chmod(0o755)

    def start(script, variables):
        code = (
            f"import runpy, site, sys; assert sys.executable == {str(impostor)!r}\n"
            f"site.addsitedir({str(environment.site)!r})\n"
            f"runpy.run_path({str(script)!r}, None, '__main__')"
        )
        path = os.pathsep.join([str(impostor.parent), os.environ["PATH"]])
        return run(program, code, env=variables | {"PATH": path}).stderr

    compare(environment, tmp_path / "program", Host(), start)
    assert not (tmp_path / "started").exists()


def test_only_a_device_plugin_makes_the_import_list_devices(environment, tensorflow, tmp_path):
    """Listing them starts CUDA on a GPU build. A device that tells when it is counted stands in."""
    board = native.device(tensorflow, "BOARD", count='witness("listed"); *count = 1;')
    ops = native.ops(tensorflow, 'define("Echo");', constructor=False)
    install_package(environment.site, "echo", "", ops)
    install_package(tmp_path / "later", "board", "", board)
    install_package(tmp_path / "last", "more", "", native.witnessed("more"))
    script = f"""
        import os, sys, tensorflow_plugins as tfp
        from tensorflow.python.eager import context
        seen["listed"] = getattr(context.context_safe(), "_physical_devices", None)
        seen["calls"] = []
        for folder in ("later", "last"):
            sys.path.append({str(tmp_path)!r} + "/" + folder)
            tfp.load()
            lines = open(os.environ["WITNESS"]).read().splitlines()
            seen["calls"].append(lines.count(f"listed {{os.getpid()}}"))
    """
    result = observe(environment, script, env={"WITNESS": tmp_path / "witness"})
    assert set(result.statuses.values()) == {"loaded"}
    assert result.seen["listed"] is None
    assert result.seen["calls"][0] == result.seen["calls"][1] > 0
