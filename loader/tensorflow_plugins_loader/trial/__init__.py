"""Step 3 of an import: trying the libraries in a child process.

TensorFlow aborts where it could raise, so a bad library cannot be caught in the program's process.
`runner` watches a `process` that runs `child`, and `verdicts` works out which plugin is to blame.
The child imports this package, so it holds no code.
"""
