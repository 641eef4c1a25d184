"""Helpers that the whole toolkit shares: errors, files, the cache folder, processes, safe text."""
