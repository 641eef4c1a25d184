"""Verifying, beside editwheel and installer, which check RECORD alone, twine, which checks the
description alone, and auditwheel, which checks the libraries alone. All read warm files.
"""

import sys

from editwheel import WheelEditor

from benchmarks.measure import BIN, call, command, compare, in_turn
from tensorflow_plugins_release.verify import VerifyOptions, verify
from tensorflow_plugins_release.verify.rules.metadata import render_failure
from tests.support.corpus import RECENT, download_all, download_sdist
from tests.support.downloads import download_wheel
from tests.support.wheels import make_wheel

SIZE_LIMIT = 1000
INSTALLER = """
import sys
from installer.sources import WheelFile
for path in sys.argv[1:]:
    with WheelFile.open(path) as wheel:
        wheel.validate_record()
"""


def comparisons(scratch):
    def ours(files):
        return command(BIN / "tfplug", "verify", *files, "--size-limit", SIZE_LIMIT, cwd=scratch)

    def commands(job, wheels, **options):
        theirs = in_turn(*(command(BIN / "editwheel", "validate", wheel) for wheel in wheels))
        return compare(f"`verify`: {job}", {"tfplug": ours(wheels), "editwheel": theirs}, **options)

    def functions(job, wheels, ignore=(), **options):
        contenders = {
            "verify()": call(verify, wheels, VerifyOptions(ignore=ignore, size_limit=SIZE_LIMIT)),
            "editwheel": call(_editwheel, wheels),
        }
        forget = render_failure.cache_clear
        return compare(f"`verify()`: {job}", contenders, before=forget, **options)

    # editwheel stops at flit-core with an error.
    projects = [real for real in RECENT if real.name != "flit-core"][:50]
    batch = download_all(projects)
    sdists = [download_sdist(real.requirement) for real in projects[4:24]]
    modules = {f"acme/p{n // 100}/m{n}.py": f"x = {n}\n" for n in range(170_000)}
    many = [make_wheel(scratch / "many", files=modules)]
    numpy, stack = download_wheel("numpy==2.4.6"), download_wheel("ctranslate2==4.5.0")
    large = [download_wheel("tensorflow-cpu==2.22.1")]

    yield commands("six, 11 kB", [download_wheel("six==1.17.0")], runs=9)
    yield commands("numpy, 17 MB", [numpy])
    yield commands("tensorflow-cpu, 294 MB", large, runs=3, target=3, max_megabytes=150)
    yield commands("170,000 small members", many, runs=3, target=1)
    for job, wheel, status in (("numpy", numpy, 0), ("ctranslate2 4.5.0, 39 MB", stack, 1)):
        contenders = {
            "tfplug": command(BIN / "tfplug", "verify", wheel, cwd=scratch, status=status),
            "auditwheel show": command(BIN / "auditwheel", "show", wheel),
        }
        yield compare(f"`verify`: the manylinux tag of {job}", contenders, runs=2, warm_up=False)
    twine = command(BIN / "twine", "check", *batch)
    installer = command(sys.executable, "-c", INSTALLER, *batch)
    contenders = {"tfplug": ours(batch), "twine check and installer": in_turn(twine, installer)}
    yield compare("`verify`: 50 wheels", contenders, runs=2)
    contenders = {"tfplug": ours(sdists), "twine check": command(BIN / "twine", "check", *sdists)}
    yield compare("`verify`: 20 sdists", contenders, runs=2)
    yield functions("50 wheels", batch, runs=3, target=1)
    yield functions("50 wheels, descriptions not rendered", batch, ("description",), runs=3)


def _editwheel(wheels):
    for wheel in wheels:
        assert WheelEditor(str(wheel)).validate().is_valid
