"""Step 4 of an import: loading the plugins into this process, and recording each outcome.

`session` drives all four steps. `load_queue` takes each plugin through its `libraries` and then its
initializer, and `messages` has the words for whatever fails.
"""
