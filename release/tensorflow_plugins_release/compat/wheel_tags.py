"""The platforms and the Python that a wheel's file name says it is for."""

from __future__ import annotations

import re

from ..platforms import Platform, platforms_of_tag

_ONE_PYTHON = re.compile(r"-cp3(\d{1,3})-(?!abi3)\w+-[\w.]+\.whl$")


def runs_on(platform: Platform, file_name: str) -> bool:
    return any(map(platform.runs, _platform_tags(file_name)))


def wheel_platforms(file_name: str) -> list[Platform]:
    """The systems and machines that a wheel is for. A pure wheel names none."""
    return [found.family for tag in _platform_tags(file_name) for found in platforms_of_tag(tag)]


def wheel_python(file_name: str) -> str | None:
    """The one Python, such as "3.11", that a wheel's name restricts it to."""
    match = _ONE_PYTHON.search(file_name)
    return f"3.{match[1]}" if match else None


def _platform_tags(file_name: str) -> list[str]:
    return file_name.removesuffix(".whl").rpartition("-")[2].split(".")
