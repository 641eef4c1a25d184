"""Checking wheels and sdists for what PyPI, installers and users would trip over."""

from .options import VerifyOptions
from .report import Finding, Verification
from .run import verify

__all__ = ["Finding", "Verification", "VerifyOptions", "verify"]
