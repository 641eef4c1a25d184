"""Deciding, from the declarations alone, which plugins to try and in what order."""
