"""Refusing a version that a back end only guessed, for lack of a git tag."""

from __future__ import annotations

from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error

from ...project_version import NoVersionError, ProjectVersion, read_version
from ...source_versions.tags import NoTagError
from ...versions import Scheme, nightly_time, variant_label
from .gates import makes_release
from .projects import ReleaseProject


def declared_version(folder: Path, scheme: Scheme, built: Version | None) -> ProjectVersion | None:
    """What the project declares, if anything. `built` is the version of files from elsewhere."""
    # Only a dev version, or one with a commit's hash, can be a guess.
    relies_on_tag = scheme.kind != "explicit" and (
        built is None
        or _has_build_label(built)
        or (built.is_devrelease and (makes_release(scheme, built) or not nightly_time(built)))
    )
    try:
        declared = read_version(folder)
    except NoTagError:
        if relies_on_tag:
            raise
        return None
    except NoVersionError:
        return None
    version, tag = declared.agreed(), declared.tag
    if relies_on_tag and tag and tag.distance and makes_release(scheme, built or version):
        raise Error(
            "The version comes from git tags, and this commit has none, so "
            f"{scheme.apply(version)} would be a guess. The last tag is {tag.name}. Tag this "
            'commit, or if it was tagged in another clone, run "git fetch --tags".'
        )
    return declared


def check_built_version(project: ReleaseProject, scheme: Scheme, built: Version) -> None:
    """Compare the version of the files, before stamping, with what the project declares."""
    declared = project.declared
    if declared and not declared.tag:
        if Version(declared.version.base_version) != Version(built.base_version):
            raise Error(
                f"The files are of version {built}, but the project declares {declared.version}."
            )
    elif scheme.kind != "explicit" and _is_guess(built, scheme, project):
        raise Error(
            f"The back end only guessed the version {built}. If it reads git tags, tag this commit "
            'or run "git fetch --unshallow --tags". Else declare a version, or give --version.'
        )


def _is_guess(built: Version, scheme: Scheme, project: ReleaseProject) -> bool:
    tag = project.declared and project.declared.tag
    if not any(built.release):  # What back ends fall back on.
        return not tag or any(tag.version.release)
    if tag:  # The back end did not see the tag that we did.
        return built.release < tag.version.release[: len(built.release)]
    return _has_build_label(built) and (makes_release(scheme, built) or built.release == (0, 1))


def _has_build_label(version: Version) -> bool:
    return (version.local or "") not in (variant_label(version), "selfbuilt")
