"""Asking a project's build back end what the project requires, through `python -m build`."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.names import normalize
from tensorflow_plugins_loader.support.processes import run

from ..extra import require_extra
from ..index_old import IndexGateway, redact, uv_environment
from ..index_old.options import local_path
from ..progress import Progress
from ..requirements import parse_requirement
from .index_choice import IndexChoice, index_options
from .inputs.built import AskBackEnd, BuiltMetadata, source_digest, split_by_extra
from .inputs.controls import Controls
from .inputs.directives import Directive
from .options import LockOptions

_COMMAND = (sys.executable, "-m", "build", "--metadata", "--installer=uv")
_TIMEOUT_SECONDS = 1800
_SHOWN_LINES = 20


def back_end(
    options: LockOptions, controls: Controls, choice: IndexChoice, progress: Progress
) -> AskBackEnd:
    """Each project is asked in an environment of its own, filled from the lock's indexes."""

    def ask(project: Path, directives: Sequence[Directive]) -> BuiltMetadata:
        require_extra("build")
        label, digest = f"Asking the back end of {project.name}", source_digest(project)
        progress(label, 0, 1)
        indexes = index_options(directives, controls, options, choice)
        with IndexGateway(indexes, progress, locks=True) as gateway, gateway.guarding() as guarded:
            printed = _run(project, uv_environment(guarded))
        progress(label, 1, 1)
        return _parsed(printed, project)._replace(digest=digest)

    return ask


def _run(project: Path, variables: dict[str, str]) -> bytes:
    command = [*_COMMAND, str(project)]
    env = {**variables, "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    # In the project's folder, a build.py or a build folder would be run in place of the module.
    with TemporaryDirectory(prefix="tfplug-") as elsewhere:
        status, stdout, stderr = run(command, env=env, cwd=elsewhere, timeout=_TIMEOUT_SECONDS)
    if status != 0:
        lines = (stdout + stderr).decode(errors="replace").strip().splitlines()[-_SHOWN_LINES:]
        outcome = "ran out of time" if status is None else "failed"
        heading = f"The build back end of {project.name} {outcome} when asked for metadata."
        raise Error(redact("\n".join([heading, *lines])))
    return stdout


def _parsed(printed: bytes, project: Path) -> BuiltMetadata:
    try:
        metadata = json.loads(printed[printed.rfind(b"\n{") + 1 :])
        requirements = [_portable(text, project) for text in metadata.get("requires_dist", ())]
        requires = split_by_extra(requirements, metadata.get("provides_extra", ()))
        python = metadata.get("requires_python", "").replace(" ", "")
        return BuiltMetadata(normalize(metadata["name"]), python, requires)
    except (ValueError, KeyError) as error:
        raise InputError(
            f"The back end of {project.name} gave invalid metadata: {error}."
        ) from None


def _portable(text: str, project: Path) -> str:
    """A back end makes a dependency's path absolute, which the lock must not record."""
    requirement = parse_requirement(text)
    if not requirement.url.startswith("file:") or not (path := local_path(requirement.url)):
        return text
    relative = Path(os.path.relpath(project / path, project)).as_posix()
    return str(requirement._replace(url=f"file:{quote(relative)}"))
