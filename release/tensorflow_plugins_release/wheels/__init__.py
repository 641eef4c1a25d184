"""The wheel format. All of it works on a plain install.

- `names`: a file's name and tags. `wheel`: an open wheel. Most callers need only these two.
- `metadata`, `record`, `entry_points` and `plugins`: the files of the dist-info folder.
- `zipformat`, `archive`, `structure` and `rewrite`: the zip records, and reading, checking and
  copying an archive. `writing`: a small new wheel.
"""
