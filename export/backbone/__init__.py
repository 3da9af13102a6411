"""A backbone's export. Only `graph` imports torch."""
