"""Finding and editing a version in source files."""
