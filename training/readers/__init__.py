"""Readers: each turns one format into a stream of turns."""
