"""Zheng's test of whether replies show their profile: classifiers, attribute accuracy and biased sets."""
