"""Published projects to build. Run as a module, it unpacks one into source/."""

import re
import sys
from pathlib import Path

from tensorflow_plugins_release import sdists
from tests.support.corpus import download_sdist


def real_project(requirement, folder):
    """The unpacked sdist of a pinned requirement."""
    return without_outside_urls(sdists.unpack(download_sdist(requirement), folder))


def without_outside_urls(tree):
    """No build can then reach a server of its own choosing. Lengths stay, as tables need that."""

    def reserved(host):
        return b"x".rjust(len(host[0]) - len(b".test"), b"x") + b".test"

    for file in tree.rglob("*"):
        if file.is_file() and b"://" in (data := file.read_bytes()) and b"\0" not in data:
            file.write_bytes(re.sub(rb"(?<=://)[\w.-]+\.[A-Za-z]{2,}", reserved, data))
    return tree


if __name__ == "__main__":
    real_project(sys.argv[1], Path("source"))
