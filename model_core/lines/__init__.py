"""Authored lines: replies that a writer gave, found by the meaning of their cues."""
