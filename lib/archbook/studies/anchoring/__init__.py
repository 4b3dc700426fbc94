"""Anchoring: whether a truthfulness probe depends on the question's tokens."""
