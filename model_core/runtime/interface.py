"""The step interface."""

IGNORED = -1e4
"""Added to the attention energy of padding. Its weight is then exactly 0, and fp16 can hold it."""
