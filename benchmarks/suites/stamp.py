"""Restamping, beside editwheel. Both read a warm file and write a new one."""

import shutil

from editwheel import WheelEditor

from benchmarks.measure import BIN, call, command, compare, in_turn
from tensorflow_plugins_release.stamp import stamp
from tensorflow_plugins_release.versions import Scheme
from tests.support.corpus import RECENT, download_all
from tests.support.downloads import download_wheel
from tests.support.wheels import make_wheel

VERSION = "99.0.dev20250131"


def comparisons(scratch):
    output = scratch / "output"

    def empty_output():
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()

    def warm_memory():
        """A virtual machine may have handed its free pages back, and the next writer pays."""
        (output / "ballast").write_bytes(bytes(1 << 30))
        empty_output()

    def commands(job, wheels, before=empty_output, **options):
        arguments = ["--version", VERSION, "-o", output]
        contenders = {
            "tfplug": command(BIN / "tfplug", "stamp", *wheels, *arguments),
            "editwheel": in_turn(
                *(command(BIN / "editwheel", "edit", w, *arguments) for w in wheels)
            ),
        }
        return compare(f"`stamp`: {job}", contenders, before=before, **options)

    def functions(job, wheels, **options):
        contenders = {
            "stamp()": call(stamp, wheels, Scheme.explicit(VERSION), output=output),
            "editwheel": call(_edit_in_process, wheels, output),
        }
        return compare(f"`stamp()`: {job}", contenders, before=empty_output, **options)

    small = [download_wheel("six==1.17.0")]
    usual = [download_wheel("numpy==2.4.6")]
    large = [download_wheel("tensorflow-cpu==2.22.1")]
    empty_output()
    # cffi checks its version against a compiled one, so stamping refuses it.
    wheels = download_all([real for real in RECENT if real.name != "cffi"])
    batch = [wheel for wheel in wheels if _editwheel_accepts(wheel, output)][:50]
    assert len(batch) == 50
    modules = {f"acme/p{n // 100}/m{n}.py": f"x = {n}\n" for n in range(170_000)}
    many = make_wheel(scratch, files={"acme/__init__.py": "__version__ = '1.0'", **modules})

    yield commands("six, 11 kB", small, runs=15, target=1 / 1.5)
    yield commands("numpy, 17 MB", usual, runs=9)
    yield commands("tensorflow-cpu, 294 MB", large, warm_memory, target=3, max_megabytes=100)
    # editwheel is left out here: one run of it would take as long as the rest of the suite.
    ours = {"tfplug": command(BIN / "tfplug", "stamp", many, "--version", VERSION, "-o", output)}
    yield compare("`stamp`: 170,000 small members", ours, runs=3, before=empty_output)
    yield commands("50 wheels, one call against 50", batch, runs=3, target=2)
    yield functions("50 wheels", batch, target=1)
    yield functions("tensorflow-cpu", large)
    computed = [download_wheel("tensorflow-probability==0.25.0")]
    yield commands("tensorflow-probability, a computed version", computed)
    yield functions("tensorflow-probability, a computed version", computed)
    for name, (wheel,) in (("six", small), ("tensorflow-cpu", large)):
        distribution, _, tags = wheel.name.split("-", 2)
        renamed = scratch / f"{distribution}-98.0-{tags}"
        renamed.symlink_to(wheel)
        repairs = {
            "stamp": command(BIN / "tfplug", "stamp", renamed, "--version", VERSION, "-o", output),
            "stamp()": call(stamp, renamed, Scheme.explicit(VERSION), output=output),
        }
        for way, repair in repairs.items():
            job = f"`{way}`: {name}, renamed by hand"
            yield compare(job, {way: repair}, runs=3, before=empty_output)


def _editwheel_accepts(wheel, output):
    """It fails on some wheels that vendor a dist-info folder."""
    try:
        _edit_in_process([wheel], output)
    except (OSError, ValueError):
        return False
    return True


def _edit_in_process(wheels, output):
    for wheel in wheels:
        editor = WheelEditor(str(wheel))
        editor.version = VERSION
        editor.save(str(output / wheel.name))
