"""Running git, and finding the repository that a project belongs to."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from tensorflow_plugins_loader.support import processes
from tensorflow_plugins_loader.support.errors import Error

# Set by git for its hooks, these would point every command here at the hook's repository.
GIT_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def run_git(
    folder: Path, *arguments: str, input: str = "", variables: Mapping[str, str] | None = None
) -> str:
    """The output of a git command, run with `variables` added. Raises `Error` if it fails."""
    environment = {k: v for k, v in os.environ.items() if k not in GIT_LOCATION_VARIABLES}
    environment.update(variables or {})
    command = ["git", "--no-optional-locks", *arguments]
    try:
        result = processes.run(command, cwd=folder, env=environment, input=os.fsencode(input))
    except FileNotFoundError as error:
        raise Error(f"{folder} is a git checkout, but git is not on PATH. Install it.") from error
    if result.status:
        cause = os.fsdecode(result.stderr).strip()
        raise Error(f'"git {arguments[0]}" failed in {folder}: {cause}')
    return os.fsdecode(result.stdout)


def git_lines(
    folder: Path,
    command: str,
    *options: str,
    input: str = "",
    variables: Mapping[str, str] | None = None,
) -> list[str]:
    """The entries that a command with a `-z` option lists."""
    listing = run_git(folder, command, "-z", *options, input=input, variables=variables)
    return listing.split("\0")[:-1]


def find_repository(project: Path) -> Path | None:
    """The root of the project's repository. One that ignores the project does not count."""
    project = Path(os.path.abspath(project))
    root = next((d for d in (project, *project.parents) if (d / ".git").exists()), None)
    if root in (None, project):
        return root
    return root if git_lines(project, "ls-files", "-co", "--exclude-standard") else None
