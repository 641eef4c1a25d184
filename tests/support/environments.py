"""Real virtual environments that are cheap to make."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.conda import conda_prefix
from tests.support.downloads import cached
from tests.support.paths import ROOT, SOURCE_ROOTS
from tests.support.processes import run, uv


def find_python(version):
    """An interpreter such as "3.13", from uv's usual places, from pyenv, or else from conda."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    path = os.pathsep.join([*map(str, pyenv.glob(f"versions/{version}.*/bin")), os.environ["PATH"]])
    search = ["python", "find", "--system", "--no-project", version]
    found = uv(*search, env={"PATH": path}, status=None).stdout.strip()
    return Path(found) if found else conda_prefix(f"python={version}") / "bin" / "python"


@dataclass(frozen=True)
class Installation:
    """A virtual environment."""

    prefix: Path

    @property
    def python(self):
        return self.prefix / "bin" / "python"

    @property
    def site(self):
        return max(self.prefix.glob("lib/python3*/site-packages"))  # conda adds a python3.1 link

    @staticmethod
    def running():
        return Installation(Path(sys.prefix))

    @staticmethod
    def of(tensorflow):
        """Python 3.11 with that requirement and this checkout. It is shared: never alter it.

        "conda:2.19" stands for conda-forge's build of that version.
        """
        if tensorflow.startswith("conda:"):
            version = tensorflow.removeprefix("conda:")
            needs = ("packaging", "platformdirs", "pytest", "rich", "setuptools", "tomlkit")
            return Installation(conda_prefix("python=3.11", f"tensorflow-cpu={version}", *needs))

        def install(folder):
            uv("venv", "--python", find_python("3.11"), folder)
            packages = [tensorflow, "pytest", "setuptools", "--editable", ROOT]
            uv("pip", "install", "--compile-bytecode", "--python", folder, *packages)

        return Installation(cached("tensorflow", tensorflow, install))


class Environment(Installation):
    """A scratch environment with a site folder of its own, in front of another's packages."""

    @classmethod
    def create(cls, folder, base):
        """Make one that sees the packages of `base`, and this checkout with its start-up file."""
        uv("venv", "--python", base.python, folder)
        environment = cls(folder)
        (environment.site / "_base.pth").write_text(
            "".join(f"{path}\n" for path in (*SOURCE_ROOTS, base.site))
        )
        shutil.copy(ROOT / "loader" / "tensorflow_plugins.pth", environment.site)
        return environment

    def install(self, *wheels):
        uv("pip", "install", "--python", self.python, "--no-deps", "--no-index", *wheels)

    def run(self, *arguments, **options):
        """Run this environment's Python, away from the checkout unless `cwd` is given."""
        return run(self.python, *arguments, **{"cwd": self.prefix, **options})

    def tfplug(self, *arguments, **options):
        return self.run("-m", "tensorflow_plugins", *arguments, **options)


if __name__ == "__main__":
    print(find_python(sys.argv[1]))
