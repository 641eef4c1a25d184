"""What the loader adds to Python's start and to the import, and how fast it finds plugins."""

import os
import shutil
import sys
import zipfile
from dataclasses import replace

from benchmarks.measure import Comparison, Sample, command, compare
from tests.support.environments import Environment, Installation
from tests.support.processes import run
from tests.support.templates import template_wheel

START_BUDGET = 0.0005

# Each call is the first on its folder. The call before it, on another, only does the imports.
FIND = """
import importlib.util, sys, time
{setup}
sys.path[:0] = [sys.argv[1], sys.argv[1] + ".zip"]
find()
sys.path[:] = [sys.argv[2]]
importlib.util.find_spec('absent')  # Python reads a zip's directory at the first import.
start = time.perf_counter()
found = find()
print(time.perf_counter() - start, len(found))
"""
FINDERS = {
    "discover()": "from tensorflow_plugins import discover as find",
    "importlib.metadata": "from importlib.metadata import entry_points\n"
    "find = lambda: entry_points(group='tensorflow_plugins')",
    "stevedore": "from stevedore import _cache\n"
    "find = lambda: _cache.Cache().get_group_all('tensorflow_plugins')",
}


def comparisons(scratch):
    yield start_up(scratch)
    yield from discovery(scratch)
    yield from imports(scratch)


def environment(folder, *, hook=True):
    made = Environment.create(folder, Installation.running())
    (folder / "lib64").unlink(missing_ok=True)  # TensorFlow alone would load each plugin twice.
    if not hook:
        (made.site / "tensorflow_plugins.pth").unlink()
    return made


def start_up(scratch):
    pythons = {
        "with the hook": environment(scratch / "hook").python,
        "without": environment(scratch / "plain", hook=False).python,
    }
    contenders = {name: command(python, "-c", "pass") for name, python in pythons.items()}
    result = compare("Start Python (0.5 ms may be added)", contenders, runs=60)
    bare = result.samples["without"].seconds
    return replace(result, target=bare / (bare + START_BUDGET))


def make_site(folder, count):
    """A third have entry points, as in a real environment, and three of them are plugins."""
    for number in range(count):
        name = f"project{number}"
        info = folder / f"{name}-1.0.dist-info"
        info.mkdir(parents=True)
        (folder / name).mkdir()
        headers = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
        (info / "METADATA").write_text(headers + "\n" + "A line of the description.\n" * 150)
        rows = (f"{name}/module{row}.py,sha256={'x' * 43},1000\n" for row in range(60))
        (info / "RECORD").write_text("".join(rows))
        if number < 3:
            (info / "entry_points.txt").write_text(f"[tensorflow_plugins]\n{name} = {name}\n")
            manifest = f'initialize = "{name}:initialize"\ntensorflow = ">=2.15"\n'
            (folder / name / "plugin.toml").write_text(manifest)
        elif number % 3 == 0:
            (info / "entry_points.txt").write_text(f"[console_scripts]\n{name} = {name}:main\n")
    return folder


def discovery(scratch):
    warm_up = make_site(scratch / "warm-up", 3)
    shutil.make_archive(warm_up, "zip", warm_up)

    def finders(site, least):
        def contender(setup):
            def once():
                script = FIND.format(setup=setup)
                variables = {"XDG_CACHE_HOME": scratch / "stevedore"}
                output = run(sys.executable, "-c", script, warm_up, site, env=variables).stdout
                seconds, found = output.split()
                assert int(found) >= least
                return Sample(float(seconds))

            return once

        return {name: contender(setup) for name, setup in FINDERS.items()}

    for count in (300, 3000):
        site = make_site(scratch / str(count) / "site-packages", count)
        found = compare(f"Find 3 plugins among {count:,} distributions", finders(site, 3))
        ours, standard, cached = found.samples.items()
        yield Comparison(found.job, dict([ours, standard]), 2.5)
        yield Comparison(f"{found.job}, beside a cache", dict([ours, cached]))

    # A library that nothing owns makes discovery read every RECORD, which the peer never does.
    (site / "tensorflow-plugins").mkdir()
    (site / "tensorflow-plugins" / "libstray.so").write_text("stray")
    with zipfile.ZipFile(scratch / "large.zip", "w") as archive:
        for number in range(60_000):
            archive.writestr(f"package{number // 100}/module{number}.py", "")
    for job, where, least, target in [
        ("Find plugins among 3,000, with a library that none owns", site, 3, None),
        ("Find plugins in a zip of 60,000 members", scratch / "large.zip", 0, 10),
    ]:
        contenders = finders(where, least)
        del contenders["stevedore"]
        yield compare(job, contenders, runs=3, target=target)


def imports(scratch):
    ours, stock = environment(scratch / "ours"), environment(scratch / "stock", hook=False)
    ours.install(template_wheel("device", Installation.running()))
    (library,) = (ours.site / "acme_device").glob("*.so")
    variables = {
        "ours": (ours, {"TF_PLUGINS_STRICT": 1}),
        "TensorFlow's own scan": (stock, {"TF_PLUGGABLE_DEVICE_LIBRARY_PATH": library}),
    }
    one_core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    for case, prefix, added in [("a spare core", [], 0.02), ("one core", one_core, 0.15)]:
        contenders = {
            name: command(*prefix, where.python, "-c", "import tensorflow", env=env, cwd=scratch)
            for name, (where, env) in variables.items()
        }
        job = f"import tensorflow with one plugin and {case} ({added:.0%} may be added)"
        yield compare(job, contenders, warm_up=not prefix, target=1 / (1 + added))
