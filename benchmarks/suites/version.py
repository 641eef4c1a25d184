"""`tfplug version`, beside bump-my-version and uv."""

import sys

from benchmarks.measure import BIN, call, command, compare
from tensorflow_plugins_release.project.version import bump_version
from tests.pipeline.projects import pure_project
from tests.support.downloads import cached
from tests.support.processes import uv

TFPLUG, UV = BIN / "tfplug", BIN / "uv"
BUMP_MY_VERSION = "bump-my-version==1.9.1"


def comparisons(scratch):
    peer = cached("tools", BUMP_MY_VERSION, install_peer) / "bin/bump-my-version"
    for count in (2, 50):
        ours, theirs = (versioned_project(scratch / f"{who}-{count}", count) for who in "ab")
        yield compare(
            f"version bump, {count} files",
            {
                "tfplug": command(TFPLUG, "version", "bump", "patch", cwd=ours),
                "bump-my-version": command(peer, "bump", "patch", cwd=theirs),
            },
            runs=3,
            target=2,
        )

    for count in (10, 2000):
        project = versioned_project(scratch / f"locked-{count}", 2)
        (project / "uv.lock").write_text(lock_text(count))
        job = f"beside a uv.lock of {count} packages"
        bump = command(TFPLUG, "version", "bump", "patch", "--dry-run", cwd=project)
        yield compare(f"version bump, {job}", {"tfplug": bump}, runs=3)
        bump = call(bump_version, "patch", project, dry_run=True)
        yield compare(f"`bump_version()`, {job}", {"bump_version()": bump}, runs=3)

    project = versioned_project(scratch / "shown", 5)
    yield compare(
        "version, 5 files (the peers read one)",
        {
            "tfplug": command(TFPLUG, "version", cwd=project),
            "bump-my-version": command(peer, "show", "current_version", cwd=project),
            "uv version": command(UV, "version", "--short", cwd=project),
        },
        target=2,
    )


def install_peer(folder):
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--compile-bytecode", "--python", folder, BUMP_MY_VERSION)


def lock_text(count):
    """The project comes last, and each package has the hashes of ten wheels."""
    wheels = f'    {{ path = "a.whl", hash = "sha256:{"0" * 64}" }},\n' * 10
    names = [*(f"package-{number}" for number in range(count)), "acme"]
    entry = '[[package]]\nname = "{}"\nversion = "1.2.0"\nwheels = [\n{}]\n'
    return "".join(entry.format(name, wheels) for name in names)


def versioned_project(folder, count):
    """The version is in pyproject.toml, a package, and headers and Bazel files of 300 lines."""
    header = '#define ACME_VERSION "1.2.0"\n' + "int function(void);  // a comment\n" * 300
    bazel = 'ACME_VERSION = "1.2.0"\n' + "def rule(name):\n    return [name]\n\n" * 100
    files = {
        f"{n}.h" if n % 2 else f"{n}.bzl": header if n % 2 else bazel for n in range(count - 2)
    }
    listed = ", ".join(f'{{ filename = "{name}" }}' for name in [*files, "src/acme/__init__.py"])
    settings = f"""
[tool.tfplug.version]
files = {list(files)}
[tool.bumpversion]
current_version = "1.2.0"
files = [{listed}]
"""
    return pure_project(folder, settings, files=files)
