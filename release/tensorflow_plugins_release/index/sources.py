"""Where a project says that single packages come from: our `sources` setting, Poetry's, and uv's.

Ours and Poetry's are unknown to uv, so `with_project` adds them to pip's options. It is the one
place that refuses a form which cannot be translated, for every command.

uv applies `[tool.uv.sources]` only to the requirements of a pyproject.toml that is its input.
`uv_sources` and `uv_indexes` copy the entries, uninterpreted, for a pyproject.toml of our own.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import read_toml
from tensorflow_plugins_loader.support.names import normalize

from ..project import Project, find_workspace
from ..requirements import PROJECT_NAME
from .credentials import with_credentials
from .options import IndexChoice, IndexOptions, local_path, require_present

MAIN_INDEX = "default"
"""As a source, the main index, whatever the machine's configuration makes that."""
VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")

Table = dict[str, Any]


def with_project(options: IndexOptions, project: Project, choice: IndexChoice) -> IndexOptions:
    """pip's options, with a project's sources and then a run's flags added."""
    poetry_indexes = _poetry_indexes(project)
    flagged = {normalize(name): str(location) for name, location in choice.sources.items()}
    written = project.table("tool.tfplug.lock").mapping("sources")
    sources = {
        normalize(name): _expanded(location, project)
        for name, location in written.items()
        if normalize(name) not in flagged
    }
    sources |= flagged
    sources |= _poetry_sources(project, poetry_indexes, settled=sources)

    extra = list(choice.extra_index_urls)
    extra += [url for url, is_explicit in poetry_indexes.values() if not is_explicit]
    extra = [url for url in extra if url != MAIN_INDEX]
    links = list(map(str, choice.find_links))
    require_present(filter(None, [choice.index_url, *extra, *links]))
    return replace(
        options,
        index_url=choice.index_url or options.index_url,
        extra_index_urls=(*options.extra_index_urls, *extra),
        find_links=(*options.find_links, *links),
        no_index=choice.no_index or options.no_index,
        sources={**options.sources, **sources},
    )


def written_sources(project: Project) -> list[str]:
    """What a project's files say of our sources and Poetry's, with no variable filled in."""
    ours = project.table("tool.tfplug.lock").mapping("sources")
    lines = [f"{normalize(name)} from {location}" for name, location in ours.items()]
    for entry in _tables(project.get("tool.poetry.source") or [], project, "tool.poetry.source"):
        lines.append(f"{entry.get('name')} is {entry.get('url')}, {entry.get('priority')}")
    for name, entries in _poetry_dependencies(project):
        lines += [f"{name} from {entry['source']}" for entry in entries if "source" in entry]
    return sorted(lines)


def split_assignment(text: str) -> tuple[str, str]:
    """The normalised name and the value of a flag's NAME=VALUE."""
    match = re.fullmatch(rf"({PROJECT_NAME})=(.+)", text)
    if not match:
        raise InputError(
            "--source and --exclude-newer-package take a package's name, then = and a value, "
            "as in corp=https://example.org/simple."
        )
    return normalize(match[1]), match[2]


def uv_sources(project: Project, chosen: Collection[str] = ()) -> dict[str, list[Table]]:
    """The entries of `[tool.uv.sources]` for each package, over those of the workspace's root.

    They hold wherever they are copied to: paths are absolute, a workspace's member is a path, and
    an entry for an extra or a group is there only if that is among the `chosen`.
    """
    sources = {}
    for owner in _with_workspace(project):
        for name, given in owner.table("tool.uv.sources").values.items():
            entries = _tables(given, owner, f"tool.uv.sources.{name}")
            sources[normalize(name)] = [
                _relocated(entry, normalize(name), owner)
                for entry in entries
                if normalize(str(entry.get("extra", entry.get("group", "")))) in ("", *chosen)
            ]
    return {name: entries for name, entries in sources.items() if entries}


def uv_settings(project: Project) -> list[Table]:
    """The `[tool.uv]` and uv.toml of a project's workspace and of the project, uninterpreted."""
    tables = []
    for owner in _with_workspace(project):
        tables.append(owner.table("tool.uv").values)
        if (owner.root / "uv.toml").is_file():
            tables.append(read_toml(owner.root / "uv.toml"))
    return tables


def uv_indexes(project: Project) -> list[Table]:
    """The entries of `[[tool.uv.index]]`, the project's first, with absolute paths."""
    indexes: dict[str, Table] = {}
    for owner in reversed(_with_workspace(project)):
        for entry in _tables(owner.get("tool.uv.index") or [], owner, "tool.uv.index"):
            url = str(entry.get("url", ""))
            if "://" not in url and "${" not in url:
                url = os.path.abspath(owner.root / url)
            indexes.setdefault(str(entry.get("name", url)), {**entry, "url": url})
    return list(indexes.values())


def named_uv_indexes(project: Project) -> dict[str, str]:
    """The URL of each named index, with the login in `UV_INDEX_<NAME>_PASSWORD`.

    uv prints no names, and our own requests to those indexes need their logins too.
    """
    home = os.environ.get("APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME") or "~/.config"
    users = Path(os.environ.get("UV_CONFIG_FILE") or Path(home, "uv", "uv.toml")).expanduser()
    tables = [*([read_toml(users)] if users.is_file() else []), *uv_settings(project)]
    entries = []
    for table in tables:
        entries += _tables(table.get("index", []), project, "index")
    entries += uv_indexes(project)  # The same again, in part, but with absolute paths.
    urls = {entry["name"]: str(entry.get("url")) for entry in entries if "name" in entry}
    for variable in ("UV_INDEX", "UV_DEFAULT_INDEX"):
        urls |= dict(re.findall(r"(?<!\S)([\w.-]+)=(\S+)", os.environ.get(variable, "")))
    return {name: _with_login(os.path.expandvars(urls[name]), f"UV_INDEX_{name}") for name in urls}


def _with_login(url: str, prefix: str) -> str:
    """The URL with the login in PREFIX_USERNAME and PREFIX_PASSWORD, if those are set."""
    prefix = re.sub(r"\W", "_", prefix).upper()
    login = os.environ.get(f"{prefix}_USERNAME", ""), os.environ.get(f"{prefix}_PASSWORD", "")
    return with_credentials(url, login) if any(login) and not local_path(url) else url


def _with_workspace(project: Project) -> list[Project]:
    root = find_workspace(project.root)
    return [root, project] if root and root.root != project.root else [project]


def _relocated(entry: Table, name: str, owner: Project) -> Table:
    kept = {key: entry[key] for key in entry if key not in ("extra", "group", "editable")}
    if "path" in kept:
        kept["path"] = os.path.abspath(owner.root / str(kept["path"]))
    if kept.pop("workspace", False):
        root = find_workspace(owner.root) or owner
        for folder in (root.root, *root.workspace_members):
            if normalize(Project.read(folder).name or "") == name:
                return {**kept, "path": os.path.abspath(folder)}
        raise InputError(f"{owner.file}: no member of uv's workspace is named {name}.")
    return kept


def _poetry_indexes(project: Project) -> dict[str, tuple[str, bool]]:
    """The URL of each of Poetry's sources by its lower-case name, and whether it is explicit."""
    indexes = {"pypi": (MAIN_INDEX, True)}
    for entry in _tables(project.get("tool.poetry.source") or [], project, "tool.poetry.source"):
        name = str(entry.get("name", "")).lower()
        if name == "pypi" and "url" not in entry:
            continue
        if not isinstance(entry.get("url"), str):
            raise InputError(f'{project.file}: Poetry\'s source "{name}" has no URL.')
        url = _with_login(entry["url"].strip(), f"POETRY_HTTP_BASIC_{name}")
        indexes[name] = url, entry.get("priority") == "explicit"
    return indexes


def _poetry_sources(
    project: Project, indexes: Mapping[str, tuple[str, bool]], settled: Collection[str]
) -> dict[str, str]:
    named: dict[str, set[str]] = {}
    for name, entries in _poetry_dependencies(project):
        named.setdefault(name, set()).update(
            str(each.get("source", "")).lower() for each in entries
        )
    sources = {}
    for name, labels in named.items():
        if name in settled or labels <= {""}:
            continue
        if len(labels) > 1:
            raise InputError(
                f"{project.file}: Poetry takes {name} from different sources by marker or group, "
                "which cannot be passed to uv. Name one place for it in [tool.tfplug.lock.sources]."
            )
        (label,) = labels
        if label not in indexes:
            raise InputError(f'{project.file}: the source "{label}" of {name} is not defined.')
        sources[name] = indexes[label][0]
    return sources


def _poetry_dependencies(project: Project) -> Iterator[tuple[str, list[Table]]]:
    """Each dependency of each group that is given as a table, or as a list of them."""
    tables = [project.table(f"tool.poetry.{key}") for key in ("dependencies", "dev-dependencies")]
    lists = [table.values for table in tables]
    for name, group in project.table("tool.poetry.group").values.items():
        for table in _tables(group, project, f"tool.poetry.group.{name}"):
            lists += _tables(table.get("dependencies", {}), project, f"tool.poetry.group.{name}")
    for dependencies in lists:
        for name, given in dependencies.items():
            if not isinstance(given, str):
                yield normalize(name), _tables(given, project, f"Poetry's dependency {name}")


def _tables(value: object, project: Project, place: str) -> list[Table]:
    tables: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{project.file}: {place} is malformed. It must be a table, or a list.")
    return tables


def _expanded(location: str, project: Project) -> str:
    """A location in our settings, with its variables filled in and its path found."""
    for name in VARIABLE.findall(location):
        if not os.environ.get(name):
            raise InputError(
                f"{project.file}: an index needs the variable {name}, which is not set."
            )
    location = VARIABLE.sub(lambda match: os.environ[match[1]], location)
    beside = Path(project.root, location)
    return str(beside) if location != MAIN_INDEX and os.path.exists(beside) else location
