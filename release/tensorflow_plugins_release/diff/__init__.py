"""What changed between two builds' wheels, and whether users would miss something."""

from .comparing import diff
from .diff_options import DiffOptions
from .differences import Change, Diff, WheelDiff

__all__ = ["Change", "Diff", "DiffOptions", "WheelDiff", "diff"]
