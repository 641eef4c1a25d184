"""Refusing a version that the checkout or its tags contradict, or that a back end only guessed.

The checks run before the build where the version is known, and again on the files that were built.
Each message gives the step that leads to a right version.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error
from tensorflow_plugins_loader.support.text import first_few

from ..project import Project
from ..project.tags import TAG_PREFIX_KEY, NoTagError, release_tags, stated_tag_pattern
from ..project.version import NoVersionError, ProjectVersion, bumped, read_version
from ..versions import Scheme, nightly_time, public_version, variant_label
from .projects import ReleaseProject

_ANY_VERSION = Version("1")
_HIDDEN_CHANGES = ' "git status" hides a file that is marked --assume-unchanged or --skip-worktree.'


def makes_release(scheme: Scheme, version: Version) -> bool:
    """Whether the scheme gives a final, candidate or post release, by whatever name it goes."""
    new = scheme.apply(version)
    return not new.is_devrelease and (scheme.kind not in ("custom", "local") or new.local is None)


def declared_version(folder: Path, scheme: Scheme, built: Version | None) -> ProjectVersion | None:
    """What the project declares, if anything. `built` is the version of files from elsewhere."""
    relies_on_tag = scheme.kind != "explicit" and (built is None or _may_be_guess(built, scheme))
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


def next_version(project: ReleaseProject, scheme: Scheme, built: Version) -> Version | None:
    """The version after the last tag, if a nightly of `built` would not sort above that tag."""
    tag = project.declared and project.declared.tag
    if tag and scheme.kind == "nightly" and scheme.apply(built) < tag.version:
        return tag.next
    return None


def check_committed(project: ReleaseProject, scheme: Scheme, version: Version | None) -> None:
    """Refuse a release of uncommitted changes. `version` is None until the back end has told it."""
    if version is None and scheme.kind == "local":
        return  # This scheme keeps a dev version, so only the build can tell.
    if project.sources:
        checkout = project.sources.checkout
        changes = list(project.sources.changes)  # Outside the project too: a build may read them.
    else:
        checkout = project.checkout
        changes = list(filter(checkout.in_project, checkout.changes))
    if changes and makes_release(scheme, version or _ANY_VERSION):
        hint = "" if set(changes).issubset(checkout.changes) else _HIDDEN_CHANGES
        raise Error(
            "A release is made from a commit, but there are uncommitted changes: "
            f"{first_few(changes)}. Commit, ignore or remove them.{hint}"
        )


def check_versions(versions: Mapping[ReleaseProject, Version], scheme: Scheme) -> None:
    """Check the version of each project's files, as it is before stamping."""
    sharing_tags: dict[tuple[Path, str | None], dict[ReleaseProject, Version]] = {}
    for project, version in versions.items():
        check_committed(project, scheme, version)
        _check_against_declared(project, scheme, version)
        pattern = stated_tag_pattern(Project.read(project.folder), project.settings.tag_prefix)
        group = sharing_tags.setdefault((project.checkout.root, pattern), {})
        group[project] = next_version(project, scheme, version) or version
    for (_, pattern), group in sharing_tags.items():
        _check_tags(group, scheme, pattern)


def _check_against_declared(project: ReleaseProject, scheme: Scheme, built: Version) -> None:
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


def _may_be_guess(built: Version, scheme: Scheme) -> bool:
    """Only a version with a commit's hash can be one, or a dev version that is no nightly."""
    if _has_build_label(built):
        return True
    return built.is_devrelease and (makes_release(scheme, built) or not nightly_time(built))


def _is_guess(built: Version, scheme: Scheme, project: ReleaseProject) -> bool:
    tag = project.declared and project.declared.tag
    if not any(built.release):  # What back ends fall back on.
        return not tag or any(tag.version.release)
    if tag:  # The back end did not see the tag that we did.
        return built.release < tag.version.release[: len(built.release)]
    return _has_build_label(built) and (makes_release(scheme, built) or built.release == (0, 1))


def _has_build_label(version: Version) -> bool:
    return (version.local or "") not in (variant_label(version), "selfbuilt")


@dataclass(frozen=True)
class _Tags:
    """The names of the release tags, by version."""

    anywhere: Mapping[Version, str]
    at_head: Mapping[Version, str]


def _check_tags(
    versions: Mapping[ReleaseProject, Version], scheme: Scheme, pattern: str | None
) -> None:
    """Projects that share tags may each have another version, so the tags need fit only one."""
    first = next(iter(versions))
    root = first.checkout.root
    anywhere = release_tags(root, pattern) if first.checkout.commit else {}
    if not anywhere:
        return
    tags = _Tags(anywhere, release_tags(root, pattern, at_head=True))
    faults = [(project, _reused_tag(tags, scheme, old)) for project, old in versions.items()]
    conflicts = {
        project: _tag_conflict(tags, scheme, old, project) for project, old in versions.items()
    }
    if all(conflicts.values()):
        faults += conflicts.items()
    for project, fault in faults:
        if not fault:
            continue
        if project.folder != root and not Project.read(project.folder).get(TAG_PREFIX_KEY):
            raise Error(f"{fault} If the tag is not of {project.name}, set its tag-prefix.")
        raise Error(fault)


def _reused_tag(tags: _Tags, scheme: Scheme, old: Version) -> str | None:
    new = public_version(scheme.apply(old))
    if makes_release(scheme, old) and new in tags.anywhere and new not in tags.at_head:
        return (
            f"The tag {tags.anywhere[new]} names another commit. Check that one out, or "
            f"{_advice_for_new_version(new)} to release this one under a new version."
        )
    return None


def _advice_for_new_version(taken: Version) -> str:
    if taken.pre:
        return f"give --suffix {taken.pre[0]}{taken.pre[1] + 1}"
    return 'run "tfplug version bump patch"'


def _tag_conflict(tags: _Tags, scheme: Scheme, old: Version, project: ReleaseProject) -> str | None:
    """Why the tags and the new version contradict each other, if they do."""
    new = scheme.apply(old)
    if scheme.kind == "nightly":
        from_tags = bool(project.declared and project.declared.tag)
        return _nightly_below_tag(tags, new, from_tags)
    if not makes_release(scheme, old) or not tags.at_head:
        return None
    tagged = f"This commit is tagged {', '.join(tags.at_head.values())}"
    promoted = project.inputs and public_version(old) in tags.at_head
    if public_version(new) not in tags.at_head and not promoted:
        return (
            f"{tagged}, but the release would be {new}. "
            "Correct the tag, the project's version or --suffix."
        )
    if Version(old.base_version) != Version(new.base_version):
        return (
            f"{tagged}, but the project's version is {old}. "
            f'Run "tfplug version set {new.base_version}", commit, and move the tag.'
        )
    return None


def _nightly_below_tag(tags: _Tags, nightly: Version, from_tags: bool) -> str | None:
    newest = max(tags.anywhere)
    if newest <= nightly:
        return None
    if from_tags:  # That release was tagged on another branch.
        prefix = tags.anywhere[newest].partition(str(newest.major))[0]
        command = f"git tag {prefix}{bumped(newest, 'minor')}.dev0"
    elif newest.pre:  # A bump would pass over the final release, which is still to come.
        command = f"tfplug version set {newest.base_version}{newest.pre[0]}{newest.pre[1] + 1}.dev0"
    else:
        target = bumped(newest, "patch")
        parts = [part for part in ("patch", "minor", "major") if bumped(nightly, part) >= target]
        command = f"tfplug version bump {parts[0]}" if parts else f"tfplug version set {target}"
    return (
        f"The nightly {nightly} would sort below the release tagged {tags.anywhere[newest]}, so "
        f'installers would pass it over. Run "{command}" first.'
    )
