"""What a project's files say about indexes: our `sources`, and uv's and Poetry's own settings."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import parse_toml, read_small, read_toml
from tensorflow_plugins_loader.support.names import normalize

from ..requirements import PROJECT_NAME
from ..settings import Section
from .cooldown import OFF, Cooldown

MAIN_INDEX = "default"
"""As a source, the main index, whatever the machine's configuration makes that."""

VARIABLE = r"\$\{([A-Z0-9_]+)\}"

_parsed = lru_cache(maxsize=16)(parse_toml)


def tool_table(project: Path | None, *keys: str) -> Section:
    """A table under `[tool]` in a project's pyproject.toml, with any keys. It may be empty."""
    file = (project or Path()) / "pyproject.toml"
    values: Any = _parsed(read_small(file), file) if project and file.is_file() else {}
    for key in ("tool", *keys):
        values = values.get(key, {}) if isinstance(values, dict) else values
    return Section(file, ".".join(("tool", *keys)), values, values)


def uv_settings(project: Path | None) -> Section:
    """A project's settings for uv, over those of its workspace."""
    own, root = tool_table(project, "uv"), uv_workspace(project) if project else None
    values: dict[str, Any] = {}
    for folder in dict.fromkeys(filter(None, (root, project))):
        # As in uv, uv.toml wins over pyproject.toml, and its `[pip]` over the rest.
        file = folder / "uv.toml"
        values |= tool_table(folder, "uv").values | (read_toml(file) if file.is_file() else {})
        values |= pip if isinstance(pip := values.pop("pip", None), dict) else {}
    return Section(own.file, own.name, values, values)


def uv_workspace(project: Path) -> Path | None:
    """The root of uv's workspace that a project is in, which may be the project itself."""
    for root in (project, *project.parents):
        file = root / "pyproject.toml"
        if (
            os.path.isfile(file)
            and b"workspace" in read_small(file)
            and project in uv_members(root)
        ):
            return root
    return None


def uv_members(root: Path) -> list[Path]:
    """The folders of the workspace at `root`, or none if there is no workspace."""
    workspace = tool_table(root, "uv", "workspace")

    def matching(key: str) -> list[Path]:
        patterns = (it for it in workspace.strings(key) if it.strip("./") and not os.path.isabs(it))
        return [path for pattern in patterns for path in sorted(root.glob(pattern))]

    excluded = matching("exclude")
    members = [root, *(path for path in matching("members") if path not in excluded)]
    return members if workspace.values else []


def cooldown_in(section: Section) -> Cooldown:
    """The `exclude-newer` and `exclude-newer-package` of our table or of uv's."""
    packages = section.values.get("exclude-newer-package", {})
    if not isinstance(packages, dict):
        raise section.invalid("exclude-newer-package", "a table")
    if section.values.get("exclude-newer") == "":
        raise section.invalid("exclude-newer", "a date, a span or false")
    limits = sorted((normalize(name), _limit(value)) for name, value in packages.items())
    return Cooldown(_limit(section.values.get("exclude-newer", "")), tuple(limits))


def uv_cooldown(project: Path | None) -> Cooldown:
    """The cooldown that uv would apply: its variable's, else the project's, else the user's."""
    own, user = cooldown_in(uv_settings(project)), cooldown_in(uv_settings(_uv_user_folder()))
    limit = os.environ.get("UV_EXCLUDE_NEWER") or own.limit or user.limit
    return Cooldown(limit, tuple(sorted(dict(user.packages + own.packages).items())))


def written_sources(project: Path | None) -> dict[str, str]:
    """The one location that a project's files name for a package, with variables unexpanded."""
    ours = tool_table(project, "tfplug", "lock")
    with _well_formed(project):
        theirs = [*_poetry_sources(project), *_uv_sources(project)]
    return {normalize(name): url for name, url in (*theirs, *ours.mapping("sources").items())}


def written_indexes(project: Path | None) -> tuple[list[str], list[str]]:
    """The indexes, and the find-links, in which a project's uv or Poetry looks for any package."""
    uv, poetry = uv_settings(project), tool_table(project, "poetry").values
    indexes = [*filter(None, [uv.value("index-url", str)]), *uv.strings("extra-index-url")]
    links = list(uv.strings("find-links"))
    with _well_formed(project):
        for entry in (*uv.values.get("index", ()), *poetry.get("source", ())):
            is_explicit = entry.get("explicit") or entry.get("priority") == "explicit"
            # Poetry names the default index without a URL.
            if "url" in entry and not is_explicit:
                (links if entry.get("format") == "flat" else indexes).append(entry["url"].strip())
    return indexes, links


def chosen_sources(project: Path | None, flags: Iterable[str]) -> dict[str, str]:
    """The location of each package that has one: by a flag's NAME=URL, or else by the project."""
    flagged = dict(map(split_assignment, flags))
    written = {name: it for name, it in written_sources(project).items() if name not in flagged}
    return {name: expanded(it, project) for name, it in written.items()} | flagged


def expanded(location: str, project: Path | None) -> str:
    """A location in a project's settings, with its variables filled in and its path found."""
    if unset := [it for it in re.findall(VARIABLE, location) if not os.environ.get(it)]:
        file = (project or Path()) / "pyproject.toml"
        raise InputError(f"{file}: an index needs the variable {unset[0]}, which is not set.")
    location = re.sub(VARIABLE, lambda match: os.environ[match[1]], location)
    beside = os.path.join(project or Path(), location)
    return beside if location != MAIN_INDEX and os.path.exists(beside) else location


def split_assignment(text: str) -> tuple[str, str]:
    """The normalised name and the value of a flag's NAME=VALUE."""
    if match := re.fullmatch(rf"({PROJECT_NAME})=(.+)", text):
        return normalize(match[1]), match[2]
    raise InputError(
        "--source and --exclude-newer-package take a package's name, then = and a value, "
        "as in corp=https://example.org/simple."
    )


def _limit(value: object) -> str:
    """TOML may give a date, a time or false without quotes."""
    return OFF if value is False else str(value)


@contextmanager
def _well_formed(project: Path | None) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError):
        file = (project or Path()) / "pyproject.toml"
        raise InputError(
            f"{file}: a source or an index for uv or Poetry is malformed, or has no URL."
        ) from None


def _uv_sources(project: Path | None) -> Iterator[tuple[str, str]]:
    """Those that name one index for every platform."""
    folders = filter(None, (uv_workspace(project), project) if project else ())
    tables = [tool_table(folder, "uv").values for folder in folders]
    indexes = [index for table in tables for index in table.get("index", ())]
    for name, given in (pair for table in tables for pair in table.get("sources", {}).items()):
        first, *others = (given or [{}]) if isinstance(given, list) else [given]
        if set(first) == {"index"} and not others:
            yield name, _named(indexes, first["index"])


def _poetry_sources(project: Path | None) -> Iterator[tuple[str, str]]:
    settings = tool_table(project, "poetry").values
    for name, given in settings.get("dependencies", {}).items():
        if isinstance(given, dict) and given.get("source", "pypi").lower() != "pypi":
            yield name, _named(settings["source"], given["source"])


def _named(indexes: Iterable[Mapping[str, str]], name: str) -> str:
    return {index.get("name"): index for index in indexes}[name]["url"]


def _uv_user_folder() -> Path:
    variable = "APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME"
    return Path(os.environ.get(variable) or os.path.expanduser("~/.config"), "uv")
