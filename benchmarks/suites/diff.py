"""Comparing wheels, beside wheeldiff, which unpacks both and compares the files."""

import os
import shutil

from benchmarks.measure import BIN, call, command, compare, in_turn
from benchmarks.suites.channel import peer
from tensorflow_plugins.release import Scheme, diff, stamp
from tests.support.downloads import download_wheel


def comparisons(scratch):
    wheeldiff = peer("wheeldiff", "wheeldiff==2025.8", "wheel-filename==1.4.2", "wheel==0.48.0")
    path = {"PATH": f"{wheeldiff.parent}{os.pathsep}{os.environ['PATH']}", "TMPDIR": scratch}

    def commands(job, old, new, status, **options):
        contenders = {
            "tfplug": command(BIN / "tfplug", "diff", old, new, cwd=scratch, status=status),
            "wheeldiff": command(wheeldiff, old, new, env=path, status=2),
        }
        return compare(f"`diff`: {job}", contenders, warm_up=False, **options)

    release = download_wheel("tensorflow-cpu==2.22.1")
    stamp(release, Scheme.nightly("20270102"), output=scratch / "nightly")
    (nightly,) = (scratch / "nightly").iterdir()
    limits = {"target": 30, "max_megabytes": 150}
    yield commands("tensorflow-cpu and its nightly", release, nightly, 0, runs=1, **limits)
    text = [download_wheel(f"tensorflow-text=={version}") for version in ("2.20.1", "2.21.0")]
    yield commands("tensorflow-text 2.20.1 and 2.21.0, whose binaries differ", *text, 1, runs=1)

    fetched = scratch / "fetched"

    def clear():
        shutil.rmtree(fetched, ignore_errors=True)

    for size, pin in (("11 kB", "six==1.17.0"), ("6 MB", "tensorboard==2.18.0")):
        new = download_wheel(pin)
        download = command(BIN / "pip", "download", "--no-deps", "--dest", fetched, pin)
        by_hand = in_turn(download, command(BIN / "tfplug", "diff", fetched, new, cwd=scratch))
        for job, name, ours in (
            ("`diff`", "tfplug", command(BIN / "tfplug", "diff", pin, new, cwd=scratch)),
            ("`diff()`", "diff()", call(diff, pin, new)),
        ):
            contenders = {name: ours, "pip download first": by_hand}
            yield compare(f"{job}: {pin} on the index, {size}", contenders, runs=2, before=clear)
