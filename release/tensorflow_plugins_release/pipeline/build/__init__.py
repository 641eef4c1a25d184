"""The second phase of a release: building, repairing, stamping, verifying and smoke-testing."""
