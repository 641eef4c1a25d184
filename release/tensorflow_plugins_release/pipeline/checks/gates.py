"""The states of a checkout from which a version must not be made."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError

from ...project_version import bumped
from ...versions import Scheme, parse_version
from .checkout import Checkout

_SHOWN_CHANGES = 5


def makes_release(scheme: Scheme) -> bool:
    """Whether the scheme gives a final, candidate or post release, by whatever name it goes."""
    sample = scheme.apply("0")
    return not sample.is_devrelease and (scheme.kind != "custom" or sample.local is None)


def check_committed(checkout: Checkout, scheme: Scheme) -> None:
    if makes_release(scheme) and checkout.changes:
        shown = ", ".join(checkout.changes[:_SHOWN_CHANGES])
        more = len(checkout.changes) - _SHOWN_CHANGES
        raise Error(
            f"A release is made from a commit, but there are uncommitted changes: {shown}"
            f"{f' and {more} more' if more > 0 else ''}. Commit, ignore or remove them."
        )


def check_tags(
    checkout: Checkout, prefix: str | None, scheme: Scheme, old: Version, *, promoting: bool
) -> None:
    """`old` is the version of the sources or, if `promoting`, of wheels that were built before."""
    tags = _version_tags(checkout.tags, prefix)
    if scheme.kind == "nightly":
        _check_nightly_sorts_last(scheme.apply(old), tags)
    elif makes_release(scheme):
        own = _version_tags(checkout.own_tags, prefix)
        _check_tags_agree(old, scheme.apply(old), tags, own, promoting)


def _check_nightly_sorts_last(nightly: Version, tags: dict[Version, str]) -> None:
    newest = max(tags, default=nightly)
    if newest > nightly:
        target = bumped(newest, "patch")
        parts = [part for part in ("patch", "minor", "major") if bumped(nightly, part) >= target]
        advice = f"bump {parts[0]}" if parts else f"set {target}"
        raise Error(
            f"The nightly {nightly} would sort below the release tagged {tags[newest]}, so "
            f'installers would pass it over. Run "tfplug version {advice}" first.'
        )


def _check_tags_agree(
    old: Version, new: Version, tags: dict[Version, str], own: dict[Version, str], promoting: bool
) -> None:
    public = Version(new.public)
    if public in tags and public not in own:
        raise Error(
            f"The tag {tags[public]} names another commit. Check that one out, or run "
            '"tfplug version bump patch" to release this one under a new version.'
        )
    if not own:
        return
    tagged = f"This commit is tagged {', '.join(own.values())}"
    if public not in own and not (promoting and old in own):
        raise Error(
            f"{tagged}, but the release would be {new}. "
            "Correct the tag, the project's version or --suffix."
        )
    if Version(old.base_version) != Version(new.base_version):
        raise Error(
            f"{tagged}, but the project's version is {old}. "
            f'Run "tfplug version set {new.base_version}", commit, and move the tag.'
        )


def _version_tags(names: Iterable[str], prefix: str | None) -> dict[Version, str]:
    """The tags of releases. By default those are v1.2, v3 and 1.2, but no date or build number."""
    start = r"v(?=\d)|(?=\d+\.\d)" if prefix is None else rf"{re.escape(prefix)}(?=\d)"
    tags = {}
    for name in names:
        if match := re.match(start, name):
            with suppress(InputError):
                version = parse_version(name[match.end() :])
                if not version.is_devrelease:
                    tags[Version(version.public)] = name
    return tags
