"""Turning next-token probabilities into replies, on any runtime."""
