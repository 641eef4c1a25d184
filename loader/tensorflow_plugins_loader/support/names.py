"""Comparing the names of distributions and plugins."""

import re


def normalize(name: str) -> str:
    """A name as PEP 503 spells it. Importing `packaging.utils` for this would slow every import."""
    return re.sub(r"[-_.]+", "-", name).lower()
