"""Windows CPython and the Windows wheels of TensorFlow, under Wine."""

import hashlib
import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from tensorflow_plugins_loader.support.files import read_toml
from tests.support.conda import conda_prefix
from tests.support.downloads import cached
from tests.support.environments import Installation
from tests.support.paths import ROOT, SOURCE_ROOTS
from tests.support.processes import run, uv

TENSORFLOWS = ("tensorflow==2.18.1", "tensorflow==2.22.1")

_PYTHON = "3.11"
_WINE_VARIABLES = {
    "WINEDEBUG": "-all",
    # No offers to download .NET or a browser, no debugger, and the C runtime that Python brings:
    # with Wine's own, NumPy 2 aborts.
    "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=d;winemenubuilder.exe=d;"
    "ucrtbase,msvcp140,vcruntime140,vcruntime140_1=n,b",
    "PYTHONDONTWRITEBYTECODE": None,
}
# Rust programs, such as uv, take random bytes from a DLL that Wine 8 lacks.
_PROCESS_PRNG = """
#include <windows.h>
BOOLEAN WINAPI SystemFunction036(void *, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *data, SIZE_T size) {
  return SystemFunction036(data, (ULONG)size);
}
"""


def windows_path(path):
    """How Windows programs name a path of this machine."""
    return str(PureWindowsPath("Z:", path))


def compile_dll(source, name="plugin.dll", *, flags=(), language="c"):
    """The DLL that the text compiles to. `flags` follow the source; one may be a DLL to link."""
    compiler = "x86_64-w64-mingw32-" + ("gcc" if language == "c" else "g++")
    command = [compiler, "-shared", "-static", "-x", language, "-", "-x", "none", *map(str, flags)]

    def build(folder):
        folder.mkdir()
        run(*command, "-o", folder / name, input=source)

    key = hashlib.sha256(repr((source, command)).encode()).hexdigest()[:16]
    return cached("dlls", f"{name}-{key}", build) / name


def windows_packages(*requirements):
    """A folder with the Windows wheels of these requirements installed. Never alter it."""

    def install(folder):
        target = ["--python-platform", "windows", "--python-version", _PYTHON, "--target", folder]
        uv("pip", "install", *target, "--only-binary", ":all:", *requirements)

    key = hashlib.sha256(repr(requirements).encode()).hexdigest()[:16]
    return cached("windows", key, install)


def wine(*command, env=None, **options):
    """Run a Windows program. Arguments that are a `Path` become Windows paths."""
    arguments = [windows_path(part) if isinstance(part, Path) else part for part in command]
    variables = {**_WINE_VARIABLES, "WINEPREFIX": _wine_prefix(), **(env or {})}
    # Wine's server and services would hold the pipes of the call that starts them until they end.
    run("sh", "-c", "exec >/dev/null 2>&1; wineserver -p30; wine cmd /c exit", env=variables)
    return run("wine", *arguments, env=variables, **{"input": "", **options})


@contextmanager
def share(folder):
    """Yield a UNC path that Wine maps to the folder. Nothing goes over a network."""
    name = f"share{os.urandom(4).hex()}"
    link = _wine_prefix() / "dosdevices" / "unc" / "127.0.0.1" / name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(folder)
    try:
        yield rf"\\127.0.0.1\{name}"
    finally:
        link.unlink()


@dataclass(frozen=True)
class WindowsEnvironment:
    """A scratch virtual environment of Windows CPython."""

    prefix: Path

    @classmethod
    def create(cls, folder, tensorflow=None, toolkit=True):
        """Make one that sees a TensorFlow from `TENSORFLOWS`, and this checkout with its extra."""
        home = conda_prefix(f"python={_PYTHON}", platform="win-64")
        wine(home / "python.exe", "-m", "venv", "--without-pip", folder)
        environment = cls(folder)
        folders = [windows_packages(tensorflow, "numpy<2.6")] if tensorflow else []
        if toolkit:
            dependencies = windows_packages(*_toolkit_requirements())
            folders += [*SOURCE_ROOTS, dependencies]
            shutil.copy(ROOT / "loader" / "tensorflow_plugins.pth", environment.site)
            (metadata,) = Installation.running().site.glob("tensorflow_plugins-*.dist-info")
            shutil.copytree(metadata, environment.site / metadata.name)
            environment.python.with_name("uv.exe").symlink_to(next(dependencies.rglob("uv.exe")))
        paths = "".join(f"{windows_path(folder)}\n" for folder in folders)
        (environment.site / "_base.pth").write_text(paths)
        return environment

    @property
    def python(self):
        return self.prefix / "Scripts" / "python.exe"

    @property
    def site(self):
        return self.prefix / "Lib" / "site-packages"

    def run(self, *arguments, env=None, **options):
        """Run its Python. To add to the Windows PATH, set WINEPATH in `env`."""
        variables = {"TF_PLUGINS_CACHE_DIR": windows_path(self.prefix / "cache"), **(env or {})}
        return wine(self.python, *arguments, env=variables, **{"cwd": self.prefix, **options})

    def tfplug(self, *arguments, **options):
        return self.run("-m", "tensorflow_plugins", *arguments, **options)


def _toolkit_requirements():
    project = read_toml(ROOT / "pyproject.toml")["project"]
    return (*project["dependencies"], *project["optional-dependencies"]["release"])


def _wine_prefix():
    def create(folder):
        run("wine", "winecfg", "-v", "win10", env={**_WINE_VARIABLES, "WINEPREFIX": folder})
        stand_in = compile_dll(_PROCESS_PRNG, "bcryptprimitives.dll", flags=["-ladvapi32"])
        shutil.copy(stand_in, folder / "drive_c" / "windows" / "system32")

    return cached("wine", "prefix", create)
