"""Programs and packages from conda-forge."""

from tests.support.downloads import cached
from tests.support.processes import run


def conda_prefix(*packages, platform=None):
    """A conda environment with these packages, for this platform or a named one. Never alter it."""

    def create(folder):
        options = ["--override-channels", "--channel", "conda-forge", "--prefix", folder]
        options += ["--platform", platform] if platform else []
        run("micromamba", "create", "--quiet", "--yes", *options, *packages, timeout=1800)

    return cached("conda", "-".join((*packages, platform or "here")), create)
