"""One call from a checkout to verified nightly or release files.

Start at `releasing.py`, which runs the steps in order: check, build, repair, join, stamp, verify,
smoke-test, write and publish. Each step has a module, and takes and returns values.
"""

from .manifest import Manifest, ReleasedFile
from .releasing import Release, release
from .workspace import StepError

__all__ = ["Manifest", "Release", "ReleasedFile", "StepError", "release"]
