"""Comparing a lock with its inputs, with the index, and with the lock that it replaces."""
