"""Reading what to lock: requirements files and pyproject.toml."""
