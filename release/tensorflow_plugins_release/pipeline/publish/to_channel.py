"""Publishing to a channel: comparing with its last version, adding, and pruning."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import Error

from ...channel import Pruned, Retention, add_to_channel, check_channel, is_channel, prune_channel
from ...diff import Diff, DiffOptions, diff
from ...progress import Progress
from ..package_files import PackageFile


class ChannelTarget(NamedTuple):
    folder: Path
    retention: Retention | None
    diff_options: DiffOptions

    @classmethod
    def at(cls, folder: Path, project: Path) -> ChannelTarget:
        """Check the folder and read the project's settings. Nothing is written."""
        check_channel(folder)
        return cls(folder, Retention.of_project(project), DiffOptions.of_project(project))

    def compare(self, files: Sequence[PackageFile]) -> Diff | None:
        """The changes since the channel's last version. A gate refuses breaking ones."""
        if not is_channel(self.folder):
            return None
        changes = diff(
            self.folder, [file.path for file in files if file.is_wheel], self.diff_options
        )
        if self.diff_options.gate and not changes.ok:
            lines = ["The wheels break what the channel's last version offers:", *changes.lines()]
            advice = "If that is meant, list it in accept under [tool.tfplug.diff]."
            raise Error("\n".join([*lines, advice]))
        return changes

    def add(self, files: Sequence[PackageFile], force: bool, progress: Progress) -> tuple[str, ...]:
        """Return the names of the files that were new to the channel."""
        paths = [file.path for file in files]
        return add_to_channel(self.folder, paths, force=force, progress=progress).added

    def prune(self, files: Sequence[PackageFile]) -> Pruned | None:
        """Prune the projects of these files, if the settings ask for it."""
        if self.retention is None:
            return None
        return prune_channel(self.folder, self.retention, projects={f.name for f in files})
