"""`persona evaluate`: how well a run or a bundle predicts real replies, and what it generates."""
