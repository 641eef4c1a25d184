"""The files that `--from` names: whose they are, where they come from, and promoting nightlies.

The manifests beside the files are the only evidence of their commit, and of what their
requirements were before a nightly renamed them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.names import normalize

from ..project import Project
from ..requirements import parse_requirement, required_name
from ..stamp import make_plan
from ..stamp.plan import StampPlan
from ..versions import Scheme, nightly_time, variant_label
from ..wheels.names import MANIFEST_ENDING, SDIST_ENDING, WHEEL_ENDING, distribution_paths
from ..wheels.plugins import declared_plugins
from ..wheels.wheel import open_wheel
from .manifest import Manifest
from .package_files import PackageFile
from .projects import ReleaseProject
from .version_checks import makes_release

_ENDINGS = (WHEEL_ENDING, SDIST_ENDING)
_NO_PROMOTION = "Promote a release candidate instead, or build afresh."


def gather(arguments: Sequence[Path]) -> list[PackageFile]:
    """The files, each once. Folders are searched to any depth."""
    files: dict[str, list[PackageFile]] = {}
    for file in map(PackageFile.at, (path for given in arguments for path in _paths(given))):
        # Back ends spell an sdist's name in several ways, but a release has only one.
        key = file.path.name if file.is_wheel else f"{file.project_name}-{file.version}"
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
    plan = nightly_plan(owners, settings)
    owners |= {normalize(nightly): owners[name] for name, nightly in plan.new_names.items()}
    for file in files:
        if len(names) > 1 and file.project_name not in owners:
            raise InputError(f"{file.path} is of none of the projects {', '.join(names.values())}.")
        shares[owners.get(file.project_name, next(iter(names)))].append(file)
    for folder, share in shares.items():
        if not any(file.is_wheel for file in share):
            raise InputError(f"--from has no wheel of {names[folder]}. Add it, or name the others.")
        _check_one_release(share)
    return shares


def nightly_plan(names: Iterable[str], settings: Sequence[Path]) -> StampPlan:
    """What the settings rename in nightlies of these projects, whatever their versions."""
    return make_plan([(name, Version("1")) for name in names], Scheme.nightly(), project=settings)


def _paths(given: Path) -> list[Path]:
    if given.is_dir():
        return sorted(path for path in given.rglob("*") if path.name.endswith(_ENDINGS))
    files = distribution_paths(given)
    if files and not given.name.endswith(_ENDINGS):
        raise InputError(f"{given} is neither a wheel (.whl) nor an sdist (.tar.gz).")
    return files


def _has_builds(file: PackageFile) -> bool:
    """Whether this is a wheel that can be joined with builds for other TensorFlows."""
    if not file.is_wheel:
        return False
    with open_wheel(file.path) as wheel:
        return any(plugin.manifest and plugin.manifest.builds for plugin in declared_plugins(wheel))


def _check_one_release(files: Sequence[PackageFile]) -> None:
    """Versions may differ only in a label that names a variant, such as "+cpu"."""
    versions = sorted({file.version for file in files})
    labels = set(map(variant_label, versions))
    if len({version.public for version in versions}) > 1 or len(labels) < len(versions):
        has_several_names = len({file.project_name for file in files}) > 1
        hint = " For several projects, name their folders." if has_several_names else ""
        raise InputError(
            f"The files are of several versions: {', '.join(map(str, versions))}. "
            f"Name those of one version.{hint}"
        )


@dataclass(frozen=True)
class Provenance:
    """Where a project's files come from."""

    commit: str | None
    """None unless every file is known to come from it."""
    uncommitted_changes: bool
    manifests: tuple[Manifest, ...] = ()
    """Those of the runs that built the files, if this run builds none."""
    not_given: tuple[str, ...] = ()
    """The files that those manifests list, and that `--from` does not."""

    @property
    def renamed_requirements(self) -> list[str]:
        return sorted({text for made in self.manifests for text in made.renamed_requirements})


def provenance_of(project: ReleaseProject, scheme: Scheme) -> Provenance:
    head = project.checkout.commit
    if project.sources:
        return Provenance(head, bool(project.sources.changes))
    listings = _manifests_of(project.inputs)
    manifests = tuple({id(made): made for found in listings.values() for made in found}.values())
    commits = sorted({manifest.commit for manifest in manifests if manifest.commit})
    if len(commits) > 1:
        raise Error(f"The files were built from different commits: {', '.join(commits)}.")
    if head and commits not in ([], [head]):
        raise Error(f"The files were built from the commit {commits[0]}. Check that one out.")
    uncommitted = any(manifest.uncommitted_changes for manifest in manifests)
    if uncommitted and makes_release(scheme, project.inputs[0].version):
        raise Error("The files were built with uncommitted changes, so they cannot be released.")
    known = all(any(manifest.commit for manifest in found) for found in listings.values())
    listed = {file.name for manifest in manifests for file in manifest.files}
    not_given = tuple(sorted(listed - {file.path.name for file in project.inputs}))
    return Provenance(commits[0] if known else None, uncommitted, manifests, not_given)


def _manifests_of(files: Sequence[PackageFile]) -> dict[PackageFile, list[Manifest]]:
    """For each file, the manifests beside it that list it. They must have the right digest."""
    found: dict[PackageFile, list[Manifest]] = {file: [] for file in files}
    by_path = {file.path: file for file in files}
    for folder, version in sorted({(file.path.parent, file.version) for file in files}):
        for path in sorted(folder.glob(f"*-{version}{MANIFEST_ENDING}")):
            runs = Manifest.read(path).runs
            for manifest, listed in ((run, listed) for run in runs for listed in run.files):
                file = by_path.get(folder / listed.name)
                if file is None:
                    continue
                if file.sha256 != listed.sha256:
                    raise Error(f"{file.path} has changed since {path.name} was written.")
                found[file].append(manifest)
    return found


@dataclass(frozen=True)
class Promotion:
    """How to undo the renaming of nightlies that are to become something else. It may be empty."""

    names: Mapping[str, str] = field(default_factory=dict)
    """Each project's own name, by its nightly name."""
    dependencies: Mapping[str, str] = field(default_factory=dict)
    """Likewise for `nightly-dependencies`."""
    requirements: Mapping[ReleaseProject, Sequence[str]] = field(default_factory=dict)
    """What each project must require again."""

    @classmethod
    def plan(
        cls, projects: Mapping[ReleaseProject, Provenance], scheme: Scheme, settings: Sequence[Path]
    ) -> Promotion:
        nightlies = [p for p in projects if p.inputs and nightly_time(p.inputs[0].version)]
        if not nightlies or scheme.kind in ("nightly", "local"):
            return cls()
        plan = nightly_plan([project.name for project in nightlies], settings)
        names: dict[str, str] = {}
        dependencies: dict[str, str] = {}
        requirements = {}
        for project in nightlies:
            if project.name in plan.new_names:
                names |= _own_name(project, normalize(plan.new_names[project.name]))
            requirements[project] = projects[project].renamed_requirements
            renamed = plan.for_project(project.name).renamed_dependencies
            recorded = set(map(required_name, requirements[project])).intersection(renamed)
            restored = {normalize(renamed[name]): name for name in recorded}
            unaccounted = set(map(normalize, renamed.values())).difference(restored)
            for text in _requirements_of(project.inputs):
                if required_name(text) in unaccounted:
                    raise Error(
                        f"The nightly requires {text}, and no manifest beside it says what that "
                        f"was before nightly-dependencies renamed it. {_NO_PROMOTION}"
                    )
            dependencies |= restored
        return cls(names, dependencies, requirements)

    def check_result(self, project: ReleaseProject, wheels: Sequence[PackageFile]) -> None:
        """A nightly's bounds are widened, and not every one can be narrowed again."""
        if not self.requirements.get(project):
            return
        required = list(map(_normalised, _requirements_of(wheels)))
        for text in self.requirements[project]:
            if _normalised(text) not in required:
                raise Error(f"The nightly cannot be made to require {text} again. {_NO_PROMOTION}")


def _own_name(project: ReleaseProject, nightly_name: str) -> dict[str, str]:
    declared = Project.read(project.folder).name
    for file in project.inputs:
        if not declared or file.project_name not in (project.name, nightly_name):
            raise Error(
                f"{file.path.name} may have a nightly-name, and {project.folder} does not state "
                f"what it was named before. {_NO_PROMOTION}"
            )
    return {nightly_name: declared or project.name}


def _requirements_of(files: Iterable[PackageFile]) -> list[str]:
    return [text for file in files if file.is_wheel for text in file.requirements]


def _normalised(text: str) -> object:
    """A value that is equal for two spellings of one requirement."""
    try:
        parsed = parse_requirement(text)
    except ValueError:
        return text
    return parsed.name, parsed.extras, parsed.specifier.to_range(), parsed.url, parsed.marker
