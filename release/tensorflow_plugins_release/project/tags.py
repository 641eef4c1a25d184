"""Versions that come from git tags, as with setuptools-scm, hatch-vcs or versioneer.

Git finds the nearest tag. This module knows which projects take their version from one, and how
their tools are told the form of a tag.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import read_small

from ..git import find_repository, run_git
from ..versions import public_version, try_version
from ..wheels.metadata import header_values
from ..wheels.names import escaped
from .places import setuptools_spots
from .reader import Project
from .settings import strings_in

TAG_PREFIX_KEY = "tool.tfplug.release.tag-prefix"

_TAG_TOOLS = (
    r"setuptools.scm|use_scm_version|hatch.vcs|vcs.versioning|versioneer|versioningit|flit.scm"
    r"|(dynamic|git).versioning|dunamai|\bpbr\b"
)
_WRITING_KEYS = [
    f"tool.{table}.{key}"
    for table in ("setuptools_scm", "vcs-versioning", "versioneer", "versioningit")
    for key in ("write_to", "version_file", "write")
]
_USUAL_TAG = r"(?:v(?=\d)|(?=\d+\.\d))(.+)"
_ANY_TAG = r"(?:[\w./-]+?[-_/])??[vV]?(\d.*)"
_NEWEST_TAGS = 50
_SCM_TABLES = ("tool.setuptools_scm", "tool.vcs-versioning", "tool.hatch.version.raw-options")
_DUNAMAI_TABLES = ("tool.poetry-dynamic-versioning", "tool.uv-dynamic-versioning")
_PREFIX_KEYS = (
    "tool.versioneer.tag_prefix",
    *(f"{table}.tag.prefix" for table in _SCM_TABLES),
    *(f"{table}.pattern-prefix" for table in _DUNAMAI_TABLES),
)
_PATTERN_KEYS = (
    *("tool.hatch.version.tag-pattern", "tool.pdm.version.tag_regex"),
    *(f"{table}.{key}" for table in _SCM_TABLES for key in ("tag_regex", "tag.regex")),
)
# The variables that tell a tool the version, by a word in the build files of its users.
_OVERRIDES = {
    r"scm|vcs": ("SETUPTOOLS_SCM_PRETEND_VERSION_FOR_{name}", "SETUPTOOLS_SCM_PRETEND_VERSION"),
    r"pdm": ("PDM_BUILD_SCM_VERSION",),
    r"poetry.dynamic": ("POETRY_DYNAMIC_VERSIONING_BYPASS",),
    r"uv.dynamic": ("UV_DYNAMIC_VERSIONING_BYPASS",),
    r"\bpbr\b": ("PBR_VERSION",),
}


class NoTagError(InputError):
    """The version comes from git tags and none is in reach, so a build would only guess it."""


class TagVersion(NamedTuple):
    """The nearest version tag at or before the commit that is checked out."""

    name: str
    version: Version
    distance: int
    """The number of commits since the tag."""

    @property
    def next(self) -> Version:
        """The dev version that follows the tag, as setuptools-scm numbers it by default."""
        start = self.version.public.partition(".dev")[0]
        if not self.version.is_devrelease:
            start = re.sub(r"\d+$", lambda number: str(int(number[0]) + 1), start)
        return Version(f"{start}.dev{self.distance}")

    @property
    def current(self) -> Version:
        return self.next if self.distance else self.version


def stated_tag_pattern(project: Project, default_prefix: str | None = None) -> str | None:
    """The form of a project's tags: by `tag-prefix`, else its tool's settings, else the default."""
    of_tools = [
        *map(project.get, _PREFIX_KEYS),
        project.setup_cfg_option("versioneer", "tag_prefix"),
    ]
    prefixes = strings_in(project.get(TAG_PREFIX_KEY))
    prefixes += [prefix for prefix in strings_in(of_tools) if prefix.strip("'\"")]
    if not prefixes:
        for pattern in strings_in(list(map(project.get, _PATTERN_KEYS))):
            with suppress(re.error):
                return re.compile(pattern).pattern
    prefix = next(iter(prefixes), default_prefix)
    if prefix is None:
        return None
    return rf"{re.escape(prefix)}v?(\d.*)" if prefix else r"(\d.*)"


def release_tags(
    repository: Path, pattern: str | None, *, at_head: bool = False
) -> dict[Version, str]:
    """The tags of releases. By default those are v1.2, v3 and 1.2, but no date or build number."""
    names = _tag_names(repository, "--points-at=HEAD") if at_head else _tag_names(repository)
    tags = _versions(names, pattern or _USUAL_TAG)
    return {version: name for name, version in tags.items() if not version.is_devrelease}


def version_comes_from_tags(project: Project) -> bool:
    """Whether the back end reads the version from git. A tool may be there for other work."""
    if project.get("tool.poetry-dynamic-versioning.enable"):
        return True
    if project.get("project.version") or project.get("tool.poetry.version"):
        return False
    if project.get("tool.pdm.version.source") == "scm":
        return True
    if not re.search(_TAG_TOOLS, project.build_text):
        return False
    if project.backend == "hatchling":
        return project.get("tool.hatch.version.source") not in (None, "regex", "code")
    if re.search(r"use_scm_version|versioneer|\bpbr\b", project.build_text):
        return not setuptools_spots("setup.cfg", project.setup_cfg, "version")
    is_stated = (
        project.get("tool.setuptools.dynamic.version")
        or project.setup_cfg_option("metadata", "version")
        or re.search(r"(?m)[(,]\s*version\s*=(?!=)", project.build_text)
    )
    writes_file = any(map(project.get, _WRITING_KEYS))
    is_called = re.search(r"import get_version|dunamai", project.build_text)
    return bool(writes_file or is_called or not is_stated)


def version_from_tags(project: Project) -> tuple[Version, TagVersion | None]:
    """The version of a project whose back end reads tags, and the tag unless it needs none."""
    folder = project.root
    given = _override(project) or _sdist_version(folder)
    if given:
        return given, None
    repository = find_repository(folder)
    patterns = _tag_patterns(project)
    tag = _nearest_tag(repository, patterns) if repository else _archived_tag(folder, patterns)
    if tag:
        return tag.current, tag
    if repository is None:
        cause = "this is no git checkout. Clone the repository"
    elif run_git(repository, "rev-parse", "--is-shallow-repository").strip() == "true":
        cause = 'this clone is shallow. Run "git fetch --unshallow --tags" (in CI, fetch-depth: 0)'
    else:
        cause = 'no version tag leads to this commit. Run "git fetch --tags", or "git tag v1.0"'
    raise NoTagError(
        f"No version is declared in {folder.absolute()}: it comes from git tags, and {cause}."
    )


def _override(project: Project) -> Version | None:
    name = escaped(project.name or "").upper()
    used = (names for word, names in _OVERRIDES.items() if re.search(word, project.build_text))
    values = (os.environ.get(each.format(name=name), "") for names in used for each in names)
    return next(filter(None, map(try_version, values)), None)


def _sdist_version(folder: Path) -> Version | None:
    if (folder / ".git").exists() or not (folder / "PKG-INFO").is_file():
        return None
    return try_version("".join(header_values(read_small(folder / "PKG-INFO"), "Version")))


def _tag_patterns(project: Project) -> list[str]:
    """The forms that the project's tags may have, the likeliest first."""
    stated = stated_tag_pattern(project)
    if stated:
        return [stated]
    own = escaped(project.name or "").replace("_", "[-_.]")
    return [rf"(?i){own}[-_/@]v?(\d.*)", _USUAL_TAG, _ANY_TAG]


def _nearest_tag(repository: Path, patterns: list[str]) -> TagVersion | None:
    try:
        names = _tag_names(repository, "--merged=HEAD", "--sort=-v:refname", "--sort=-creatordate")
    except Error:
        if run_git(repository, "rev-list", "-1", "--ignore-missing", "HEAD", "--"):
            raise
        return None  # A new repository has no commit.
    tags = next(filter(None, (_versions(names, pattern) for pattern in patterns)), None)
    if not tags:
        return None
    matches = [f"--match={name}" for name in list(tags)[:_NEWEST_TAGS]]
    described = run_git(repository, "describe", "--tags", "--long", *matches)
    nearest, distance, _ = described.rsplit("-", 2)
    # A candidate that passed shares its commit with the release.
    beside = _tag_names(repository, f"--points-at=refs/tags/{nearest}^{{commit}}")
    name = max(tags.keys() & {nearest, *beside}, key=tags.__getitem__)
    return TagVersion(name, tags[name], int(distance))


def _archived_tag(folder: Path, patterns: list[str]) -> TagVersion | None:
    """The tag that `git archive` wrote into .git_archival.txt."""
    file = folder / ".git_archival.txt"
    text = read_small(file).decode(errors="replace") if file.is_file() else ""
    for name, distance in re.findall(r"(?m)^describe-name: (\S+?)(?:-(\d+)-g[0-9a-f]+)?\s*$", text):
        for pattern in patterns:
            versions = _versions([name], pattern)
            if versions:
                return TagVersion(name, versions[name], int(distance or 0))
    return None


def _tag_names(repository: Path, *options: str) -> list[str]:
    listing = run_git(
        repository, "for-each-ref", "--format=%(refname:strip=2)", *options, "refs/tags"
    )
    return listing.split()


def _versions(names: list[str], pattern: str) -> dict[str, Version]:
    """The public version of each tag that has that form."""
    found = {}
    for match in filter(None, map(re.compile(pattern).match, names)):
        text = match.groupdict().get("version") or match[min(1, match.re.groups)]
        version = try_version(text or "")
        if version:
            found[match.string] = public_version(version)
    return found
