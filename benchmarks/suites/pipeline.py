"""`tfplug release`, beside the scripts that it replaces."""

import os
import shutil
import sys

from benchmarks.measure import BIN, call, command, compare, in_turn, main_index
from tensorflow_plugins_release.pipeline import release
from tensorflow_plugins_release.versions import Scheme
from tests.pipeline.projects import commit, pure_project, write
from tests.support.processes import tfplug
from tests.support.wheels import make_wheel

TFPLUG, UV = BIN / "tfplug", BIN / "uv"
NIGHTLY = "1.2.0.dev20250131"
LOCKED = '[tool.tfplug.release]\nbuild-lock = "requirements_lock.txt"'
SHAPED = """
[tool.tfplug.release]
exclude = ["m*9.py"]
before-build = "echo > src/acme/generated.py"
"""
RENAMED = '[tool.tfplug.stamp]\nnightly-name = "acme-nightly"'


def comparisons(scratch):
    output = scratch / "output"

    def row(job, contenders, runs=3, **limits):
        def clean():
            shutil.rmtree(output, ignore_errors=True)

        return compare(job, contenders, runs=runs, before=clean, **limits)

    def against_uv(project, **variables):
        flags = ["--nightly", "--date", "20250131", "-o", output]
        return {
            "tfplug": command(TFPLUG, "release", project, *flags, env=main_index() | variables),
            "script with uv": script(project, output, fast=True),
        }

    small = commit(with_modules(scratch / "small", 10))
    slow = {"script with build and pip": script(small, output, fast=False)}
    yield row("release, 10 modules", against_uv(small) | slow, runs=2, target=1)
    large = commit(with_modules(scratch / "large", 1000))
    yield row("release, 1,000 modules", against_uv(large), target=1)
    (scratch / "links").mkdir()
    make_wheel(scratch / "links", "private")
    guarded = against_uv(large, PIP_FIND_LINKS=scratch / "links")
    yield row("release with find-links, behind the guard, 1,000 modules", guarded)

    locked = write(with_modules(scratch / "locked", 1000, LOCKED), {"requirements.in": "hatchling"})
    tfplug("lock", cwd=locked)
    yield row("release with a build lock, 1,000 modules", against_uv(commit(locked)))

    shaped = commit(with_modules(scratch / "shaped", 1000, SHAPED))
    yield row("release with exclude and before-build, 1,000 modules", against_uv(shaped), runs=2)

    candidate = release(large, Scheme.release("rc1"), output=scratch / "candidate")
    promote = call(release, large, Scheme.release(), built=candidate.files, output=output)
    yield row("release(built=...), 1,000 modules", {"ours": promote}, runs=2)

    renamed = commit(with_modules(scratch / "renamed", 10, RENAMED))
    nightly = release(renamed, Scheme.nightly(), output=scratch / "nightly")
    promote = call(release, renamed, Scheme.release(), built=nightly.output, output=output)
    yield row("release(built=...) of a renamed nightly, 10 modules", {"ours": promote}, runs=2)


def with_modules(folder, count, settings=""):
    modules = {f"src/acme/m{n}.py": f"KEY = '{os.urandom(512).hex()}'\n" * 8 for n in range(count)}
    return pure_project(folder, settings, files=modules)


def script(project, output, fast):
    """The usual release script: build, restamp the wheel, check, install afresh, import, sum."""
    built, venv = output / "built", output / "venv"
    wheel, python = output / f"acme-{NIGHTLY}-py3-none-any.whl", venv / "bin/python"
    if fast:
        build = command(
            UV, "build", project, "--python", sys.executable, "-o", built, env=main_index()
        )
        create = command(UV, "venv", "--python", sys.executable, venv)
        install = command(UV, "pip", "install", "--python", python, wheel)
    else:
        build = command(sys.executable, "-m", "build", project, "-o", built, env=main_index())
        create = command(sys.executable, "-m", "venv", "--without-pip", venv)
        install = command(BIN / "pip", "--python", python, "install", wheel)
    source = built / "acme-1.2.0-py3-none-any.whl"
    return in_turn(
        command("git", "status", "--porcelain", cwd=project),
        build,
        command(BIN / "editwheel", "edit", source, "--version", NIGHTLY, "-o", wheel),
        command(BIN / "twine", "check", wheel),
        create,
        install,
        command(python, "-c", "import acme"),
        command("sha256sum", wheel),
    )
