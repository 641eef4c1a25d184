"""Checking wheels and sdists for what PyPI, installers and users would trip over.

`run` opens each file, `scan` reads a wheel's bytes once, and `inspected` holds the facts. Each rule
in `rules/` is a small function from those facts to `findings`.
"""

from .findings import Finding, Verification
from .run import VerifyOptions, verify

__all__ = ["Finding", "Verification", "VerifyOptions", "verify"]
