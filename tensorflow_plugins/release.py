"""The release commands as functions.

A feature is imported when one of its names is used, because `stamp` and the version functions must
work without the `[release]` extra that the others need.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tensorflow_plugins_release.extra import needs_extra

if TYPE_CHECKING:
    from tensorflow_plugins_release.channel import (
        Added,
        ChannelFile,
        ChannelVersion,
        Pruned,
        Retention,
        add_to_channel,
        list_channel,
        prune_channel,
        yank,
    )
    from tensorflow_plugins_release.compat import Compatibility, LinkProblem, Verdict, compat
    from tensorflow_plugins_release.diff import Change, Diff, DiffOptions, WheelDiff, diff
    from tensorflow_plugins_release.index import IndexOptions
    from tensorflow_plugins_release.locks import (
        ConflictError,
        IndexChoice,
        LockCheck,
        Locked,
        LockOptions,
        LockProblem,
        PinChange,
        check_locks,
        lock,
    )
    from tensorflow_plugins_release.pipeline import (
        Manifest,
        Release,
        ReleasedFile,
        StepError,
        release,
    )
    from tensorflow_plugins_release.progress import Progress
    from tensorflow_plugins_release.project.version import (
        Place,
        ProjectVersion,
        StaleLock,
        VersionChange,
        bump_version,
        read_version,
        set_version,
    )
    from tensorflow_plugins_release.stamp import MemberChange, Stamped, stamp
    from tensorflow_plugins_release.verify import Finding, Verification, VerifyOptions, verify
    from tensorflow_plugins_release.versions import Scheme

__all__ = [
    "Added",
    "Change",
    "ChannelFile",
    "ChannelVersion",
    "Compatibility",
    "ConflictError",
    "Diff",
    "DiffOptions",
    "Finding",
    "IndexChoice",
    "IndexOptions",
    "LinkProblem",
    "LockCheck",
    "LockOptions",
    "LockProblem",
    "Locked",
    "Manifest",
    "MemberChange",
    "PinChange",
    "Place",
    "Progress",
    "ProjectVersion",
    "Pruned",
    "Release",
    "ReleasedFile",
    "Retention",
    "Scheme",
    "StaleLock",
    "Stamped",
    "StepError",
    "Verdict",
    "Verification",
    "VerifyOptions",
    "VersionChange",
    "WheelDiff",
    "add_to_channel",
    "bump_version",
    "check_locks",
    "compat",
    "diff",
    "list_channel",
    "lock",
    "prune_channel",
    "read_version",
    "release",
    "set_version",
    "stamp",
    "verify",
    "yank",
]

_FEATURES = {
    "channel": "Added ChannelFile ChannelVersion Pruned Retention add_to_channel list_channel "
    "prune_channel yank",
    "compat": "Compatibility LinkProblem Verdict compat",
    "diff": "Change Diff DiffOptions WheelDiff diff",
    "index": "IndexOptions",
    "locks": "ConflictError IndexChoice LockCheck Locked LockOptions LockProblem PinChange "
    "check_locks lock",
    "pipeline": "Manifest Release ReleasedFile StepError release",
    "progress": "Progress",
    "project.version": "Place ProjectVersion StaleLock VersionChange bump_version read_version "
    "set_version",
    "stamp": "MemberChange Stamped stamp",
    "verify": "Finding Verification VerifyOptions verify",
    "versions": "Scheme",
}


def __getattr__(name: str) -> object:
    for feature, names in _FEATURES.items():
        if name in names.split():
            with needs_extra():
                return getattr(import_module(f"tensorflow_plugins_release.{feature}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
