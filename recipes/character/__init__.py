"""The corpus of `demo-character`: generated facts, Synthetic-Persona-Chat, Chit-Chat and written talk."""
