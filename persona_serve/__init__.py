"""persona-serve's public Python API."""
