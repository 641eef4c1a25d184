"""One call from a checkout to verified nightly or release files."""

from .release_manifest import Manifest, ReleasedFile
from .releasing import Release, release
from .workspace import StepError

__all__ = ["Manifest", "Release", "ReleasedFile", "StepError", "release"]
