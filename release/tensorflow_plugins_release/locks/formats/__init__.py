"""Reading and writing locks, in the format of pip-compile and in that of PEP 751."""
