"""A run from start to finish: its loop, its folder and what it shows."""
