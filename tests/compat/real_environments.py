"""Environments with a real TensorFlow and real op packages."""

import sys

from tests.support.downloads import cached, download_wheel
from tests.support.environments import Environment, Installation
from tests.support.paths import ROOT
from tests.support.processes import uv

TOOLS = ("isal", "twine", "xxhash")
"""The part of the [release] extra that compat uses."""


def environment_with(folder, tensorflow, *packages):
    """The packages, without their dependencies, over a shared install of `tensorflow-cpu`."""

    def install_tools(target):
        options = ["--python", sys.executable, "--python-version", "3.11", "--compile-bytecode"]
        uv(
            "pip",
            "install",
            *options,
            "-c",
            ROOT / "requirements_lock.txt",
            "--target",
            target,
            *TOOLS,
        )

    environment = Environment.create(folder, Installation.of(f"tensorflow-cpu=={tensorflow}"))
    (environment.site / "tools.pth").write_text(
        str(cached("tools", "-".join(TOOLS), install_tools))
    )
    environment.install(*map(download_wheel, packages))
    return environment
