"""Loading the plugins into this process, and recording the outcome of each."""
