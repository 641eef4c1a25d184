"""Telling whether `--publish` names a repository to upload to or a channel's folder."""

from __future__ import annotations

import os
import re
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError

from ...extra import require_extra
from .to_channel import ChannelTarget
from .upload import Repository

# With a slash and no scheme, but not starting as a host does: "./site", "site/", "C:\site".
_PATH = re.compile(r"(\.{1,2}|[A-Za-z]:|[^/\\.:@]*|\.[^/\\:@]*)[/\\](?!/).*|\.{1,2}")


def find_destination(
    publish: str | Path, check_url: str | None, project: Path
) -> Repository | ChannelTarget:
    """A repository's name wins over a folder of the same name. `project` has the settings."""
    if isinstance(publish, str) and not _PATH.fullmatch(publish):
        try:
            require_extra("twine")
            return Repository.find(publish, check_url)
        except InputError:
            if not os.path.isdir(publish):
                raise
    if check_url:
        raise InputError("--check-url goes with a repository, but --publish names a folder.")
    return ChannelTarget.at(Path(publish).expanduser().resolve(), project)
