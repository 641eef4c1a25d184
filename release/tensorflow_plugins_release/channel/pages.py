"""A channel's pages, all made from its record.

Installers read the simple repository API, in HTML and in JSON. People read the front page, which
has each project's newest versions and the lines that install them.
"""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from ..platforms import platforms_of_tag
from ..requirements import extras_in
from ..sizes import counted, format_size
from ..versions import satisfies
from .record import (
    SIMPLE,
    ChannelFile,
    ChannelVersion,
    Headline,
    HostedProject,
    Overview,
    cached_requirement,
    newest_of_each_label,
)

API_VERSION = "1.1"

_HTML = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="pypi:repository-version" content="{api_version}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<style>
body {{ font: 1rem/1.7 system-ui, sans-serif; margin: 2rem; overflow-wrap: anywhere }}
small {{ margin-left: .5em; opacity: .7 }}
[data-yanked] {{ text-decoration: line-through }}
</style>
</head>
<body>
<h1>{title}</h1>
{links}</body>
</html>
"""

_FRONT_PAGE = Path(__file__).with_name("front_page.html")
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
<pre><code>{pip}</code></pre>
<pre><code>{uv}</code></pre>
</article>
"""
_INDEX = f"<var>URL/{SIMPLE}/</var>"
"""The front page's script puts the real address here."""


def root_pages(projects: Sequence[str]) -> dict[str, str]:
    """The list of projects, by file name."""
    links = [f'<a href="{name}/">{name}</a>' for name in projects]
    return _pages("Projects", links, {"projects": [{"name": name} for name in projects]})


def project_pages(project: str, versions: Sequence[ChannelVersion]) -> dict[str, str]:
    """The list of a project's files, by file name. The files lie beside it."""
    files = [file for version in versions for file in version.files]
    values: dict[str, object] = {
        "name": project,
        "versions": [str(version.version) for version in versions],
        "files": list(map(_json_entry, files)),
    }
    return _pages(f"Links for {project}", list(map(_anchor, files)), values)


def _pages(title: str, links: Sequence[str], values: dict[str, object]) -> dict[str, str]:
    lines = "".join(f"{link}<br>\n" for link in links)
    return {
        "index.html": _HTML.format(api_version=API_VERSION, title=title, links=lines),
        "index.json": json.dumps({"meta": {"api-version": API_VERSION}, **values}) + "\n",
    }


def _anchor(file: ChannelFile) -> str:
    attributes = {"href": f"{_url(file)}#sha256={file.sha256}"}
    if file.requires_python:
        attributes["data-requires-python"] = file.requires_python
    if file.metadata_sha256:
        # pip before 23.2 knows only the second name.
        for name in ("data-core-metadata", "data-dist-info-metadata"):
            attributes[name] = f"sha256={file.metadata_sha256}"
    attributes["data-upload-time"] = file.added
    facts = f"{format_size(file.size)}, {file.added[:10]}"
    if file.yanked is not None:
        attributes["data-yanked"] = file.yanked
        facts += f", yanked: {file.yanked}" if file.yanked else ", yanked"
    listed = " ".join(f'{name}="{escape(value)}"' for name, value in attributes.items())
    return f"<a {listed}>{file.filename}</a> <small>{escape(facts)}</small>"


def _json_entry(file: ChannelFile) -> dict[str, object]:
    entry: dict[str, object] = {
        "filename": file.filename,
        "url": _url(file),
        "hashes": {"sha256": file.sha256},
        "size": file.size,
        "upload-time": file.added,
    }
    if file.requires_python:
        entry["requires-python"] = file.requires_python
    if file.metadata_sha256:
        # Under its older name, this key crashes pip 22.3 to 23.1 (PEP 714).
        entry["core-metadata"] = {"sha256": file.metadata_sha256}
    if file.yanked is not None:
        entry["yanked"] = file.yanked or True
    return entry


def _url(file: ChannelFile) -> str:
    """S3 reads a plain "+" as a space. No other character of a file's name needs quoting."""
    return file.filename.replace("+", "%2B")


def overview_of(project: HostedProject, versions: Sequence[ChannelVersion]) -> Overview:
    """For each label, the newest version, and also the newest release if that is another."""
    releases = [each for each in versions if not each.version.is_prerelease]
    newest = [*newest_of_each_label(versions), *newest_of_each_label(releases)]
    shown = list({each.version: each for each in newest}.values())
    shown.sort(key=lambda each: (not each.version.is_prerelease, each.label))
    size = sum(version.size for version in versions)
    return Overview(project.name, project.summary, len(versions), size, list(map(_headline, shown)))


def front_page(overviews: Mapping[str, Overview]) -> str:
    size = format_size(sum(overview.size for overview in overviews.values()))
    totals = f"{counted(len(overviews), 'project')}, {size}"
    sections = "".join(_section(overviews[name], overviews) for name in sorted(overviews))
    page = _FRONT_PAGE.read_text("utf-8").replace("<!-- totals -->", totals)
    return page.replace("<!-- projects -->\n", sections)


def _headline(version: ChannelVersion) -> Headline:
    offered = [file for file in version.files if file.yanked is None]
    platforms = set()
    for file in offered:
        for tag in file.name.platform_tags:
            known = [platform.label for platform in platforms_of_tag(tag)]
            platforms.update(known or ["any platform" if tag == "any" else tag])
    requires = {text for file in offered for text in file.requires}
    return Headline(
        str(version.version),
        len(version.files),
        version.size,
        version.added,
        sorted(platforms) or ["source only"],
        sorted(text for text in requires if not extras_in(cached_requirement(text).marker)),
    )


def _section(overview: Overview, overviews: Mapping[str, Overview]) -> str:
    versions = "".join(_article(overview, headline, overviews) for headline in overview.newest)
    return _PROJECT.format(
        name=overview.name,
        simple=SIMPLE,
        totals=f"{counted(overview.versions, 'version')}, {format_size(overview.size)}",
        summary=f"<p>{escape(overview.summary)}</p>\n" if overview.summary else "",
        versions=versions or "<p>There is nothing to install: all is yanked or pruned.</p>\n",
    )


def _article(overview: Overview, headline: Headline, overviews: Mapping[str, Overview]) -> str:
    version = headline.version
    # "==1.0" would install 1.0+cpu in place of 1.0.
    shadowed = any(other.version.startswith(f"{version}+") for other in overview.newest)
    pin = f"{overview.name}{'===' if shadowed else '=='}{version}"
    pip, uv = _install_lines(pin, overview.name, _needed_siblings(overview, headline, overviews))
    return _VERSION.format(
        version=escape(version),
        kind=_kind(version.partition("+")[0]),
        platforms=escape(", ".join(headline.platforms)),
        contents=f"{counted(headline.files, 'file')} · {format_size(headline.size)}",
        added=escape(headline.added),
        day=escape(headline.added[:10]),
        pip=pip,
        uv=uv,
    )


def _install_lines(pin: str, project: str, siblings: Mapping[str, str]) -> tuple[str, str]:
    """A line for pip and one for uv, neither of which can take a namesake from another index.

    uv stops at the first index that has a name. pip has no order among indexes, so it first takes
    the channel's projects with every index switched off, and then adds what else they need.
    """
    quoted = [f"<b>{escape(shlex.quote(text))}</b>" for text in (pin, *siblings)]
    wanted = " ".join(quoted)
    names = dict.fromkeys([project, *siblings.values()])
    links = " ".join(f"--find-links <span>{_INDEX}{name}/</span>" for name in names)
    return (
        f"pip install --no-index --no-deps {links} {wanted} &amp;&amp; pip install {quoted[0]}",
        f"uv pip install --index {_INDEX} --index-strategy first-index {wanted}",
    )


def _needed_siblings(
    overview: Overview, headline: Headline, overviews: Mapping[str, Overview]
) -> dict[str, str]:
    """A version's requirements on the channel's other projects, direct or not, with their names."""
    needed: dict[str, str] = {}
    waiting = list(headline.requires)
    while waiting:
        text = waiting.pop(0)
        requirement = cached_requirement(text)
        sibling = overviews.get(requirement.name)
        if sibling is None or sibling is overview or not sibling.newest or text in needed:
            continue
        needed[text] = sibling.name
        fits = (each for each in sibling.newest if satisfies(each.version, requirement.specifier))
        waiting += next(fits, sibling.newest[0]).requires
    return needed


def _kind(public_version: str) -> str:
    if ".dev" in public_version:
        return "nightly"
    return "pre-release" if any(mark in public_version for mark in ("a", "b", "rc")) else "release"
