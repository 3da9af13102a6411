"""Both papers' human evaluation: blind sheets for raters, and what their scores add up to."""
