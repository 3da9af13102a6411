"""From conversations to a run: readers, the prepared corpus, the training loop and evaluation."""
