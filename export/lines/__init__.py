"""Adding authored lines to a bundle. Nothing here imports torch."""
