"""Imports point downward, and the loader's API and the help stay light."""

import re
import sys
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest

from tests.project.imports import import_graph, source_files
from tests.support.paths import ROOT
from tests.support.processes import run

HEAVY = {"tensorflow", "numpy", "rich", "tomlkit", "elftools", "macholib", "pefile", "twine", "pip"}


def rows_of_the_diagram():
    """For each subpackage and top-level module, its row in architecture.md, from the top."""
    page = (ROOT / "docs" / "architecture.md").read_text()
    diagram = page.partition("```mermaid\n")[2].partition("```")[0]
    rows = {}
    for number, line in enumerate(diagram.splitlines()):
        if heading := re.search(r"subgraph (\w+)", line):
            package = heading[1]
        elif names := re.search(r'\["(.*)"\]', line):
            rows |= {f"{package}.{name}": number for name in names[1].split(", ")}
    return rows


def part_of(module):
    return ".".join([*module.split("."), "__init__"][:2])


def packages_after(code):
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    modules = run(sys.executable, "-c", f"{listing}\n{code}").stderr.split()
    assert "tensorflow_plugins" in modules
    return {module.partition(".")[0] for module in modules}


def test_the_diagram_names_every_subpackage():
    assert set(rows_of_the_diagram()) == set(map(part_of, source_files()))


def test_imports_point_down_the_diagram():
    row = rows_of_the_diagram()
    upward = [
        (module, imported)
        for module, imports in import_graph().items()
        for imported in imports
        if part_of(imported) != part_of(module) and row[part_of(imported)] <= row[part_of(module)]
    ]
    assert upward == []


@pytest.mark.parametrize("depth", [3, None], ids=["folders", "files"])
def test_no_import_circle(depth):
    graph = defaultdict(set)
    for module, imports in import_graph().items():
        own = tuple(module.split(".")[:depth])
        graph[own] |= {tuple(imported.split(".")[:depth]) for imported in imports} - {own}
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)  # Or CycleError.


def test_the_api_imports_neither_tensorflow_nor_the_release_tools():
    assert not packages_after("import tensorflow_plugins") & {*HEAVY, "tensorflow_plugins_release"}


def test_help_imports_no_command():
    packages = packages_after("from tensorflow_plugins.cli import main; main(['--help'])")
    assert not packages & {*HEAVY, "tensorflow_plugins_release", "packaging", "importlib_metadata"}
