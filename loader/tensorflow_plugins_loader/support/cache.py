"""Where the toolkit keeps what it can work out again."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .errors import Error


def cache_folder() -> Path:
    """The toolkit's cache folder, which may not exist yet. Each feature takes a subfolder."""
    if chosen := os.environ.get("TF_PLUGINS_CACHE_DIR"):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    from platformdirs import user_cache_path

    # Containers often run as a user who has no home, which older platformdirs leaves as "~".
    with suppress(RuntimeError):
        if (folder := user_cache_path("tensorflow-plugins", appauthor=False)).is_absolute():
            return folder
    raise Error("There is no home folder to keep a cache in. Set TF_PLUGINS_CACHE_DIR.")


def keep_newest(folder: Path, count: int) -> None:
    """Delete all but that many files of a subfolder."""
    for file in sorted(folder.iterdir(), key=lambda file: file.lstat().st_mtime)[:-count]:
        file.unlink(missing_ok=True)
