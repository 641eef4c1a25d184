"""Waiting for an import to end leans on importlib's ways, so this runs on every Python."""

import sys

from tests.loader.support import write

BODY = """
from importlib.machinery import ModuleSpec
from tensorflow_plugins_loader.loading.load_queue import (
    run_initializer, unfinished_import, when_imported
)

events = []
for _ in range(2):
    when_imported(unfinished_import("halfway.sub:run"), lambda: run_initializer("halfway"))
events.append("body")

def initialize():
    events.append((unfinished_import("halfway"), type(__spec__) is ModuleSpec))
"""


def test_the_initializer_runs_once_as_the_import_ends(site):
    write(site / "halfway.py", BODY)
    try:
        assert __import__("halfway").events == ["body", (None, True)]
    finally:
        sys.modules.pop("halfway", None)
