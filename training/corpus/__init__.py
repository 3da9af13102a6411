"""From turns to the memory-mapped pairs that training reads."""
