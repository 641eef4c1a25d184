"""The files that `--from` names: finding them, and giving each to its project."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.names import normalize

from ...stamp.moves import make_plan
from ...versions import Scheme, variant_label
from ...wheels.names import SDIST_ENDING, WHEEL_ENDING, distribution_paths
from ...wheels.plugins import declared_plugins
from ...wheels.wheel import open_wheel
from ..package_files import PackageFile

_ENDINGS = (WHEEL_ENDING, SDIST_ENDING)


def gather(arguments: Sequence[Path]) -> list[PackageFile]:
    """The files, each once. Folders are searched to any depth."""
    files: dict[str, list[PackageFile]] = {}
    for file in map(PackageFile.at, (path for given in arguments for path in _paths(given))):
        # Back ends spell an sdist's name in several ways, but a release has only one.
        key = file.path.name if file.is_wheel else f"{file.name}-{file.version}"
        namesakes = files.setdefault(key, [])
        if any(other.sha256 == file.sha256 for other in namesakes):
            continue
        if namesakes and not (_has_builds(namesakes[0]) and _has_builds(file)):
            raise InputError(
                f"{namesakes[0].path} and {file.path} differ. Give only the one to release."
            )
        namesakes.append(file)
    found = [file for namesakes in files.values() for file in namesakes]
    if not any(file.is_wheel for file in found):
        raise InputError(f"There is no wheel in {', '.join(map(str, arguments))}.")
    return found


def by_project(
    files: Sequence[PackageFile], names: Mapping[Path, str], settings: Sequence[Path]
) -> dict[Path, list[PackageFile]]:
    """The files of each project's folder. A lone project takes all, whatever their names."""
    shares: dict[Path, list[PackageFile]] = {folder: [] for folder in names}
    owners = {name: folder for folder, name in names.items()}
    version = files[0].version
    plan = make_plan([(name, version) for name in owners], Scheme.nightly(), project=settings)
    owners |= {normalize(m.new_name): owners[m.old_name] for m in plan.moves.values() if m.new_name}
    for file in files:
        if len(names) > 1 and file.name not in owners:
            raise InputError(f"{file.path} is of none of the projects {', '.join(names.values())}.")
        shares[owners.get(file.name, next(iter(names)))].append(file)
    for folder, share in shares.items():
        if not any(file.is_wheel for file in share):
            raise InputError(f"--from has no wheel of {names[folder]}. Add it, or name the others.")
        _check_one_release(share)
    return shares


def _check_one_release(files: Sequence[PackageFile]) -> None:
    """Versions may differ only in a label that names a variant, such as "+cpu"."""
    versions = sorted({file.version for file in files})
    labels = set(map(variant_label, versions))
    if len({version.public for version in versions}) > 1 or len(labels) < len(versions):
        hint = " For several projects, name their folders." * (len({f.name for f in files}) > 1)
        raise InputError(
            f"The files are of several versions: {', '.join(map(str, versions))}. "
            f"Name those of one version.{hint}"
        )


def _has_builds(file: PackageFile) -> bool:
    """Whether this is a wheel that can be joined with builds for other TensorFlows."""
    if not file.is_wheel:
        return False
    with open_wheel(file.path) as wheel:
        return any(plugin.manifest and plugin.manifest.builds for plugin in declared_plugins(wheel))


def _paths(given: Path) -> list[Path]:
    if given.is_dir():
        return sorted(path for path in given.rglob("*") if path.name.endswith(_ENDINGS))
    files = distribution_paths(given)
    if files and not given.name.endswith(_ENDINGS):
        raise InputError(f"{given} is neither a wheel (.whl) nor an sdist (.tar.gz).")
    return files
