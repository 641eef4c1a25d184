"""Making the manifests of a release from what its steps did."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.metadata import version as installed_version

from ..build.steps import BuildSteps
from ..build.toolkit import TOOLKIT
from ..checks.checked_release import lock_digests
from ..checks.projects import ReleaseProject
from ..package_files import PackageFile
from ..release_manifest import Manifest, ReleasedFile


def make_manifests(steps: BuildSteps) -> list[Manifest]:
    """One manifest for each project and version."""
    fingerprints = steps.checked.fingerprints
    made = [
        _manifest(steps, project, [f for f in files if f.version == version], fingerprints[project])
        for project, files in steps.files.items()
        for version in sorted({file.version for file in files})
    ]
    return [replace(m, released_with=[o.file_name for o in made if o is not m]) for m in made]


def _manifest(
    steps: BuildSteps, project: ReleaseProject, files: Sequence[PackageFile], fingerprint: str
) -> Manifest:
    checked, settings = steps.checked, project.settings
    provenance = checked.provenance[project]
    built_here = steps.builds[project].environments()
    earlier = {k: v for made in provenance.manifests for k, v in made.build_environments.items()}
    tools = {
        TOOLKIT: True,
        "uv": True,
        "build": built_here,
        "auditwheel": project in steps.repaired,
    }
    own = next((file for file in files if file.name == project.name), files[0])
    return Manifest(
        name=own.name,
        version=str(own.version),
        scheme=checked.scheme.kind,
        commit=provenance.commit,
        uncommitted_changes=provenance.uncommitted_changes,
        source_date_epoch=checked.epoch,
        fingerprint=fingerprint,
        tools={name: installed_version(name) for name in sorted(tools) if tools[name]},
        build_environments=built_here | earlier,
        locks=lock_digests(project),
        inputs=_digests(project.inputs),
        files=[
            ReleasedFile(f.path.name, f.path.stat().st_size, f.sha256, steps.passed.get(f, []))
            for f in files
        ],
        smoke_skipped=not settings.smoke,
        smoke_timeout=settings.smoke_timeout if settings.smoke else None,
    )


def _digests(files: Iterable[PackageFile]) -> dict[str, str]:
    """By file name. Builds for several TensorFlows share a name, so later ones are numbered."""
    seen: Counter[str] = Counter()
    digests = {}
    for name, digest in sorted((file.path.name, file.sha256) for file in files):
        seen[name] += 1
        digests[name if seen[name] == 1 else f"{name} ({seen[name]})"] = digest
    return digests
