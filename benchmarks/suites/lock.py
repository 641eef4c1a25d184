"""`tfplug lock` and `--check`, beside uv.

The real inputs are resolved on the index that pip is configured with. The made-up ones are served
from a folder, so that they show our own cost and not the network's.
"""

import shutil
import sys
import time

from benchmarks.measure import BIN, command, compare, in_turn, main_index
from tests.lock.workloads import PYTHONS, TENSORFLOW
from tests.support.wheels import make_wheel

EACH_PYTHON = [f"--python={python}" for python in PYTHONS]
COLD_TARGET = 0.9
LOCAL_PACKAGES = 400


class Workload:
    """A folder with an input, and the contenders that lock it."""

    def __init__(self, folder, text, *index_flags):
        self.folder = folder
        self.cache = folder / "cache"
        self.index_flags = index_flags
        folder.mkdir()
        (folder / "requirements.in").write_text(text)

    def ours(self, *flags, **more):
        flags = ("requirements.in", *flags, *self.index_flags)
        variables = {**main_index(), **more, "UV_CACHE_DIR": self.cache / "ours"}
        return command(BIN / "tfplug", "lock", *flags, cwd=self.folder, env=variables)

    def uv(self, python, *flags, cwd=None):
        # Without an interpreter to use, uv would first download that Python.
        target = ["--python", sys.executable, "--python-version", python, *flags]
        output = ["--generate-hashes", "-o", f"uv-{python}{''.join(flags)}.txt"]
        source = self.folder / "requirements.in"
        arguments = ["pip", "compile", source, *target, *output, *self.index_flags]
        variables = {**main_index(), "UV_CACHE_DIR": self.cache / "uv"}
        return command(BIN / "uv", *arguments, cwd=cwd or self.folder, env=variables)

    def uv_for_each(self):
        """The same targets as our four locks: each Python, on every platform."""
        for python in PYTHONS:
            (self.folder / python).mkdir()
            settings = f"[tool.uv]\nenvironments = [\"python_version == '{python}'\"]\n"
            (self.folder / python / "pyproject.toml").write_text(settings)
        return in_turn(*(self.uv(it, "--universal", cwd=self.folder / it) for it in PYTHONS))

    def cold(self, job, contenders, **limits):
        return compare(job, contenders, runs=3, warm_up=False, before=self._forget, **limits)

    def _forget(self):
        shutil.rmtree(self.cache, ignore_errors=True)
        for path in self.folder.rglob("*.txt"):
            path.unlink()
        # Runs in quick succession meet stalls of five seconds on the way to a real index.
        time.sleep(0 if self.index_flags else 2)


def comparisons(scratch):
    real = Workload(scratch / "tensorflow", TENSORFLOW)
    universal = {"tfplug": real.ours(), "uv": real.uv("3.10", "--universal")}
    yield real.cold("lock TensorFlow, one universal lock, cold", universal, target=COLD_TARGET)
    (scratch / "links").mkdir()
    make_wheel(scratch / "links", "private")
    universal["tfplug"] = real.ours(PIP_FIND_LINKS=scratch / "links")
    yield real.cold("lock TensorFlow with find-links, behind the guard, cold", universal)
    four = {"tfplug": real.ours(*EACH_PYTHON), "uv x4": real.uv_for_each()}
    yield real.cold("lock TensorFlow for four Pythons, cold", four, target=COLD_TARGET)
    four["tfplug"]()
    one = {"tfplug": real.ours("--check", "--python=3.11"), "uv": real.uv("3.11")}
    yield compare("lock --check, TensorFlow, one lock", one, runs=7, target=4)
    four["tfplug"] = real.ours("--check")
    yield compare("lock --check, TensorFlow, four locks", four, runs=2, target=4)

    local = _made_up(scratch)
    four = {"tfplug": local.ours(*EACH_PYTHON), "uv x4": local.uv_for_each()}
    yield local.cold(f"lock {LOCAL_PACKAGES} local packages for four Pythons, cold", four)


def _made_up(scratch):
    wheels, size = scratch / "wheels", LOCAL_PACKAGES
    for number in range(size):
        needs = [f"Requires-Dist: p{it}>=1" for it in (2 * number + 1, 2 * number + 2) if it < size]
        for version in ("1", "2", "3"):
            make_wheel(wheels, f"p{number}", version, headers=needs)
    text = "".join(f"p{number}>=2\n" for number in range(0, size, 4))
    return Workload(scratch / "made-up", text, "--no-index", f"--find-links={wheels}")
