"""The third phase of a release: writing the output folder, and uploading from it."""
