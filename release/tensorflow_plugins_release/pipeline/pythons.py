"""The interpreters that a release is built and tested with.

uv finds one, and the interpreter itself says which wheels it installs. None is downloaded.
"""

from __future__ import annotations

import json
import os
import platform
import re
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import packaging
from packaging.tags import sys_tags

from tensorflow_plugins_loader.support import processes
from tensorflow_plugins_loader.support.errors import InputError

from ..uv import uv_binary
from ..versions import python_release, satisfies

# The other interpreter borrows our `packaging`, so it needs nothing installed.
_DESCRIBE = """
import json, platform, sys, sysconfig
sys.path.append(sys.argv[1])
from packaging.tags import sys_tags
free = sysconfig.get_config_var("Py_GIL_DISABLED")
print(json.dumps([platform.python_version(), bool(free), list(map(str, sys_tags()))]))
"""


@dataclass(frozen=True)
class Python:
    executable: Path
    version: str
    free_threaded: bool
    tags: tuple[str, ...]
    """The wheel tags that it installs, the most preferred first."""

    @property
    def name(self) -> str:
        """Such as "3.11" or "3.13t"."""
        major, minor, *_ = self.version.split(".")
        return f"{major}.{minor}t" if self.free_threaded else f"{major}.{minor}"

    def meets(self, requires_python: str) -> bool:
        """Whether it is in a project's range. As for pip, a beta counts as its release."""
        return satisfies(python_release(self.version), requires_python)

    @classmethod
    @cache
    def running(cls) -> Python:
        free = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
        tags = tuple(map(str, sys_tags()))
        return cls(Path(sys.executable), platform.python_version(), free, tags)

    @classmethod
    def find(cls, request: str) -> Python:
        """An installed interpreter, by version, range or path. None is downloaded."""
        running = cls.running()
        if request in (running.name, running.version):
            return running
        executable = _locate(request)
        site = Path(packaging.__file__).parents[1]
        result = processes.run([executable, "-IBc", _DESCRIBE, site])
        if result.status:
            raise InputError(f"{executable} is too old or does not run. Use Python 3.10 or later.")
        version, free_threaded, tags = json.loads(result.stdout.splitlines()[-1])
        return cls(executable, version, free_threaded, tuple(tags))


def choose_pythons(requests: Sequence[str], requires_python: str) -> tuple[Python, ...]:
    """The requested Pythons. By default, the running one, or else another that is in the range."""
    if requests:
        chosen: dict[str, Python] = {}
        for python in map(Python.find, requests):
            first = chosen.setdefault(python.name, python)
            if not first.executable.samefile(python.executable):
                raise InputError(
                    f"{first.executable} and {python.executable} are both Python {python.name}, "
                    "and a run takes one of each version. Build with each in its own run, and "
                    "give the wheels to --from."
                )
        return tuple(chosen.values())
    if not Python.running().meets(requires_python):
        with suppress(InputError):
            return (Python.find(requires_python.replace(" ", "")),)
    return (Python.running(),)


def _locate(request: str) -> Path:
    """Ask uv. It sees only the pyenv versions that are activated, so the others are added."""
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), *map(str, _pyenv_folders())])
    found = processes.run(
        [uv_binary(), "python", "find", "--system", "--no-project", "--", request],
        env={**os.environ, "PATH": path, "UV_PYTHON_DOWNLOADS": "never"},
    )
    if found.status:
        raise InputError(
            f"Python {request} was not found. Put it on PATH, give its path to --python, "
            'or install it, as with "uv python install".'
        )
    return Path(os.fsdecode(found.stdout).strip()).absolute()


def _pyenv_folders() -> list[Path]:
    """The folders that hold the interpreters of pyenv or pyenv-win, the newest first."""
    root = Path(os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv"))
    installed = [*root.glob("versions/[0-9]*"), *root.glob("pyenv-win/versions/[0-9]*")]
    installed.sort(key=lambda folder: [*map(int, re.findall(r"[0-9]+", folder.name))], reverse=True)
    return [folder if os.name == "nt" else folder / "bin" for folder in installed]
