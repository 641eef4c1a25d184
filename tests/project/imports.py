"""The source's modules, and what each imports: at the top, in a function or for type checking."""

import ast
from functools import cache

from tests.support.paths import SOURCE_ROOTS

PACKAGES = ["tensorflow_plugins", "tensorflow_plugins_release", "tensorflow_plugins_loader"]


@cache
def source_files():
    """The file of each module, by its dotted name."""
    return {
        ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): file
        for root, package in zip(SOURCE_ROOTS, PACKAGES, strict=True)
        for file in sorted((root / package).rglob("*.py"))
        if "templates" not in file.relative_to(root).parts
    }


@cache
def syntax_of(module):
    return ast.parse(source_files()[module].read_bytes())


@cache
def import_graph():
    """For each module, those of ours that it imports."""
    return {module: set(_imports(module)) & source_files().keys() for module in source_files()}


def _imports(module):
    is_package = source_files()[module].name == "__init__.py"
    package = module.split(".") if is_package else module.split(".")[:-1]
    for node in ast.walk(syntax_of(module)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) - node.level + 1] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            for alias in node.names:
                yield f"{base}.{alias.name}" if f"{base}.{alias.name}" in source_files() else base
