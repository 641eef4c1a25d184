"""Finding and editing the version in a package's Python source, without running it.

`python_source` parses and edits a module. `module_version` knows the forms in which one module
states a version, and `package_version` which modules of a package do, and how they depend on each
other. All work on bytes, so they serve wheels, sdists and checkouts alike.
"""

from .module_version import declared_version
from .package_version import version_files

__all__ = ["declared_version", "version_files"]
