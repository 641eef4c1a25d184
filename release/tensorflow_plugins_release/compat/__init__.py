"""Which TensorFlow builds a plugin links against, told from the binaries of both."""

from ..binaries.linker import LinkProblem
from .compatibility import Compatibility, Verdict
from .examine import compat

__all__ = ["Compatibility", "LinkProblem", "Verdict", "compat"]
