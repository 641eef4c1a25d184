"""Trying wheels in an environment without writing to it.

They are installed into a scratch folder that goes first on the path, which is enough for Python's
imports. A native library may also look for another distribution's by a path relative to itself, as
torch and TensorFlow do for the nvidia-* wheels. So the distributions that are tied to the new ones
in that way appear in the scratch folder too, as symbolic links. On Linux, `$ORIGIN` is the folder
of the link, not of the file that it leads to.
"""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from tensorflow_plugins_loader.support.errors import InputError

from ..binaries.library import expand_origin
from ..binaries.reader import file_search_paths
from ..environment import Distribution, Environment
from .resolution import Target

if TYPE_CHECKING:
    from ..uv import Uv


@contextmanager
def installed_beside(
    environment: Environment, pins: Sequence[str], uv: Uv
) -> Iterator[Environment]:
    """The environment as it would be with these wheels, which go into a scratch folder."""
    with TemporaryDirectory(prefix="tfplug-", ignore_cleanup_errors=True) as scratch:
        # TensorFlow loads its kernels and its plugin folder only from a path with this word.
        folder = Path(scratch, "site-packages")
        failure = f"{', '.join(pins)} could not be installed in a scratch folder"
        options = ["--target", str(folder), "--no-deps", "--only-binary=:all:"]
        uv.install(pins, *Target.of(environment).uv_options, *options, failure=failure)
        for distribution in _tied_to(folder, environment.changed(folder)):
            _link_into(folder, distribution)
        yield environment.changed(folder)


def _tied_to(folder: Path, trial: Environment) -> list[Distribution]:
    """The distributions elsewhere that search paths tie to those in `folder`, however indirectly.

    A replaced version counts too, or a library that stays would go on finding its files.
    """
    # conda's libraries look in its prefix, and an editable install's are not in its site.
    wheels = [
        each
        for each in (*trial.distributions.values(), *trial.hidden)
        if each.libraries and each.origin not in ("conda", "system") and not each.is_editable
    ]
    reached = {each.name for each in wheels if each.site == folder}
    ties = _ties(wheels) if reached else {}
    waiting = list(reached)
    while waiting:
        further = ties.get(waiting.pop(), set()) - reached
        reached |= further
        waiting += further
    staying = [each for each in trial.distributions.values() if each.site != folder]
    return [each for each in staying if each.name in reached]


def _ties(distributions: Sequence[Distribution]) -> dict[str, set[str]]:
    """For each name, those whose libraries it searches among, and those that search among its."""
    holders = defaultdict(set)
    for distribution in distributions:
        for file in distribution.libraries:
            holders[posixpath.dirname(file)].add(distribution.name)
    ties = defaultdict(set)
    for distribution in distributions:
        for file in distribution.libraries:
            with suppress(InputError):  # A damaged library searches nowhere.
                for searched in expand_origin(file, file_search_paths(distribution.site / file)):
                    for holder in holders.get(searched, ()):
                        ties[distribution.name].add(holder)
                        ties[holder].add(distribution.name)
    return ties


def _link_into(folder: Path, distribution: Distribution) -> None:
    """Link each of its files. As after a real install, one that a new wheel has too is the new one.

    The metadata folder is one link, by which `Distribution.home` knows that it is the same install.
    """
    (folder / distribution.info).symlink_to(distribution.home)
    for file in distribution.record:
        source, link = distribution.site / file, folder / file
        is_inside = not file.startswith(("../", "/", f"{distribution.info}/"))
        if is_inside and source.exists() and not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source)
