"""Reading small text files, writing files atomically, and the toolkit's cache folder.

Reads have a size limit, and their errors name the file. A write goes to a temporary file beside
the target, which is then renamed, so no failure leaves half a file.

The loader imports this in every `import tensorflow`, so libraries are imported where they are used.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from .errors import Error, InputError

MAX_TEXT_BYTES = 16 << 20

_MAX_CHOICES = 12


def read_small(path: Path) -> bytes:
    """Read a file that a person maintains: settings, requirements, source."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MiB for a text file.")
    return data


def file_digest(path: Path) -> str:
    """The SHA-256 in hex. Large reads keep a background thread from queueing for the GIL."""
    from hashlib import sha256

    hashed = sha256()
    with path.open("rb") as file:
        while chunk := file.read(4 << 20):
            hashed.update(chunk)
    return hashed.hexdigest()


def parse_toml(data: bytes, origin: object) -> dict[str, Any]:
    """Parse TOML; `origin` names it in errors."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{origin} is not UTF-8, which TOML requires. Save it as UTF-8."
        ) from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{origin} is not valid TOML: {error}.") from error


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_small(path), path)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The sentence that answers an unknown key or name."""
    from difflib import get_close_matches

    choices = sorted(known)
    nearest = get_close_matches(word.lower(), choices, n=1)
    if nearest:
        return f'Did you mean "{nearest[0]}"?'
    if len(choices) > _MAX_CHOICES:
        return f"There are {len(choices)}, such as: {', '.join(choices[:_MAX_CHOICES])}."
    return f"Choose from: {', '.join(choices)}." if choices else "There are none."


def cache_folder() -> Path:
    """The toolkit's cache folder, which may not exist yet. Each feature takes a subfolder."""
    chosen = os.environ.get("TF_PLUGINS_CACHE_DIR")
    if chosen:
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    from platformdirs import user_cache_path

    # Containers often run as a user who has no home, which older platformdirs leaves as "~".
    with suppress(RuntimeError):
        folder = user_cache_path("tensorflow-plugins", appauthor=False)
        if folder.is_absolute():
            return folder
    raise Error("There is no home folder to keep a cache in. Set TF_PLUGINS_CACHE_DIR.")


def keep_newest(folder: Path, count: int) -> None:
    """Delete all but the `count` newest files of a folder."""
    for file in sorted(folder.iterdir(), key=lambda file: file.lstat().st_mtime)[:-count]:
        file.unlink(missing_ok=True)


@contextmanager
def replacing(target: Path, *, keep_owner: bool = False) -> Iterator[Path]:
    """Yield an unused path beside `target`, which takes its place if the block succeeds.

    A link is followed. An existing file's mode is kept, and so is its owner where we may set it.
    Only root may give a file away: with `keep_owner`, another user's file is overwritten in place.
    """
    real = Path(os.path.realpath(target))
    temporary = real.with_name(f".tfplug-{os.urandom(8).hex()}.part")
    try:
        yield temporary
        if _copy_permissions(real, temporary) or not keep_owner:
            temporary.replace(real)
        else:
            _overwrite(real, temporary.read_bytes())
    except OSError as error:
        raise Error(f"{target} could not be written: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_all(contents: Mapping[Path, bytes], *, keep_owner: bool = False) -> None:
    """Write every file in full before any of them replaces its target."""
    with ExitStack() as afterwards, ExitStack() as renames:
        for target, data in contents.items():
            path = renames.enter_context(replacing(target, keep_owner=keep_owner))
            with path.open("wb") as temporary:
                temporary.write(data)
                temporary.flush()
                os.fsync(temporary.fileno())
        afterwards.enter_context(_uninterrupted(contents))


def _copy_permissions(source: Path, target: Path) -> bool:
    """Give `target` the owner and mode of `source`, if that exists. False if the owner differs."""
    try:
        status = source.stat()
    except FileNotFoundError:
        return True
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)
    target.chmod(status.st_mode & 0o7777)  # Last, since a new owner clears the setuid bit.
    return target.stat().st_uid == status.st_uid


def _overwrite(path: Path, data: bytes) -> None:
    with path.open("r+b") as file:  # Not truncated first, so the file is never empty.
        file.write(data)
        file.truncate()


@contextmanager
def _uninterrupted(targets: Iterable[Path]) -> Iterator[None]:
    """Defer Ctrl-C and SIGTERM during the renames, and keep the renames as short as possible."""
    from .processes import uninterrupted

    with uninterrupted(), ExitStack() as stack:
        if sys.platform != "win32":
            # A rename spends milliseconds on freeing the old file, unless that is still open.
            for target in targets:
                with suppress(OSError):
                    stack.callback(os.close, os.open(target, os.O_RDONLY | os.O_NONBLOCK))
        yield
