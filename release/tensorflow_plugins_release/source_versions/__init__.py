"""Finding and editing a version in source files, without running them.

`declared` starts from a project's folder, and `restating` from the files of a package.
"""
