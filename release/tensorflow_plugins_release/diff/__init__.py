"""What changed between two builds' wheels, and whether users would miss something.

`inputs` finds the wheels that the two arguments stand for, and `pairing` gives each old one its
counterpart. `metadata_changes` and `content_changes` compare a pair's inventories, leaving out what
`restamping` explains. `comparing` runs these steps, and `report` holds the result.
"""

from .comparing import DiffOptions, diff
from .report import Change, Diff, WheelDiff

__all__ = ["Change", "Diff", "DiffOptions", "WheelDiff", "diff"]
