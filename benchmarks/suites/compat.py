"""`tfplug compat` beside the only other way to a verdict: installing TensorFlow and importing it.

The peer is given every advantage: its dependencies are installed and compiled beforehand.
"""

import os
import shutil
import sys
import zipfile
from functools import partial
from pathlib import Path

from benchmarks.measure import BIN, Comparison, call, command, compare, in_turn
from tensorflow_plugins_release.binaries.installed import InstalledLibraries
from tensorflow_plugins_release.compat import compat
from tensorflow_plugins_release.environment import read_environment
from tests.compat.real_environments import environment_with
from tests.support.downloads import download_wheel
from tests.support.environments import Environment, Installation
from tests.support.wheels import make_wheel

MAC = "macosx_12_0_arm64"
MEMORY = 500

READERS = {
    "ours": "from tensorflow_plugins_release.binaries.reader import read_file; read_file(path)",
    "pyelftools": "from elftools.elf.elffile import ELFFile\n"
    "{s.name for s in ELFFile(path.open('rb')).get_section_by_name('.dynsym').iter_symbols()}",
}


def comparisons(scratch):
    yield _advice(scratch)
    yield from _environments_and_files(scratch)
    yield from _against_installing("zentf", download_wheel("zentf==2.21.0.0"), "2.21.0", scratch)
    yield from _other_platforms()
    yield from _growth(scratch)
    yield _reading()


def _advice(scratch):
    """Both start with an empty cache, and download what they need from the index."""
    python = environment_with(scratch / "broken", "2.20.0", "tensorflow-text==2.18.1").python
    run = partial(command, BIN / "tfplug", "compat", "--python", python, cwd=scratch)
    contenders = {
        "tfplug": _first(run("tensorflow-text", status=1)),
        "a survey of each release": _first(run("tensorflow-text==2.22.0")),
    }
    contenders["tfplug"]()  # Compiles the modules that both import.
    job = "compat, first: advice for tensorflow-text 2.18.1 beside 2.20.0"
    return compare(job, contenders, runs=1, warm_up=False, target=5, max_megabytes=MEMORY)


def _environments_and_files(scratch):
    """`_advice` has made the broken environment."""
    broken = scratch / "broken"

    def link_everything():
        environment = read_environment(broken)
        libraries = InstalledLibraries(environment)
        assert any(libraries.broken_links(name) for name in environment.distributions)

    yield compare("Link a whole environment", {"API": call(link_everything)}, runs=3)
    (scratch / "small.txt").write_text("packaging\n")
    (scratch / "large.txt").write_text("tensorflow==2.20.0\ntensorflow-text\npandas\n")
    for size, what in (("small", "one pure package"), ("large", "TensorFlow, text and pandas")):
        file = scratch / f"{size}.txt"
        contenders = {
            "tfplug": command(BIN / "tfplug", "compat", "-r", file),
            "compat()": call(partial(compat, requirements=file)),
        }
        yield compare(f"compat -r: {what}", contenders, runs=1, warm_up=False)


def _tfplug(plugin, build, status=0):
    return command(BIN / "tfplug", "compat", plugin, "--tensorflow", build, status=status)


def _first(contender):
    def once():
        shutil.rmtree(Path(os.environ["TF_PLUGINS_CACHE_DIR"], "exports"), ignore_errors=True)
        return contender()

    return once


def _against_installing(name, plugin, version, scratch):
    requirement = f"tensorflow-cpu=={version}"
    build, dependencies = download_wheel(requirement), Installation.of(requirement)

    def install_and_import():
        folder = scratch / "environment"
        python = Environment.create(folder, dependencies).python
        options = ["--python", python, "--no-deps", "--no-index", "--no-cache"]
        sample = in_turn(
            command(BIN / "uv", "pip", "install", *options, build, plugin, env={"TMPDIR": scratch}),
            command(python, "-c", "import tensorflow", env={"TF_PLUGINS_AUTOLOAD": 0}, cwd=folder),
        )()
        shutil.rmtree(folder)
        return sample

    ours, peer = _tfplug(plugin, build), "uv install and import"
    ours()
    contenders = {"first": _first(ours), "repeat": ours, peer: install_and_import}
    samples = compare(name, contenders, runs=1, warm_up=False).samples
    for run, target in (("first", 2), ("repeat", 10)):
        job = f"compat, {run}: {name} on {version}"
        yield Comparison(job, {"tfplug": samples[run], peer: samples[peer]}, target, MEMORY)


def _other_platforms():
    metal = download_wheel("tensorflow-metal==1.2.0", MAC)
    directml = download_wheel("tensorflow-directml-plugin==0.4.0.dev230202", "win_amd64", "3.10")
    for job, plugin, build in [
        ("Metal on macOS 2.20.0", metal, download_wheel("tensorflow==2.20.0", MAC)),
        (
            "DirectML on Windows 2.22.1",
            directml,
            download_wheel("tensorflow-cpu==2.22.1", "win_amd64"),
        ),
    ]:
        contenders = {"tfplug": _first(_tfplug(plugin, build, status=1))}
        yield compare(
            f"compat, first: {job}", contenders, runs=1, warm_up=False, max_megabytes=MEMORY
        )


def _growth(scratch):
    build = download_wheel("tensorflow==2.18.0", MAC)
    with zipfile.ZipFile(download_wheel("tensorflow-metal==1.2.0", MAC)) as metal:
        library = metal.read("tensorflow-plugins/libmetal_plugin.dylib")
    for count in (1, 10):
        files = {f"acme/lib{number}.dylib": library for number in range(count)}
        plugin = make_wheel(scratch / str(count), files=files, tag=f"py3-none-{MAC}")
        job = f"compat(), repeat: {count} x Metal's library"
        yield compare(job, {"compat()": call(compat, plugin, build)}, runs=3)


def _reading():
    library = Installation.running().site / "tensorflow" / "libtensorflow_framework.so.2"
    start = "import pathlib, sys; path = pathlib.Path(sys.argv[1])\n"
    contenders = {
        name: command(sys.executable, "-c", start + code, library) for name, code in READERS.items()
    }
    return compare(
        "Read the symbols of libtensorflow_framework", contenders, runs=1, warm_up=False, target=2
    )
