"""One training step, and what it needs: batches, the loss, the optimiser and validation."""
