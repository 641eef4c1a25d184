"""Small projects on disk, and git."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tensorflow_plugins_release.pipeline import StepError, release
from tensorflow_plugins_release.pipeline.checkout import Checkout, Sources
from tensorflow_plugins_release.versions import Scheme
from tests.support import wheels
from tests.support.index import isolated
from tests.support.processes import run

NIGHTLY = Scheme.nightly("20250131")

GIT = {
    "GIT_CONFIG_GLOBAL": "/dev/null",
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "tests" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "tests@example.org" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_DATE": "2025-01-30T12:00:00Z" for role in ("AUTHOR", "COMMITTER")},
}


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def snapshot(folder):
    """Every file's bytes, by relative name."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def git(folder, *arguments):
    return run("git", *arguments, cwd=folder, env=GIT).stdout.strip()


def commit(folder, *tags):
    """Commit all that is there, in a new repository if need be."""
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "Work")
    for tag in tags:
        git(folder, "tag", tag)
    return folder


def pure_project(folder, settings="", *, project="", files=None):
    """The project "acme" at 1.2.0, built by hatchling."""
    pyproject = f"""\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "acme"
version = "1.2.0"
description = "A project under test"
readme = "README.md"
requires-python = ">=3.10"
{project}

{settings}
"""
    sources = {"README.md": "# acme\n", "src/acme/__init__.py": '__version__ = "1.2.0"\n'}
    return write(folder, {"pyproject.toml": pyproject, **sources, **(files or {})})


def scripted_project(folder, script, settings="", requires=()):
    """A project whose own back end runs `script`, with `make_wheel`, `folder` and `Path` at hand.

    It installs no back end and makes no sdist, so it builds in a fraction of the usual time.
    """
    backend = """
import runpy
from pathlib import Path
from wheels import make_wheel

def build_wheel(folder, *_, **__):
    runpy.run_path("script.py", {"make_wheel": make_wheel, "Path": Path, "folder": Path(folder)})
    return next(Path(folder).glob("*.whl")).name
"""
    pyproject = f"""\
[build-system]
requires = {list(requires)}
build-backend = "backend"
backend-path = ["."]

[tool.tfplug.release]
sdist = false
{settings}
"""
    files = {"pyproject.toml": pyproject, "backend.py": backend, "script.py": script}
    return write(folder, {**files, "wheels.py": Path(wheels.__file__).read_text()})


def failure(project, step, scheme=NIGHTLY, **options):
    """The error of a release that must fail in that step, and write nothing."""
    with pytest.raises(StepError) as caught:
        release(project, scheme, **options)
    assert caught.value.step == step, caught.value
    assert not (project / "dist").exists()
    return caught.value


def use_only(index, monkeypatch):
    for name, value in index.environment(UV_CACHE_DIR=os.environ["UV_CACHE_DIR"]).items():
        monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, value)


def copy_of(project, folder):
    """The project's folder in the copy that a release would build in."""
    return sources_of(project).copy(folder, 10**9)


def sources_of(project, *products):
    return Sources.of(Checkout.read(project, products))


def members(wheel):
    """The files of a wheel, without those of its dist-info folder."""
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if "-info/" not in name and name[-1] != "/"}


def installed(index_url, requirement, target, *options):
    """Install with pip from that index alone, and return the name of the dist-info folder."""
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-cache-dir", "--no-compile"]
    run(*pip, "--target", target, "-i", index_url, *options, requirement, env=isolated())
    (folder,) = target.glob("*.dist-info")
    return folder.name.removesuffix(".dist-info")


def member(wheel, ending):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(ending))
        return archive.read(name).decode()


def make_sdist(folder, name="acme", version="1.2.0", files=None, headers=()):
    """An sdist of Metadata 2.2, whose fields bind its wheels."""
    lines = ["Metadata-Version: 2.2", f"Name: {name}", f"Version: {version}", *headers, ""]
    pyproject = f'[project]\nname = "{name}"\nversion = "{version}"\n'
    contents = {"PKG-INFO": "\n".join(lines), "pyproject.toml": pyproject, **(files or {})}
    tree = write(folder.parent / "trees" / f"{name}-{version}", contents)
    return Path(shutil.make_archive(str(folder / tree.name), "gztar", tree.parent, tree.name))
