"""Sparse attention: loss against compute."""
