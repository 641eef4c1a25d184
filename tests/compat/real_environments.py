"""Environments with a real TensorFlow and real op packages."""

from tests.support.downloads import download_wheel
from tests.support.environments import Environment, Installation


def environment_with(folder, tensorflow, *packages):
    """The packages, without their dependencies, over a shared install of `tensorflow-cpu`."""
    environment = Environment.create(folder, Installation.of(f"tensorflow-cpu=={tensorflow}"))
    environment.install(*map(download_wheel, packages))
    return environment
