"""The pages that installers read: the simple repository API, in HTML and in JSON."""

from __future__ import annotations

import json
from collections.abc import Sequence
from html import escape

from ..sizes import format_size
from .holdings import ChannelFile, ChannelVersion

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
