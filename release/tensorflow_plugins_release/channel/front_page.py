"""The page for people: each project's newest versions, and the lines that install them."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from pathlib import Path

from ..platforms import platforms_of_tag
from ..sizes import counted, format_size
from .holdings import SIMPLE, ChannelVersion, HostedProject, newest_of_each_label
from .stored_json import Headline, Overview

_TEMPLATE = Path(__file__).with_name("front_page.html")

_PROJECT = """\
<section id="{name}">
<header><h2>{name}</h2><a href="{simple}/{name}/index.html">{totals}</a></header>
{summary}{versions}</section>
"""
_VERSION = """\
<article>
<div class="facts"><h3>{version}</h3><span class="kind {kind}">{kind}</span>
<span class="details">{platforms} · <span>{contents} ·</span>
<time datetime="{added}">{day}</time></span></div>
<pre><code>pip install --extra-index-url <var>URL/{simple}/</var> <b>{requirement}</b></code></pre>
</article>
"""


def overview_of(project: HostedProject, versions: Sequence[ChannelVersion]) -> Overview:
    """For each label, the newest version, and also the newest release if that is another."""
    releases = (it for it in versions if not it.version.is_prerelease)
    shown = {it.version: it for it in newest_of_each_label(versions)}
    shown |= {it.version: it for it in newest_of_each_label(releases)}
    by_label = sorted(shown.values(), key=lambda it: it.label)
    newest = list(map(_headline, sorted(by_label, key=lambda it: not it.version.is_prerelease)))
    size = sum(version.size for version in versions)
    return Overview(project.name, project.summary, len(versions), size, newest)


def front_page(overviews: Sequence[Overview]) -> str:
    size = format_size(sum(overview.size for overview in overviews))
    totals = f"{counted(len(overviews), 'project')}, {size}"
    page = _TEMPLATE.read_text("utf-8").replace("<!-- totals -->", totals)
    return page.replace("<!-- projects -->\n", "".join(map(_section, overviews)))


def _headline(version: ChannelVersion) -> Headline:
    platforms = set()
    for name in (file.name for file in version.files if file.yanked is None):
        for tag in name.platform_tags:
            known = [platform.label for platform in platforms_of_tag(tag)]
            platforms.update(known or ["any platform" if tag == "any" else tag])
    files, kinds = len(version.files), sorted(platforms) or ["source only"]
    return Headline(str(version.version), files, version.size, version.added, kinds)


def _section(overview: Overview) -> str:
    versions = "".join(_article(overview, headline) for headline in overview.newest)
    return _PROJECT.format(
        name=overview.name,
        simple=SIMPLE,
        totals=f"{counted(overview.versions, 'version')}, {format_size(overview.size)}",
        summary=f"<p>{escape(overview.summary)}</p>\n" if overview.summary else "",
        versions=versions or "<p>There is nothing to install: all is yanked or pruned.</p>\n",
    )


def _article(overview: Overview, headline: Headline) -> str:
    version = headline.version
    # "==1.0" would install 1.0+cpu in place of 1.0.
    shadowed = any(other.version.startswith(f"{version}+") for other in overview.newest)
    requirement = f"{overview.name}{'===' if shadowed else '=='}{version}"
    return _VERSION.format(
        version=escape(version),
        kind=_kind(version.partition("+")[0]),
        platforms=escape(", ".join(headline.platforms)),
        contents=f"{counted(headline.files, 'file')} · {format_size(headline.size)}",
        added=escape(headline.added),
        day=escape(headline.added[:10]),
        simple=SIMPLE,
        requirement=escape(f"'{requirement}'" if "!" in version else requirement),
    )


def _kind(public_version: str) -> str:
    if ".dev" in public_version:
        return "nightly"
    return "pre-release" if any(mark in public_version for mark in ("a", "b", "rc")) else "release"
