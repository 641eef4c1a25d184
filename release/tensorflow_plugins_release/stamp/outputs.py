"""Where the new files go, and putting them there without harm to any other file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tensorflow_plugins_loader.support.errors import Error, InputError
from tensorflow_plugins_loader.support.files import replacing

from .outcomes import Status


def check_outputs(outputs: Mapping[Path, Path]) -> None:
    """Raise unless each input has an output path of its own, in a folder."""
    sources: dict[str, Path] = {}
    for source, output in outputs.items():
        if output.parent.exists() and not output.parent.is_dir():
            raise InputError(f"{output.parent} is not a folder. Give -o a folder to write into.")
        if (other := sources.setdefault(os.path.realpath(output), source)) != source:
            raise InputError(
                f"{other} and {source} would both become {output}. Name only one of them."
            )


class PendingOutputs:
    """Files that are written in full beside their targets, and then all take their places."""

    def __init__(self, stack: ExitStack, inputs: list[Path], force: bool, dry_run: bool) -> None:
        self._stack = stack
        self._inputs = inputs
        self._force = force
        self._dry_run = dry_run
        self._temporaries: dict[Path, Path] = {}

    def put(
        self, output: Path, equals: Callable[[Path], bool], write: Callable[[Path], object]
    ) -> Status:
        """Have `write` make the file, unless the output `equals` it or this is a dry run."""
        if equals(output):
            return "unchanged"
        self._check_free(output)
        if self._dry_run:
            return "planned"
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            temporary = self._temporaries[output] = self._stack.enter_context(replacing(output))
            write(temporary)
        except OSError as error:
            raise Error(f"{output} could not be written: {error.strerror}.") from error
        return "written"

    def _check_free(self, output: Path) -> None:
        if not os.path.lexists(output):
            return
        if output.exists() and any(map(output.samefile, self._inputs)):
            raise InputError(
                f"{output} would be overwritten, and it is an input. Choose another folder with -o."
            )
        if not self._force or output.is_dir():
            raise _taken(output)

    def claim(self) -> None:
        """Take every name, or none if another process took one since it was checked."""
        with ExitStack() as undo:
            for output, temporary in self._temporaries.items():
                try:
                    os.link(temporary, output)
                    undo.callback(output.unlink)
                except FileExistsError:
                    from filecmp import cmp

                    if not self._force and not cmp(temporary, output, shallow=False):
                        raise _taken(output) from None
                except OSError:
                    pass  # This file system has no hard links. The rename that follows will do.
            undo.pop_all()


@contextmanager
def writing_outputs(inputs: list[Path], force: bool, dry_run: bool) -> Iterator[PendingOutputs]:
    with ExitStack() as stack:
        pending = PendingOutputs(stack, inputs, force, dry_run)
        yield pending
        pending.claim()


def _taken(output: Path) -> Error:
    return Error(
        f"{output} exists and differs from the new file. "
        "Choose another folder with -o, or replace it with --force."
    )
