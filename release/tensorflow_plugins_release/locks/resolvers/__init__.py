"""Running uv or pip-tools, and steering them to versions that each target can install."""
