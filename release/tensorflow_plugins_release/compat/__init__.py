"""Whether packages link against TensorFlow, told from the binaries, and what to install if not."""

from ..binaries.linker import LinkProblem
from .compatibility import Compatibility, Verdict
from .dispatch import compat

__all__ = ["Compatibility", "LinkProblem", "Verdict", "compat"]
