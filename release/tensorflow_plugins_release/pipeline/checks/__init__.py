"""The first phase of a release: all that can be refused before anything is built."""
