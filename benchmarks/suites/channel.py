"""Keeping a channel, beside simple503, which makes its whole index again for each new wheel."""

import itertools
import shutil

from benchmarks.measure import BIN, command, compare
from tensorflow_plugins.release import add_to_channel
from tests.support.downloads import cached
from tests.support.processes import uv
from tests.support.wheels import make_wheel

HEADERS = ("Summary: A small project", "Requires-Python: >=3.10", "Requires-Dist: numpy>=2")


def peer(name, *requirements):
    """A peer's program, from an environment of its own."""

    def install(folder):
        uv("venv", "--python", BIN / "python", folder)
        uv("pip", "install", "--compile-bytecode", "--python", folder, *requirements)

    return cached("peers", " ".join(requirements), install) / "bin" / name


def comparisons(scratch):
    def wheels_of(folder, projects):
        for project, night in itertools.product(projects, range(100)):
            make_wheel(folder, f"project{project}", f"1.0.dev{night}", headers=HEADERS)
        return folder

    wheels, output = wheels_of(scratch / "wheels", range(20)), scratch / "output"
    simple503 = peer("simple503", "simple503==0.4.0")
    options = ["--copy", "--sort", "--extract-metadata"]
    rebuild = command(simple503, *options, wheels, output, cwd=scratch)

    def clear():
        shutil.rmtree(output, ignore_errors=True)

    whole = {
        "tfplug": command(BIN / "tfplug", "channel", "add", output, wheels),
        "simple503": rebuild,
    }
    yield compare("`channel add`: 2,000 tiny wheels", whole, before=clear, target=1)

    nights = itertools.count(100)

    def add_one(site):
        def once():
            version = f"1.0.dev{next(nights)}"
            wheel = make_wheel(scratch / "tonight", "project0", version, headers=HEADERS)
            return command(BIN / "tfplug", "channel", "add", site, wheel)()

        return once

    small, large = scratch / "small", scratch / "large"
    add_to_channel(small, wheels)
    add_to_channel(large, [wheels, wheels_of(scratch / "others", range(20, 220))])
    one = {"tfplug": add_one(small), "simple503": rebuild}
    yield compare("`channel add`: one more wheel", one, before=clear, target=5)
    scaling = {"tfplug": add_one(large), "without them": add_one(small)}
    job = "`channel add`: one more wheel, beside 20,000 of other projects"
    yield compare(job, scaling, runs=15, target=1 / 1.1)

    # The worst case for pruning: each nightly needs an older one of another project.
    tied = scratch / "tied"
    for project, night in itertools.product(range(20), range(100)):
        requires = [f"Requires-Dist: project{(project + 1) % 20}<1.0.dev{night}"]
        make_wheel(scratch / "ranges", f"project{project}", f"1.0.dev{night}", headers=requires)
    add_to_channel(tied, scratch / "ranges")
    prunes = {
        name: command(BIN / "tfplug", "channel", "prune", site, "--keep=7", "--dry-run", cwd=site)
        for name, site in (("tfplug", tied), ("without ranges", small))
    }
    yield compare("`channel prune`: 2,000 wheels that require each other", prunes, runs=3)
