"""The states of a checkout from which a version must not be made."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error

from ...project_version import bumped
from ...source_versions.tags import release_tags
from ...versions import Scheme, public_version
from .checkout import Checkout, first_few
from .projects import ReleaseProject


class Tags(NamedTuple):
    """The tags of releases, by version."""

    every: Mapping[Version, str]
    at_head: Mapping[Version, str]

    @classmethod
    def of(cls, checkout: Checkout, prefix: str | None) -> Tags:
        if not checkout.commit or not (every := release_tags(checkout.root, prefix)):
            return cls({}, {})
        return cls(every, release_tags(checkout.root, prefix, at_head=True))


def makes_release(scheme: Scheme, version: Version | str = "0") -> bool:
    """Whether the scheme gives a final, candidate or post release, by whatever name it goes."""
    new = scheme.apply(version)
    return not new.is_devrelease and (scheme.kind not in ("custom", "local") or new.local is None)


def check_committed(checkout: Checkout, scheme: Scheme) -> None:
    if makes_release(scheme) and checkout.uncommitted:
        raise Error(
            "A release is made from a commit, but there are uncommitted changes: "
            f"{first_few(checkout.uncommitted)}. Commit, ignore or remove them."
        )


def check_tags(versions: Mapping[ReleaseProject, Version], scheme: Scheme) -> None:
    """Hold the projects to the repository's tags. `versions` are theirs before stamping.

    Projects that share tags may each have another version, so the tags need fit only one.
    """
    sharing: dict[object, list[ReleaseProject]] = {}
    for project in versions:
        sharing.setdefault((project.checkout.root, project.settings.tag_prefix), []).append(project)
    for projects in sharing.values():
        first = projects[0]
        tags = Tags.of(first.checkout, first.settings.tag_prefix)
        faults = [(p, _reused_tag(tags, scheme, versions[p])) for p in projects]
        misfits = {p: _misfit(tags, scheme, versions[p], p) for p in projects}
        if all(misfits.values()):
            faults += misfits.items()
        for project, fault in faults:
            if fault:
                shared = project.folder != project.checkout.root and not project.settings.tag_prefix
                hint = f" If the tag is not of {project.name}, set its tag-prefix." * shared
                raise Error(fault + hint)


def _misfit(tags: Tags, scheme: Scheme, old: Version, project: ReleaseProject) -> str | None:
    """Why the tags and the new version contradict each other, if they do."""
    new = scheme.apply(old)
    if scheme.kind == "nightly":
        return _sorts_below(tags, new, from_tags=bool(project.declared and project.declared.tag))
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


def _reused_tag(tags: Tags, scheme: Scheme, old: Version) -> str | None:
    new = public_version(scheme.apply(old))
    if makes_release(scheme, old) and new in tags.every and new not in tags.at_head:
        return (
            f"The tag {tags.every[new]} names another commit. Check that one out, or run "
            '"tfplug version bump patch" to release this one under a new version.'
        )
    return None


def _sorts_below(tags: Tags, nightly: Version, from_tags: bool) -> str | None:
    newest = max(tags.every, default=nightly)
    if newest <= nightly:
        return None
    target = bumped(newest, "patch")
    parts = [part for part in ("patch", "minor", "major") if bumped(nightly, part) >= target]
    command = f"tfplug version bump {parts[0]}" if parts else f"tfplug version set {target}"
    if from_tags:  # That release was tagged on another branch.
        command = f"git tag {tags.every[newest].partition(str(newest.major))[0]}"
        command += f"{bumped(newest, 'minor')}.dev0"
    return (
        f"The nightly {nightly} would sort below the release tagged {tags.every[newest]}, so "
        f'installers would pass it over. Run "{command}" first.'
    )
