"""Exports of chat apps."""
