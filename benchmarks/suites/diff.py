"""Comparing wheels, beside wheeldiff, which unpacks both and compares the files."""

import os

from benchmarks.measure import BIN, command, compare
from benchmarks.suites.channel import peer
from tensorflow_plugins.release import Scheme, stamp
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
